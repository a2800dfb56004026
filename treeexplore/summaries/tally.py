"""Means and spreads of groups of rows, in a form that merges without losing precision."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from treeexplore.arrays import Array


@dataclass(eq=False)
class Moments:
    """Weighted moments of some values, for each of some groups."""

    weight: Array  # (groups,)
    mean: Array  # (groups, ...)
    scatter: Array | None = None  # like mean: the weighted sum of squared deviations from it

    @classmethod
    def empty(cls, n_groups: int, shape: tuple[int, ...], spread: bool) -> "Moments":
        mean = np.zeros((n_groups, *shape))
        return cls(np.zeros(n_groups), mean, np.zeros_like(mean) if spread else None)

    @classmethod
    def of(cls, values: Array, members: Array, spread: bool) -> "Moments":
        """From (..., rows) values and the (groups, rows) weight of each row in each group.

        For the spread, the groups must not overlap.
        """
        weight = members.sum(axis=1)
        mean = _weighted_sums(values, members) / np.where(weight > 0, weight, 1)
        scatter = None
        if spread:
            deviations = values - (mean if len(members) == 1 else mean[..., members.argmax(axis=0)])
            deviations *= deviations
            scatter = np.moveaxis(_weighted_sums(deviations, members), -1, 0)
        return cls(weight, np.moveaxis(mean, -1, 0), scatter)

    def absorb(self, other: "Moments", groups: Array | slice = slice(None)) -> None:
        """Merge in other rows of these groups, by the update of Chan, Golub and LeVeque."""
        before = self.weight[groups].copy()
        self.weight[groups] += other.weight
        column = (-1, *[1] * (self.mean.ndim - 1))
        share = (other.weight / np.maximum(self.weight[groups], 1e-300)).reshape(column)
        change = other.mean - self.mean[groups]
        self.mean[groups] += share * change
        if self.scatter is not None:
            self.scatter[groups] += other.scatter + before.reshape(column) * share * change**2

    def groups(self, which: Any) -> "Moments":
        scatter = None if self.scatter is None else self.scatter[which]
        return Moments(self.weight[which], self.mean[which], scatter)

    def pooled(self, which: Any) -> "Moments":
        """Some groups as one."""
        parts = self.groups(which)
        if not len(parts.weight):
            return Moments.empty(1, self.mean.shape[1:], self.scatter is not None)
        whole = Moments.of(
            np.moveaxis(parts.mean, 0, -1), parts.weight[None], self.scatter is not None
        )
        if whole.scatter is not None and parts.scatter is not None:
            whole.scatter += parts.scatter.sum(axis=0)
        return whole

    def variance(self, group: int) -> Array:
        assert self.scatter is not None
        variance: Array = self.scatter[group] / self.weight[group]
        return variance


@dataclass(eq=False)
class Tally:
    """Some summaries over some groups of rows."""

    n_rows: Array  # (groups,)
    summaries: list[Moments]  # each with means shaped (groups, outputs, points...)
    support: list[Array]  # if asked for, each (groups, points): the weight of rows near a point

    @property
    def weight(self) -> Array:
        return self.summaries[0].weight

    def absorb(self, other: "Tally") -> "Tally":
        self.n_rows += other.n_rows
        for ours, theirs in zip(self.summaries, other.summaries, strict=True):
            ours.absorb(theirs)
        self.support = list(map(np.add, self.support, other.support))
        return self


def _weighted_sums(values: Array, members: Array) -> Array:
    """(..., groups)."""
    # For a few groups einsum is as quick as BLAS, whose own threads would compete with ours.
    sums: Array = (
        np.einsum("...r,gr->...g", values, members) if len(members) <= 4 else values @ members.T
    )
    return sums
