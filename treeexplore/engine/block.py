"""A block of rows: the unit that the walks work on."""

import threading
from functools import cached_property
from typing import Any

import numpy as np

from treeexplore.arrays import Array
from treeexplore.engine.trees import CodedTrees

BLOCK_ROWS = 8192
_local = threading.local()


def scratch(name: str, shape: tuple[int, ...], dtype: Any) -> Array:
    """An uninitialised array that this thread reuses, since fresh pages cost more than the work.

    It is valid until the thread next asks for the same name.
    """
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    memory = _local.__dict__.get(name)
    if memory is None or len(memory) < size:
        memory = _local.__dict__[name] = np.empty(size + size // 4, dtype=np.uint8)
    array: Array = memory[:size].view(dtype).reshape(shape)
    return array


def release_scratch() -> None:
    _local.__dict__.clear()


class Block:
    """The codes and weights of some rows, with the forms that each walk derives from them."""

    def __init__(self, trees: CodedTrees, codes: Array, weights: Array | None = None) -> None:
        self.trees = trees
        self.n_rows = codes.shape[1]
        self.n_words = -(-self.n_rows // 64)
        self.weights = weights
        # (channels, 64 * words). The padding rows are in no bitmap that descends from `everyone`.
        self.padded = np.zeros((len(codes), 64 * self.n_words), dtype=codes.dtype)
        self.padded[:, : self.n_rows] = codes
        self.shared_bitmaps: Array | None = None

    @cached_property
    def everyone(self) -> Array:
        """(words,) the bitmap of the real rows."""
        return pack(np.arange(64 * self.n_words) < self.n_rows)

    @cached_property
    def missing(self) -> Array:
        """(channels, 64 * words) bool."""
        codes = self.trees.missing_code.astype(self.padded.dtype)
        missing: Array = self.padded == codes[:, None]
        return missing

    @cached_property
    def has_gaps(self) -> bool:
        return bool(self.missing.any())

    @cached_property
    def by_row(self) -> Array:
        """(rows, channels + 1) signed codes, then a zero.

        A code that a plain comparison cannot route (missing, or on a set channel) is negative:
        it is stored as its complement.
        """
        dtype = np.min_scalar_type(-int(self.trees.missing_code.max(initial=0)) - 2)
        codes = self.padded.astype(dtype)
        np.invert(codes, out=codes, where=self.missing | self.trees.is_set[:, None])
        table = np.zeros((self.n_rows, len(codes) + 1), dtype=dtype)
        table[:, :-1] = codes[:, : self.n_rows].T
        return table

    @cached_property
    def weight_table(self) -> Array:
        """(8 * words * 256,) the weight of each possible byte at each place in a bitmap."""
        assert self.weights is not None
        weights = np.zeros(64 * self.n_words)
        weights[: self.n_rows] = self.weights
        return np.einsum("pb,bv->pv", weights.reshape(-1, 8), BYTE_BITS).ravel()  # type: ignore[no-any-return]


BYTE_BITS = (np.arange(256) >> np.arange(8)[:, None] & 1).astype(np.float64)  # (8, 256)


def pack(flags: Array) -> Array:
    """(..., 64 * words) flags as (..., words) bitmaps."""
    return np.packbits(flags, axis=-1, bitorder="little").view(np.uint64)
