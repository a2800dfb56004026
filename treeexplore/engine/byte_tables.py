"""For every row at once: the sum of the weights of the bitmaps that hold the row.

Eight bitmaps, transposed, give each row one byte, and a table of 256 sums turns the byte into
the row's total. That is one look-up for eight bitmaps, however many rows they hold.
"""

from dataclasses import dataclass

import numpy as np

from treeexplore.arrays import Array, blocks
from treeexplore.engine.byte_layout import MAX_BUNDLE, ByteLayout, Numbering
from treeexplore.engine.memory import PIECE_BYTES, scratch

PIECE_LOOKUPS = 1 << 17

# Swapping these bits between bitmaps 4, 2 and 1 apart transposes every 8 x 8 square.
_SWAPS = [
    (np.uint64(distance), np.uint64(mask * 0x0101010101010101))
    for distance, mask in ((4, 0x0F), (2, 0x33), (1, 0x55))
]


@dataclass(frozen=True)
class Arithmetic:
    """With a rate, a sum s is carried as ``exp(rate * s)``, and adding becomes multiplying. A link
    that begins with an exponential then needs it once for each table, not for each result."""

    rate: float = 0.0

    @property
    def add(self) -> np.ufunc:
        return np.multiply if self.rate else np.add

    @property
    def subtract(self) -> np.ufunc:
        return np.divide if self.rate else np.subtract

    def carried(self, sums: Array) -> Array:
        with np.errstate(over="ignore"):  # a table has entries that no row can have
            return np.exp(self.rate * sums) if self.rate else sums


class RowSums:
    def __init__(self, layout: ByteLayout, arithmetic: Arithmetic, *, keep_tables: bool) -> None:
        self.layout, self._arithmetic = layout, arithmetic
        self._kept = self._tables(slice(0, layout.n_bytes)) if keep_tables else None

    def add(self, arena: Array, out: Array, is_written: Array) -> None:
        """``out`` is (targets, 64 * words). A line counts as zero until it ``is_written``."""
        layout, add = self.layout, self._arithmetic.add
        for numbering in layout.numberings:
            _write_numbers(arena, numbering)
        lines = MAX_BUNDLE + min(PIECE_LOOKUPS // out.shape[1], 127)
        index = scratch("index", (lines, out.shape[1]), "<i8")
        index[:] = 256 * np.arange(lines)[:, None]
        for targets, start, size in layout.bundles:
            per_piece = min(1 + PIECE_LOOKUPS // (size * out.shape[1]), 1 + 127 // size)
            for batch in blocks(len(targets), 4 * per_piece):
                run = slice(start + size * batch.start, start + size * batch.stop)
                tables = self._tables(run) if self._kept is None else self._kept[run]
                planes = _gathered(arena, layout.sources[:, run])
                _transpose(planes)
                for piece in blocks(batch.stop - batch.start, per_piece):
                    own, target = (
                        slice(size * piece.start, size * piece.stop),
                        targets[batch][piece],
                    )
                    sums = _look_up(planes[:, own], tables[own], index)
                    if size > 1:
                        spare = scratch("spare", (len(target), out.shape[1]), np.float64)
                        sums = add.reduce(sums.reshape(len(target), size, -1), axis=1, out=spare)
                    if (written := is_written[target]).any():
                        sums[written] = add(sums[written], out[target[written]])
                    out[target], is_written[target] = sums, True

    def _tables(self, run: slice) -> Array:
        return self._arithmetic.carried(self.layout.tables(run))


def _gathered(arena: Array, which: Array) -> Array:
    out = scratch("gathered", (*which.shape, arena.shape[1]), np.uint64)
    return arena.take(which, axis=0, out=out, mode="clip")


def _write_numbers(arena: Array, numbering: Numbering) -> None:
    size, n = numbering.members.shape
    bits, n_words = size.bit_length() - 1, arena.shape[1]
    planes = arena[numbering.start :][: bits * n].reshape(bits, n, n_words)
    for piece in blocks(n, 1 + PIECE_BYTES // (8 * size * n_words)):
        folded = _gathered(arena, numbering.members[:, piece])
        for bit in reversed(range(bits)):
            folded, upper = folded[: 1 << bit], folded[1 << bit :]
            np.bitwise_or.reduce(upper, axis=0, out=planes[bit, piece])
            folded[1:] |= upper[1:]


def _transpose(planes: Array) -> None:
    """In place: bit b of byte j of plane k becomes bit k of byte j of plane b."""
    spare = scratch("spare", (planes.size // 2,), np.uint64)
    for distance, mask in _SWAPS:
        pairs = planes.reshape(4 // int(distance), 2, -1)
        low, high = pairs[:, 0], pairs[:, 1]
        change = np.right_shift(low, distance, out=spare.reshape(low.shape))
        change ^= high
        change &= mask
        high ^= change
        change <<= distance
        low ^= change


def _look_up(planes: Array, tables: Array, index: Array) -> Array:
    """From (8, bytes, words) transposed planes and (bytes, 256) tables, (bytes, rows) entries.

    Line i of ``index`` holds 256 * i, so writing its lowest bytes makes it point into table i.
    """
    index = index[: len(tables)]
    lowest = index.view(np.uint8)[:, :: index.itemsize].reshape(len(tables), 8, -1)
    np.copyto(lowest, planes.view(np.uint8).swapaxes(0, 1))
    return tables.take(index, out=scratch("found", index.shape, np.float64), mode="wrap")
