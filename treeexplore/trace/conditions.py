"""The values of one feature that a branch, or a whole path, lets through."""

from collections.abc import Hashable
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from treeexplore.arrays import Array
from treeexplore.data.column_type import ColumnType
from treeexplore.data.wording import Bound, describe_labels, describe_ranges


class Cut(NamedTuple):
    """A place on the number line, just before or just after a number. Cuts sort by place."""

    number: float
    is_after: bool


FIRST, LAST = Cut(-np.inf, False), Cut(np.inf, True)


@dataclass(frozen=True)
class Condition:
    ranges: tuple[tuple[Cut, Cut], ...] = ((FIRST, LAST),)  # of a numeric feature
    labels: int = -1  # of a categorical one: a bit for each label that passes
    gaps: bool = False
    remarks: tuple[str, ...] = ()  # for what cannot be said in the feature's own values

    def __and__(self, other: "Condition") -> "Condition":
        overlaps = (
            (max(a[0], b[0]), min(a[1], b[1])) for a, b in product(self.ranges, other.ranges)
        )
        return Condition(
            tuple((low, high) for low, high in overlaps if low < high),
            self.labels & other.labels,
            self.gaps and other.gaps,
            tuple(dict.fromkeys(self.remarks + other.remarks)),
        )


@dataclass(frozen=True, eq=False)
class Domain:
    """What a feature holds, as far as its axis and its conditions need to know."""

    title: str
    type: ColumnType
    labels: tuple[Hashable, ...] | None = None  # None for numbers and dates
    unnamed: int = 0  # a bit for each label that too few rows hold for it to be published
    usual_range: tuple[float, ...] = ()  # of the data, if there are any

    def words(self, condition: Condition) -> list[str]:
        """The parts that all hold."""
        if self.labels is None:
            is_vacuous = condition.ranges == ((FIRST, LAST),)
            text = self._range_words(condition)
        else:
            is_vacuous, text = condition.labels == -1, self._label_words(condition)
        return (
            [*condition.remarks] if condition.remarks and is_vacuous else [text, *condition.remarks]
        )

    def _range_words(self, condition: Condition) -> str:
        ranges = [
            (
                None if low == FIRST else Bound(self.type.to_value(low.number), not low.is_after),
                None if high == LAST else Bound(self.type.to_value(high.number), high.is_after),
            )
            for low, high in condition.ranges
        ]
        return describe_ranges(self.title, ranges, gaps=condition.gaps)

    def _label_words(self, condition: Condition) -> str:
        """By the labels that pass, or by those that do not if that is much shorter."""
        assert self.labels is not None
        everything = (1 << len(self.labels)) - 1
        inside, outside = condition.labels & everything, ~condition.labels & everything
        negated = inside.bit_count() > max(2, outside.bit_count()) or not outside
        if bool(inside & self.unnamed) != bool(outside & self.unnamed):
            negated = bool(inside & self.unnamed)
        listed = outside if negated else inside
        named = np.flatnonzero(bits_to_mask(listed & ~self.unnamed, len(self.labels)))
        labels = [self.labels[i] for i in named.tolist()]
        labels += ["some rare labels"] * bool(listed & self.unnamed)
        return describe_labels(self.title, labels, gaps=condition.gaps, negated=negated)


def mask_to_bits(mask: Array) -> int:
    return int.from_bytes(np.packbits(mask, bitorder="little").tobytes(), "little")


def bits_to_mask(bits: int, n: int) -> Array:
    octets = np.frombuffer(bits.to_bytes(-(-n // 8), "little"), dtype=np.uint8)
    return np.unpackbits(octets, count=n, bitorder="little").astype(bool)
