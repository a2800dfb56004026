"""Results drawn with matplotlib, which is imported only here and only when needed."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from treeexplore.arrays import Array
from treeexplore.charts.palettes import CATEGORICAL
from treeexplore.compute.grids import GridAxis
from treeexplore.data.column import Column, show
from treeexplore.errors import InputError, import_extra, suggestion

MAX_TICKS = 40


class Scene(NamedTuple):
    axes: tuple[GridAxis, ...]
    outputs: tuple[Hashable, ...]
    output: Hashable | None  # the one to draw, or None for all
    scale_title: str
    title: str


class Series(NamedTuple):
    name: str
    values: Array  # (outputs, points...)
    band: tuple[Array, Array] | None = None
    band_title: str = ""
    lines: Array | None = None  # (outputs, lines, points)


class Layout(NamedTuple):
    """An axis as cells side by side: categories, or ascending numbers and then "missing"."""

    order: Array  # (cells,) positions in the grid
    edges: Array  # (cells + 1,)
    missing: Array  # positions of NaN on a numeric axis


def literal(text: object) -> str:
    """Users' text must not be read as matplotlib's mathtext."""
    return str(text).replace("$", r"\$")


def new_axes(ax: Any, size: tuple[float, float]) -> Any:
    if ax is None:
        _, ax = import_extra("matplotlib.pyplot", "plot").subplots(
            figsize=size, layout="constrained"
        )
    return ax


def draw(ax: Any, scene: Scene, series: Sequence[Series]) -> Any:
    if len(scene.axes) > 2 or (len(scene.axes) == 2 and len(series) > 1):
        raise InputError(
            "plot() draws curves of one feature, or one heatmap of two. Try to_frame()."
        )
    if scene.output is not None and scene.output not in scene.outputs:
        hint = suggestion(scene.output, scene.outputs)
        raise InputError(f"There is no output {scene.output!r}. {hint}")
    chosen = [k for k, name in enumerate(scene.outputs) if scene.output in (None, name)]
    scale = scene.scale_title
    if len(chosen) < len(scene.outputs):
        scale += f": {scene.output}"
    ax = new_axes(ax, (6.4, 4.2))
    if len(scene.axes) == 2:
        _heatmap(ax, scene.axes, series[0].values[chosen[0]], scale)
    else:
        _curves(ax, scene, series, chosen)
        ax.set(xlabel=literal(scene.axes[0].title), ylabel=literal(scale))
    ax.set_title(literal(scene.title), loc="left", fontsize="medium")
    return ax


def layout(axis: GridAxis) -> Layout:
    gaps = axis.column.gaps
    if axis.is_categorical or gaps.all():
        return Layout(np.arange(len(axis)), np.arange(len(axis) + 1) - 0.5, np.zeros(0, int))
    values = axis.column.values.astype(float)
    order = np.flatnonzero(np.isfinite(values))
    order = order[np.argsort(values[order])]
    x = values[order]
    half = np.ptp(x) / (2 * len(x) - 2) if len(x) > 1 else 0.5
    edges = np.r_[x[0] - half / 2, (x[1:] + x[:-1]) / 2, x[-1] + half / 2]
    if axis.staircase and len(axis.staircase[0]) == len(x) and axis.profile is not None:
        edges[1:-1] = axis.staircase[1][1:]
        edges[-1] = max(edges[-1], axis.profile.maximum)
    if axis.profile is not None and len(axis.profile.values) > 1 and not axis.is_given:
        low, high = axis.profile.usual_range()
        edges = edges.clip(low - 0.02 * (high - low), high + 0.02 * (high - low))
    return Layout(order, edges, np.flatnonzero(gaps)[:1])


def _curves(ax: Any, scene: Scene, series: Sequence[Series], chosen: list[int]) -> None:
    axis = scene.axes[0]
    order, edges, missing = layout(axis)
    curves = [(one, k) for one in series for k in chosen]
    aside = edges[-1] + 0.06 * np.ptp(edges)
    handles, names = [], []
    for i, (one, k) in enumerate(curves):
        colour = CATEGORICAL[i % len(CATEGORICAL)]
        value = one.values[k]
        error = (
            None if one.band is None else np.abs([one.band[0][k] - value, one.band[1][k] - value])
        )
        if axis.is_categorical and one.lines is None:
            width = 0.8 / len(curves)
            x = order - 0.4 + width * (i + 0.5)
            handle = ax.bar(x, value, width, color=colour, yerr=error, ecolor="0.3")
        else:
            x = order if axis.is_categorical else _places(axis, np.repeat(edges, 2)[1:-1])
            cell = order if axis.is_categorical else np.repeat(order, 2)
            if one.lines is not None:
                ax.plot(x, one.lines[k][:, cell].T, color="0.5", alpha=0.25, linewidth=0.6)
            (handle,) = ax.plot(x, value[cell], color=colour, linewidth=2)
            if one.band is not None:
                low, high = (side[k][cell] for side in one.band)
                band = ax.fill_between(x, low, high, color=colour, alpha=0.18, linewidth=0)
                handle = (band, handle)
            for gap in missing:
                bar = None if error is None else error[:, [gap]]
                ax.errorbar(
                    _places(axis, np.array([aside])), value[gap], bar, fmt="o", color=colour
                )
        parts = [one.name, str(scene.outputs[k]) * (len(chosen) > 1)]
        parts.append(one.band_title * (one.band is not None))
        if any(parts):
            handles.append(handle)
            names.append(literal(", ".join(filter(None, parts))))
    if handles:
        ax.legend(handles[:16], names[:16], framealpha=0.85, edgecolor="none", fontsize="small")
    ax.spines[["top", "right"]].set_visible(False)
    if axis.is_categorical:
        _label_categories(ax.xaxis, axis)
        return
    if len(missing):
        place = (_places(axis, np.array([aside]))[0], 0.01)
        ax.annotate(
            "missing", place, xycoords=("data", "axes fraction"), ha="center", fontsize="small"
        )
    if axis.profile is not None and len(axis.profile.values):
        _histogram(ax, axis, edges)


def _histogram(ax: Any, axis: GridAxis, edges: Array) -> None:
    """All of X, along the bottom, under a margin made for it."""
    assert axis.profile is not None
    x, counts = axis.profile.outline(edges[0], edges[-1], 60)
    low, high = ax.get_ylim()
    ax.set_ylim(low - 0.12 * (high - low), high)
    x, heights = _places(axis, x), 0.1 * counts / (counts.max() or 1)
    ax.fill_between(x, heights, transform=ax.get_xaxis_transform(), color="0.8", linewidth=0)


def _heatmap(ax: Any, axes: Sequence[GridAxis], values: Array, scale: str) -> None:
    cells, edges = [], []
    for axis, ruler in zip(axes, (ax.xaxis, ax.yaxis), strict=True):
        order, bounds, missing = layout(axis)
        ruler.set_label_text(literal(axis.title + " (last strip: missing)" * len(missing)))
        if len(missing):
            bounds = np.append(bounds, bounds[-1] + 0.05 * np.ptp(bounds))
        cells.append(np.r_[order, missing])
        edges.append(_places(axis, bounds))
        if axis.is_categorical:
            _label_categories(ruler, axis)
    mesh = ax.pcolormesh(*edges, values[np.ix_(*cells)].T, cmap="viridis")
    ax.figure.colorbar(mesh, ax=ax).set_label(literal(scale))


def _places(axis: GridAxis, numbers: Array) -> Array:
    is_date = axis.column.type.kind == "date"
    return Column(axis.column.type, numbers.round()).to_array() if is_date else numbers


def _label_categories(ruler: Any, axis: GridAxis) -> None:
    shown = np.arange(len(axis))[:: 1 + (len(axis) - 1) // MAX_TICKS]
    names = [literal(show(point)) for point in axis.points[shown]]
    crowded = ruler.axis_name == "x" and sum(map(len, names)) > 50
    style = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    ruler.set_ticks(shown, names, **style)
