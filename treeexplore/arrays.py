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


def distinct(values: Array, size: int) -> tuple[Array, Array]:
    """``np.unique`` with its inverse, without the sort where ``range(size)`` is small."""
    if size > 16 * len(values):
        return np.unique(values, return_inverse=True)
    present = np.zeros(size, dtype=bool)
    present[values] = True
    touched = np.flatnonzero(present)
    place = np.empty(size, dtype=np.intp)
    place[touched] = np.arange(len(touched))
    return touched, place.take(values)


def in_units_of(total: Any, amounts: Array) -> Array:
    """Amounts over the power of two just above ``total``. This rounds nothing, and keeps their
    products with other numbers far from overflow and underflow."""
    scaled: Array = np.asarray(amounts, dtype=float) * np.ldexp(
        1.0, -np.maximum(np.frexp(total)[1], -1022)
    )
    return scaled


def count_below(cuts: Array, values: Array) -> Array:
    """``np.searchsorted(cuts, values)`` for values that are not NaN, several times faster.

    A table over equal buckets answers for every value whose bucket holds no cut.
    """
    usual = cuts[np.abs(cuts) < 1e30]
    n_buckets = min(32 * len(usual), len(values) // 2)
    if len(values) < 2048 or len(usual) < 4 or n_buckets < 2 * len(usual):
        return np.searchsorted(cuts, values)
    low, high = usual[1], usual[-2]  # the outermost may lie far from the rest

    def bucket(numbers: Array) -> Array:
        with np.errstate(all="ignore"):
            scaled = np.subtract(numbers, low, dtype=float)
            scaled *= 0.8 * n_buckets / max(high - low, 1e-290)
            scaled += 0.1 * n_buckets
            return np.asarray(scaled.clip(0, n_buckets, out=scaled), dtype=np.intp)

    n_cuts = np.bincount(bucket(cuts), minlength=n_buckets + 1)
    counts = np.where(n_cuts, -1, np.cumsum(n_cuts)).take(bucket(values), mode="clip")
    unsure = np.flatnonzero(counts < 0)
    counts[unsure] = np.searchsorted(cuts, values[unsure])
    return counts
