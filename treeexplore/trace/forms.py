"""What each split on one feature does, in terms of that feature's own values.

With a table, a split is known by how it divides the values that the column holds, which makes its
words true of that table whatever the library, the encoder or the scaler. Without one, it is known
by the node table alone.
"""

from collections.abc import Hashable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from treeexplore.arrays import Array, blocks, runs
from treeexplore.data.column import Column, is_number
from treeexplore.data.column_type import ColumnType
from treeexplore.data.profile import Profile
from treeexplore.data.wording import shortest_between
from treeexplore.trace.conditions import FIRST, LAST, Condition, Cut, Domain, mask_to_bits
from treeexplore.trace.members import Member

HUGE = 1e30  # the libraries' stand-ins for infinity lie beyond this
NO_GAPS = 2  # in place of the side, 0 or 1, that gaps take
PROBED_VALUES = 4096
BLOCK_CELLS = 1 << 22
_FLOATS = ColumnType("", "number")


class Threshold(NamedTuple):
    """The form of most splits: side 0 is below some number, and side 1 above it."""

    is_after: bool  # the number itself is on side 0
    gap_side: int

    def sides(self, number: float) -> tuple[Condition, Condition]:
        cut = Cut(number, self.is_after)
        return (
            Condition(((FIRST, cut),), gaps=self.gap_side == 0),
            Condition(((cut, LAST),), gaps=self.gap_side == 1),
        )


class Division(NamedTuple):
    """Any other split. Side 0 has the lowest values, or the smaller group of labels."""

    first: Condition
    second: Condition

    def sides(self, number: float) -> tuple[Condition, Condition]:
        return self.first, self.second


Form = Threshold | Division


class Found(NamedTuple):
    """The forms of some of the splits that were asked about. Arrays are (those splits,)."""

    splits: Array  # positions among those asked about
    forms: list[Form]
    form: Array  # a position in `forms`
    number: Array | float = np.nan  # where it is on the axis; NaN for nowhere
    left_side: Array | int = 0  # the side that the library calls left


def model_cuts(threshold: Array) -> tuple[Array, Array]:
    """Thresholds as their library would print them, and whether a value equal to that goes left.

    The node table holds the exact float64 bound of a float32 comparison, such as 2.99999988 for
    XGBoost's ``x < 3``. The shortest number within a float32 step of it is the library's own.
    """
    slack = np.abs(threshold) * 2.0**-23 + 2e-35  # LightGBM's zero is 1e-35
    with np.errstate(invalid="ignore"):
        number = shortest_between(_FLOATS, threshold - slack, threshold + slack)
    number = np.where(np.isfinite(threshold), number, threshold)
    return number, number <= threshold


def model_labels(member: Member, feature: int) -> list[Hashable] | None:
    """The categories that a feature's splits divide, or None for a numeric feature."""
    forest, view = member.forest, member.columns.views[feature]
    if view.hashes is not None:
        labels = view.labels or [None] * len(view.hashes)
        return [f"#{h}" if x is None else x for x, h in zip(labels, view.hashes, strict=True)]
    if view.labels is not None:
        return list(view.labels)
    if not view.categorical:
        return None
    is_raw = feature < member.columns.n_raw
    listed = forest.listed_codes(feature, view.n_codes).tolist() if is_raw else range(view.n_codes)
    return list(range(view.n_codes)) if view.n_codes <= 2 * len(listed) + 8 else list(listed)


class Reader:
    """Finds the forms of splits on one feature. ``column`` is None without a table."""

    def __init__(self, column: Column | None) -> None:
        self.column = column
        self._gap_rows = np.zeros(0, int) if column is None else np.flatnonzero(column.gaps)[:1]

    def gap_side(self, member: Member, feature: int, nodes: Array) -> Array:
        """(nodes,) 0 where gaps go left, 1 where they go right, or ``NO_GAPS``."""
        if self.column is None and member.columns.views[feature].accepts_missing:
            return np.asarray(1 - member.columns.missing_left[nodes])
        if not len(self._gap_rows) or member.binding.divides_missing:
            return np.full(len(nodes), NO_GAPS)
        return np.asarray(1 - member.goes_left(nodes, self._gap_rows))


class LabelReader(Reader):
    def __init__(
        self, title: str, column: Column | None, labels: list[Hashable], least_rows: int
    ) -> None:
        super().__init__(column)
        unnamed = 0
        if column is not None:
            column = column.as_labels()
            counts = np.bincount(column.values.astype(np.intp) + 1, None, len(column.labels) + 1)
            held = np.flatnonzero(counts[1:])
            rows = np.zeros(len(counts), dtype=np.intp)  # the last entry takes the gaps
            rows[column.values] = np.arange(len(column.values))
            self._rows, labels = rows[held], [column.labels[i] for i in held.tolist()]
            unnamed = mask_to_bits(counts[1:][held] < least_rows)
        self._labels = labels
        self.domain = Domain(title, ColumnType(title, "label"), tuple(labels), unnamed)

    def read(self, member: Member, feature: int, nodes: Array) -> Iterator[Found]:
        n = len(self._labels)
        for run in blocks(len(nodes), 1 + BLOCK_CELLS // (n + 1)):
            left = self._goes_left(member, feature, nodes[run])
            left_is_larger = 2 * left.sum(axis=1) - left[:, :1].sum(axis=1) >= max(n, 1)
            gap_side = self.gap_side(member, feature, nodes[run])
            gap_side = np.where(gap_side == NO_GAPS, NO_GAPS, gap_side ^ left_is_larger)
            smaller = np.packbits(left != left_is_larger[:, None], axis=1, bitorder="little")
            keys = np.column_stack([gap_side.astype(np.uint8), smaller])
            distinct, form = _distinct_rows(keys)
            forms: list[Form] = []
            for key in distinct:
                bits = int.from_bytes(key[1:].tobytes(), "little")
                first = Condition(labels=bits, gaps=bool(key[0] == 0))
                forms.append(Division(first, Condition(labels=~bits, gaps=bool(key[0] == 1))))
            yield Found(np.arange(len(nodes))[run], forms, form, left_side=left_is_larger)

    def _goes_left(self, member: Member, feature: int, nodes: Array) -> Array:
        """(nodes, labels). The labels may come from other models too."""
        if self.column is not None:
            return member.goes_left(nodes[:, None], self._rows)
        forest, view = member.forest, member.columns.views[feature]
        if view.labels is not None or view.hashes is not None:
            own = {label: code for code, label in enumerate(model_labels(member, feature) or ())}
            numbers = np.array([own.get(label, np.nan) for label in self._labels], dtype=float)
        else:
            numbers = np.array([x if is_number(x) else np.nan for x in self._labels], dtype=float)
        if not view.categorical:
            return np.asarray(numbers <= member.columns.threshold[nodes, None])
        codes = np.where((numbers >= 0) & (numbers < view.n_codes), numbers, view.n_codes)
        return forest.left_codes(nodes, view.n_codes)[:, codes.astype(np.intp)]


class NumberReader(Reader):
    def __init__(self, title: str, column: Column | None, least_rows: int) -> None:
        super().__init__(column)
        self._type = _FLOATS if column is None else column.type
        present = (
            np.zeros(0) if column is None else np.sort(column.values[~column.gaps].astype(float))
        )
        starts, counts = runs(present)
        self._values = values = present[starts]  # distinct and ascending
        self._is_rare = counts < least_rows
        finite, usual = np.isfinite(values), ()
        self._is_whole = finite.any() and bool((values == np.round(values)).all())
        if finite.any() and not least_rows:  # an extreme is one row's value
            largest = float(values[finite][-1])
            usual = Profile(self._type, values[finite], counts[finite], (), largest).usual_range()  # type: ignore[assignment]
        self.domain = Domain(title, self._type, usual_range=usual)

    def read(self, member: Member, feature: int, nodes: Array) -> Iterator[Found]:
        threshold = member.columns.threshold[nodes]
        gap_side = self.gap_side(member, feature, nodes)
        is_irregular = np.isnan(threshold) | self._has_sentinels(member, feature)
        if self.column is None:
            all_left, all_right = threshold >= HUGE, threshold <= -HUGE
            below = np.zeros(len(nodes), dtype=np.intp)
        else:
            below = self._count_left(member, feature, nodes)
            if not member.columns.compares_raw_values():
                plain = ~is_irregular
                is_irregular |= self._has_exceptions(member, feature, nodes[plain], below[plain])
            all_left = (below == len(self._values)) & ((gap_side == 1) | (threshold >= HUGE))
            all_right = (below == 0) & ((gap_side == 0) | (threshold <= -HUGE)) & ~all_left
        if is_irregular.any():
            chosen = np.flatnonzero(is_irregular)
            yield from self._irregular(member, feature, nodes, gap_side, chosen)

        chosen = np.flatnonzero((all_left | all_right) & ~is_irregular)
        if len(chosen):  # the only question is whether the value is there
            forms: list[Form] = [
                Division(Condition(gaps=with_values), Condition((), gaps=not with_values))
                for with_values in (False, True)
            ]
            with_values = gap_side[chosen] == all_right[chosen]
            yield Found(chosen, forms, with_values * 1, left_side=all_right[chosen])

        chosen = np.flatnonzero(~(all_left | all_right | is_irregular))
        number, is_after = self._cuts(threshold[chosen], below[chosen])
        forms = [Threshold(after, side) for side in range(3) for after in (False, True)]
        yield Found(chosen, forms, 2 * gap_side[chosen] + is_after, number)

    @cached_property
    def _rows(self) -> Array:
        """(values,) a row that holds each."""
        assert self.column is not None
        return np.unique(self.column.values, return_index=True)[1][: len(self._values)]

    def _has_sentinels(self, member: Member, feature: int) -> bool:
        """Whether the column holds numbers that the model reads as missing."""
        low, high = member.columns.missing_range(feature) or (np.inf, -np.inf)
        return bool(self._values.searchsorted(low) < self._values.searchsorted(high, "right"))

    def _has_exceptions(self, member: Member, feature: int, nodes: Array, below: Array) -> bool:
        """Whether a pipeline takes some value out of its order, as by making zeros missing."""
        if not len(self._values):
            return False
        probed = self._worth_probing(member, feature)
        some = slice(0, None, 1 + len(nodes) * len(probed) // BLOCK_CELLS)
        left = member.goes_left(nodes[some, None], self._rows[probed])
        return bool((left != (probed < below[some, None])).any())

    def _count_left(self, member: Member, feature: int, nodes: Array) -> Array:
        """(nodes,) how many of the values go left."""
        if member.columns.compares_raw_values():
            return np.searchsorted(self._values, member.columns.threshold[nodes], "right")
        # A threshold brought back through a pipeline's steps can be a rounding off, so ask.
        low, high = np.zeros(len(nodes), np.intp), np.full(len(nodes), len(self._values))
        while len(unsure := np.flatnonzero(low < high)):
            middle = (low + high)[unsure] // 2
            left = member.goes_left(nodes[unsure], self._rows[middle])
            low[unsure[left]], high[unsure[~left]] = middle[left] + 1, middle[~left]
        return low

    def _cuts(self, threshold: Array, below: Array) -> tuple[Array, Array]:
        """(n,) each, the number and ``is_after`` of cuts with so many values below them."""
        ends = np.concatenate([[-np.inf], self._values, [np.inf]])
        low, high = ends[below], ends[below + 1]
        between = np.isfinite(low) & np.isfinite(high)
        number, is_after = np.zeros(len(below)), np.ones(len(below), dtype=bool)
        if between.any():
            distinct, which = np.unique(below[between], return_inverse=True)
            number[between], is_after[between] = (part[which] for part in self._between(distinct))
        # With no value on one side, only the model says where the cut is.
        own, own_is_after = model_cuts(threshold[~between])
        low, high = low[~between], high[~between]
        if self._is_whole:
            own, own_is_after = np.floor(threshold[~between]), np.ones(len(own), dtype=bool)
        held = self._type.held(own)
        number[~between] = np.where(held <= low, low, np.where(held >= high, high, own))
        is_after[~between] = (held <= low) | (own_is_after & (held < high))
        if self._type.dtype in (np.float16, np.float32):  # as its few digits read
            number = number.astype(self._type.dtype).astype(str).astype(float)
        return number, is_after

    def _between(self, below: Array) -> tuple[Array, Array]:
        """The shortest cuts with so many values below them, and at least one above."""
        low, high = self._values[below - 1], self._values[below]
        avoid_low, avoid_high = self._is_rare[below - 1], self._is_rare[below]
        if self._type.is_time:
            last = np.maximum(high - avoid_high, low + 1)
            return shortest_between(self._type, low + 1, last), np.zeros(len(low), dtype=bool)
        if self._is_whole:
            first, last = low + avoid_low, np.maximum(high - 1, low)
            number = np.where(first <= last, shortest_between(_FLOATS, first, last), low + 0.5)
            return number, np.ones(len(low), dtype=bool)
        margin = 0.05 * (high - low)
        number = shortest_between(self._type, low + margin * avoid_low, high - margin * avoid_high)
        return number, number < high

    def _irregular(
        self, member: Member, feature: int, nodes: Array, gap_side: Array, chosen: Array
    ) -> Iterator[Found]:
        """Splits that are not "small values go left", such as those after a one-hot encoder or a
        sine. The model is asked where each value goes."""
        if not len(self._values):
            remarks = (f"a function of {self.domain.title} is {x}" for x in ("low", "high"))
            unknown = Division(*(Condition(gaps=True, remarks=(remark,)) for remark in remarks))
            yield Found(chosen, [unknown], np.zeros(len(chosen), dtype=int))
            return
        probed = self._worth_probing(member, feature)
        for run in blocks(len(chosen), 1 + BLOCK_CELLS // len(probed)):
            own = chosen[run]
            left = member.goes_left(nodes[own, None], self._rows[probed])
            is_flipped = ~left[:, 0]
            side = np.where(gap_side[own] == NO_GAPS, NO_GAPS, gap_side[own] ^ is_flipped)
            changes = np.packbits(left[:, 1:] != left[:, :-1], axis=1)
            distinct, form = _distinct_rows(np.column_stack([side.astype(np.uint8), changes]))
            found = [
                self._alternating(probed[1 + np.flatnonzero(np.unpackbits(key[1:]))], int(key[0]))
                for key in distinct
            ]
            number = np.array([number for _, number in found])[form]
            yield Found(own, [form for form, _ in found], form, number, is_flipped)

    def _worth_probing(self, member: Member, feature: int) -> Array:
        """Positions among the values: a spread, and those beside zero or a cut of the model."""
        n = len(self._values)
        sentinels = member.columns.missing_range(feature) or ()
        notable = np.concatenate([member.columns.cuts(feature), sentinels, [0]])
        near = self._values.searchsorted(notable)
        spread = np.linspace(0, n - 1, min(n, PROBED_VALUES)).round().astype(np.intp)
        return np.union1d(spread, (near[:, None] + np.arange(-2, 3)).clip(0, n - 1))

    def _alternating(self, below: Array, gap_side: int) -> tuple[Form, float]:
        """The form and the place of a split whose side changes after so many values."""
        largest = np.finfo(np.float32).max
        numbers, is_after = self._cuts(self._values[below - 1].clip(-largest, largest), below)
        cuts = list(map(Cut, numbers.tolist(), is_after.tolist()))
        if len(cuts) == 1:
            return Threshold(cuts[0].is_after, gap_side), cuts[0].number
        ranges = tuple(zip([FIRST, *cuts], [*cuts, LAST], strict=True))
        sides = (Condition(ranges[side::2], gaps=gap_side == side) for side in (0, 1))
        return Division(*sides), cuts[0].number if cuts else np.nan


def _distinct_rows(keys: Array) -> tuple[Array, Array]:
    """Of (n, bytes) keys, the distinct rows and which of them each row is."""
    whole = np.ascontiguousarray(keys).view(f"V{keys.shape[1]}").ravel()
    _, first, which = np.unique(whole, return_index=True, return_inverse=True)
    return keys[first], which
