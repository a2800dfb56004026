"""A block of rows: the unit that the walks work on."""

import math
import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import numpy as np

from treeexplore.arrays import Array, blocks, expand, offsets
from treeexplore.engine.trees import CodedTrees

Value = TypeVar("Value")

TILE_BYTES = 1 << 21  # of a temporary: it stays in cache, yet outweighs the cost of a call
_local = threading.local()


class lazy(Generic[Value]):  # noqa: N801 - a decorator
    """``cached_property`` without the lock that, in Python 3.11, all instances share."""

    def __init__(self, make: Callable[[Any], Value]) -> None:
        self._make = make

    def __get__(self, instance: Any, _: type) -> Value:
        value = vars(instance)[self._make.__name__] = self._make(instance)
        return value


def scratch(name: str, shape: tuple[int, ...], dtype: Any) -> Array:
    """An uninitialised array that this thread reuses, since fresh pages cost more than the work.

    It is valid until the thread next asks for the same name.
    """
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = _local.__dict__.get(name)
    if memory is None or len(memory) < size:
        memory = _local.__dict__[name] = np.empty(size + size // 4, dtype=np.uint8)
    array: Array = memory[:size].view(dtype).reshape(shape)
    return array


def release_scratch() -> None:
    _local.__dict__.clear()


class Digits:
    """Writes each ordered channel's codes with two digits.

    Then ``code <= cut`` follows from three bitmaps of the form ``digit < d``, so a channel with n
    cuts needs about 2 sqrt(n) comparisons a row in place of n.
    """

    def __init__(self, trees: CodedTrees) -> None:
        top = np.where(trees.is_set, 0, trees.missing_code)
        self._shift = np.frexp(top)[1] // 2
        sizes = np.concatenate([(top >> self._shift) + 2, (1 << self._shift) + 1])
        self._first = offsets(sizes)[:-1].reshape(2, -1)  # of the high and of the low digit
        self._digit, self._bound = expand(np.zeros_like(sizes), sizes)

    def __len__(self) -> int:
        return len(self._digit)

    def rows_for(self, channel: Array, cut: Array) -> tuple[Array, Array, Array]:
        """The bitmaps a, b and c for which ``a & b | c`` is ``code <= cut``."""
        high, low = np.divmod(cut, 1 << self._shift[channel])
        high, low = high + self._first[0, channel], low + self._first[1, channel]
        return low + 1, high + 1, high

    def bitmaps(self, codes: Array) -> Array:
        shift = self._shift.astype(codes.dtype)[:, None]
        dtype = np.min_scalar_type(self._bound.max(initial=0))
        digits = np.concatenate(
            [codes >> shift, codes & (1 << shift) - 1], dtype=dtype, casting="unsafe"
        )
        bound = self._bound.astype(dtype)[:, None]
        out = np.empty((len(self), codes.shape[1] // 64), dtype=np.uint64)
        for tile in blocks(len(self), 1 + TILE_BYTES // codes.shape[1]):
            out[tile] = pack(digits.take(self._digit[tile], axis=0) < bound[tile])
        return out


class Block:
    """The codes and weights of some rows, with the forms that each walk derives from them."""

    def __init__(
        self, trees: CodedTrees, digits: Digits, codes: Array, weights: Array | None
    ) -> None:
        self.trees, self._digits = trees, digits
        self.n_rows = codes.shape[1]
        self.n_words = -(-self.n_rows // 64)
        self.weights = weights
        self.codes = codes  # (channels, rows)
        self.shared_bitmaps: Array = np.zeros(0)  # of the tests that all chunks share, if any

    def in_bit_order(self, values: Array) -> Array:
        """(..., 64 * words) from (..., rows), padded with zeros.

        Bit k of a bitmap's byte j stands for row ``k * n_bytes + j``, because that is the order in
        which byte_tables, having transposed eight bitmaps, finds the rows.
        """
        padded = np.zeros((*values.shape[:-1], 64 * self.n_words), dtype=values.dtype)
        padded[..., : self.n_rows] = values
        planes = padded.reshape(*values.shape[:-1], 8, 8 * self.n_words)
        return planes.swapaxes(-1, -2).reshape(padded.shape)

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
        return self._digits.bitmaps(self.bit_codes)

    @lazy
    def gap_bitmaps(self) -> Array:
        """(channels, words) the rows with a missing value."""
        return pack(self._gaps(self.bit_codes))

    @lazy
    def has_gaps(self) -> bool:
        return bool(self._gaps(self.codes).any())

    @lazy
    def by_row(self) -> Array:
        """(rows, channels + 1) signed codes, then a zero.

        A code that a plain comparison cannot route (missing, or on a set channel) is negative:
        it is stored as its complement.
        """
        dtype = signed_codes(self.trees)
        codes = self.codes.astype(dtype)
        if self.has_gaps or self.trees.is_set.any():
            codes ^= -(self._gaps(self.codes) | self.trees.is_set[:, None]).astype(np.int8)
        table = np.zeros((self.n_rows, len(codes) + 1), dtype=dtype)
        table[:, :-1] = codes.T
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


def pack(flags: Array) -> Array:
    """(..., 64 * words) flags as (..., words) bitmaps."""
    return np.packbits(flags, axis=-1, bitorder="little").view(np.uint64)
