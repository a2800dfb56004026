"""A few bitmaps for each ordered channel, from which any comparison with a cut follows."""

import numpy as np

from treeexplore.arrays import Array, blocks
from treeexplore.engine.memory import PIECE_BYTES, pack
from treeexplore.engine.trees import CodedTrees


class Digits:
    """Writes each ordered channel's codes with two digits.

    Then ``code <= cut`` follows from three *lines*, the bitmaps of ``digit < d``, so a channel
    with n cuts needs about 2 sqrt(n) lines in place of n. The first line is always empty.
    """

    def __init__(self, trees: CodedTrees) -> None:
        top = np.where(trees.is_set, 0, trees.missing_code)
        # A test reads two lines of the high digit, so those are kept few enough to be cached.
        self._shift = np.frexp(top)[1] // 2 + 1
        # The high digits of all channels, then the low ones.
        largest = np.concatenate([top >> self._shift, (1 << self._shift) - 1])
        self._lowest_bit = np.concatenate([self._shift, np.zeros_like(self._shift)])
        n_bits, first = np.frexp(largest)[1], np.zeros(len(largest), dtype=np.intp)
        self._groups, self.n_lines = [], 0  # digits with equally many bits are made together
        for bits in np.unique(n_bits).tolist():
            members = np.flatnonzero(n_bits == bits)
            size = int(largest[members].max()) + 2
            first[members] = self.n_lines + size * np.arange(len(members))
            self._groups.append((members, self.n_lines, size, bits))
            self.n_lines += size * len(members)
        self._first = first.reshape(2, -1)

    def lines_for(self, channel: Array, cut: Array) -> tuple[Array, Array]:
        """The lines a and b for which ``line[a] & line[b + 1] | line[b]`` is ``code <= cut``."""
        shift = self._shift.take(channel)
        high, low = cut >> shift, cut & (1 << shift) - 1
        return self._first[1].take(channel) + low + 1, self._first[0].take(channel) + high

    def fill(self, codes: Array, out: Array) -> Array:
        """Writes the lines of (channels, 64 * words) codes to the start of ``out``."""
        n_words = out.shape[1]
        for members, start, size, bits in self._groups:
            lines = out[start : start + size * len(members)].reshape(-1, size, n_words)
            for piece in blocks(len(members), 1 + PIECE_BYTES // (max(size, 16) * 8 * n_words)):
                own = codes.take(members[piece] % len(codes), axis=0)
                own >>= self._lowest_bit[members[piece], None].astype(codes.dtype)
                clear = ~own.astype(np.min_scalar_type(size), copy=False)
                lines[piece, 0], lines[piece, 1] = 0, ~np.uint64(0)
                at_most = lines[piece, 1:]  # the digit's bits so far are at most 0, 1, 2...
                for bit in range(bits):
                    is_clear, upper = (
                        pack(clear & 1 << bit)[:, None],
                        at_most[:, 1 << bit : 2 << bit],
                    )
                    np.bitwise_or(at_most[:, : upper.shape[1]], is_clear, out=upper)
                    at_most[:, : 1 << bit] &= is_clear
        return out
