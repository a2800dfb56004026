"""The points at which a feature's dependence is evaluated."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from treeexplore.arrays import Array, frozen
from treeexplore.data.column import Column, ColumnType, is_gap, is_number, objects, read_column
from treeexplore.data.profile import Profile, spread_positions
from treeexplore.errors import InputError, InputTypeError, LimitError
from treeexplore.model.binding import Binding
from treeexplore.model.forest import Forest

GridSpec = None | str | int | Mapping[Any, Any]

DEFAULT_POINTS = 256
NAIVE_POINTS = 100  # each costs a call of predict
DEFAULT_CELLS = 1 << 20  # what three or more features share by default
MAX_RESULT_VALUES = 1 << 29
_FAR = 1e30  # libraries write "is missing" splits with thresholds beyond this


@dataclass(frozen=True, eq=False)
class GridAxis:
    """One feature's points, with what a plot of them needs."""

    title: str
    column: Column  # the points, in a form that the model reads
    is_categorical: bool
    profile: Profile | None = None  # of the feature in all of X
    step_starts: Array | None = None  # where each point's step begins, if every step has a point
    is_given: bool = False

    def __len__(self) -> int:
        return len(self.column.values)

    @property
    def points(self) -> Array:
        return frozen(self.column.to_array())

    def locate(self, column: Column) -> Array:
        """(rows,) the point that stands for each value: the last one not above it, or -1."""
        gaps = self.column.gaps
        if self.is_categorical:
            column = column.as_labels()
            number = {label: i for i, label in enumerate(self.column.to_array().tolist())}
            cell = np.array([*(number.get(label, -1) for label in column.labels), -1])[
                column.values
            ]
        else:
            order = np.argsort(self.column.values)[: max(1, int((~gaps).sum()))]
            below = np.searchsorted(self.column.values[order], column.values, "right") - 1
            cell = order[below.clip(min=0)]
        cell[column.gaps] = gaps.argmax() if gaps.any() else -1
        return cell


def given_values(grid: GridSpec, binding: Binding) -> dict[int, Any]:
    """Checks the form of ``grid``, and gives the values that it lists for each feature."""
    if isinstance(grid, Mapping):
        return {binding.feature(name): values for name, values in grid.items()}
    is_count = isinstance(grid, int | np.integer) and not isinstance(grid, bool)
    if not (grid is None or is_count or isinstance(grid, str)):
        raise InputTypeError(
            'grid must be None, "steps", a number of points, or a dict such as {"age": [20, 30]}.'
        )
    if (is_count and grid < 1) or (isinstance(grid, str) and grid != "steps"):  # type: ignore[operator]
        raise InputError(f'grid must be "steps" or a positive number of points, not {grid!r}.')
    return {}


def choose_axes(
    summaries: Sequence[tuple[int, ...]],
    grid: GridSpec,
    binding: Binding,
    forest: Forest | None,
    profiles: Mapping[int, Profile],
) -> dict[int, GridAxis]:
    """An axis for every feature of the summaries. ``forest`` is None if the steps are unknown."""
    given, axes = given_values(grid, binding), {}
    widest: dict[int, int] = {}
    for summary in summaries:
        widest.update({f: max(len(summary), widest.get(f, 0)) for f in summary})
    for index, width in widest.items():
        feature, kind, profile = binding.features[index], binding.types[index], profiles[index]
        is_categorical = feature.categorical or feature.labels is not None or kind.kind == "label"
        axis = GridAxis(binding.title(index), Column(kind, np.zeros(0)), is_categorical, profile)
        if index in given:
            axes[index] = replace(axis, column=_given(kind, given[index], profile), is_given=True)
            continue
        count = int(grid) if isinstance(grid, int | np.integer) else None
        limit = count or min(DEFAULT_POINTS, round(DEFAULT_CELLS ** (1 / width)))
        has_gaps = bool(profile.missing) and (limit > 1 or not len(profile.weights))
        limit = np.inf if grid == "steps" else limit - has_gaps
        starts = None
        points: Any
        if is_categorical:
            points = _categories(binding, index, forest, profile, None if count is None else limit)
        elif forest and _knows_steps(forest, index) and (count is None or not len(profile.values)):
            points, starts = _steps(model_cuts(forest, binding, index), profile, limit)
        else:
            limit = limit if count or grid == "steps" else min(limit, NAIVE_POINTS - has_gaps)
            points = profile.spread(int(min(limit, len(profile.values))))
        points = [*points, *[np.nan] * has_gaps]
        column = _given(kind, points, profile) if is_categorical else Column(kind, np.array(points))
        axes[index] = replace(axis, column=column, step_starts=starts)
    return axes


def check_result_size(n_values: float, reduce: str) -> None:
    if n_values > MAX_RESULT_VALUES:
        raise LimitError(
            f"The result would hold {n_values:,.0f} values ({n_values / 2**27:,.1f} GiB); the "
            f"limit is {MAX_RESULT_VALUES:,} (4 GiB). Reduce {reduce}."
        )


def n_cells(summaries: Sequence[tuple[int, ...]], axes: Mapping[int, GridAxis]) -> float:
    sizes = {feature: len(axes[feature]) for feature in set[int]().union(*summaries)}
    return float(sum(math.prod(sizes[feature] for feature in summary) for summary in summaries))


def model_cuts(forest: Forest, binding: Binding, index: int) -> Array:
    """The values just after which the model's function of a numeric feature can change."""
    cuts = forest.coder.cuts(index)
    if (span := binding.features[index].missing_range) and len(cuts):
        cuts = np.union1d(cuts, [np.nextafter(span[0], -np.inf), span[1]])
    return cuts[np.abs(cuts) < _FAR]


def _knows_steps(forest: Forest, index: int) -> bool:
    """Not so where a pipeline's steps reject the values in between those of the data."""
    coder = forest.coder
    return bool(len(coder.cuts(index)) or not len(coder.channels(index)))


def _given(kind: ColumnType, values: Any, profile: Profile) -> Column:
    if isinstance(values, str) or np.ndim(values) != 1 or not len(values):
        raise InputError(f"The grid for {kind.name!r} must be a list of one or more values.")
    values = values.tolist() if kind.kind != "date" and hasattr(values, "tolist") else list(values)
    if kind.kind == "date":
        return Column(kind, np.array([np.nan if is_gap(v) else kind.to_number(v) for v in values]))
    if kind.kind == "label":  # keep the column's own levels, which some models go by
        labels = tuple(dict.fromkeys([*profile.labels, *(v for v in values if not is_gap(v))]))
        number = {label: i for i, label in enumerate(labels)}
        return Column(kind, np.array([-1 if is_gap(v) else number[v] for v in values]), labels)
    column = read_column(kind.name, objects(values))
    return Column(kind, column.values) if column.type.kind == "number" else column


def _categories(
    binding: Binding, index: int, forest: Forest | None, profile: Profile, limit: float | None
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
        common = set(sorted(labels, key=lambda label: -weight.get(label, 0))[: int(limit)])
        labels = [label for label in labels if label in common]
    return labels


def _steps(cuts: Array, profile: Profile, limit: float) -> tuple[Array, Array | None]:
    """One point on each step (cut, next cut]: its smallest value in X, or else a round number.

    Also gives where each step begins, unless some had to be left out.
    """
    if not len(cuts):
        return profile.spread(int(min(2, limit))) if len(profile.values) else np.zeros(1), None
    lows, highs = np.r_[-np.inf, cuts], np.r_[cuts, np.inf]
    first = np.asarray(np.searchsorted(profile.values, lows, "right"))
    points = np.append(profile.values, np.nan)[first]
    empty = ~(points <= highs)
    if lows[-1] < profile.maximum and empty[-1]:
        points[-1], empty[-1] = profile.maximum, False
    points[empty] = _round_numbers(lows[empty], highs[empty], profile.type, np.ptp(cuts))
    kept = np.flatnonzero(~np.isnan(points))
    if len(kept) <= limit:
        return points[kept], lows[kept]
    below = np.r_[0, np.cumsum(profile.weights)]
    rows = np.diff(below[np.append(first[kept], len(profile.values))])
    kept = kept[spread_positions(rows + (rows.mean() or 1), int(limit))]
    return points[kept], None


def _round_numbers(lows: Array, highs: Array, kind: ColumnType, span: float) -> Array:
    """A short number in each (low, high] that the column could hold, or NaN."""
    if kind.is_whole:
        points = np.where(np.isinf(lows), np.floor(highs), np.floor(lows) + 1)
        possible = (points >= 0) & (points <= 1) if kind.dtype.kind == "b" else True
        return np.where((points <= highs) & possible, points, np.nan)
    margin = np.maximum(span / 20 or 1.0, 1e-6 * np.minimum(np.abs(lows), np.abs(highs)))
    left = np.where(np.isinf(lows), highs - margin, lows)
    right = np.where(np.isinf(highs), lows + margin, highs)
    with np.errstate(all="ignore"):
        scale = 10.0 ** -np.floor(np.log10((right - left) / 2))
        points = np.full(len(lows), np.nan)
        for option in (right, kind.adjacent(left, 1), np.round((left + right) / 2 * scale) / scale):
            held = kind.held(option)
            points = np.where((held > lows) & (held <= highs), held, points)
    return points + 0.0
