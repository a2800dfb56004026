"""One bitmap for each distinct split: the rows that it sends left."""

import numpy as np

from treeexplore.arrays import Array, blocks, distinct, runs
from treeexplore.engine.block import Block
from treeexplore.engine.digits import Digits
from treeexplore.engine.memory import PIECE_BYTES, pack, scratch
from treeexplore.engine.trees import CodedTrees


class DistinctSplits:
    """Some splits, less those that repeat another's test. ``place`` is shaped like the ``nodes``
    given, and has the number of each one's test."""

    def __init__(self, trees: CodedTrees, digits: Digits, nodes: Array) -> None:
        used, again = distinct(nodes.ravel(), len(trees.feature))
        self._keys, first, test = np.unique(keys_of(trees, used), True, True)
        self.place, nodes = test.take(again).reshape(nodes.shape), used.take(first)
        ordered = nodes[~trees.is_set[trees.channel[nodes]]]
        low, high = digits.lines_for(trees.channel[ordered], trees.cut[ordered])
        self._digit_rows = np.stack([low, high + 1, high])
        self._gaps_go_left = np.where(trees.missing_left[ordered], trees.channel[ordered], -1)
        # For each set channel, (tests / 8, codes) bytes that answer eight tests at a time.
        self._set_tables = []
        for start, size in zip(*runs(trees.channel[nodes[len(ordered) :]]), strict=True):
            place = slice(len(ordered) + start, len(ordered) + start + size)
            channel = trees.channel[nodes[place.start]]
            left = trees.goes_left(nodes[place, None], np.arange(trees.missing_code[channel] + 1))
            table = np.packbits(left > 0, axis=0, bitorder="little")
            self._set_tables.append((place, channel, table))

    def __len__(self) -> int:
        return len(self._keys)

    def number(self, trees: CodedTrees, nodes: Array) -> Array:
        """Each split's row among the bitmaps."""
        return np.searchsorted(self._keys, keys_of(trees, nodes))

    def bitmaps(self, block: Block) -> Array:
        """(splits, words), valid until this thread's next."""
        return self.fill(block, scratch("splits", (len(self), block.n_words), np.uint64))

    def fill(self, block: Block, out: Array) -> Array:
        """Writes their bitmaps to (splits, words) ``out``."""
        low_not_above, high_not_above, high_below = self._digit_rows
        for piece in blocks(len(high_below), 1 + PIECE_BYTES // (8 * block.n_words)):
            left, other = out[piece], scratch("digit", out[piece].shape, np.uint64)
            block.digit_bitmaps.take(low_not_above[piece], axis=0, out=left, mode="clip")
            left &= block.digit_bitmaps.take(high_not_above[piece], axis=0, out=other, mode="clip")
            left |= block.digit_bitmaps.take(high_below[piece], axis=0, out=other, mode="clip")
        if block.has_gaps:
            chosen = np.flatnonzero(self._gaps_go_left >= 0)
            out[chosen] |= block.gap_bitmaps.take(self._gaps_go_left.take(chosen), axis=0)
        bit = (1 << np.arange(8, dtype=np.uint8))[:, None]
        for place, channel, table in self._set_tables:
            target, index = out[place], block.bit_codes[channel].astype(np.intp)
            for piece in blocks(len(table), 1 + PIECE_BYTES // (8 * len(index))):
                answers = table[piece].take(index, axis=1)[:, None] & bit
                rows = target[8 * piece.start : 8 * piece.stop]
                rows[:] = pack(answers.reshape(-1, len(index))[: len(rows)])
        return out


def keys_of(trees: CodedTrees, nodes: Array) -> Array:
    """Equal keys mark splits that send the same rows left. DistinctSplits on sets sort last."""
    channel = trees.channel.take(nodes).astype(np.int64)
    keys: Array = (
        trees.is_set.take(channel).astype(np.int64) << 62
        | channel << 33
        | trees.cut.take(nodes).astype(np.int64) << 1
        | (trees.missing_left.take(nodes) > 0)
    )
    return keys
