"""A column as bars to draw, and as the fine bins that a brush snaps to."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from treeexplore.arrays import Array
from treeexplore.charts.ticks import axis_ticks, multiples, round_step
from treeexplore.data.column import is_gap, show
from treeexplore.data.groups import Bands
from treeexplore.data.profile import Profile
from treeexplore.data.slices import interval
from treeexplore.data.table import Table

MAX_SNAPS = 200  # about one for every pixel or two
MAX_BARS = 40
MAX_LABELS = 16


class Histogram:
    """``x`` runs from 0 to 1 across the picture."""

    def __init__(self, table: Table, profile: Profile, n_snaps: int = MAX_SNAPS) -> None:
        self._table, self.profile, self.type = table, profile, profile.type
        self.name = profile.type.name
        self.is_categorical = self.type.kind == "label" or len(profile.values) <= 2
        self.labels: list[Any] = []
        if self.is_categorical:
            self.bands = Bands.of(profile, 2, MAX_LABELS)
            shown = self.bands.labels
            self.labels = [*shown, *[None] * (profile.missing > 0)]
            self.n_hidden = int(np.count_nonzero(profile.weights)) - len(shown)
            self.bar_x = np.linspace(0, 1, max(len(self.labels), 1) + 1)
            return
        low, high = profile.usual_range()
        finest = (
            1.0 if self.type.is_whole else 4 * np.spacing(self.type.dtype.type(max(-low, high)))
        )
        least = max((high - low) / n_snaps, float(finest))
        step = round_step(least, is_date=self.type.kind == "date")
        snaps = multiples(step, math.floor(low / step), math.ceil(high / step))
        self.snaps = self.type.held(snaps)
        # A brush includes both its ends, so the rows exactly on a snap are a band of their own.
        edges = np.r_[-np.inf, self.snaps, self.type.adjacent(self.snaps, 1), np.inf]
        self.bands, self.n_hidden = Bands(self.type, edges=np.unique(edges)), 0
        self._margin = 0.5 if self.type.is_whole and step == 1 else 0.0  # centres bars on values
        self._span = self.snaps[0] - self._margin, self.snaps[-1] + self._margin
        per_bar = math.ceil(len(snaps) / MAX_BARS)
        self._bar_starts = self.snaps[: None if self._margin else -1 : per_bar]
        self.bar_x = np.append(self.to_x(self._bar_starts - self._margin), 1)

    @cached_property
    def band_of_row(self) -> Array:
        return self.bands.assign(self._table).astype(np.int16)

    @cached_property
    def n_filled_bands(self) -> int:
        return int(np.count_nonzero(np.bincount(self.band_of_row + 1)[1:]))

    @cached_property
    def _bar_bitmaps(self) -> Array:
        bar = np.arange(len(self.bands))
        if self.bands.edges is not None:  # the outer bars take the tails
            bar[:-1] = np.searchsorted(self._bar_starts[1:], self.bands.edges[:-1], "right")
            bar[-1] = -1
        of_row = np.append(bar, -1).astype(np.int8).take(self.band_of_row)
        return np.array([_words(of_row == i) for i in range(len(self.bar_x) - 1)])

    def counts(self, mask: Array) -> Array:
        """(bars,) the rows of the mask."""
        counts: Array = np.bitwise_count(self._bar_bitmaps & _words(mask)).sum(
            axis=1, dtype=np.uint32
        )
        return counts

    def to_x(self, numbers: Any) -> Array:
        return np.asarray(np.interp(numbers, self._span, (0, 1)))

    def ticks(self) -> list[tuple[float, str]]:
        if self.is_categorical:
            centres = (self.bar_x[1:] + self.bar_x[:-1]) / 2
            return list(zip(centres.tolist(), map(show, self.labels), strict=False))
        return [(float(self.to_x(x)), text) for x, text in axis_ticks(self.type, *self._span, 4)]

    def brushed(self, x: Any) -> tuple[Any, Any]:
        """The condition for a brush. At the edge of the picture it takes in the tail beyond."""
        first, last = np.abs(self.to_x(self.snaps) - np.sort(x)[:, None]).argmin(axis=1)
        low, high = self.snaps[first], self.snaps[last]
        return (
            None if first == 0 and self.profile.values[0] < low else self.type.to_value(low),
            None
            if last == len(self.snaps) - 1 and self.profile.maximum > high
            else self.type.to_value(high),
        )

    def cover(self, condition: Any) -> tuple[Array, bool]:
        """(bands,) those wholly inside a condition, and whether they are all of it."""
        inside = np.zeros(len(self.bands), dtype=bool)
        if condition is None:
            return ~inside, not self.n_hidden
        if isinstance(condition, tuple) and self.bands.edges is not None:
            low, high = interval(self.type, condition)
            starts, ends = self.bands.edges[:-1], self.type.adjacent(self.bands.edges[1:], -1)
            ends[-1] = np.inf
            inside[:-1] = (starts >= low) & (ends <= high)
            return inside, not ((ends >= low) & (starts <= high) & ~inside[:-1]).any()
        if isinstance(condition, tuple) or self.bands.edges is not None:
            return inside, False
        wanted = {None if is_gap(value) else value for value in condition}
        inside[:] = [label in wanted for label in (*self.bands.labels, None)]
        return inside, len(wanted) == inside.sum()


def _words(flags: Array) -> Array:
    packed = np.packbits(flags)
    return np.append(packed, np.zeros(-len(packed) % 8, dtype=np.uint8)).view(np.uint64)
