"""A layout drawn with matplotlib, for PNG, SVG and PDF files."""

from typing import Any

import numpy as np

from treeexplore.arrays import Array
from treeexplore.errors import import_extra
from treeexplore.plot.results import literal
from treeexplore.trace.colours import Colouring
from treeexplore.trace.layout import SLOT, ColumnAxis, Layout

INK = "#1f3a5f"
MERGE_STEPS = 60  # edges whose ends agree to this fraction of a cell are drawn as one
MAX_VECTOR_EDGES = 20_000
HALF_HEIGHT = 0.07


def draw_trace(
    ax: Any,
    layout: Layout,
    columns: list[int],
    weight: Array,
    colouring: Colouring,
    opacity: float,
    note: str,
) -> None:
    collections = import_extra("matplotlib.collections", "plot")
    to_rgba = import_extra("matplotlib.colors", "plot").to_rgba_array
    palette = to_rgba(colouring.colours or [INK])
    n_levels = int(layout.depth.max(initial=0)) + 1

    def add_lines(ends: Array, level: Array, entry: Array, weight: Array, width: float) -> None:
        """``ends`` is (n, 4): x and y of one end, then of the other."""
        keys = np.column_stack([np.round(ends[:, ::2] * MERGE_STEPS), level, entry])
        _, first, place = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        total, level = np.bincount(place.ravel(), weight, len(first)), level[first]
        colours = palette[entry[first]]
        colours[:, 3] = _alpha(total, level, len(columns), opacity)
        lines = collections.LineCollection(ends[first].reshape(-1, 2, 2), colors=colours)
        lines.set(linewidth=width, rasterized=len(first) > MAX_VECTOR_EDGES)
        ax.add_collection(lines)

    child, top, bottom = layout.edges(columns)
    depth = layout.depth[child]
    top = top + np.where(layout.side[child], 0.012, -0.012)
    ends = np.column_stack([top, depth - 1 + HALF_HEIGHT, bottom, depth - HALF_HEIGHT])
    add_lines(ends, depth, colouring.entry[child], weight[child], 1.0)
    for i, feature in enumerate(columns):
        if feature in layout.axes:
            _draw_column(ax, i, feature, layout, n_levels)
    shown = np.flatnonzero(np.isin(layout.feature, columns))
    place = {feature: i for i, feature in enumerate(columns)}
    x = np.array([place[f] for f in layout.feature[shown].tolist()]) + layout.position[shown]
    y = layout.depth[shown]
    ticks = np.column_stack([x, y - HALF_HEIGHT, x, y + HALF_HEIGHT])
    add_lines(ticks, y, colouring.entry[shown], weight[shown], 1.4)

    ax.set(xlim=(0, max(len(columns), 1)), ylim=(n_levels - 0.6, -0.45), ylabel="depth", xticks=[])
    ax.set_yticks(range(n_levels))
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    ax.set_xlabel(literal(note), color="0.4", fontsize="small")
    if colouring.names:
        handles = [ax.plot([], [], color=colour, linewidth=3)[0] for colour in colouring.colours]
        names = list(map(literal, colouring.names))
        where = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
        ax.legend(handles, names, title=colouring.title, frameon=False, fontsize="small", **where)


def _alpha(total: Array, level: Array, n_columns: int, opacity: float) -> Array:
    """Heavy lines are opaque, and a crowded level fades so that its own heavy lines stand out."""
    full = np.full(len(total), total.max(initial=0) or 1.0) ** 0.6
    crowding = np.maximum(1, np.bincount(level, total**0.6 / full)[level] / (3 * n_columns))
    alpha = opacity * total**0.6 / full / crowding
    # An 8-bit alpha below about 1/100 draws nothing, so keep that share of such lines instead.
    lucky = np.random.default_rng(0).random(len(alpha)) < alpha / 0.02
    return np.asarray(np.where(alpha >= 0.02, alpha.clip(max=1), 0.02 * lucky))


def _draw_column(ax: Any, i: int, feature: int, layout: Layout, n_levels: int) -> None:
    axis: ColumnAxis = layout.axes[feature]
    left, right = i + np.array(axis.extent)
    small = {"ha": "center", "fontsize": 6, "color": "0.4"}
    ax.axvspan(i, i + 1, color="0.96" if i % 2 else "white", linewidth=0, zorder=0)
    title = axis.title if len(axis.title) <= 16 else f"{axis.title[:15]}…"
    ax.text(i + 0.5, -0.45, literal(title), ha="center", va="bottom", fontsize=8)
    labels = [(x, text) for x, text in axis.ticks] + [(SLOT, "NA")] * axis.has_slot
    if 0 < len(axis.labels) <= 6:
        centres = np.interp(np.arange(len(axis.labels)) + 0.5, (0, len(axis.labels)), axis.extent)
        labels += [
            (x, text[: 18 // len(centres)]) for x, text in zip(centres, axis.labels, strict=True)
        ]
    for x, text in labels:
        ax.text(i + x, -0.16, literal(text), va="bottom", **small)
    ax.hlines(range(n_levels), left, right, color="0.75", linewidth=0.6, zorder=1)
    for (owner, depth), shares in layout.boxes.items():
        if owner == feature:
            across = np.linspace(left, right, shares.shape[1] + 1)
            y = np.linspace(depth - HALF_HEIGHT, depth + HALF_HEIGHT, len(shares) + 1)
            style = {"edgecolor": "0.7", "linewidth": 0.3 if shares.shape[1] <= 30 else 0}
            ax.pcolormesh(across, y, shares, cmap="Greys", vmin=0, vmax=1.3, zorder=1.5, **style)
