"""What a user waits for outside Python: imports, the commands, and a served page."""

import subprocess
import sys
import tempfile
import time
from functools import partial
from io import StringIO
from pathlib import Path

import pandas as pd
from playwright.sync_api import expect

import treeexplore as te
from benchmarks.measure import agree, report, timed
from benchmarks.workloads import load
from support import harness


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], check=True, capture_output=True, text=True)


def commands():
    """Each time includes the interpreter's start."""
    for code in (
        "import treeexplore",
        *(f"from treeexplore import {n}" for n in ("Explorer", "explore")),
    ):
        report(code, f"{timed(partial(python, '-c', code), 3)[0]:.2g} s")
    model, X = load("boosted")
    expected = te.Explorer(model, X).dependence("x0")
    with tempfile.TemporaryDirectory() as folder:
        saved, parquet, csv, page = (
            Path(folder, f"boosted.{s}") for s in ("ubj", "parquet", "csv", "html")
        )
        model.save_model(saved)
        X.to_parquet(parquet)
        X.to_csv(csv, index=False)
        command = partial(python, "-m", "treeexplore")
        for data in (parquet, csv):
            seconds, run = timed(partial(command, "dependence", saved, data, "--feature=x0"), 3)
            agree(pd.read_csv(StringIO(run.stdout))["value"], expected.values[0])
            report(f"treeexplore dependence, {data.name}", f"{seconds:.2g} s")
        seconds, _ = timed(partial(command, "report", saved, parquet, "-o", page))
        report(
            "treeexplore report, boosted", f"{seconds:.2g} s; {page.stat().st_size / 1e6:.2g} MB"
        )
        _visit("serve", saved, parquet, n_rows=len(X))
    _visit("demo", n_rows=336_776)


def _visit(*arguments, n_rows):
    with harness.chromium() as chromium:
        page, marks = harness.new_page(chromium), [time.perf_counter()]
        with harness.served(*arguments) as (url, _):
            marks.append(time.perf_counter())
            page.goto(url)
            page.locator(".treeexplore-focus .treeexplore-swatch-line").first.wait_for()
            marks.append(time.perf_counter())
            expect(page.locator(".treeexplore-status")).to_have_text(
                f"{n_rows:,} of {n_rows:,} rows"
            )
            marks.append(time.perf_counter())
    start, listening, painted, exact = marks
    report(
        f"treeexplore {arguments[0]}",
        f"URL {listening - start:.2g} s; from the visit, first curve {painted - listening:.2g} s, "
        f"all exact {exact - listening:.2g} s",
    )
