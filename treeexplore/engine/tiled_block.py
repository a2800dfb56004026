"""A block as the tile walk reads it: like rows side by side, so that the few rows at a deep state
fill few tiles."""

from functools import cached_property
from itertools import islice

import numpy as np

from treeexplore.arrays import Array
from treeexplore.engine.block import Block
from treeexplore.engine.digits import Digits
from treeexplore.engine.memory import aligned
from treeexplore.engine.split_bitmaps import DistinctSplits
from treeexplore.engine.trees import CodedTrees, split_levels

TILE_WORDS = 4  # the widest item that NumPy's take moves without a call to memmove
MAX_TILED_ROWS = (1 << 16) - 64 * TILE_WORDS  # so that counts fit 16 bits, and positions 8
KEY_BITS = 11
NEXT_BIT_WORTH = 0.12  # of a channel, compared with its bit before


class Tiling:
    """Lays out the lines of one ensemble's blocks: those of the digits, one for each channel's
    gaps, and one for each distinct test on a set."""

    def __init__(self, trees: CodedTrees, digits: Digits) -> None:
        self.trees, self.digits = trees, digits
        on_sets = np.zeros(0, dtype=np.intp)
        if trees.is_set.any():
            on_sets = np.flatnonzero(trees.is_set[trees.channel] & (trees.feature >= 0))
        self.set_splits = DistinctSplits(trees, digits, on_sets)
        self.first_set = digits.n_lines + len(trees.is_set)
        self.n_lines = self.first_set + len(self.set_splits) + 1  # line b + 1 must exist

    @cached_property
    def _key_bits(self) -> list[tuple[int, Array]]:
        """Every deep ensemble is asked for ``n_lines``, but only some ever sort a block."""
        return _key_bits(self.trees)

    def lines_for(self, trees: CodedTrees, nodes: Array) -> Array:
        """(3, splits) the lines a, b and g for which ``line[a] & line[b + 1] | line[b] | line[g]``
        holds the rows that go left."""
        channel = trees.channel.take(nodes).astype(np.intp)
        low, high = self.digits.lines_for(channel, trees.cut.take(nodes))
        gap = (self.digits.n_lines + channel) * trees.missing_left.take(nodes)
        on_set = np.flatnonzero(trees.is_set.take(channel))
        high[on_set] = self.first_set + self.set_splits.number(trees, nodes.take(on_set))
        low[on_set] = gap[on_set] = 0
        return np.stack([low, high, gap])

    def order(self, codes: Array) -> Array:
        """The rows along a Z-order curve, in Gray code so that neighbours differ in one bit. It
        fills fewer tiles than the order of a k-d tree, or of one tree's leaves."""
        key = np.zeros(codes.shape[1], dtype=np.uint16)
        for channel, bit_of_code in self._key_bits:
            key = key << 1 | (bit_of_code.take(codes[channel]) ^ key & 1)
        return np.argsort(key, kind="stable")


class TiledBlock(Block):
    def __init__(self, tiling: Tiling, codes: Array, weights: Array | None) -> None:
        super().__init__(tiling.trees, tiling.digits, codes, weights)
        self.n_tiles = -(-self.n_words // TILE_WORDS)
        self.n_words = TILE_WORDS * self.n_tiles
        self._order = tiling.order(codes)
        lines = tiling.digits.fill(
            self.bit_codes, aligned((tiling.n_lines, self.n_words), np.uint64)
        )
        if self.has_gaps:
            lines[tiling.digits.n_lines : tiling.first_set] = self.gap_bitmaps
        tiling.set_splits.fill(self, lines[tiling.first_set :])
        self.tiles = lines.reshape(-1, TILE_WORDS)  # line after line

    def in_bit_order(self, values: Array) -> Array:
        return self.padded(values.take(self._order, axis=-1))

    def weigh(self, tiles: Array, counts: Array, position: Array, starts: Array) -> Array:
        """The weight of the rows in each run of tiles, given the number of rows in each word and
        where in a line each tile lies."""
        if self.weights is None:
            return np.add.reduceat(counts.ravel(), TILE_WORDS * starts, dtype=np.uint16)
        octets, n = tiles.view(np.uint8).ravel(), 8 * TILE_WORDS
        filled = np.flatnonzero(octets != 0)
        tile = filled // n
        place = (position.take(tile) - tile) * n + filled
        weights = self.weight_table.take(256 * place + octets.take(filled))
        return np.add.reduceat(np.bincount(tile, weights, len(tiles)), starts)


def _key_bits(trees: CodedTrees) -> list[tuple[int, Array]]:
    """For each bit of the sort key, a channel and the bit of each of its codes.

    The channels are those that the most rows meet near the roots, and a bit changes at the
    quantiles of the cuts made there, so that such a split seldom divides a tile.
    """
    levels = list(islice(split_levels(trees.starts, trees.feature, trees.children), KEY_BITS))
    if not levels:
        return []
    splits = np.concatenate(levels)
    share = np.repeat(0.5 ** np.arange(len(levels)), list(map(len, levels)))
    tested = trees.channel.take(splits)
    worth, bits = np.bincount(tested, share), list[tuple[int, Array]]()
    for _ in range(KEY_BITS):
        channel = int(worth.argmax())
        worth[channel] *= NEXT_BIT_WORTH
        own, n_codes = tested == channel, trees.missing_code[channel] + 1
        if trees.is_set[channel]:
            below = np.arange(1.0, n_codes + 1)
        else:
            below = np.cumsum(np.bincount(trees.cut[splits[own]] + 1, share[own], n_codes))
        rank = (below * (65535 / below[-1])).astype(np.uint16)
        place = 15 - sum(channel == other for other, _ in bits)
        bits.append((channel, (rank ^ rank >> 1) >> place & 1))
    return bits
