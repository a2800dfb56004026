"""How striking each slice's curve is. Every measure looks only where the slice has rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from treeexplore.arrays import Array

SCORES = {
    "departure": "How far the slice's curve strays from the curve of all rows, once both are "
    "centred: their root mean square gap, where the slice has rows.",
    "effect": "The highest less the lowest value of the slice's curve, where the slice has rows.",
    "reversal": "How strongly the slice's curve goes against the curve of all rows: the square "
    "root of minus their covariance, where the slice has rows, or else 0.",
}
ROUNDING = 1e-11  # differences this small beside the curves' values are the noise of a sum


@dataclass(frozen=True, eq=False)
class SliceCurves:
    """One summary on many slices, with its points flattened. Each score is (slices, outputs)."""

    curves: Array  # (slices, outputs, points)
    overall: Array  # (outputs, points) of the rows that the slices are compared with
    support: Array  # (slices, points)

    @cached_property
    def shares(self) -> Array:
        """(slices, 1, points)."""
        totals = self.support.sum(axis=1, keepdims=True)
        return np.asarray(self.support / np.where(totals > 0, totals, 1))[:, None]

    def mean(self, values: Array) -> Array:
        return np.asarray((self.shares * values).sum(axis=-1))

    def centered(self, values: Array) -> Array:
        """(slices, outputs, points). What is left of a flat curve is exactly zero."""
        values = values - self.mean(values)[..., None]
        noise = ROUNDING * np.abs(self.overall).max(axis=-1)
        return np.where((np.sqrt(self.mean(values**2)) > noise)[..., None], values, 0)

    @cached_property
    def own(self) -> Array:
        """Each slice's centred curve."""
        return self.centered(self.curves)

    @cached_property
    def gap(self) -> Array:
        """Its centred difference from the overall curve."""
        return self.centered(self.curves - self.overall)

    def departure(self) -> Array:
        return np.sqrt(self.mean(self.gap**2))

    def effect(self) -> Array:
        has_rows = self.shares > 0
        highest = np.max(self.own, axis=2, where=has_rows, initial=0)
        return np.asarray(highest - np.min(self.own, axis=2, where=has_rows, initial=0))

    def reversal(self) -> Array:
        return np.sqrt(np.maximum(-self.mean(self.own * self.centered(self.overall)), 0)) + 0.0

    def within(self, points: Array) -> "SliceCurves":
        """As if the slices had rows only at the points of a mask."""
        return SliceCurves(self.curves, self.overall, self.support * points)

    def correlation(self, first: Array, second: Array) -> Array:
        """Of two centred curves, or 0 if either is flat."""
        sizes = np.sqrt(self.mean(first**2)) * np.sqrt(self.mean(second**2))
        return np.asarray(self.mean(first * second) / np.where(sizes > 0, sizes, np.inf))
