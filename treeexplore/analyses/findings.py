"""The leading rows of a search, each as two curves and a plain sentence."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from treeexplore.analyses.dependence import curve_of
from treeexplore.analyses.results import Dependence
from treeexplore.analyses.study import Study
from treeexplore.analyses.support import supports
from treeexplore.arrays import Array
from treeexplore.compute.grids import GridAxis, GridSpec
from treeexplore.data.column import show
from treeexplore.data.groups import Groups
from treeexplore.data.slices import Where
from treeexplore.data.wording import all_of, describe, describe_condition
from treeexplore.errors import InputError

NEEDED_COLUMNS = ("feature", "slice", "output", "scale", "where")
PAIR_POINTS = 32  # so that a cell has enough rows to be singled out
FAINT = 0.15  # of the other curve's range
CLEAR_TREND = 0.7  # a correlation with a line, or with two that meet
CLEAR_TURN = 0.25  # of the curve's range, by which both its ends differ from a peak or a dip


@dataclass(frozen=True, eq=False)
class Finding:
    """A slice's curve and the curve that it was compared with, both centred where the slice has
    rows. ``output`` is the label of the output that was scored."""

    curve: Dependence
    overall: Dependence
    support: Array  # (points...) of the slice
    output: Any
    title: str
    sentence: str


def findings(
    study: Study, found: pd.DataFrame, where: Where = None, grid: GridSpec = 32
) -> list[Finding]:
    """One for each row of a frame from ``find_patterns``, given that search's where and grid."""
    if not isinstance(found, pd.DataFrame) or not set(NEEDED_COLUMNS) <= set(found):
        raise InputError("This needs rows of the table that find_patterns() returned.")
    made: list[Any] = [None] * len(found)
    for (name, scale), places in _places(found).items():
        rows, summary = found.iloc[places], study.binding.summary(name)
        points = PAIR_POINTS if grid is None and len(summary) > 1 else grid
        request, wheres = study.request([summary], points, scale), [*rows["where"], where]
        groups = Groups(slices=wheres)
        tally = study.tally(request, groups)
        (support,) = supports(study.source, [[request.axes[f] for f in summary]], groups)
        *curves, overall = (curve_of(study, request, tally, 0, w, i) for i, w in enumerate(wheres))
        for i, place in enumerate(places):
            row = rows.iloc[i]
            made[place] = _finding(curves[i], overall, support[i], row["output"], row["slice"])
    return made


def _places(found: pd.DataFrame) -> dict[Any, list[int]]:
    """The rows that can be computed together."""
    places: dict[Any, list[int]] = {}
    for place, key in enumerate(zip(found["feature"], found["scale"], strict=True)):
        places.setdefault(key, []).append(place)
    return places


def _finding(
    curve: Dependence, overall: Dependence, support: Array, output: Any, rows: str
) -> Finding:
    def centered(result: Dependence) -> Dependence:
        return replace(replace(result, _support=support).centered(), _support=None)

    what = curve.scale_title + (f" of {output}" if len(curve.outputs) > 1 else "")
    curve, overall, line = centered(curve), centered(overall), curve.outputs.index(output)
    others = (
        "all rows" if overall.where is None else f"the rows searched ({describe(overall.where)})"
    )
    said = _describe(curve.axes, curve.values[line], overall.values[line], support, others)
    title = f"{' and '.join(axis.title for axis in curve.axes)}, where {rows}"
    return Finding(curve, overall, support, output, title, f"Where {rows}, the {what} {said}.")


def _describe(
    axes: tuple[GridAxis, ...], curve: Array, overall: Array, support: Array, others: str
) -> str:
    """The rest of a sentence whose subject is the prediction."""
    shares = support / (support.sum() or 1)
    strays = shares * (curve - overall) ** 2
    axis = axes[0]
    if len(axes) == 1 and not _is_unordered(axis):
        ordered = np.flatnonzero((support > 0) & ~axis.column.gaps)
        ordered = ordered[np.argsort(axis.column.values[ordered], kind="stable")]
        if len(ordered) > 1 and strays[axis.column.gaps].sum() <= strays.sum() / 2:
            return _trends(axis, ordered, curve[ordered], overall[ordered], shares[ordered], others)
    if strays.sum() > FAINT**2 * (shares * curve**2).sum():
        place = int(strays.argmax())
        gap = (curve - overall).flat[place]
        return (
            f"is {show(abs(gap), 2)} {'higher' if gap > 0 else 'lower'} when "
            f"{_point(axes, place)} than the curve of {others} suggests"
        )
    has_rows = np.flatnonzero(support)
    if not len(has_rows) or not np.ptp(curve.flat[has_rows]):
        return f"does not change with {' and '.join(axis.title for axis in axes)}"
    low, high = (has_rows[pick(curve.flat[has_rows])] for pick in (np.argmin, np.argmax))
    return (
        f"is highest when {_point(axes, high)}, and "
        f"{show(curve.flat[high] - curve.flat[low], 2)} lower when {_point(axes, low)}"
    )


def _point(axes: tuple[GridAxis, ...], place: int) -> str:
    return all_of(list(map(_value, axes, np.unravel_index(place, tuple(map(len, axes))))))


def _value(axis: GridAxis, point: Any) -> str:
    if _is_unordered(axis) or axis.column.gaps[point]:
        return describe_condition(axis.title, [axis.points.tolist()[point]])
    value = axis.column.type.to_value(axis.column.values[point])
    return f"{axis.title} is about {show(value, 3 if abs(axis.column.values[point]) < 100 else 4)}"


def _is_unordered(axis: GridAxis) -> bool:
    return axis.is_categorical or axis.column.type.dtype.kind == "b"


def _trends(
    axis: GridAxis, points: Array, curve: Array, overall: Array, shares: Array, others: str
) -> str:
    """Of two curves at some points, ascending."""
    size, other_size = np.ptp(curve), np.ptp(overall)
    if not size and not other_size:
        return f"does not change with {axis.title}"
    ours, theirs = (
        _trend(axis, points, line, shares, max(size, other_size)) for line in (curve, overall)
    )
    ranges = f"(a range of {show(size, 2)}, against {show(other_size, 2)})"
    if ours != theirs:
        return f"{ours}, while on {others} it {theirs.replace(f' with {axis.title}', '')} {ranges}"
    if abs(size - other_size) < FAINT * max(size, other_size):
        return f"{ours}, much as on {others} {ranges}"
    return f"{ours}, {'more' if size > other_size else 'less'} than on {others} {ranges}"


def _trend(axis: GridAxis, points: Array, values: Array, shares: Array, largest: float) -> str:
    size = np.ptp(values)
    if size <= FAINT * largest:
        return f"barely changes with {axis.title}"
    rank = np.cumsum(shares) - shares / 2
    for verb, turn in (("peaks", values.argmax()), ("dips", values.argmin())):
        corners = np.array([0, turn, -1])
        tent = np.asarray(np.interp(rank, rank[corners], values[corners]))
        is_deep = np.abs(values[[0, -1]] - values[turn]).min() > CLEAR_TURN * size
        if is_deep and _correlation(tent, values, shares) > CLEAR_TREND:
            return f"{verb} when {_value(axis, points[turn])}"
    if abs(slope := _correlation(rank, values, shares)) > CLEAR_TREND:
        return f"{'rises' if slope > 0 else 'falls'} with {axis.title}"
    return f"goes up and down with {axis.title}"


def _correlation(first: Array, second: Array, weights: Array) -> float:
    (a, shared), (_, b) = np.cov(first, second, aweights=weights, ddof=0)
    return float(shared / np.sqrt(a * b)) if a * b > 0 else 0.0
