"""The joint dependence of two features, with dots where the rows are."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.colors import LinearSegmentedColormap

from treeexplore.arrays import Array
from treeexplore.charts.heatmap import Heatmap, Side
from treeexplore.plot.curves import name_categories
from treeexplore.plot.figures import literal
from treeexplore.plot.panel import fitted, placed, points_of, thousands


def draw_heatmap(ax: Any, chart: Heatmap, style: dict[str, Any]) -> list[str]:
    """``style`` is for ``pcolormesh``, but its ``label`` titles the colours."""
    style, notes = dict(style), []
    title = style.pop("label", chart.title)
    low, high = chart.value_range()
    ramp = LinearSegmentedColormap.from_list("treeexplore", chart.colours)
    usual: dict[str, Any] = {"cmap": ramp, "rasterized": True}  # vector cells show seams in a PDF
    usual |= {} if "norm" in style else {"vmin": low, "vmax": high}
    edges = [placed(side.ruler, side.edges) for side in chart.sides]
    mesh = ax.pcolormesh(*edges, chart.cells.T, **usual | style)
    key = ax.figure.colorbar(mesh, ax=ax, format=thousands if max(-low, high) >= 1e4 else None)
    key.set_label(fitted(literal(title), points_of(ax)[1], key.ax.yaxis.label))
    key.ax.tick_params(labelsize="small")
    key.outline.set_visible(False)

    x, y, weight = chart.dots().T
    if len(weight):
        counts = [len(s.cells) if s.ruler.kind == "categories" else 24 for s in chart.sides]
        largest = np.clip(0.7 * (points_of(ax) / counts).min(), 2, 9)
        areas = np.maximum(largest**2 * weight / weight.max(), 0.8)
        at = placed(chart.x, x), placed(chart.y, y)
        ax.scatter(*at, areas, "#ffffffb0", edgecolors="#00000080", linewidths=0.3)
    width = points_of(ax)[0] * (0.7 if chart.y.kind == "categories" else 1)  # names take the rest
    for axis, side, own in zip((ax.xaxis, ax.yaxis), chart.sides, edges, strict=True):
        notes += _draw_side(ax, axis, side, own, width)
    return notes


def _draw_side(ax: Any, axis: Any, side: Side, edges: Array, width: float) -> list[str]:
    name, ruler = axis.axis_name, side.ruler
    axis.set_label_text(literal(ruler.unit[1]))
    if ruler.kind == "categories":
        return name_categories(axis, side.labels)
    if ruler.axis.column.type.kind == "date":
        axis.axis_date(ruler.axis.column.type.zone)
    knots = placed(ruler, side.knots)
    if side.is_stretched:
        there, back = partial(_through, knots, side.places), partial(_through, side.places, knots)
        getattr(ax, f"set_{name}scale")("function", functions=(there, back))
    room = width / (70 if ruler.axis.column.type.kind == "date" else 40)
    ticks = side.ticks(int(np.clip(room, 2, 8)) if name == "x" else 7)
    axis.set_ticks(placed(ruler, [x for x, _ in ticks]), [text for _, text in ticks])
    ax.set(**{f"{name}lim": knots[[0, -1]]})
    if ruler.missing is not None:
        (ax.axvline if name == "x" else ax.axhline)(
            edges[-2], color=ax.get_facecolor(), linewidth=2
        )
    return []


def _through(knots: Array, places: Array, x: Array) -> Array:
    """Piecewise linear, and on at the mean slope past the ends, as a scale has to be."""
    slope = np.ptp(places) / np.ptp(knots)
    return np.asarray(np.interp(x, knots, places) + slope * (x - np.clip(x, knots[0], knots[-1])))
