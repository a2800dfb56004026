"""One matplotlib figure for a table that an analysis returned."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from treeexplore.analyses.findings import findings
from treeexplore.analyses.study import Study
from treeexplore.charts import results as charts
from treeexplore.compute.grids import GridSpec
from treeexplore.data.slices import Where
from treeexplore.errors import InputError
from treeexplore.plot.figures import draw_grid

TOP_CURVES, TOP_FINDINGS, TOP_FEATURES = 9, 6, 20


def how_many(top: Any, default: int) -> int:
    if top is not None and (isinstance(top, bool) or not hasattr(top, "__index__") or top < 1):
        raise InputError(f"top must be a positive integer, not {top!r}.")
    return default if top is None else int(top)


def cut_short(heading: str, n_shown: int, n_all: int, which: str) -> str:
    """A figure's heading, which says what is left out."""
    return heading if n_shown >= n_all else f"{heading}: {n_shown} of {n_all:,} features, {which}"


def plot_table(
    studies: Mapping[Any, Study],
    table: pd.DataFrame,
    top: int | None,
    where: Where,
    grid: GridSpec,
    style: dict[str, Any],
) -> Any:
    """Findings as curves, or any other table of features as bars."""
    style = {"sharey": False, **style}
    if "feature" not in table and "feature_1" in table:
        pairs = table["feature_1"].astype(str) + " × " + table["feature_2"].astype(str)
        table = table.drop(columns=["feature_1", "feature_2"]).assign(feature=pairs)
    if "feature" not in table or table.empty:
        raise InputError("plot needs some rows of a table with the column 'feature'.")
    if "slice" not in table:
        table = table.drop(columns=["model_1", "model_2"], errors="ignore")
        if "output" in table:
            names = table["feature"].astype(str) + ": " + table["output"].astype(str)
            table = table.drop(columns="output").assign(feature=names)
        return draw_grid(charts.ranking_charts(table, how_many(top, TOP_FEATURES)), **style)

    shown, panels = table.iloc[: how_many(top, TOP_FINDINGS)], []
    if len(studies) > 1 and not set(shown.get("model", [None])) <= set(studies):
        raise InputError("These findings are not from this comparison's find_patterns().")
    for i in range(len(shown)):
        row = shown.iloc[[i]]
        model = row["model"].iloc[0] if len(studies) > 1 else next(iter(studies))
        (finding,) = findings(studies[model], row, where, grid)
        said = f"{model}: " * (len(studies) > 1) + finding.sentence
        if "stability" in row:
            said += f" Recurs in {row['stability'].iloc[0]:.0%} of refits."
        panels.append(charts.finding_chart(replace(finding, sentence=said)))
    return draw_grid(panels, **{"title": f"{len(shown)} of {len(table):,} findings", **style})
