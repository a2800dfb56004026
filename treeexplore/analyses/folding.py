"""Near-duplicate findings, such as the same region reached through two correlated columns."""

from functools import partial

import numpy as np

from treeexplore import work
from treeexplore.arrays import Array
from treeexplore.compute.evaluator import Evaluator, Part
from treeexplore.compute.sources import Source
from treeexplore.data.groups import Groups

MAX_LEADERS = 20  # of one feature's findings, so many take in their duplicates
OVERLAP_ROWS = 50_000  # overlaps are judged on about so many
SAME_ROWS = 0.7  # of the smaller slice
SAME_SHAPE = 0.9  # a correlation


class Overlaps:
    """How many rows the groups share."""

    def __init__(self, source: Source, groups: Groups, n_rows: int) -> None:
        task = partial(_task, min(1.0, OVERLAP_ROWS / n_rows))
        with work.part(0):
            self._member_of = np.concatenate(list(source.run([task], groups)), axis=1)
        self._n_groups = len(groups)
        self._sizes = self._count(self._member_of)
        self._found: dict[int, Array] = {}

    def shares_rows(self, group: int) -> Array:
        """(groups,) whether most of the smaller of the two is in both."""
        if group not in self._found:
            shared = self._count(self._member_of[:, (self._member_of == group).any(axis=0)])
            smaller = np.minimum(self._sizes, self._sizes[group])
            self._found[group] = shared > SAME_ROWS * smaller
        return self._found[group]

    def _count(self, member_of: Array) -> Array:
        return np.bincount(member_of[member_of >= 0], minlength=self._n_groups)


def _task(share: float, _: Evaluator, part: Part, groups: Groups) -> Array:
    member_of = groups.assign(part.table)
    kept = np.random.default_rng(0).random(part.table.n_rows) < share
    return member_of[:, kept & (member_of >= 0).any(axis=0)]


def leaders(
    scores: Array,
    patterns: Array,
    shares: Array,
    groups: Array,
    overlaps: Overlaps | None,
) -> Array:
    """(findings,) for each of one summary's findings, the one that it folds into, or itself.

    ``patterns`` are (findings, points) curves, and ``shares`` says where each slice's rows lie.
    A finding folds into a higher one that has the same shape and, if ``overlaps`` is given, mostly
    the same rows.
    """
    leader = np.arange(len(scores))
    waiting = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > 0)]
    for _ in range(MAX_LEADERS):
        if len(waiting) < 2:
            break
        first, waiting = waiting[0], waiting[1:]
        weight = shares[waiting]  # the leader need only explain the other where that has rows
        ours, theirs = (
            curve - (curve * weight).sum(axis=1, keepdims=True)
            for curve in (patterns[first], patterns[waiting])
        )
        our_size, their_size, shared = (
            (weight * a * b).sum(axis=1)
            for a, b in ((ours, ours), (theirs, theirs), (ours, theirs))
        )
        folds = shared > SAME_SHAPE * np.sqrt(our_size) * np.sqrt(their_size)
        if overlaps is not None and folds.any():
            folds &= overlaps.shares_rows(groups[first])[groups[waiting]]
        leader[waiting[folds]] = first
        waiting = waiting[~folds]
    return leader
