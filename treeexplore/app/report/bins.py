"""The bins that a reader can slice by, pooled until no few rows can be told apart."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np

from treeexplore.analyses.slicing import counted_rows
from treeexplore.app.report.privacy import LEAST_ROWS, Overlaps
from treeexplore.arrays import Array
from treeexplore.charts.ticks import axis_ticks
from treeexplore.compute.evaluator import Evaluator, Part
from treeexplore.compute.sources import Source
from treeexplore.data.groups import Bands, Groups
from treeexplore.data.profile import Profile
from treeexplore.data.table import Table
from treeexplore.data.wording import (
    MAX_NAMED_VALUES,
    describe_condition,
    describe_labels,
    value_text,
)

N_RANGES = 16  # about, at most
MOST_VALUES = 24  # a column with no more gets a bin for each
MOST_LABELS = 40
_REPAIRS_A_ROUND = 50


@dataclass(eq=False)
class Bins:
    """Unions of one column's bands. Every row is in one. Stands in for ``Bands`` in ``Groups``.

    Ranges join their neighbours, and the gaps come after the last range. Labels join one pool.
    """

    title: str
    bands: Bands
    bin_of: Array  # (bands + 1,) -1 if no row can be there; the last is for labels with no band

    @classmethod
    def of(cls, title: str, profile: Profile, *, is_categorical: bool) -> "Bins":
        """``profile`` counts rows. The edges are round numbers, or values that many rows share."""
        column, common = (
            profile.type,
            profile.values[profile.weights[: len(profile.values)] >= LEAST_ROWS],
        )
        is_exact = not profile.dropped_bits and not profile.is_rounded
        if column.kind == "label" or (is_exact and (is_categorical or len(profile.values) <= 2)):
            labels = profile.labels or tuple(map(column.to_value, profile.values))
            most = np.sort(np.argsort(-profile.weights, kind="stable")[:MOST_LABELS])
            bands = Bands(column, tuple(labels[i] for i in most if profile.weights[i] > 0))
        else:
            edges = common[1:]
            if not is_exact or len(profile.values) > MOST_VALUES:
                ticks = axis_ticks(column, *profile.usual_range(), N_RANGES)
                edges = column.held(np.array([place for place, _ in ticks]))
            bands = Bands(column, edges=np.unique(np.r_[-np.inf, edges, np.inf]))
        return cls(title, bands, np.arange(len(bands) + 1))

    def __len__(self) -> int:
        return int(self.bin_of.max()) + 1

    @property
    def has_ranges(self) -> bool:
        return self.bands.edges is not None

    def assign(self, table: Table) -> Array:
        """(rows,) each row's bin."""
        return np.asarray(self.bin_of[self.bands.assign(table)])

    def totals(self, by_band: Array) -> Array:
        return np.bincount(self.bin_of + 1, by_band)[1:]

    def drop(self, bands: Array) -> None:
        self._renumber(np.where(bands, -1, self.bin_of))

    def join(self, one: int, other: int) -> None:
        self._renumber(np.where(self.bin_of == one, other, self.bin_of))

    def partner(self, one: int, rows: Array) -> int:
        """The bin that ``one`` would best join, given the (bins,) numbers of rows."""
        others = [other for other in range(len(self)) if other != one]
        if self.has_ranges:
            near = [other for other in others if abs(other - one) == 1]
            others = [other for other in near if not self._is_gaps(other)] or near
        else:
            others = [other for other in others if self._is_pool(other)] or others
        return min(others, key=lambda other: rows[other])

    def captions(self) -> list[str]:
        """Each bin in short, without the column's name."""
        if self.has_ranges:
            return [self._ranges_text("x", one, one) for one in range(len(self))]
        labels = [*map(value_text, self.bands.labels), "(missing)"]
        return [
            "(all others)" if self._is_pool(one) else labels[self._members(one)[0]]
            for one in range(len(self))
        ]

    def conditions(self) -> list[list[str]]:
        """For each bin, the rule that selects it and, of ranges, it and the next 1, 2, ... bins."""
        name, bins = self.title, range(len(self))
        if self.has_ranges:
            return [
                [self._ranges_text(name, first, last) for last in bins[first:]] for first in bins
            ]
        alone = [self._members(one)[0] for one in bins if not self._is_pool(one)]
        named = [self.bands.labels[band] for band in alone if band < len(self.bands.labels)]
        gaps = bool(self.bin_of[-2] >= 0 and self._is_pool(self.bin_of[-2]))
        pool = describe_labels(name, named, gaps=gaps, negated=True, most=MAX_NAMED_VALUES)
        texts = [describe_condition(name, self.bands.condition(b)) for b in range(len(self.bands))]
        return [[pool if self._is_pool(one) else texts[self._members(one)[0]]] for one in bins]

    def _ranges_text(self, name: str, first: int, last: int) -> str:
        if self._is_gaps(first):
            return describe_condition(name, [None])
        inside = [band for band, one in enumerate(self.bin_of[:-2]) if first <= one <= last]
        ends = self.bands.condition(inside[0])[0], self.bands.condition(inside[-1])[1]
        return describe_condition(name, ends) + " or missing" * int(self.bin_of[-2] == last)

    def _members(self, one: int) -> list[int]:
        return list(map(int, np.flatnonzero(self.bin_of == one)))

    def _is_gaps(self, one: int) -> bool:
        return self._members(one) == [len(self.bands) - 1]

    def _is_pool(self, one: int) -> bool:
        return len(self._members(one)) > 1 or self.bin_of[-1] == one

    def _renumber(self, bin_of: Array) -> None:
        self.bin_of = np.unique(np.r_[-1, bin_of], return_inverse=True)[1][1:] - 1


def pool(binnings: Sequence[Bins], source: Source) -> None:
    """Joins bins until each is large enough, and no combination of them isolates a few rows.

    The columns that come last give way first. One that is left with a single bin is of no use.
    """
    if not binnings:
        return
    parts = list(source.run([partial(_bands_task, [bins.bands for bins in binnings])]))
    bands, weights = (np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True))
    weights, sizes = weights / weights.max(), [len(bins.bin_of) for bins in binnings]
    rows = []
    for bins, own, size in zip(binnings, bands, sizes, strict=True):
        rows.append(np.bincount(own, minlength=size))
        is_range = bins.has_ranges & (np.arange(size) < size - 2)  # which leave no holes
        bins.drop((rows[-1] == 0) & ~is_range)
        _join_small(bins, rows[-1], *(np.bincount(own, w, size) for w in (weights, weights**2)))

    overlaps = Overlaps(bands, sizes)
    while found := list(
        islice(overlaps.exposing_combinations([b.bin_of for b in binnings]), _REPAIRS_A_ROUND)
    ):
        # One change a column, since it outdates the other combinations that were found.
        blamed = {_blame(binnings, factors): factors for factors in reversed(found)}
        for column, factors in blamed.items():
            _join_unlike(binnings[column], rows[column], factors[column])


def _join_small(bins: Bins, rows: Array, weights: Array, squares: Array) -> None:
    """By Kish's effective size, since a mean that one heavy row dominates is nearly that row."""
    while len(bins) > 1:
        effective = bins.totals(weights) ** 2 / np.maximum(bins.totals(squares), 1e-300)
        smallest = int(effective.argmin())
        if effective[smallest] > LEAST_ROWS - 1e-9:
            return
        bins.join(smallest, bins.partner(smallest, bins.totals(rows)))


def _blame(binnings: Sequence[Bins], factors: Sequence[Array]) -> int:
    """The last of the columns on which a combination relies most."""
    spans = np.array([np.ptp(f[b.bin_of >= 0]) for b, f in zip(binnings, factors, strict=True)])
    return int(np.flatnonzero(spans >= 0.5 * spans.max())[-1])


def _join_unlike(bins: Bins, rows: Array, factors: Array) -> None:
    """Takes away the distinction between bins that a combination uses most."""
    factors = bins.totals(factors) / bins.totals(np.ones(len(factors)))
    if bins.has_ranges:
        one = int(np.abs(np.diff(factors)).argmax())
        bins.join(one, one + 1)
    else:
        rows = bins.totals(rows)
        one = int(np.abs(factors - np.average(factors, weights=rows)).argmax())
        bins.join(one, bins.partner(one, rows))


def _bands_task(
    all_bands: list[Bands], _: Evaluator, part: Part, groups: Groups
) -> tuple[Array, Array]:
    rows, weights = counted_rows(part, groups)
    found = [
        bands.assign(part.table)[rows].astype(np.intp) % (len(bands) + 1) for bands in all_bands
    ]
    return np.array(found, dtype=np.uint8), weights
