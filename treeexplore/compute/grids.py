"""The points at which a feature's dependence is evaluated."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from treeexplore.arrays import Array, count_below, frozen
from treeexplore.data.column import Column, ColumnType, is_gap, is_number, objects, read_column
from treeexplore.data.profile import Profile, spread_positions
from treeexplore.errors import InputError, InputTypeError, LimitError, suggestion
from treeexplore.model.binding import Binding
from treeexplore.model.shape import KnownSteps

GridSpec = None | str | int | Mapping[Any, Any] | Sequence[Any] | Array

ALL_STEPS = 260  # a booster's 256 default bins, and the steps that its rule for zeros can add
DEFAULT_POINTS = 256  # where there are more steps than that
NAIVE_POINTS = 100  # each costs a call of predict
DEFAULT_CELLS = 1 << 20  # what three or more features share by default
MAX_RESULT_VALUES = 1 << 29


class Steps(NamedTuple):
    """The intervals ``(low, high]`` on which a curve is constant, less any that holds no value of
    the column's type. Each array is (steps,), ascending."""

    lows: Array
    highs: Array
    points: Array  # one value on each


@dataclass(frozen=True, eq=False)
class GridAxis:
    """One feature's points, with what a plot of them needs."""

    title: str
    column: Column  # the points, in a form that the model reads
    is_categorical: bool
    profile: Profile | None = None  # of the feature in all of X
    cuts: Array | None = None  # where the curve can jump, if it is known to be flat elsewhere
    is_given: bool = False

    def __len__(self) -> int:
        return len(self.column.values)

    @property
    def points(self) -> Array:
        return frozen(self.column.to_array())

    @cached_property
    def steps(self) -> Steps | None:
        """All of the model's, whether or not they have a grid point."""
        return (
            None if self.cuts is None or self.profile is None else _steps(self.cuts, self.profile)
        )

    @cached_property
    def ascending(self) -> Array:
        """The positions of a numeric axis's finite points, from the smallest."""
        finite = np.flatnonzero(np.isfinite(self.column.values))
        return finite[np.argsort(self.column.values[finite], kind="stable")]

    @cached_property
    def staircase(self) -> tuple[Array, Array, Array] | None:
        """If no step between the first point and the last lacks a point, the points give the whole
        curve there. Then this is a point's position, the low and the high, for each such step."""
        if self.cuts is None or self.steps is None or not len(self.ascending):
            return None
        met, first = np.unique(
            np.searchsorted(self.cuts, self.column.values[self.ascending]), return_index=True
        )
        possible = np.searchsorted(self.cuts, self.steps.highs)
        if not np.isin(possible[(possible > met[0]) & (possible < met[-1])], met).all():
            return None
        bounds = np.r_[-np.inf, self.cuts, np.inf]
        return self.ascending[first], bounds[met], bounds[met + 1]

    def locate(self, column: Column) -> Array:
        """(rows,) the point that stands for each value, or -1: the one on the same step where every
        step has one, and otherwise the last one not above it."""
        gaps = self.column.gaps
        if self.is_categorical:
            column = column.as_labels()
            number = {label: i for i, label in enumerate(self.column.to_array().tolist())}
            cell = np.array([*(number.get(label, -1) for label in column.labels), -1])[
                column.values
            ]
        elif self.staircase is not None:
            places, _, highs = self.staircase
            cell = places[count_below(highs[:-1], column.values)]
        else:
            order = np.argsort(self.column.values)[: max(1, int((~gaps).sum()))]
            just_below = np.nextafter(self.column.values[order[1:]], -np.inf, dtype=float)
            cell = order[count_below(just_below, column.values)]
        cell[column.gaps] = gaps.argmax() if gaps.any() else -1
        return cell


def given_values(grid: GridSpec, binding: Binding, features: Sequence[int] = ()) -> dict[int, Any]:
    """Checks the form of ``grid``, and gives the values that it lists for each feature."""
    if isinstance(grid, Mapping):
        return {binding.feature(name): values for name, values in grid.items()}
    if isinstance(grid, str | int | np.integer) and not isinstance(grid, bool):
        if grid != "steps" if isinstance(grid, str) else grid < 1:
            raise InputError(f'grid must be "steps" or a positive number of points, not {grid!r}.')
    elif isinstance(grid, Sequence) or np.ndim(grid):  # type: ignore[arg-type]
        if len(features) > 1:
            raise InputError(
                "A list of grid values serves a single feature. For several, name each one, as in "
                f"grid={{{binding.names[features[0]]!r}: [...]}}."
            )
        return dict.fromkeys(features, grid)
    elif grid is not None:
        raise InputTypeError(
            'grid must be None, "steps", a number of points, a list of values, or a dict such as '
            '{"age": [20, 30]}.'
        )
    return {}


def choose_axes(
    summaries: Sequence[tuple[int, ...]],
    grid: GridSpec,
    binding: Binding,
    forest: KnownSteps | None,
    profiles: Mapping[int, Profile],
) -> dict[int, GridAxis]:
    """An axis for every feature of the summaries. ``forest`` is None if the steps are unknown."""
    widest: dict[int, int] = {}
    for summary in summaries:
        widest.update({f: max(len(summary), widest.get(f, 0)) for f in summary})
    given, axes = given_values(grid, binding, list(widest)), {}
    for index, width in widest.items():
        feature, kind, profile = binding.features[index], binding.types[index], profiles[index]
        is_categorical = feature.categorical or feature.labels is not None or kind.kind == "label"
        cuts = None if forest is None or is_categorical else forest.step_cuts(binding, index)
        axis = GridAxis(
            binding.title(index), Column(kind, np.zeros(0)), is_categorical, profile, cuts
        )
        if index in given:
            column = _given(kind, given[index], profile)
            _check_labels(column, binding, index, profile)
            axes[index] = replace(axis, column=column, is_given=True)
        elif is_categorical:
            count = _count(grid)
            has_gaps = _has_gap_point(profile, count)
            limit = None if count is None else count - has_gaps
            labels = _categories(binding, index, forest, profile, limit)
            axes[index] = replace(
                axis, column=_given(kind, labels + [np.nan] * (has_gaps or not labels), profile)
            )
        else:
            axes[index] = _with_points(axis, grid, width, ALL_STEPS)
    return axes


def shared_axis(axes: Sequence[GridAxis], grid: GridSpec = None) -> GridAxis:
    """One axis for several models' curves of a feature on the same rows, from the axis that
    ``grid`` gave each. Its steps are those of all the models together."""
    first = axes[0]
    if first.is_categorical or first.profile is None:
        if first.is_given or first.profile is None:
            return first
        labels = dict.fromkeys(p for axis in axes for p in axis.points.tolist() if not is_gap(p))
        gap = [np.nan] * bool(first.column.gaps.any())
        return replace(first, column=_given(first.column.type, [*labels, *gap], first.profile))
    axis = with_all_cuts(axes)
    return axis if first.is_given else _with_points(axis, grid, 1, ALL_STEPS * len(axes))


def with_all_cuts(axes: Sequence[GridAxis]) -> GridAxis:
    """The first axis, knowing of the steps of them all."""
    known = [axis.cuts for axis in axes if axis.cuts is not None]
    return replace(
        axes[0], cuts=np.unique(np.concatenate(known)) if len(known) == len(axes) else None
    )


def check_result_size(n_values: float, reduce: str) -> None:
    if n_values > MAX_RESULT_VALUES:
        raise LimitError(
            f"The result would hold {n_values:,.0f} values ({n_values / 2**27:,.1f} GiB); the "
            f"limit is {MAX_RESULT_VALUES:,} (4 GiB). Reduce {reduce}."
        )


def n_cells(summaries: Sequence[tuple[int, ...]], axes: Mapping[int, GridAxis]) -> float:
    sizes = {feature: len(axes[feature]) for feature in set[int]().union(*summaries)}
    return float(sum(math.prod(sizes[feature] for feature in summary) for summary in summaries))


def _count(grid: GridSpec) -> int | None:
    return int(grid) if isinstance(grid, int | np.integer) else None


def _has_gap_point(profile: Profile, count: int | None) -> bool:
    """A lone point goes to a value, if there is any."""
    return bool(profile.missing) and count != 1


def _with_points(axis: GridAxis, grid: GridSpec, width: int, all_steps: int) -> GridAxis:
    """A numeric axis, with the points for a summary of ``width`` features."""
    profile, count = axis.profile, _count(grid)
    assert profile is not None
    has_gaps = _has_gap_point(profile, count)
    room = max(1, (count or round(DEFAULT_CELLS ** (1 / width))) - has_gaps)
    is_whole_grid = isinstance(grid, str)
    if axis.cuts is not None and len(axis.cuts) and (count is None or not len(profile.values)):
        steps = _steps(axis.cuts, profile)
        points = steps.points
        if not is_whole_grid and len(points) > min(room, all_steps):
            points = _thinned(steps, profile, min(room, count or DEFAULT_POINTS - has_gaps))
    elif not len(profile.values):
        points = np.zeros(0 if profile.missing and axis.cuts is None else 1)
    elif count is None and axis.cuts is not None:  # a flat curve
        points = profile.spread(min(2, room))
    else:
        limit = room if count else min(room, NAIVE_POINTS - has_gaps)
        n_values = len(profile.values)
        points = profile.spread(n_values if is_whole_grid else min(limit, n_values))
    column = Column(axis.column.type, np.append(points, [np.nan] * (has_gaps or not len(points))))
    return replace(axis, column=column)


def _check_labels(column: Column, binding: Binding, index: int, profile: Profile) -> None:
    """A mistyped label would otherwise get the value of a label that the model never saw."""
    feature = binding.features[index]
    if profile.type.kind != "label" and (feature.labels is None or binding.as_codes):
        return
    in_table = profile.labels or profile.values.tolist()
    known = dict.fromkeys(x for x in (*(feature.labels or ()), *in_table) if x is not None)
    for label in column.to_array().tolist() if known else ():
        is_hashed = feature.hashes is not None and not is_gap(label)
        if is_gap(label) or label in known or (is_hashed and feature.label_codes([label])[0] >= 0):
            continue
        raise InputError(
            f"Column {column.type.name!r} has no value {label!r}, which grid lists. "
            + suggestion(label, known)
        )


def _given(kind: ColumnType, values: Any, profile: Profile) -> Column:
    if isinstance(values, str) or np.ndim(values) != 1 or not len(values):
        raise InputError(f"The grid for {kind.name!r} must be a list of one or more values.")
    values = values.tolist() if not kind.is_time and hasattr(values, "tolist") else list(values)
    if kind.is_time:
        numbers = np.array([np.nan if is_gap(v) else kind.to_number(v) for v in values])
        ticks = np.array([0 if is_gap(v) else int(kind.to_ticks(v)) for v in values])
        return Column(kind, numbers, exact=ticks)
    if kind.kind == "label":  # keep the column's own levels, which some models go by
        labels = tuple(dict.fromkeys([*profile.labels, *(v for v in values if not is_gap(v))]))
        number = {label: i for i, label in enumerate(labels)}
        return Column(kind, np.array([-1 if is_gap(v) else number[v] for v in values]), labels)
    column = read_column(kind.name, objects(values))
    return replace(column, type=kind) if column.type.kind == "number" else column


def _categories(
    binding: Binding, index: int, forest: KnownSteps | None, profile: Profile, limit: int | None
) -> list[Hashable]:
    """The model's categories, then any others in X. Past the limit, the most common."""
    feature = binding.features[index]
    in_table = profile.labels or profile.values.tolist()
    weight = {label: w for label, w in zip(in_table, profile.weights, strict=True) if w > 0}
    known: list[Any] = []
    if feature.labels is not None:
        known = list(range(len(feature.labels)) if binding.as_codes else feature.labels)
    elif feature.categorical and forest is not None and feature.hashes is None:
        known = forest.listed_codes(index, feature.n_codes).tolist()
    labels = list(dict.fromkeys([*(label for label in known if label is not None), *weight]))
    if profile.type.kind == "number" and all(map(is_number, labels)):
        labels.sort()
    if limit is not None and len(labels) > limit:
        common = set(sorted(labels, key=lambda label: -weight.get(label, 0))[:limit])
        labels = [label for label in labels if label in common]
    return labels


def _steps(cuts: Array, profile: Profile) -> Steps:
    """A step's point is its smallest value in X, or else a round number."""
    lows, highs = np.r_[-np.inf, cuts], np.r_[cuts, np.inf]
    if not len(cuts):
        return Steps(lows, highs, np.append(profile.values, 0.0)[:1])
    points = np.append(profile.values, np.nan)[np.searchsorted(profile.values, lows, "right")]
    empty = ~(points <= highs)
    if lows[-1] < profile.maximum and empty[-1]:
        points[-1], empty[-1] = profile.maximum, False
    points[empty] = _round_numbers(lows[empty], highs[empty], profile.type, np.ptp(cuts))
    kept = ~np.isnan(points)
    return Steps(lows[kept], highs[kept], points[kept])


def _thinned(steps: Steps, profile: Profile, limit: int) -> Array:
    """The points of ``limit`` steps at most, half spread over the rows and half over the steps."""
    first = np.searchsorted(profile.values, steps.lows, "right")
    rows = np.diff(np.r_[0, np.cumsum(profile.weights)][np.append(first, len(profile.values))])
    return np.asarray(steps.points[spread_positions(rows + (rows.mean() or 1), limit)])


def _round_numbers(lows: Array, highs: Array, kind: ColumnType, span: float) -> Array:
    """A short number in each (low, high] that the column could hold, or NaN."""
    if kind.is_whole:
        limits = (0, 1) if kind.dtype.kind == "b" else _integer_range(kind.dtype)
        up = kind.adjacent(np.where(np.isinf(lows), 0, lows), 1)
        down = kind.adjacent(np.nextafter(np.where(np.isinf(highs), 0, highs), np.inf), -1)
        points = np.where(np.isinf(lows), down, up).clip(*limits)
        return np.where((points > lows) & (points <= highs), points, np.nan)
    margin = np.maximum(span / 20 or 1.0, 1e-6 * np.minimum(np.abs(lows), np.abs(highs)))
    left = np.where(np.isinf(lows), highs - margin, lows)
    right = np.where(np.isinf(highs), lows + margin, highs)
    with np.errstate(all="ignore"):
        scale = 10.0 ** -np.floor(np.log10((right - left) / 2))
        points = np.full(len(lows), np.nan)
        for option in (right, kind.adjacent(left, 1), np.round((left + right) / 2 * scale) / scale):
            held = kind.held(option)
            points = np.where((held > lows) & (held <= highs), held, points)
    return np.asarray(points + 0.0)


def _integer_range(dtype: np.dtype[Any]) -> tuple[float, float]:
    return float(np.iinfo(dtype).min), float(np.iinfo(dtype).max)
