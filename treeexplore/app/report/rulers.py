"""Axes that are fit to publish: no rare label, no extreme, no number that is one row's value."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np

from treeexplore.analyses.slicing import counted_rows
from treeexplore.app.report.privacy import LEAST_ROWS
from treeexplore.arrays import Array
from treeexplore.charts.ruler import Ruler
from treeexplore.compute.evaluator import Evaluator, Part
from treeexplore.compute.grids import ALL_STEPS, DEFAULT_POINTS, NAIVE_POINTS, GridAxis
from treeexplore.compute.sources import Source
from treeexplore.data.column import Column
from treeexplore.data.groups import Groups
from treeexplore.data.profile import Profile
from treeexplore.data.wording import shortest_between

# As shares of the axis, how far a step's edge and a plain point may move to a rounder number.
EDGE_SLACK, POINT_SLACK = 2e-4, 1e-3


@dataclass(frozen=True)
class Census:
    """A column's rows, counted one each whatever their weight."""

    profile: Profile
    at_cuts: Array  # (2, cuts) the rows whose value is a cut's own: just below it, and just above

    def __add__(self, other: "Census") -> "Census":
        return Census(self.profile + other.profile, self.at_cuts + other.at_cuts)


def take_census(source: Source, cuts: Mapping[Hashable, Array | None]) -> dict[Hashable, Census]:
    parts = source.run([partial(_census_task, cuts)])
    return reduce(lambda ours, theirs: {name: ours[name] + theirs[name] for name in cuts}, parts)


def public_ruler(axis: GridAxis, census: Census, n_models: int) -> Ruler | None:
    """In place of a default axis. None if too few rows differ for there to be a curve."""
    axis = replace(axis, profile=census.profile)
    ruler = Ruler.of(axis)
    if ruler.kind == "categories":
        kept = np.flatnonzero(ruler.bars[:-1] >= LEAST_ROWS)
        notes = [f"those with under {LEAST_ROWS} rows are left out"] * (len(kept) < len(axis))
        if len(kept) < 2:
            return None
        axis = replace(axis, column=axis.column.take(kept))
    else:
        profile = _without_extremes(census.profile)
        if profile is None:
            return None
        points, cuts, notes = _numbers(replace(axis, profile=profile), census.at_cuts, n_models)
        if 0 < census.profile.missing < LEAST_ROWS:
            notes.append("too few gaps to show")
        column = Column(axis.column.type, np.append(points, [np.nan] * bool(profile.missing)))
        axis = replace(axis, column=column, profile=profile, cuts=cuts)
    ruler = Ruler.of(axis)
    return replace(ruler, notes=(*ruler.notes, *notes))


def _without_extremes(profile: Profile) -> Profile | None:
    """With the outermost rows moved in to the fifth from each end, which a ruler then rounds."""
    below = np.cumsum(profile.weights)
    if not len(below) or below[-1] < 2 * LEAST_ROWS:
        return None
    ends = profile.values[np.searchsorted(below, [LEAST_ROWS, below[-1] - LEAST_ROWS + 1])]
    values, place = np.unique(profile.values.clip(*ends), return_inverse=True)
    missing = profile.missing * (profile.missing >= LEAST_ROWS)
    weights = np.bincount(place, profile.weights)
    if len(values) < 2 and not missing:
        return None
    return replace(profile, values=values, weights=weights, maximum=ends[1], missing=missing)


def _numbers(
    axis: GridAxis, at_cuts: Array, n_models: int
) -> tuple[Array, Array | None, list[str]]:
    """The points, the cuts and the notes of a numeric axis."""
    assert axis.profile is not None
    ends = Column(axis.column.type, axis.profile.values[[0, -1]])
    low, high = Ruler.of(replace(axis, column=ends, cuts=None)).bar_edges[[0, -1]]
    if axis.cuts is None:
        return _round_points(axis.profile, NAIVE_POINTS), None, []
    is_below, is_above = axis.cuts < low, axis.cuts >= high
    inside = ~is_below & ~is_above
    # The ends of the axis stand in for the cuts beyond them, so that no step claims to go on.
    fence = [low] * int(is_below.any()) + [high] * int(is_above.any())
    cuts = np.union1d(axis.cuts[inside], fence)
    steps = replace(axis, cuts=cuts).steps
    assert steps is not None
    points = steps.points[(steps.highs > low) & (steps.lows < high)]
    notes = ["steps beyond the axis are left out"] * bool(fence)
    if len(points) > ALL_STEPS * n_models:
        return _round_points(axis.profile, DEFAULT_POINTS), cuts, notes
    moved = _off_rows(axis.profile, axis.cuts[inside], at_cuts[:, inside], points, (low, high))
    notes += ["edges rounded"] * int((moved != axis.cuts[inside]).any())
    return points, np.union1d(moved, fence), notes


def _off_rows(
    profile: Profile, cuts: Array, at_cuts: Array, points: Array, reach: Sequence[float]
) -> Array:
    """XGBoost's thresholds are values of its rows. Each cut at a rare value moves away from it,
    by less than a pixel, and never past another value or cut."""
    slack = EDGE_SLACK * (reach[1] - reach[0])
    is_rare = (at_cuts > 0) & (at_cuts < LEAST_ROWS)
    if (profile.type.is_whole and slack < 1) or not is_rare.any():  # whole numbers are round enough
        return cuts
    stops = np.unique(
        np.r_[-np.inf, profile.values, points, reach, (cuts[1:] + cuts[:-1]) / 2, np.inf]
    )
    above = np.searchsorted(stops, cuts, "right")
    low = np.where(is_rare[1], np.maximum(cuts - slack, stops[above - 1]), cuts)
    high = np.where(is_rare[1], cuts, np.minimum(cuts + slack, stops[above]))
    margin = (high - low) / 8
    moved = shortest_between(profile.type, low + margin, high - margin)
    return np.where(is_rare.any(axis=0), moved, cuts)


def _round_points(profile: Profile, limit: int) -> Array:
    is_common = profile.weights >= LEAST_ROWS
    if len(is_common) <= limit and profile.weights @ is_common > profile.weights.sum() / 2:
        # An encoder may know these values and no others. The outermost may owe their count to
        # the extremes, so they need that many more.
        is_common[[0, -1]] = profile.weights[[0, -1]] >= 2 * LEAST_ROWS - 1
        if is_common.sum() > 1:
            return np.asarray(profile.values[is_common])
    low, high = profile.values[0], profile.maximum
    near = np.union1d(profile.spread(limit // 2), np.linspace(low, high, limit // 2))
    slack = POINT_SLACK * (high - low)
    points = shortest_between(profile.type, (near - slack).clip(low), (near + slack).clip(max=high))
    return np.unique(points.round() if profile.type.is_whole else points)


def _census_task(
    cuts: Mapping[Hashable, Array | None], _: Evaluator, part: Part, groups: Groups
) -> dict[Hashable, Census]:
    rows, found = counted_rows(part, groups)[0], {}
    for name, own in cuts.items():
        column = part.table.column(part.table.position(name)).take(rows)
        at_cuts = np.zeros((2, 0), dtype=np.intp)
        if own is not None:
            rounding = np.abs(own) * 2.0**-22  # libraries keep thresholds in float32
            bounds = np.stack([own - rounding, own, own + rounding])
            at_cuts = np.diff(np.searchsorted(np.sort(column.values), bounds, "right"), axis=0)
        found[name] = Census(Profile.of(column), at_cuts)
    return found
