"""Packs weighted bitmaps into as few bytes a row as possible, for byte_tables to look up.

A bitmap takes one bit. A family of k bitmaps that share no row does better: its *field* holds the
number of the member that has the row, or 0, in about log2(k) bits.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from treeexplore.arrays import Array, expand, offsets, runs

MAX_BUNDLE = 24
_BYTES = np.arange(256)


class Bundle(NamedTuple):
    """Targets with equally many bytes, which therefore sum in one call."""

    targets: Array
    start: int  # the first byte of the first target
    n_bytes: int  # of each


class Numbering(NamedTuple):
    """The fields of one width, whose (bits, fields) bitmaps go into the arena from ``start``."""

    members: Array  # (2 ** bits, fields) the bitmap that has each number
    start: int


class ByteLayout(ABC):
    """What byte_tables reads."""

    n_bytes: int
    n_bitmaps: int  # the room that it needs in the arena
    sources: Array  # (8, bytes) the bitmap behind each bit
    bundles: list[Bundle]
    numberings: list[Numbering]

    @abstractmethod
    def tables(self, run: slice) -> Array:
        """(bytes, 256) the sum of weights that each value of some bytes stands for."""


class PackedLayout(ByteLayout):
    """For terms that add ``weight`` to ``target`` for the rows in bitmap ``source``.

    Terms with the same ``family``, unless it is negative, must have one target and share no row.
    Bitmap 0 must be empty. The fields' bitmaps follow the ``n_used`` that the terms refer to.
    """

    def __init__(
        self, target: Array, source: Array, weight: Array, family: Array, n_used: int
    ) -> None:
        _, first, place = np.unique(target * n_used + source, True, True)
        weight = np.bincount(place, weight, len(first))
        order = np.argsort(family.take(first), kind="stable")
        weight, order = weight.take(order), first.take(order)
        target, source, number = (
            target.take(order),
            source.take(order),
            _numbers(family.take(order)),
        )
        heads = np.flatnonzero(number == 1)  # each field's first term
        sizes = np.diff(heads, append=len(number))
        width = np.frexp(sizes)[1]
        byte, shift, byte_target = _first_fit(target.take(heads), width)
        self.bundles, position = bundled(byte_target)
        self.n_bytes, byte = len(position), position.take(byte)

        self.sources = np.zeros((8, self.n_bytes), dtype=np.intp)
        self._weights = np.zeros((8, self.n_bytes))  # of the bits that stand alone
        alone = np.flatnonzero(width == 1)
        self.sources[shift[alone], byte[alone]] = source[heads[alone]]
        self._weights[shift[alone], byte[alone]] = weight[heads[alone]]

        self.n_bitmaps, self.numberings = n_used, list[Numbering]()
        self._fields = []  # for each width and shift: bytes, and the weight of each number there
        for bits in np.unique(width[width > 1]).tolist():
            own = np.flatnonzero(width == bits)
            own = own[np.argsort(byte[own])]
            field, term = expand(heads[own], sizes[own])
            members, values = (
                np.zeros((1 << bits, len(own)), np.intp),
                np.zeros((len(own), 1 << bits)),
            )
            members[number[term], field], values[field, number[term]] = source[term], weight[term]
            bit = np.arange(bits)[:, None]
            self.sources[shift[own] + bit, byte[own]] = (
                self.n_bitmaps + bit * len(own) + np.arange(len(own))
            )
            self.numberings.append(Numbering(members, self.n_bitmaps))
            self.n_bitmaps += bits * len(own)
            for by in np.unique(shift[own]).tolist():
                here = shift[own] == by
                self._fields.append((byte[own[here]], values[here], _BYTES >> by & (1 << bits) - 1))

    def tables(self, run: slice) -> Array:
        # Not a matrix product: BLAS's threads would go on spinning beside ours.
        sums = np.zeros((256, run.stop - run.start))
        for bit, weight in enumerate(self._weights[:, run]):
            np.add(sums[: 1 << bit], weight, out=sums[1 << bit : 2 << bit])
        tables = np.ascontiguousarray(sums.T)
        for byte, values, number in self._fields:
            own = slice(*np.searchsorted(byte, (run.start, run.stop)))
            tables[byte[own] - run.start] += values[own].take(number, axis=1)
        return tables


def _numbers(family: Array) -> Array:
    """Each term's number within its field, from 1, given the sorted families."""
    first, sizes = runs(np.where(family < 0, -1 - np.arange(len(family)), family))
    owner, rank = expand(np.zeros_like(first), sizes)
    number: Array = rank % 255 + 1
    # The last of 2, 4, 8... would add a bit to its field. That bit packs better on its own.
    number[(rank + 1 == sizes.take(owner)) & (number & number - 1 == 0)] = 1
    return number


def _first_fit(target: Array, width: Array) -> tuple[Array, Array, Array]:
    """Puts each field, widest first, into its target's first byte with room. Gives the fields'
    bytes and shifts, and the bytes' targets in ascending order."""
    order = np.argsort(target, kind="stable")
    starts, sizes = runs(target.take(order))
    first_byte = np.repeat(starts, sizes)  # there is a byte for each field; most stay unused
    free = np.full(len(target), 8)
    byte, shift = np.zeros((2, len(target)), dtype=np.intp)
    for bits in np.unique(width)[::-1].tolist():
        own = np.flatnonzero(width.take(order) == bits)
        _, rank = expand(
            np.zeros_like(starts), np.add.reduceat(width.take(order) == bits, starts, dtype=np.intp)
        )
        slots = offsets(free // bits)
        slot = slots.take(first_byte.take(own)) + rank
        byte[order[own]] = found = np.searchsorted(slots, slot, "right") - 1
        shift[order[own]] = 8 - free.take(found) + bits * (slot - slots.take(found))
        free -= bits * np.bincount(found, minlength=len(free))
    return (np.cumsum(free < 8) - 1).take(byte), shift, target.take(order)[free < 8]


def bundled(target: Array) -> tuple[list[Bundle], Array]:
    """Bundles of the bytes, and where each byte lies once they are laid end to end."""
    taken, remaining = runs(target)
    bundles, position, start = [], np.empty(len(target), dtype=np.intp), 0
    while size := int(min(remaining.max(initial=0), MAX_BUNDLE)):
        able = np.flatnonzero(remaining >= size)
        bundles.append(Bundle(target[taken[able]], start, size))
        own = np.ravel(taken[able, None] + np.arange(size))
        position[own] = start + np.arange(len(own))
        start += len(own)
        taken[able] += size
        remaining[able] -= size
    return bundles, position
