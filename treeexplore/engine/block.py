"""A block of rows: the unit that the walks work on."""

from typing import Any

import numpy as np

from treeexplore.arrays import Array
from treeexplore.engine.digits import Digits
from treeexplore.engine.memory import aligned, lazy, pack
from treeexplore.engine.trees import CodedTrees


class Block:
    """The codes and weights of some rows, with the forms that each walk derives from them."""

    def __init__(
        self, trees: CodedTrees, digits: Digits, codes: Array, weights: Array | None
    ) -> None:
        self.trees, self._digits = trees, digits
        self.n_rows = codes.shape[1]
        self.n_words = -(-self.n_rows // 64)
        self.weights = weights
        self.weight = float(self.n_rows if weights is None else weights.sum())
        self.codes = codes  # (channels, rows)

    def padded(self, values: Array) -> Array:
        """(..., 64 * words) from (..., rows), filled up with zeros."""
        padded = np.zeros((*values.shape[:-1], 64 * self.n_words), dtype=values.dtype)
        padded[..., : self.n_rows] = values
        return padded

    def in_bit_order(self, values: Array) -> Array:
        """Padded, and in the order of a bitmap's bits.

        Bit k of a bitmap's byte j stands for row ``k * n_bytes + j``, because that is the order in
        which byte_tables, having transposed eight bitmaps, finds the rows.
        """
        planes = self.padded(values).reshape(*values.shape[:-1], 8, 8 * self.n_words)
        return planes.swapaxes(-1, -2).reshape(*values.shape[:-1], 64 * self.n_words)

    @lazy
    def bit_codes(self) -> Array:
        """The padding rows are in no bitmap that descends from ``everyone``."""
        return self.in_bit_order(self.codes)

    @lazy
    def everyone(self) -> Array:
        """(words,) the bitmap of the real rows."""
        return pack(self.in_bit_order(np.ones(self.n_rows, dtype=bool)))

    @lazy
    def digit_bitmaps(self) -> Array:
        return self._digits.fill(
            self.bit_codes, aligned((self._digits.n_lines, self.n_words), np.uint64)
        )

    @lazy
    def gap_bitmaps(self) -> Array:
        """(channels, words) the rows with a missing value."""
        return pack(self._gaps(self.bit_codes))

    @lazy
    def has_gaps(self) -> bool:
        return bool(self._gaps(self.codes).any())

    @lazy
    def by_row(self) -> Array:
        """(rows, channels + 1) a zero, then the signed codes.

        A code that a plain comparison cannot route (missing, or on a set channel) is negative:
        it is stored as its complement.
        """
        dtype = signed_codes(self.trees)
        codes = self.codes.astype(dtype)
        if self.has_gaps or self.trees.is_set.any():
            codes ^= -(self._gaps(self.codes) | self.trees.is_set[:, None]).astype(np.int8)
        table = np.zeros((self.n_rows, len(codes) + 1), dtype=dtype)
        table[:, 1:] = codes.T
        return table

    @lazy
    def weight_table(self) -> Array:
        """(8 * words * 256,) the weight of each possible byte at each place in a bitmap."""
        assert self.weights is not None
        weights = self.in_bit_order(self.weights).reshape(-1, 8)
        return np.ravel(np.einsum("pb,bv->pv", weights, BYTE_BITS))

    def _gaps(self, codes: Array) -> Array:
        gaps: Array = codes == self.trees.missing_code.astype(codes.dtype)[:, None]
        return gaps


BYTE_BITS = (np.arange(256) >> np.arange(8)[:, None] & 1).astype(np.float64)  # (8, 256)


def signed_codes(trees: CodedTrees) -> np.dtype[Any]:
    return np.min_scalar_type(-int(trees.missing_code.max(initial=0)) - 2)
