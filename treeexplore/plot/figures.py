"""Charts on matplotlib axes. matplotlib is optional, so it is imported only when one is drawn."""

import math
from collections.abc import Sequence
from typing import Any

from treeexplore.charts.curves import Curves
from treeexplore.charts.heatmap import Heatmap
from treeexplore.errors import InputError, import_extra

SIZE = (6.4, 4.2)  # inches
PANEL = (3.7, 2.7)  # of one chart in a grid
HEATMAP_PANEL = (6.2, 3.6)
ROW = 0.16  # for a category's name
TALLEST = 30.0


def literal(text: object) -> str:
    """Users' text must not be read as matplotlib's mathtext."""
    return str(text).replace("$", r"\$")


def new_axes(ax: Any, size: tuple[float, float]) -> Any:
    if ax is None:
        _, ax = import_extra("matplotlib.pyplot", "plot").subplots(
            figsize=size, layout="constrained"
        )
    return ax


def draw(chart: Curves | Heatmap, ax: Any = None, /, **style: Any) -> Any:
    """Draw on new or given axes, over any curves that they have, and return them."""
    ax = new_axes(ax, _size(chart))
    _painter().paint(ax, chart, style)
    return ax


def draw_grid(
    charts: Sequence[Curves | Heatmap],
    *,
    sharey: bool = True,
    columns: int | None = None,
    figsize: tuple[float, float] | None = None,
    title: str = "",
    **style: Any,
) -> Any:
    """One figure with a panel for each chart and one legend."""
    if not charts or (columns is not None and columns < 1):
        raise InputError("A figure needs at least one curve and one column.")
    has_heatmap = any(isinstance(chart, Heatmap) for chart in charts)
    columns = min(len(charts), columns or (2 if len(charts) == 4 or has_heatmap else 3))
    width = HEATMAP_PANEL[0] if has_heatmap else PANEL[0]
    rows = [charts[start : start + columns] for start in range(0, len(charts), columns)]
    heights = [max(map(_panel_height, row)) for row in rows]
    figure = import_extra("matplotlib.pyplot", "plot").figure(
        figsize=figsize or (width * columns, sum(heights) + 0.5), layout="constrained"
    )
    # Each row has margins of its own, so that long names widen no other row's.
    outer = figure.add_gridspec(len(rows), 1, height_ratios=heights)
    cells = [outer[i].subgridspec(1, columns, wspace=0.06) for i in range(len(rows))]
    axes = [figure.add_subplot(cells[i // columns][i % columns]) for i in range(len(charts))]
    _painter().paint_grid(axes, charts, sharey, style)
    if title:
        figure.suptitle(literal(title), x=0.01, ha="left", fontsize="medium")
    return figure


def _painter() -> Any:
    import_extra("matplotlib", "plot")
    return import_extra("treeexplore.plot.painter", "plot")


def _n_rows(chart: Curves | Heatmap) -> int:
    ruler = chart.ruler if isinstance(chart, Curves) else chart.y
    return len(ruler.cells) if ruler.kind == "categories" else 0


def _size(chart: Curves | Heatmap) -> tuple[float, float]:
    width, height = SIZE
    n_rows = _n_rows(chart)
    if isinstance(chart, Heatmap):
        n_columns = len(chart.x.cells) * (chart.x.kind == "categories")
        width = min(max(width + 0.8 + bool(n_rows), 3 + ROW * n_columns), TALLEST)
        height = max(height + 0.5, 1.5 + ROW * n_rows) + 1.2 * (n_columns > 6)
    elif n_rows:
        height = 1.3 + max(ROW * n_rows, min(0.35 * n_rows, height - 1.3))
    if isinstance(chart, Curves) and len(chart.lines) > 1:  # room for the legend
        width += 2.4 * (len(chart.lines) > 4)
        height += 0.4 * bool(n_rows)
    return width, min(height, TALLEST)


def _panel_height(chart: Curves | Heatmap) -> float:
    least = PANEL[1]
    if isinstance(chart, Heatmap):  # with room for names that are turned upright
        least = HEATMAP_PANEL[1] + (chart.x.kind == "categories")
    heading = 0.16 * math.ceil(len(chart.heading) / 40)
    return min(max(least, 0.9 + 0.105 * _n_rows(chart)), 2.2 * least) + heading
