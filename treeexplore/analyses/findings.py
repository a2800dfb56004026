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
FAINT = 0.15  # of the other curve's range
CLEAR_TREND = 0.7  # a correlation with a line, or with a parabola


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
        request, wheres = study.request([summary], grid, scale), [*rows["where"], where]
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
    if len(axes) == 1 and not axis.is_categorical:
        ordered = np.flatnonzero((support > 0) & ~axis.column.gaps)
        ordered = ordered[np.argsort(axis.column.values[ordered], kind="stable")]
        if len(ordered) > 1 and strays[axis.column.gaps].sum() <= strays.sum() / 2:
            largest = max(np.ptp(curve[ordered]), np.ptp(overall[ordered]))
            ours, theirs = (
                _trend(axis, ordered, line[ordered], shares[ordered], largest)
                for line in (curve, overall)
            )
            return f"{ours}; on {others} it {theirs}"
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
    places = np.unravel_index(place, tuple(map(len, axes)))
    return all_of(
        [
            describe_condition(axis.title, [axis.points[i]])
            if axis.is_categorical or axis.column.gaps[i]
            else f"{axis.title} is near {_number(axis, i)}"
            for axis, i in zip(axes, places, strict=True)
        ]
    )


def _number(axis: GridAxis, point: Any) -> str:
    return show(axis.column.type.to_value(axis.column.values[point]), 4)


def _trend(axis: GridAxis, points: Array, values: Array, shares: Array, largest: float) -> str:
    """Of a curve at some points, ascending."""
    size = np.ptp(values)
    extent = f"(a range of {show(size, 2)})"
    if size <= FAINT * largest:
        return f"barely changes with {axis.title} {extent}"
    rank = (np.cumsum(shares) - shares / 2) / shares.sum() - 0.5
    if abs(slope := _correlation(rank, values, shares)) > CLEAR_TREND:
        return f"{'rises' if slope > 0 else 'falls'} with {axis.title} {extent}"
    if len(points) > 2 and abs(bend := _correlation(rank**2, values, shares)) > CLEAR_TREND:
        verb, turn = ("dips", values.argmin()) if bend > 0 else ("peaks", values.argmax())
        return f"{verb} when {axis.title} is near {_number(axis, points[turn])} {extent}"
    return f"goes up and down with {axis.title} {extent}"


def _correlation(first: Array, second: Array, weights: Array) -> float:
    (a, shared), (_, b) = np.cov(first, second, aweights=weights, ddof=0)
    return float(shared / np.sqrt(a * b)) if a * b > 0 else 0.0
