"""Working memory, and its budget."""

import math
import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import numpy as np

from treeexplore.arrays import Array

# For each thread. Handing the GIL over costs about 10 microseconds, so a piece of work is sized to
# take well over that, even at the price of leaving the nearest cache.
PIECE_BYTES = 1 << 21  # of a temporary
BLOCK_VALUES = 1 << 22  # the results of a block of rows
ARENA_BYTES = 96 << 20  # the bitmaps of a chunk, for such a block
# For all threads together.
BATCH_BYTES = 160 << 20  # of blocks that are being counted, or are kept for the next call
KEPT_LEAF_STATES = 1 << 20  # of plans that are kept for the next call
KEPT_TABLES = 1 << 15  # of 2 KiB each, for one summary; twice as many are kept for the next call

_local = threading.local()
Value = TypeVar("Value")


class lazy(Generic[Value]):  # noqa: N801 - a decorator
    """``cached_property`` without the lock that, in Python 3.11, all instances share."""

    def __init__(self, make: Callable[[Any], Value]) -> None:
        self._make = make

    def __get__(self, instance: Any, _: type) -> Value:
        value = vars(instance)[self._make.__name__] = self._make(instance)
        return value


def aligned(shape: tuple[int, ...], dtype: Any) -> Array:
    """``np.empty`` from the start of a cache line, so that no vector or tile straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + 64, dtype=np.uint8)
    array: Array = memory[-memory.ctypes.data % 64 :][:size].view(dtype).reshape(shape)
    return array


def scratch(
    name: str, shape: tuple[int, ...], dtype: Any, owner: threading.local = _local
) -> Array:
    """An uninitialised array that this thread reuses, since fresh pages cost more than the work.

    It is valid until the thread next asks the same owner for the same name.
    """
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = owner.__dict__.get(name)
    if memory is None or len(memory) < size:
        memory = owner.__dict__[name] = aligned((size + size // 4,), np.uint8)
    array: Array = memory[:size].view(dtype).reshape(shape)
    return array


def release_scratch() -> None:
    _local.__dict__.clear()


def pack(flags: Array) -> Array:
    """(..., 64 * words) flags as (..., words) bitmaps."""
    return np.packbits(flags, axis=-1, bitorder="little").view(np.uint64)
