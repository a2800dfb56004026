"""Means and spreads of groups of rows, in a form that merges without losing precision."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from treeexplore.arrays import Array, in_units_of


@dataclass(eq=False)
class Moments:
    """Weighted moments of some values, for each of some groups.

    Only ``weight`` is in the units of the weights, so their scale can overflow nothing else.
    """

    weight: Array  # (groups,)
    mean: Array  # (groups, ...)
    scatter: Array | None = None  # like mean: the weighted mean of squared deviations from it

    @classmethod
    def empty(cls, n_groups: int, shape: tuple[int, ...], spread: bool) -> "Moments":
        mean = np.zeros((n_groups, *shape))
        return cls(np.zeros(n_groups), mean, np.zeros_like(mean) if spread else None)

    @classmethod
    def of(cls, values: Array, weights: Array, spread: bool) -> "Moments":
        """One group, from (..., rows) values."""
        weight = weights.sum()[None]
        weights = in_units_of(weight, weights)

        def total(terms: Array) -> Array:
            # Not a matrix product, since BLAS's own threads would compete with ours.
            return np.asarray(np.einsum("...r,r->...", terms, weights))[None]

        return cls._from_totals(values, weight, slice(1), total, spread)

    @classmethod
    def by_group(
        cls, values: Array, member_of: Array, n_groups: int, weights: Array, spread: bool
    ) -> "Moments":
        """``member_of`` is (families, rows). The spread is for a single family."""
        from scipy.sparse import csc_array  # noqa: PLC0415 - slow to import

        n_families, n_rows = member_of.shape
        starts = np.arange(0, member_of.size + 1, n_families)
        group, weights = member_of.T.ravel(), np.repeat(weights, n_families)
        weight = np.bincount(group, weights, n_groups)
        members = csc_array(
            (in_units_of(weight.take(group), weights), group, starts), (n_groups, n_rows)
        )

        def total(terms: Array) -> Array:
            by_row = np.ascontiguousarray(np.moveaxis(terms, -1, 0)).reshape(n_rows, -1)
            return np.reshape(members @ by_row, (n_groups, *terms.shape[:-1]))

        return cls._from_totals(values, weight, member_of[0], total, spread)

    @classmethod
    def _from_totals(
        cls,
        values: Array,
        weight: Array,
        group: Array | slice,
        total: Callable[[Array], Array],
        spread: bool,
    ) -> "Moments":
        """``total`` takes (..., rows) terms to their (groups, ...) weighted sums, with each
        group's weights ``in_units_of`` its ``weight``."""
        whole = np.where(weight > 0, in_units_of(weight, weight), 1)
        whole = whole.reshape(-1, *[1] * (values.ndim - 1))
        mean = total(values) / whole
        if not spread:
            return cls(weight, mean)
        deviations = values - np.moveaxis(mean[group], 0, -1)
        deviations *= deviations
        return cls(weight, mean, total(deviations) / whole)

    def absorb(self, other: "Moments", groups: Array | slice = slice(None)) -> None:
        """Merge in other rows of these groups, by the update of Chan, Golub and LeVeque."""
        before = self.weight[groups].copy()
        self.weight[groups] += other.weight
        whole = np.where(self.weight[groups] > 0, self.weight[groups], 1)
        column = (-1, *[1] * (self.mean.ndim - 1))
        ours, theirs = (before / whole).reshape(column), (other.weight / whole).reshape(column)
        change = other.mean - self.mean[groups]
        # From the heavier side, which a light one far away must not rob of its digits.
        self.mean[groups] = np.where(
            theirs > ours, other.mean - ours * change, self.mean[groups] + theirs * change
        )
        if self.scatter is not None and other.scatter is not None:
            within = ours * self.scatter[groups] + theirs * other.scatter
            self.scatter[groups] = within + ours * theirs * change**2

    def groups(self, which: Any) -> "Moments":
        scatter = None if self.scatter is None else self.scatter[which]
        return Moments(self.weight[which], self.mean[which], scatter)

    def strip(self, place: tuple[Any, ...]) -> "Moments":
        """A view of some of the values, with its own copy of the weights."""
        scatter = None if self.scatter is None else self.scatter[place]
        return Moments(self.weight.copy(), self.mean[place], scatter)

    def pooled(self, which: Any) -> "Moments":
        """Some groups as one."""
        parts = self.groups(which)
        if not len(parts.weight):
            return Moments.empty(1, self.mean.shape[1:], self.scatter is not None)
        whole = Moments.of(np.moveaxis(parts.mean, 0, -1), parts.weight, self.scatter is not None)
        if whole.scatter is not None and parts.scatter is not None:
            whole.scatter += Moments.of(np.moveaxis(parts.scatter, 0, -1), parts.weight, False).mean
        return whole

    def variance(self, group: int) -> Array:
        assert self.scatter is not None
        variance: Array = self.scatter[group]
        return variance


@dataclass(eq=False)
class Tally:
    """Some summaries over some groups of rows."""

    n_rows: Array  # (groups,)
    summaries: list[Moments]  # each with means shaped (groups, outputs, points...)

    @property
    def weight(self) -> Array:
        return self.summaries[0].weight

    def absorb(self, other: "Tally") -> "Tally":
        self.n_rows += other.n_rows
        for ours, theirs in zip(self.summaries, other.summaries, strict=True):
            ours.absorb(theirs)
        return self
