"""How like a given shape each slice's curve is."""

from itertools import pairwise
from typing import Any

import numpy as np

from treeexplore.analyses.pattern_scores import SliceCurves
from treeexplore.arrays import Array, run_starts
from treeexplore.compute.grids import GridAxis
from treeexplore.errors import InputError

STRICTNESS = 4  # the power of the correlation, so that a large curve of another shape loses
MAIN_SLOPE = 0.25  # of the shape's range: a rise or fall that the curve must have too


def read_shape(like: Any) -> Array:
    """(knots,) from 0 to 1."""
    try:
        knots = np.array(like, dtype=float)
    except (TypeError, ValueError):
        knots = np.zeros(0)
    if knots.ndim != 1 or len(knots) < 2 or not np.isfinite(knots).all() or not np.ptp(knots):
        raise InputError(
            f"like must be two or more numbers that are not all equal, such as [0, 1, 0] for a "
            f"peak, not {like!r}."
        )
    return np.asarray((knots - knots.min()) / np.ptp(knots))


def likeness(curves: SliceCurves, knots: Array, axis: GridAxis) -> Array:
    """(slices, outputs) each curve's standard deviation, shrunk as its shape differs."""
    if axis.is_categorical or axis.profile is None:
        return np.zeros(curves.curves.shape[:2])
    low, high = axis.profile.usual_range()  # so that an outlier does not squeeze the shape
    # Each point's place among the knots. The gap has none, and plays no part.
    place = np.interp(axis.column.values, (low, high), (0, len(knots) - 1))
    shape = np.nan_to_num(np.interp(place, np.arange(len(knots)), knots))
    curves = curves.within(~axis.column.gaps)
    agreement = curves.correlation(curves.own, _centered(curves, shape)).clip(min=0)
    size = np.sqrt(curves.mean(curves.own**2))
    score: Array = size * agreement**STRICTNESS

    # Where most rows lie on one side of a peak, a mere rise correlates with it. So the score is
    # cut to how well the curve follows the worst of the shape's main slopes.
    slopes = _main_slopes(knots)
    if len(slopes) > 1:
        followed = []
        for first, last in slopes:
            part = curves.within((place >= first) & (place <= last))
            even_variance = (knots[last] - knots[first]) ** 2 / 12
            followed.append(part.mean(part.own * _centered(part, shape)) / even_variance)
        overall = size / np.sqrt(curves.mean(_centered(curves, shape) ** 2)).clip(min=1e-12)
        score *= (np.min(followed, axis=0) / np.where(overall > 0, overall, 1)).clip(0, 1)
    return score + 0.0


def _centered(curves: SliceCurves, shape: Array) -> Array:
    return np.asarray((shape - curves.mean(shape)[..., None]).round(12))


def _main_slopes(knots: Array) -> list[tuple[int, int]]:
    """The first and last knot of each stretch that only rises, or only falls, and does so far."""
    turns = [*run_starts(np.sign(np.diff(knots))).tolist(), len(knots) - 1]
    return [(a, b) for a, b in pairwise(turns) if abs(knots[b] - knots[a]) >= MAIN_SLOPE]
