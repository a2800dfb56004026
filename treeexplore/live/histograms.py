"""A column as bars to draw, and as the fine bands that a brush or a click selects."""

import math
from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np

from treeexplore.arrays import Array
from treeexplore.charts.ticks import DAY, axis_ticks, multiples, round_step
from treeexplore.data.column import is_gap
from treeexplore.data.groups import Bands
from treeexplore.data.profile import Profile
from treeexplore.data.slices import interval
from treeexplore.data.table import Table

MAX_SNAPS = 200  # about one for every pixel
MAX_BARS = 40
MAX_LABEL_BANDS = 100  # the commonest labels; a click on a rarer one takes a pass over its rows
FEW_LABELS = 12  # up to so many keep the column's own order, such as that of weekdays


class Histogram(ABC):
    """The last bar, like the last band, holds the gaps."""

    bands: Bands
    n_bars: int

    def __init__(self, table: Table, profile: Profile) -> None:
        self._table, self.profile, self.type = table, profile, profile.type
        self.name = profile.type.name
        self._column = table.column(table.position(self.name))

    @staticmethod
    def of(table: Table, profile: Profile) -> "Histogram":
        is_flag = len(profile.values) <= 2 and not profile.is_rounded
        is_labels = profile.type.kind == "label" or is_flag
        return (LabelHistogram if is_labels else NumberHistogram)(table, profile)

    @cached_property
    def band_of_row(self) -> Array:
        return self.bands.assign(self._table).astype(np.int16)

    @cached_property
    def n_filled_bands(self) -> int:
        return int(np.count_nonzero(np.bincount(self.band_of_row + 1)[1:]))

    @cached_property
    def totals(self) -> Array:
        """(bars,) all rows."""
        return np.bincount(self._bar_of_row, minlength=self.n_bars)

    def counts(self, mask: Array) -> Array:
        """(bars,) the rows of the mask."""
        if self.n_bars > 2 * MAX_BARS:
            return np.bincount(self._bar_of_row[mask], minlength=self.n_bars)
        return np.asarray(np.bitwise_count(self._bar_bitmaps & _words(mask)).sum(axis=1))

    @abstractmethod
    def cover(self, condition: Any) -> tuple[Array, bool]:
        """(bands,) those wholly inside a condition, and whether they are all of it."""

    @cached_property
    @abstractmethod
    def _bar_of_row(self) -> Array: ...

    @cached_property
    def _bar_bitmaps(self) -> Array:
        return np.array([_words(self._bar_of_row == bar) for bar in range(self.n_bars)])


class LabelHistogram(Histogram):
    def __init__(self, table: Table, profile: Profile) -> None:
        super().__init__(table, profile)
        self._column = self._column.as_labels()
        self.labels = [*self._column.labels, None]
        self.n_bars = len(self.labels)
        filled = np.flatnonzero(self.totals[:-1])
        by_count = filled[np.argsort(-self.totals[filled], kind="stable")]
        keeps_order = self.type.is_ordered or len(filled) <= FEW_LABELS
        gaps = [self.n_bars - 1] * bool(self.totals[-1])
        self.order: list[int] = [*(filled if keeps_order else by_count).tolist(), *gaps]
        self.bands = Bands(self.type, tuple(self.labels[i] for i in by_count[:MAX_LABEL_BANDS]))
        self._has_every_band = len(filled) <= MAX_LABEL_BANDS

    def cover(self, condition: Any) -> tuple[Array, bool]:
        if condition is None:
            return np.ones(len(self.bands), dtype=bool), self._has_every_band
        if isinstance(condition, tuple):
            return np.zeros(len(self.bands), dtype=bool), False
        wanted = {None if is_gap(value) else value for value in condition}
        inside = np.array([label in wanted for label in (*self.bands.labels, None)])
        return inside, len(wanted) == inside.sum()

    @cached_property
    def _bar_of_row(self) -> Array:
        return np.asarray(self._column.values.astype(np.int32) % self.n_bars)


class NumberHistogram(Histogram):
    """``x`` runs from 0 to 1 across the picture. The outer bars take in any thin tails."""

    def __init__(self, table: Table, profile: Profile) -> None:
        super().__init__(table, profile)
        kind = self.type
        low, high = kind.on_clock(profile.usual_range()).tolist()
        largest = max(-low, high)
        finest = float(kind.adjacent(largest, 1) - largest) * (1 if kind.is_whole else 4)
        step = round_step(max((high - low) / MAX_SNAPS, finest), is_date=kind.is_time)
        first = math.floor(low / step)
        snaps = multiples(step, first, max(math.ceil(high / step), first + 1))
        self.snaps = np.unique(kind.held(kind.from_clock(snaps)))
        # A brush includes both its ends, so the rows exactly on a snap are a band of their own.
        self._edges = np.unique(np.r_[-np.inf, self.snaps, kind.adjacent(self.snaps, 1), np.inf])
        self.bands = Bands(kind, edges=self._edges)
        margin = 0.5 if kind.is_whole and step == 1 else 0.0  # centres bars on values
        self._span = self.snaps[0] - margin, self.snaps[-1] + margin
        self._bar_starts = self.snaps[: None if margin else -1 : math.ceil(len(snaps) / MAX_BARS)]
        self.bar_x = np.append(self.to_x(self._bar_starts - margin), 1)
        self.n_bars = len(self.bar_x)

    @cached_property
    def n_beyond(self) -> int:
        """The rows in the tails."""
        values = self._column.values
        return int(np.count_nonzero((values < self._span[0]) | (values > self._span[1])))

    @cached_property
    def has_times(self) -> bool:
        """Whether any date has a time of day."""
        is_date = self.type.kind == "date"
        return is_date and bool((self.type.on_clock(self._column.values) % DAY > 0).any())

    def to_x(self, numbers: Any) -> Array:
        return np.asarray(np.interp(numbers, self._span, (0, 1)))

    def ticks(self) -> list[tuple[float, str]]:
        n = 4 if self.type.is_time else 5
        return [(float(self.to_x(x)), text) for x, text in axis_ticks(self.type, *self._span, n)]

    def brushed(self, x: Any) -> tuple[Any, Any]:
        """The condition for a brush. At the edge of the picture it takes in the tail beyond."""
        first, last = np.abs(self.to_x(self.snaps) - np.sort(x)[:, None]).argmin(axis=1)
        low, high = self.snaps[first], self.snaps[last]
        is_open_below = first == 0 and self.profile.values[0] < low
        is_open_above = last == len(self.snaps) - 1 and self.profile.maximum > high
        return (
            None if is_open_below else self.type.to_value(low),
            None if is_open_above else self.type.to_value(high),
        )

    def cover(self, condition: Any) -> tuple[Array, bool]:
        inside = np.zeros(len(self.bands), dtype=bool)
        if condition is None:
            return ~inside, True
        if not isinstance(condition, tuple):
            inside[-1] = any(map(is_gap, condition))
            return inside, all(map(is_gap, condition))
        low, high = interval(self.type, condition)
        starts, ends = (
            self._edges[:-1],
            np.append(self.type.adjacent(self._edges[1:-1], -1), np.inf),
        )
        if self.profile.is_rounded:  # a float cannot tell on which side of a bound its rows lie
            inside[:-1] = (starts > low) & (ends < high)
            return inside, False
        inside[:-1] = (starts >= low) & (ends <= high)
        return inside, not ((ends >= low) & (starts <= high) & ~inside[:-1]).any()

    @cached_property
    def _bar_of_row(self) -> Array:
        bar = np.searchsorted(self._bar_starts[1:], self._edges[:-1], "right")
        return np.append(bar, self.n_bars - 1).astype(np.int8).take(self.band_of_row)


def _words(flags: Array) -> Array:
    packed = np.packbits(flags)
    return np.append(packed, np.zeros(-len(packed) % 8, dtype=np.uint8)).view(np.uint64)
