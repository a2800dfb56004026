"""Small array helpers that NumPy lacks."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def frozen(values: Any, dtype: Any = None) -> Array:
    """A read-only copy."""
    array: Array = np.array(values, dtype=dtype, order="C")
    array.flags.writeable = False
    return array


def offsets(sizes: Any) -> Array:
    """(n + 1,) start of each of n consecutive runs, then the total."""
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.intp)])


def expand(starts: Array, sizes: Array) -> tuple[Array, Array]:
    """Concatenate the ranges ``start:start + size``. Gives each element's range and its value."""
    owner = np.repeat(np.arange(len(sizes)), sizes)
    shift = starts - (np.cumsum(sizes) - sizes)
    return owner, shift.take(owner) + np.arange(len(owner))


def run_starts(values: Array) -> Array:
    """The positions at which a run of equal values begins."""
    changes = np.ones(len(values), dtype=bool)
    np.not_equal(values[1:], values[:-1], out=changes[1:])
    return np.flatnonzero(changes)


def runs(values: Array) -> tuple[Array, Array]:
    """The start and the length of each run of equal values."""
    starts = run_starts(values)
    return starts, np.diff(starts, append=len(values))


def blocks(total: int, size: int) -> list[slice]:
    """Cover ``range(total)`` with slices of at most ``size``."""
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]


def weighted_blocks(costs: Any, budget: float) -> Iterator[slice]:
    """Cover the items with slices that each cost at most ``budget``, or hold a single item."""
    spent = np.concatenate([[0], np.cumsum(costs, dtype=np.float64)])
    start = 0
    while start < len(costs):
        stop = max(start + 1, int(np.searchsorted(spent, spent[start] + budget, "right")) - 1)
        yield slice(start, stop)
        start = stop
