"""For every row at once: the sum of the weights of the bitmaps that hold the row.

Eight bitmaps, transposed, give each row one byte, and a table of 256 sums turns the byte into
the row's total. That is one look-up for eight bitmaps, however many rows they hold. Bitmaps that
share no row do better still: the byte can be the *number* of the one that holds the row, so one
look-up serves 128 of them.
"""

from typing import NamedTuple

import numpy as np

from treeexplore.arrays import Array, blocks, expand, offsets, runs
from treeexplore.engine.block import BYTE_BITS
from treeexplore.engine.memory import TILE_BYTES, scratch

TILE_LOOKUPS = 1 << 17
MAX_BUNDLE = 24
MIN_FAMILY = 11  # below this, numbering costs more than it saves

# Swapping these bits between bitmaps 4, 2 and 1 apart transposes every 8 x 8 square.
_SWAPS = [
    (np.uint64(distance), np.uint64(mask * 0x0101010101010101))
    for distance, mask in ((4, 0x0F), (2, 0x33), (1, 0x55))
]


class _Bytes(NamedTuple):
    """Look-ups. The leading axes are (bytes,), or (targets, bytes) in a bundle."""

    target: Array
    sources: Array  # (..., 8) the bitmaps that give its bits
    weights: Array  # (..., 8) of those bitmaps
    table: Array  # or else its own table, where this is not -1

    def take(self, which: Array | slice) -> "_Bytes":
        return _Bytes(*(array[which] for array in self))


class RowSums:
    """Adds ``weight`` to ``target`` for the rows in bitmap ``source``.

    Terms with the same ``family``, unless it is negative, must have one target and share no row.
    Bitmap 0 must be empty, and the arena must have ``n_bitmaps`` rows, some for this class's use.
    """

    def __init__(
        self, target: Array, source: Array, weight: Array, family: Array, n_used: int
    ) -> None:
        self.n_bitmaps = n_used
        order = np.argsort(family, kind="stable")
        first, sizes = runs(family[order])
        is_large = (sizes >= MIN_FAMILY) & (family[order[first]] >= 0)
        loose = order[np.repeat(~is_large, sizes)]
        parts = [_loose_bytes(target[loose], source[loose], weight[loose])]
        terms = target[order], source[order], weight[order]
        parts += self._number_families(first[is_large], sizes[is_large], *terms)
        every = _Bytes(*map(np.concatenate, zip(*parts, strict=True)))

        # Targets with equally many bytes sum in one call.
        every = every.take(np.argsort(every.target, kind="stable"))
        taken, remaining = runs(every.target)
        self._bundles = []
        while size := min(remaining.max(initial=0), MAX_BUNDLE):
            able = np.flatnonzero(remaining >= size)
            self._bundles.append(every.take(taken[able, None] + np.arange(size)))
            taken[able] += size
            remaining[able] -= size

    def add(self, arena: Array, out: Array) -> None:
        """``out`` is (targets, 64 * words)."""
        for start, members in self._families:
            _write_numbers(arena, members, start)
        lines = MAX_BUNDLE + min(TILE_LOOKUPS // out.shape[1], 127)
        index = scratch("index", (lines, out.shape[1]), "<i8")
        index[:] = 256 * np.arange(lines)[:, None]
        for bundle in self._bundles:
            n_targets, n_bytes = bundle.target.shape
            per_tile = min(1 + TILE_LOOKUPS // (n_bytes * out.shape[1]), 1 + 127 // n_bytes)
            for batch in blocks(n_targets, 4 * per_tile):
                target, sources, weights, table = bundle.take(batch)
                planes = arena.take(sources.transpose(2, 0, 1), axis=0)
                _transpose(planes)
                for tile in blocks(len(target), per_tile):
                    tables, own = weights[tile].reshape(-1, 8) @ BYTE_BITS, table[tile].ravel()
                    tables[own >= 0] = self._tables[own[own >= 0]]
                    out[target[tile, 0]] += _look_up(planes[:, tile], tables, index)

    def _number_families(
        self, first: Array, sizes: Array, target: Array, source: Array, weight: Array
    ) -> list[_Bytes]:
        """A byte for each family: the number of the member that holds the row, under a top bit
        that says whether any does."""
        family, part = expand(np.zeros_like(sizes), -(-sizes // 128))
        first, sizes = first[family] + 128 * part, np.minimum(sizes[family] - 128 * part, 128)
        n_bits, parts = np.frexp(sizes - 1)[1], []
        self._tables = np.zeros((len(first), 256))
        self._families: list[tuple[int, Array]] = []
        for bits in np.unique(n_bits).tolist():
            chosen = np.flatnonzero(n_bits == bits)
            owner, term = expand(first[chosen], sizes[chosen])
            number, n = term - first[chosen][owner], len(chosen)
            members, planes = np.zeros((1 << bits, n), np.intp), np.zeros((n, 8), np.intp)
            members[number, owner] = source[term]
            self._tables[chosen[owner], number + (1 << bits)] = weight[term]
            planes[:, : bits + 1] = self.n_bitmaps + np.arange((bits + 1) * n).reshape(-1, n).T
            self._families.append((self.n_bitmaps, members))
            self.n_bitmaps += (bits + 1) * n
            parts.append(_Bytes(target[first[chosen]], planes, np.zeros((n, 8)), chosen))
        return parts


def _loose_bytes(target: Array, source: Array, weight: Array) -> _Bytes:
    """A byte for every eight distinct bitmaps of a target."""
    span = int(source.max(initial=0)) + 1
    keys, place = np.unique(target * span + source, return_inverse=True)
    target, source = np.divmod(keys, span)
    first, sizes = runs(target)
    n_bytes = -(-sizes // 8)
    sources, weights = np.zeros((n_bytes.sum(), 8), np.intp), np.zeros((n_bytes.sum(), 8))
    _, bit = expand(8 * offsets(n_bytes)[:-1], sizes)
    sources.flat[bit], weights.flat[bit] = source, np.bincount(place, weight, len(keys))
    return _Bytes(np.repeat(target[first], n_bytes), sources, weights, np.full(len(sources), -1))


def _write_numbers(arena: Array, members: Array, start: int) -> None:
    """From (2 ** bits, families) members, the (bits + 1, families) bitmaps from ``start`` on."""
    size, n = members.shape
    bits, n_words = size.bit_length() - 1, arena.shape[1]
    planes = arena[start : start + (bits + 1) * n].reshape(bits + 1, n, n_words)
    for tile in blocks(n, 1 + TILE_BYTES // (8 * size * n_words)):
        folded = arena.take(members[:, tile], axis=0)
        for bit in reversed(range(bits)):
            folded, upper = folded[: 1 << bit], folded[1 << bit :]
            np.bitwise_or.reduce(upper, axis=0, out=planes[bit, tile])
            folded |= upper
        planes[bits, tile] = folded[0]


def _transpose(planes: Array) -> None:
    """In place: bit b of byte j of plane k becomes bit k of byte j of plane b."""
    spare = np.empty(planes.size // 2, dtype=np.uint64)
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
    """From (8, n, bytes, words) transposed planes and (n * bytes, 256) tables, (n, rows) sums.

    Line i of ``index`` holds 256 * i, so writing its lowest bytes makes it point into table i.
    """
    _, n, n_bytes, n_words = planes.shape
    index = index[: n * n_bytes]
    lowest = index.view(np.uint8)[:, :: index.itemsize].reshape(n, n_bytes, 8, 8 * n_words)
    np.copyto(lowest, planes.view(np.uint8).transpose(1, 2, 0, 3))
    found = scratch("found", (n, n_bytes, 64 * n_words), np.float64)
    tables.take(index.reshape(found.shape), out=found, mode="wrap")
    sums: Array = found.sum(axis=1)
    return sums
