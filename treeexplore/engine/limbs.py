"""Sums in which huge terms cancel exactly.

A running sum adds a leaf where its box begins and takes it off where it ends. A leaf of 1e12 would
leave a rounding error of 1e-4 in all that follows. So in a model with such leaves each term is cut
into *limbs*, multiples of ever smaller powers of two, and the limbs are summed apart.
"""

from collections.abc import Iterator

import numpy as np

from treeexplore.arrays import Array

HUGE = 2.0**20  # times the smallest leaf, or 1: a larger leaf leaves errors above 1e-10 of that


class Limbs:
    """Ordinary models have one limb: the term itself."""

    def __init__(self, smallest_leaf: float = 1.0, largest_sum: float = 0.0) -> None:
        self._units: list[float] = []
        # The bits that a limb leaves unused hold the carries: of corners, and then of leaves.
        unit = 2.0**8 * float(np.spacing(largest_sum))
        while largest_sum and (not self._units or self._units[-1] > smallest_leaf / 16):
            self._units.append(unit)
            unit /= 2.0**28

    def __len__(self) -> int:
        return len(self._units) + 1

    def split(self, terms: Array) -> Iterator[Array]:
        for unit in self._units:
            yield (limb := np.trunc(terms / unit) * unit)
            terms = terms - limb
        yield terms


def exact_parts(weights: Array) -> Iterator[Array]:
    """Weights in parts whose sums are not rounded, so that an empty leaf counts exactly 0."""
    while weights.any():
        rest = np.fmod(weights, 2 * np.spacing(weights.sum()))
        yield weights - rest
        weights = rest
