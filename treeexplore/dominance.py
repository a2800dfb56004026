"""A two-dimensional running sum read at scattered points, where the whole table is too large."""

import numpy as np

from treeexplore.arrays import Array

RADIX = 16


def dominated_sums(p: Array, q: Array, amount: Array, x: Array, y: Array) -> Array:
    """For each point (x, y), the total amount of the corners with ``p <= x`` and ``q <= y``."""
    p, x, height = _ranks(p, x)
    q, y, width = _ranks(q, y)
    if height * width <= 8 * (len(x) + len(p)):
        table = np.bincount(p * width + q, amount, height * width).reshape(height, width)
        return np.asarray(table.cumsum(axis=1).cumsum(axis=0).take(x * width + y))

    # p < x + 1 is settled by the highest digit in which the two differ: take each digit in turn.
    x = x + 1
    totals = np.zeros(len(x))
    while height:
        (p, p_digit), (x, x_digit) = np.divmod(p, RADIX), np.divmod(x, RADIX)
        keys, place = np.unique(p * width + q, return_inverse=True)
        size = len(keys) + 1
        table = np.bincount((p_digit + 1) * size + place + 1, amount, (RADIX + 1) * size)
        table = table.reshape(RADIX + 1, size).cumsum(axis=1).cumsum(axis=0)
        height //= RADIX
        begin = np.searchsorted(keys, np.arange(height + 1) * width).take(x)
        end = np.searchsorted(keys, x * width + y, "right")
        totals += table.take(x_digit * size + end) - table.take(x_digit * size + begin)
    return totals


def _ranks(corners: Array, points: Array) -> tuple[Array, Array, int]:
    """Renumber both so that only the corners' distinct positions count."""
    present = np.zeros(max(corners.max(initial=0), points.max()) + 1, dtype=bool)
    present[corners] = True
    rank = np.cumsum(present)
    return rank.take(corners), rank.take(points), int(rank[-1]) + 1
