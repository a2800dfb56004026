"""One feature's axis as every painter draws it. It is the same for all slices and outputs."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from treeexplore.arrays import Array
from treeexplore.charts.ticks import DAY, axis_ticks, multiples, round_step, time_unit
from treeexplore.compute.grids import GridAxis
from treeexplore.data.column import Column, ColumnType, is_gap, is_number, show
from treeexplore.data.profile import Profile

N_BINS = 48  # at most
MOST_DOTS = 40
CROWD = 0.1  # of the rows


@dataclass(frozen=True, eq=False)
class Ruler:
    """A row of cells, each of which shows the value at one grid point.

    ``"steps"``: the curve is known to be flat on each ``(start, end]``. ``"points"``: it is known
    only where ``start == end``, and straight lines join those. ``"categories"``: a dot each.
    """

    axis: GridAxis
    title: str
    kind: Literal["steps", "points", "categories"]
    cells: Array  # (cells,) positions in the grid
    starts: Array  # (cells,) in the column's own numbers
    ends: Array
    missing: int | None  # the position of NaN in a numeric grid, which is drawn aside
    view: tuple[float, float]  # leaves out thin tails that would squeeze the rest
    bar_edges: Array  # (bars,) from the lowest row to the highest; the last bar is of the gaps
    bars: Array  # (bars,) the weight of all rows
    share: Array  # (points,) of all rows
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, axis: GridAxis) -> "Ruler":
        profile = axis.profile or _no_rows(axis)
        is_flag = axis.column.type.dtype.kind == "b"
        if axis.is_categorical or is_flag or not len(axis.ascending):
            return _of_categories(axis, profile)
        return _of_numbers(axis, profile)

    @property
    def n_bars(self) -> int:
        return len(self.bars)

    @property
    def extent(self) -> tuple[float, float]:
        """As far as one can zoom out."""
        return min(self.starts[0], self.view[0]), max(self.ends[-1], self.view[1])

    @property
    def is_ordered(self) -> bool:
        """Whether categories have an order of their own."""
        if self.axis.column.type.is_ordered or self.axis.column.type.is_time:
            return True
        return all(is_number(point) for point in self.axis.points.tolist())

    @cached_property
    def unit(self) -> tuple[float, str]:
        """The length of 1 on the axis in the column's own numbers, and the axis's title."""
        if self.kind == "categories":
            return 1.0, self.title
        length, name = time_unit(self.axis.column.type, *self.view)
        return length, f"{self.title} ({name})" if name else self.title

    @cached_property
    def labels(self) -> list[str]:
        """(cells,) in words."""
        kind = self.axis.column.type
        if self.kind == "categories":
            points = self.axis.points.tolist()
            texts = [show(point, 12) for point in points]
            times = Counter(texts)  # the label "missing" is not a gap, nor "1" the number
            return [
                f'"{text}"' if times[text] > 1 and isinstance(point, str) else text
                for point, text in zip(points, texts, strict=True)
            ]
        if self.kind == "points":
            return [show(kind.to_value(x)) for x in self.starts.tolist()]
        assert self.axis.staircase is not None
        _, lows, highs = self.axis.staircase
        return [
            _step_label(kind, *ends) for ends in zip(lows.tolist(), highs.tolist(), strict=True)
        ]

    def ticks(self, low: float, high: float, n: int) -> list[tuple[float, str]]:
        return axis_ticks(self.axis.column.type, low, high, n, self.unit[0])

    def polyline(self, values: Array) -> tuple[Array, Array]:
        """The (vertices,) x and (..., vertices) y of a numeric feature's (..., points) values."""
        if self.kind == "points":
            return self.starts, values[..., self.cells]
        return np.column_stack([self.starts, self.ends]).ravel(), values[..., self.cells.repeat(2)]

    def dots(self) -> tuple[Array, Array]:
        """The x and the grid position of each dot on the line: a few joined points; a few whole
        numbers, where a step's end would leave the value in doubt; or a crowded zero, whose step
        is often too thin to see."""
        if self.kind == "points" and len(self.cells) <= MOST_DOTS:
            return self.starts, self.cells
        x, profile = np.zeros(0), self.axis.profile
        if self.kind == "steps" and profile is not None:
            low, high = math.ceil(self.starts[0]), math.floor(self.ends[-1])
            if self.axis.column.type.is_whole and high - low < MOST_DOTS:
                x = np.arange(low, high + 1.0)
            elif (
                low <= 0 <= high
                and profile.weights[profile.values == 0].sum() > CROWD * profile.weights.sum()
            ):
                x = np.zeros(1)
        return x, self.cells[np.searchsorted(self.ends, x)]

    def visible(self) -> Array:
        """The positions in the grid whose values decide the picture within the view."""
        if self.kind == "categories":
            return self.cells
        first = max(0, int(np.searchsorted(self.starts, self.view[0], "right")) - 1)
        last = int(np.searchsorted(self.ends, self.view[1]))
        return np.append(
            self.cells[first : last + 1], [self.missing] * (self.missing is not None)
        ).astype(int)

    @cached_property
    def bar_axis(self) -> GridAxis:
        """An axis with a point for each bar, on which rows can be counted. For categories it lacks
        the last bar, of those that the grid leaves out."""
        if self.kind == "categories":
            return replace(self.axis, is_categorical=True)
        points = np.r_[-np.inf, np.nextafter(self.bar_edges[1:-1], np.inf), np.nan]
        return GridAxis(self.title, Column(self.axis.column.type, points), is_categorical=False)

    def bar_of(self, column: Column) -> Array:
        """(rows,) the bar of each value."""
        return np.asarray(self.bar_axis.locate(column) % self.n_bars)

    def including(self, places: Sequence[float] | Array) -> "Ruler":
        """With the view widened to take in these numbers."""
        ends = [x for x in (*self.view, *places) if math.isfinite(x)]
        if self.kind == "categories" or (min(ends), max(ends)) == self.view:
            return self
        profile = self.axis.profile or _no_rows(self.axis)
        return replace(_of_numbers(self.axis, profile, (min(ends), max(ends))), notes=self.notes)

    def centered(self, values: Array) -> Array:
        """(..., points) less their mean over all rows."""
        return np.asarray(values - (values @ self.share)[..., None])


def _no_rows(axis: GridAxis) -> Profile:
    return Profile(axis.column.type, np.zeros(0), np.zeros(0))


def _shares(weights: Array) -> Array:
    weights = weights if weights.any() else np.ones(len(weights))
    return np.asarray(weights / weights.sum())


def _of_categories(axis: GridAxis, profile: Profile) -> Ruler:
    weight = dict(zip(profile.labels or profile.values.tolist(), profile.weights, strict=True))
    points = axis.column.values if axis.column.type.is_time else axis.points
    bars = np.array([profile.missing if is_gap(p) else weight.pop(p, 0.0) for p in points.tolist()])
    n, left_out = len(bars), [w for w in weight.values() if w > 0]
    n_labels = n - int(axis.column.gaps.sum())
    notes = [f"{n_labels:,} of {n_labels + len(left_out):,} categories"] * bool(left_out)
    places = np.arange(n)
    return Ruler(
        axis,
        axis.title,
        "categories",
        cells=places,
        starts=places - 0.5,
        ends=places + 0.5,
        missing=None,
        view=(-0.5, n - 0.5),
        bar_edges=np.zeros(0),
        bars=np.append(bars, sum(left_out)),
        share=_shares(bars),
        notes=tuple(notes),
    )


def _of_numbers(axis: GridAxis, profile: Profile, span: tuple[float, float] | None = None) -> Ruler:
    kind, cells = axis.column.type, axis.ascending
    starts = ends = axis.column.values[cells].astype(float)
    low, high = starts[0], ends[-1]
    has_rows = bool(len(profile.values))
    if has_rows and not axis.is_given:
        is_short = kind.is_whole and profile.maximum - profile.values[0] <= N_BINS / 2
        low, high = (profile.values[0], profile.maximum) if is_short else profile.usual_range()
    low, high = span or (low, high)
    edges = _round_bins(kind, low, high, profile.values)
    edges[0] = np.nextafter(edges[0], -np.inf)  # bars are (low, high], and rows may lie on the end
    view = (float(edges[0]), float(edges[-1]))
    first = min(starts[0], profile.values[0]) if has_rows else starts[0]
    last = max(ends[-1], profile.maximum)
    edges = np.r_[_beyond(view, first, 0), edges, _beyond(view, last, 1)]
    notes = ["infinite points are not drawn"] * bool(np.isinf(axis.column.values).any())
    if axis.staircase is not None:
        cells, starts, ends = axis.staircase
        reach = view if axis.is_given else edges[[0, -1]]
        starts, ends = starts.clip(*reach), ends.clip(*reach)
    elif axis.steps is not None and axis.cuts is not None:
        n_met = len(np.unique(np.searchsorted(axis.cuts, starts)))
        notes.append(f"{n_met:,} of {max(n_met, len(axis.steps.points)):,} steps")
    else:
        notes.append(f"{len(cells):,} points joined by lines" if len(cells) > 1 else "1 point")
    gaps = np.flatnonzero(axis.column.gaps)
    weights = (
        np.bincount(axis.locate(Column(kind, profile.values)), profile.weights, len(axis)) * 1.0
    )
    weights[gaps[:1]] = profile.missing
    bars = np.bincount(
        np.searchsorted(edges[1:-1], profile.values), profile.weights, len(edges) - 1
    )
    return Ruler(
        axis,
        axis.title,
        "points" if axis.staircase is None else "steps",
        cells=cells,
        starts=starts,
        ends=ends,
        missing=int(gaps[0]) if len(gaps) else None,
        view=view,
        bar_edges=edges,
        bars=np.append(bars, profile.missing * has_rows),  # an Accumulator knows only the gaps
        share=_shares(weights),
        notes=tuple(notes),
    )


def _round_bins(kind: ColumnType, low: float, high: float, values: Array) -> Array:
    """The edges of equal bins that cover the range. They are round, so none is a row's own value.

    Whole numbers and whole days lie in the middle of equally many places in each bin.
    """
    unit = time_unit(kind, low, high)[0]
    (low, high), values = kind.on_clock([low, high]), kind.on_clock(values)
    grain = DAY if kind.kind == "date" else unit
    is_grainy = len(values) and not (np.r_[values, low, high] % grain).any()
    low, high, grain = low / unit, high / unit, grain / unit * bool(is_grainy)
    least = (high - low) / N_BINS or grain or abs(low) / 100 or 1.0
    least = max(least, grain, 1e-12 * max(-low, high))
    step = round_step(least, is_date=kind.kind == "date")
    first, last = math.floor((low + grain / 2) / step), math.ceil((high + grain / 2) / step)
    return kind.from_clock((multiples(step, first, max(last, first + 1)) - grain / 2) * unit)


def _beyond(view: tuple[float, float], value: float, side: int) -> float:
    """A round distance past one side of the view that takes in the value, or else that side."""
    distance, width = (value - view[side]) * (2 * side - 1), view[1] - view[0]
    if distance <= 0:
        return view[side]
    step = round_step(max(distance, width) / 10)
    return float(view[side] + (2 * side - 1) * step * math.ceil(distance / step))


def _step_label(kind: ColumnType, low: float, high: float) -> str:
    """The first and the last value on the step."""
    ends = np.floor([low + 1, high]).tolist() if kind.is_whole else [low, high]
    first, last = ("" if math.isinf(x) else show(kind.to_value(x)) for x in ends)
    if first and last:
        return first if first == last else f"{first} to {last}"
    return f"from {first}" if first else f"up to {last}" if last else "any value"
