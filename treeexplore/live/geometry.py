"""A curve's grid as a polyline on an x that runs from 0 to 1, for bqplot and for the canvas."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from treeexplore.arrays import Array
from treeexplore.charts.ticks import axis_ticks
from treeexplore.compute.grids import GridAxis
from treeexplore.data.column import is_gap, show
from treeexplore.plot.results import layout

N_BARS = 40
_MISSING_X = (0.93, 0.99)


@dataclass(frozen=True, eq=False)
class Geometry:
    x: Array  # (vertices,)
    point: Array  # (vertices,) the grid point whose value each vertex takes; -1 lifts the pen
    ticks: list[tuple[float, str]]
    bar_x: Array  # the outline of the data's distribution, with heights up to 1
    bar_y: Array
    share: Array  # (points,) of the data

    def trace(self, values: Array) -> Array:
        """(..., vertices) from (..., points)."""
        return np.where(self.point < 0, np.nan, values[..., self.point])

    def centered(self, values: Array) -> Array:
        return np.asarray(values - (values @ self.share)[..., None])

    def effect(self, values: Array) -> float:
        """The highest less the lowest value where there are data."""
        return float(np.ptp(values[self.share > 0]))

    def scene(self) -> dict[str, Any]:
        """For the browser."""
        arrays = {"x": self.x, "point": self.point, "barX": self.bar_x, "barY": self.bar_y}
        return {name: a.round(4).tolist() for name, a in arrays.items()} | {"ticks": self.ticks}


def geometry(axis: GridAxis) -> Geometry:
    profile = axis.profile
    assert profile is not None
    order, edges, missing = layout(axis)
    if axis.is_categorical or axis.column.gaps.all():
        weight = dict(zip(profile.labels or profile.values.tolist(), profile.weights, strict=True))
        points = axis.column.to_array().tolist()
        share = np.array([profile.missing if is_gap(p) else weight.get(p, 0.0) for p in points])
        x = (order[:, None] + [0.12, 0.88, 0.94]).ravel() / len(order)
        point = np.stack([order, order, np.full_like(order, -1)], axis=1).ravel()
        ticks = [((i + 0.5) / len(order), show(p)) for i, p in enumerate(points)]
        bar_x = (order[:, None] + [0.12, 0.12, 0.88, 0.88]).ravel() / len(order)
        bar_y = (share[:, None] * [0, 1, 1, 0]).ravel()
    else:
        span, room = (edges[0], edges[-1]), (0, 0.86 if len(missing) else 1)
        x, point = np.interp(np.repeat(edges, 2)[1:-1], span, room), np.repeat(order, 2)
        ticks = [
            (float(np.interp(v, span, room)), t) for v, t in axis_ticks(profile.type, *span, 4)
        ]
        share = np.zeros(len(axis))
        nearest = np.searchsorted(edges[1:-1], profile.values)
        share[order], share[missing] = (
            np.bincount(nearest, profile.weights, len(order)),
            profile.missing,
        )
        bar_x, bar_y = profile.outline(*span, N_BARS)
        bar_x = np.interp(bar_x, span, room)
        if len(missing):
            x, point = np.r_[x, 0.9, _MISSING_X], np.r_[point, -1, missing, missing]
            ticks = [*(tick for tick in ticks if tick[0] < 0.8), (0.96, "missing")]
            height = min(profile.missing, bar_y.max())
            bar_x, bar_y = (
                np.r_[bar_x, np.repeat(_MISSING_X, 2)],
                np.r_[bar_y, 0, height, height, 0],
            )
    share = share if share.any() else np.ones(len(share))
    return Geometry(x, point, ticks, bar_x, bar_y / (bar_y.max() or 1), share / share.sum())
