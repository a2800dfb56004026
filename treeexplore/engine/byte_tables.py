"""For every row at once: the sum of the weights of the bitmaps that hold the row.

Eight bitmaps, transposed, give each row one byte, and a table of 256 sums turns the byte into
the row's total. That is one look-up for eight bitmaps, however many rows they hold. Bitmaps that
share no row do better still: the byte can be the *number* of the one that holds the row, so one
look-up serves 255 of them.
"""

from dataclasses import dataclass

import numpy as np

from treeexplore.arrays import Array, blocks, expand, offsets, runs
from treeexplore.engine.block import BYTE_BITS, scratch

TILE_LOOKUPS = 1 << 17
MAX_BUNDLE = 24

# Swapping these bits between bitmaps 4, 2 and 1 apart transposes every 8 x 8 square.
_SWAPS = [
    (np.uint64(distance), np.uint64(mask * 0x0101010101010101))
    for distance, mask in ((4, 0x0F), (2, 0x33), (1, 0x55))
]


@dataclass(frozen=True, eq=False)
class _Bundles:
    """Equally many bytes for each of some distinct targets."""

    targets: Array  # (n,)
    sources: Array  # (8, n, bytes) rows of the arena
    weights: Array  # (n, bytes, 8)


class OverlappingSum:
    """Adds ``weight`` to ``target`` for the rows in bitmap ``source``. Bitmap 0 must be empty."""

    def __init__(self, target: Array, source: Array, weight: Array) -> None:
        span = int(source.max(initial=0)) + 1
        keys, place = np.unique(target * span + source, return_inverse=True)
        weight = np.bincount(place, weight, len(keys))
        target, source = np.divmod(keys, span)
        first, sizes = runs(target)
        n_bytes = -(-sizes // 8)
        first_byte = offsets(n_bytes)
        sources, weights = np.zeros(8 * first_byte[-1], np.intp), np.zeros(8 * first_byte[-1])
        _, bit = expand(8 * first_byte[:-1], sizes)
        sources[bit], weights[bit] = source, weight

        # Targets with equally many bytes sum in one call.
        self._bundles: list[_Bundles] = []
        target, taken, size = target[first], first_byte[:-1].copy(), MAX_BUNDLE
        while size:
            able = np.flatnonzero(first_byte[1:] - taken >= size)
            if not len(able):
                size -= 1
                continue
            byte = taken[able, None] + np.arange(size)
            taken[able] += size
            planes = sources.reshape(-1, 8)[byte].transpose(2, 0, 1)
            self._bundles.append(_Bundles(target[able], planes, weights.reshape(-1, 8)[byte]))

    def add(self, arena: Array, out: Array) -> None:
        """``out`` is (targets, 64 * words)."""
        for bundle in self._bundles:
            n_bytes = bundle.sources.shape[2]
            per_tile = min(1 + TILE_LOOKUPS // (n_bytes * out.shape[1]), 1 + 127 // n_bytes)
            for batch in blocks(len(bundle.targets), 4 * per_tile):
                planes = arena.take(bundle.sources[:, batch], axis=0)
                _transpose(planes)
                weights, targets = bundle.weights[batch], bundle.targets[batch]
                for tile in blocks(len(targets), per_tile):
                    tables = weights[tile].reshape(-1, 8) @ BYTE_BITS
                    out[targets[tile]] += _look_up(planes[:, tile], tables)


class PartitionSum:
    """The same for one target and *families* of bitmaps, each holding every row exactly once."""

    def __init__(self, family: Array, source: Array, weight: Array) -> None:
        order = np.argsort(family, kind="stable")
        source, weight = source[order], weight[order]
        first, sizes = runs(family[order])
        # Number 0 means "none of these", which a family's first bitmap can stand for.
        self._constant = weight[first].sum()
        weight = weight - np.repeat(weight[first], sizes)
        family, part = expand(np.zeros_like(sizes), -(-(sizes - 1) // 255))
        first = first[family] + 1 + 255 * part
        sizes = np.minimum(sizes[family] - 1 - 255 * part, 255)
        n_bits = np.frexp(sizes)[1]
        self._groups = []
        for bits in np.unique(n_bits):
            chosen = n_bits == bits
            owner, member = expand(first[chosen], sizes[chosen])
            number = member - first[chosen][owner] + 1
            sources = np.zeros((1 << bits, chosen.sum()), dtype=np.intp)
            tables = np.zeros((chosen.sum(), 256))
            sources[number, owner], tables[owner, number] = source[member], weight[member]
            self._groups.append((int(bits), sources, tables))

    def add(self, arena: Array, out: Array) -> None:
        """``out`` is (64 * words,)."""
        out += self._constant
        for bits, sources, tables in self._groups:
            for tile in blocks(len(tables), 1 + 2 * TILE_LOOKUPS // len(out)):
                members = arena.take(sources[:, tile], axis=0)
                planes = np.zeros((8, 1, *members.shape[1:]), dtype=np.uint64)
                for bit in reversed(range(bits)):
                    members, upper = members[: 1 << bit], members[1 << bit :]
                    np.bitwise_or.reduce(upper, axis=0, out=planes[bit, 0])
                    members |= upper
                _transpose(planes)
                out += _look_up(planes, tables[tile])[0]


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


def _look_up(planes: Array, tables: Array) -> Array:
    """From (8, n, bytes, words) transposed planes and (n * bytes, 256) tables, (n, rows) sums."""
    _, n, n_bytes, n_words = planes.shape
    index = scratch("index", (n, n_bytes, 8, 8 * n_words), np.intp)
    np.copyto(index, planes.view(np.uint8).transpose(1, 2, 0, 3))
    index += 256 * np.arange(n * n_bytes).reshape(n, n_bytes, 1, 1)
    found = scratch("found", (n, n_bytes, 64 * n_words), np.float64)
    tables.take(index.reshape(found.shape), out=found, mode="wrap")
    sums: Array = found.sum(axis=1)
    return sums
