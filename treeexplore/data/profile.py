"""What a column holds, in bounded memory: the source of every grid, band and histogram.

Profiles of parts merge into exactly the profile of the whole, so a cluster and one machine
choose the same grid.
"""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np

from treeexplore.arrays import Array, run_starts
from treeexplore.data.column import Column, ColumnType

MAX_VALUES = 1 << 14
_TIE = 1e-12  # of the weight: breaks ties the same way whatever its scale and rounding


@dataclass(frozen=True, eq=False)
class Profile:
    """Distinct finite values, or labels, with their weights.

    Where there are too many, values that agree in all but their last ``dropped_bits`` bits are
    pooled under the smallest. So every entry of ``values`` does occur in the column.
    """

    type: ColumnType
    values: Array  # (k,) ascending; empty for labels
    weights: Array  # (k,) of each value or label
    labels: tuple[Hashable, ...] = ()
    maximum: float = -np.inf
    missing: float = 0.0
    dropped_bits: int = 0
    is_rounded: bool = False  # as large integers and nanoseconds are, so `values` are only near

    @classmethod
    def of(cls, column: Column, weights: Array | None = None) -> "Profile":
        gaps = column.gaps
        missing = float(np.count_nonzero(gaps) if weights is None else weights[gaps].sum())
        if column.type.kind == "label":
            totals = np.bincount(column.values.astype(np.intp) + 1, weights, len(column.labels) + 1)
            return cls(column.type, np.zeros(0), totals[1:] * 1.0, column.labels, missing=missing)
        kept = np.isfinite(column.values)
        if weights is None:
            values = np.sort(column.values if kept.all() else column.values[kept])
        else:
            kept &= weights > 0
            order = np.argsort(column.values[kept])
            values, weights = column.values[kept][order], weights[kept][order]
        maximum = float(values[-1]) if len(values) else -np.inf
        values, weights, dropped = _pool(values + np.float64(0), weights, 0)
        is_rounded = column.exact is not None
        return cls(column.type, values, weights, (), maximum, missing, dropped, is_rounded)

    def __add__(self, other: "Profile") -> "Profile":
        missing = self.missing + other.missing
        if not len(self.weights) or not len(other.weights):
            return replace(self if len(self.weights) else other, missing=missing)
        if self.type.kind == "label":
            totals = dict(zip(self.labels, self.weights, strict=True))
            for label, weight in zip(other.labels, other.weights, strict=True):
                totals[label] = totals.get(label, 0.0) + weight
            labels = list(totals) if self.type.is_category else sorted(totals, key=str)
            weights = np.array([totals[label] for label in labels])
            return replace(self, labels=tuple(labels), weights=weights, missing=missing)
        values = np.concatenate([self.values, other.values])
        order = np.argsort(values)
        weights = np.concatenate([self.weights, other.weights])[order]
        least = max(self.dropped_bits, other.dropped_bits)
        values, weights, dropped = _pool(values[order], weights, least)
        maximum = max(self.maximum, other.maximum)
        is_rounded = self.is_rounded or other.is_rounded
        return Profile(self.type, values, weights, (), maximum, missing, dropped, is_rounded)

    def quantiles(self, shares: Array) -> Array:
        """Values of the column with about these shares of the weight below them."""
        below = np.cumsum(self.weights)
        place = np.searchsorted(below, (shares + _TIE) * below[-1], "right")
        return np.asarray(np.append(self.values, self.maximum).take(place))

    def spread(self, n: int) -> Array:
        """At most ``n`` values, evenly spaced by weight, from the smallest to the largest."""
        if n == 1 and len(self.values):
            return self.quantiles(np.array([0.5]))
        values = self.values[spread_positions(self.weights, n)]
        if len(values) > 1:
            values[-1] = self.maximum
        return values

    def outline(self, low: float, high: float, n_bars: int) -> tuple[Array, Array]:
        """The x and the weight along the top of a histogram, from zero back to zero."""
        bins = np.linspace(low, high, n_bars + 1)
        if self.type.is_whole:  # bins that hold equally many whole numbers
            width = np.ceil((high - low) / n_bars)
            bins = np.arange(np.ceil(low) - 0.5, high + width, width)
        counts = np.histogram(self.values, bins, weights=self.weights)[0]
        return np.repeat(bins, 2).clip(low, high), np.r_[0, np.repeat(counts, 2), 0]

    def usual_range(self) -> tuple[float, float]:
        """The range to draw: all of it, less any thin tail that would squeeze the rest."""
        if not len(self.values):
            return 0.0, 1.0
        low, high = map(float, self.quantiles(np.array([0.005, 0.995])))
        first, slack = float(self.values[0]), 0.5 * (high - low) or np.inf
        return (
            first if low - first <= slack else low,
            self.maximum if self.maximum - high <= slack else high,
        )


def spread_positions(weights: Array, n: int) -> Array:
    """At most ``n`` positions evenly spaced by weight, both ends included.

    Weights are capped at one pick's worth, so that a dominant value does not use up the picks.
    """
    if len(weights) <= n:
        return np.arange(len(weights))
    heaviest = np.sort(weights)[::-1][:n]
    caps = (weights.sum() - np.cumsum(heaviest) + heaviest) / (n - np.arange(n))
    below = np.cumsum(np.minimum(weights, caps.min()))
    picks = np.searchsorted(below, np.linspace(below[0], below[-1], n) - _TIE * below[-1])
    picks[-1] = len(weights) - 1 if n > 1 else picks[-1]
    return np.unique(np.minimum(picks, len(weights) - 1))


def _pool(values: Array, weights: Array | None, dropped: int) -> tuple[Array, Array, int]:
    """Pool sorted float64 values on as few low bits as leaves at most ``MAX_VALUES``."""
    bits = values.view(np.uint64)
    differences = bits[1:] ^ bits[:-1]
    if np.count_nonzero(differences >> np.uint64(dropped)) >= MAX_VALUES:
        # The largest difference that has to vanish decides how many bits go.
        dropped = int(np.partition(differences, -MAX_VALUES)[-MAX_VALUES]).bit_length()
    starts = run_starts(bits >> np.uint64(dropped))
    if weights is None or not len(starts):
        return values[starts], np.diff(starts, append=len(values)).astype(float), dropped
    return values[starts], np.add.reduceat(weights, starts), dropped
