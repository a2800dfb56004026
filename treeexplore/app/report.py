"""One HTML file that needs no server: the trace plot, all curves, and a brush on one column.

It holds sums over bins of rows, never rows, and no bin is so small that it would give one away.
"""

import html
import os
from collections.abc import Hashable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from treeexplore import work
from treeexplore.analyses.explorer import Explorer, study_of
from treeexplore.analyses.study import Study, scale_title
from treeexplore.app.output_files import write_atomically
from treeexplore.charts.ticks import multiples, round_step
from treeexplore.compute.grids import n_cells
from treeexplore.compute.shortcircuit import Shortcircuit
from treeexplore.data.column import show
from treeexplore.data.groups import Bands, Groups
from treeexplore.data.profile import Profile
from treeexplore.errors import InputError
from treeexplore.live.geometry import geometry
from treeexplore.model.forest import Output
from treeexplore.scripts import inline_json, packed, script, stylesheet
from treeexplore.trace.members import Member
from treeexplore.trace.static import static_state

GRID_POINTS = 32
N_BINS = 20
MIN_BIN_ROWS = 5
SUMS_BUDGET = 640_000  # float64 values: 6.8 MB as text
TRACE_SPLITS = 45_000  # 2.2 MB as text

_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; script-src 'unsafe-inline' blob:; style-src 'unsafe-inline'">
<title>{title}</title>
<style>{style}
body[data-jp-theme-light="false"] {{ background: #111111; color-scheme: dark; }}</style>
<body>
<main class="treeexplore treeexplore-report"></main>
<script type="application/json" id="data">{data}</script>
<script type="module">{script}</script>
</body>
</html>
"""
_START = """
document.body.dataset.jpThemeLight = !matchMedia("(prefers-color-scheme: dark)").matches;
startReport(document.querySelector("main"), document.getElementById("data").textContent);
"""


def save_report(
    model: Any,
    X: Any,
    path: str | os.PathLike[str],
    *,
    title: str = "What the model has learned",
    columns: Sequence[Hashable] | None = None,
    output: Output = "response",
    **options: Any,
) -> None:
    """Write the report. ``columns`` are those that a reader can slice by; by default, as many as
    fit, the most influential first. ``options`` are those of ``Explorer``."""
    write_report(study_of(Explorer(model, X, **options)), Path(path), title, columns, output)


def write_report(
    study: Study, path: Path, title: str, columns: Sequence[Hashable] | None, output: Output
) -> None:
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder, or its folder does not exist.")
    with work.progress_bar("Report"):
        data = {"title": title, **_contents(study, columns, output)}
    page = _PAGE.format(
        title=html.escape(title),
        style=stylesheet(),
        data=inline_json(data),
        script=script("report", _START),
    )
    write_atomically(path, page)


def _contents(study: Study, chosen: Sequence[Hashable] | None, output: Output) -> dict[str, Any]:
    evaluator, binding, table = study.evaluator, study.binding, study.source.head.table
    member = Member(0, evaluator, study.source) if isinstance(evaluator, Shortcircuit) else None
    features = list(range(len(binding.features)))
    request = study.request([(feature,) for feature in features], GRID_POINTS, output)

    ranked = study.feature_order
    names = list(dict.fromkeys([*(binding.types[f].name for f in ranked), *table.names]))
    room = SUMS_BUDGET // (n_cells(request.summaries, request.axes) * len(evaluator.outputs))
    binnings: list[Bands] = []
    for name in names if chosen is None else chosen:
        if chosen is None and binnings and room < N_BINS + 2:
            break
        bands = _bins(study.profile(name))
        binnings.append(bands)
        room -= len(bands)
    tally = study.tally(request, Groups(dicings=[(bands,) for bands in binnings], slices=[None]))
    means = np.concatenate([moments.mean for moments in tally.summaries], axis=2)

    columns, first = [], 0
    for bands in binnings:
        run = slice(first, first := first + len(bands))
        columns.append(_column(bands, tally.n_rows[run], tally.weight[run], means[run]))
    shapes = {feature: geometry(request.axes[feature]) for feature in features}
    effects = [max(map(shapes[f].effect, tally.summaries[f].mean[-1])) for f in features]
    scale, labels = scale_title(evaluator, output), list(map(str, evaluator.outputs))
    note = "Exact partial dependence. Drag across the bars to see the curves for those rows."
    if len(binnings) < len(names) and chosen is None:
        note += (
            f" To keep the file small, {len(binnings)} of the {len(names)} columns can be sliced."
        )
    return {
        "note": note,
        "nRows": int(tally.n_rows[-1]),
        "outputs": labels,
        "yTitles": [scale] if len(labels) == 1 else [f"{scale}: {label}" for label in labels],
        "features": features,
        "sizes": [len(request.axes[feature]) for feature in features],
        "everyone": packed(means[-1], "f8"),
        "columns": [column for column in columns if len(column["rows"]) > 1],
        "overview": {
            "titles": list(map(binding.title, features)),
            "page_size": 48,
            "order": sorted(features, key=lambda feature: -effects[feature]),
            "shapes": {feature: shape.scene() for feature, shape in shapes.items()},
        },
        "trace": member
        and static_state(
            [member],
            [binding.types[f].name for f in ranked],
            least_rows=MIN_BIN_ROWS,
            most_splits=TRACE_SPLITS,
        ),
    }


def _bins(profile: Profile) -> Bands:
    if profile.type.kind == "label" or len(profile.values) <= 2:
        return Bands.of(profile, 2, N_BINS + 10)
    low, high = profile.usual_range()
    least = max((high - low) / (N_BINS + 5), profile.type.is_whole)
    step = round_step(least, is_date=profile.type.kind == "date")
    inner = profile.type.held(multiples(step, int(low // step) + 1, int(high // step)))
    return Bands(profile.type, edges=np.unique(np.r_[-np.inf, inner, np.inf]))


def _column(bands: Bands, rows: Any, weights: Any, means: Any) -> dict[str, Any]:
    """Small intervals join their neighbours, and rare labels are left out."""
    usable = (rows >= MIN_BIN_ROWS) & (weights > 0)
    bins: list[list[int]] = []
    labels, edges = list[str](), None
    if bands.edges is None:
        bins = [[band] for band in np.flatnonzero(usable).tolist()]
        labels = [show(bands.condition(band)[0]) for (band,) in bins]
    else:
        for band in range(len(bands) - 1):
            is_full = bins and rows[bins[-1]].sum() >= MIN_BIN_ROWS and weights[bins[-1]].any()
            if not bins or (
                is_full and rows[band:-1].sum() >= MIN_BIN_ROWS and weights[band:-1].any()
            ):
                bins.append([])
            bins[-1].append(band)
        bins = bins if rows[:-1].sum() >= MIN_BIN_ROWS else []
        edges = [
            "",
            *(show(bands.column.to_value(bands.edges[own[0]]), 12) for own in bins[1:]),
            "",
        ]
        labels = [f"{low or '…'} to {high or '…'}" for low, high in pairwise(edges)][: len(bins)]
        if usable[-1]:
            bins, labels = [*bins, [len(bands) - 1]], [*labels, "missing"]
    return {
        "name": str(bands.column.name),
        "labels": labels,
        "edges": edges,
        "rows": [int(rows[own].sum()) for own in bins],
        "weights": [float(weights[own].sum()) for own in bins],
        "sums": packed([np.tensordot(weights[own], means[own], 1) for own in bins], "f8"),
    }
