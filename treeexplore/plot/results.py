"""A grid as cells, for live/geometry.py."""

from typing import NamedTuple

import numpy as np

from treeexplore.arrays import Array
from treeexplore.compute.grids import GridAxis
from treeexplore.plot.figures import literal, new_axes

__all__ = ["layout", "literal", "new_axes"]


class Layout(NamedTuple):
    """An axis as cells side by side: categories, or ascending numbers and then "missing"."""

    order: Array  # (cells,) positions in the grid
    edges: Array  # (cells + 1,)
    missing: Array  # positions of NaN on a numeric axis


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
