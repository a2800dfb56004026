"""The order in which a plan's bitmaps are made, whether whole or in tiles."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from treeexplore.arrays import Array, offsets
from treeexplore.engine.plan import Plan


class Step(NamedTuple):
    """Some tested states. They write their left children, then their right children."""

    states: slice  # of `Schedule.nodes`
    parents: Array  # the bitmaps read, counted from the first that the step before wrote
    n_right: int  # only the first so many have a right child that is split again

    @property
    def start(self) -> int:
        """The first bitmap written."""
        return int(2 + 2 * self.states.start)


class Schedule:
    """Bitmap 0 is empty, bitmap 1 is everyone, and each tested state adds two.

    The children of a freed split simply share their parent's bitmap. A step holds the states with
    the same number of tests above them, so it reads only what the step before it wrote.
    """

    def __init__(self, plan: Plan, alive: Array) -> None:
        source, depth = _last_tests(plan)
        states = np.flatnonzero(alive & plan.is_tested)
        nodes, depth = plan.node.take(states), depth.take(states)
        is_idle = plan.child.take(plan.child.take(states) + 1) < 0
        order = np.argsort(2 * depth + is_idle, kind="stable")
        states, self.nodes = states.take(order), nodes.take(order)
        self.size = 2 + 2 * len(states)

        sizes = np.bincount(depth)
        starts, n_right = offsets(sizes), np.bincount(depth[~is_idle], minlength=len(sizes))
        left = 2 + np.arange(len(states)) + np.repeat(starts[:-1], sizes)
        place, below = np.zeros(len(plan.node), dtype=np.intp), plan.child.take(states)
        place[0], place[below], place[below + 1] = 1, left, left + np.repeat(sizes, sizes)
        self.leaf_bitmaps = place.take(source.take(plan.leaf_states))  # (leaves,)
        parents, first_read = place.take(source.take(states)), 1
        self.steps: list[Step] = []
        for (start, stop), n in zip(pairwise(starts.tolist()), n_right.tolist(), strict=True):
            self.steps.append(Step(slice(start, stop), parents[start:stop] - first_read, n))
            first_read = self.steps[-1].start

    def leaf_counts(self, total: float, went_left: Array) -> Array:
        """(leaves,) from the weight of all rows, and of each tested state's left child.

        A right child need not be counted: it has the rest of its parent's rows.
        """
        counts = [np.zeros(1), np.array([total], dtype=float)]
        for step in self.steps:
            left = went_left[step.states]
            counts.append(np.concatenate([left, counts[-1].take(step.parents) - left]))
        return np.concatenate(counts).take(self.leaf_bitmaps)


def _last_tests(plan: Plan) -> tuple[Array, Array]:
    """For each state, the child of the last tested state above it, or 0, and the number of tested
    states above it."""
    source = np.zeros(len(plan.node), dtype=np.int32)
    left = plan.child.take(np.flatnonzero(plan.is_tested))
    source[left], source[left + 1] = left, left + 1
    depth = plan.fold_down(np.add, (source > 0).astype(np.int16))
    return plan.fold_down(np.maximum, source), depth
