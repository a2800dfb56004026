"""Streams and clusters."""

import tempfile
from itertools import combinations

import numpy as np
import pandas as pd

import treeexplore as te
from benchmarks.measure import MEMORY_TARGET, agree, in_fresh_process, peak_megabytes, report, timed
from benchmarks.workloads import load


def stream():
    megabytes, seconds = in_fresh_process(_stream)
    report(
        "10,000,000 rows streamed, 30 curves",
        f"{sum(seconds):.3g} s",
        megabytes,
        MEMORY_TARGET,
        " MB",
        at_most=True,
    )
    first = sum(seconds[:10])
    report(
        "  time against the first 1,000,000 rows",
        f"{first:.3g} s",
        sum(seconds) / first,
        11,
        at_most=True,
    )


def _stream():
    model, X = load("boosted")
    accumulator, seconds, rng = te.Accumulator(model), [], np.random.default_rng(0)

    def feed():
        for _ in range(100):
            batch = X.iloc[rng.permutation(len(X))]
            seconds.append(timed(lambda b=batch: accumulator.add(b))[0])

    megabytes, grid = peak_megabytes(feed), {"x0": [-1, 0, 1]}
    expected = te.Explorer(model, X).dependence("x0", grid=grid)
    agree(accumulator.dependence("x0", grid=grid).values, expected.values, 1e-9)
    return megabytes, seconds


def cluster():
    """One single-threaded worker against two, on the same job."""
    import dask.dataframe as dd
    from distributed import Client

    model, X = load("boosted")
    disjoint = [pair for half in (X.columns[:15], X.columns[15:]) for pair in combinations(half, 2)]
    jobs = {"rows": (4, list(X)), "summaries": (1, disjoint), "trees": (1, disjoint)}
    seconds = {split: [] for split in jobs}
    with tempfile.TemporaryDirectory() as folder:
        for n in (1, 4):
            for i in range(n):
                pd.concat([X] * (2 if n == 1 else 1)).to_parquet(f"{folder}/{n}-{i}.parquet")
        for n_workers in (1, 2):
            options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
            with Client(n_workers=n_workers, threads_per_worker=1, **options):
                for split, (n, wanted) in jobs.items():
                    explorer = te.Explorer(
                        model, dd.read_parquet(f"{folder}/{n}-*.parquet"), split=split
                    )
                    # This sends the model, and profiles the columns.
                    timed(lambda e=explorer: e.dependences(grid=2))
                    spent, results = timed(lambda e=explorer, w=wanted: e.dependences(w, grid=20))
                    expected = te.Explorer(model, X).dependence(wanted[0], grid=20)
                    agree(results[wanted[0]].values, expected.values, 1e-9)
                    seconds[split].append(spent)
    for split, (one, two) in seconds.items():
        report(f"Dask, split by {split}", f"one worker {one:.3g} s; two {two:.3g} s", one / two)
