"""The walk for deep trees whose bitmaps would be nearly empty: each row descends on its own."""

from collections.abc import Iterable, Iterator

import numpy as np

from treeexplore.arrays import Array
from treeexplore.engine.block import Block
from treeexplore.engine.plan import Plan
from treeexplore.engine.walks.descent import Descent, Pairs


class PairWalk:
    """The paper's Algorithm 4.

    A row always follows its own branch, and a copy takes the other branch in the lifted state.
    So a row that reaches a leaf is there once, under the features that it really had to free.
    """

    def __init__(self, plan: Plan, alive: Array) -> None:
        self._leaves, self.n_leaves, n = plan.leaves, len(plan.leaf_states), len(plan.node)
        # The state at which a pair next has work to do, past freed splits with one live side.
        target, below = np.where(alive, np.arange(n), -1), plan.child.take(plan.freeing)
        passing = alive.take(below) != alive.take(below + 1)
        passed = plan.freeing[passing]
        target[passed] = np.maximum(target.take(below), target.take(below + 1))[passing]
        while ((further := target[target[passed]]) != target[passed]).any():
            target[passed] = further
        following = np.stack([target.take(plan.child), target.take(plan.child + 1)], axis=1)
        following[plan.leaf_states, 0] = plan.leaf_states
        fork = np.full((n, 2), -1)
        fork[plan.freeing, 0] = following[plan.freeing, 1]
        testing, lifted = plan.lifted()
        fork[testing] = following.take(lifted, axis=0)[:, ::-1]
        roots = target[: plan.trees.n_trees].copy()
        self._descent = Descent(plan.trees, roots, plan.node, plan.is_tested, following, fork)
        self._leaf = np.zeros(n, dtype=np.intp)
        self._leaf[plan.leaf_states] = np.arange(self.n_leaves)

    def pairs(self, block: Block) -> Iterator[Pairs]:
        """Batches of (leaf, row, share): the leaf states at which the rows end up."""
        for state, row, share in self._descent.arrivals(block):
            yield self._leaf.take(state, mode="wrap"), row, share

    def count(self, row_blocks: Iterable[Block]) -> Array:
        """(leaves,) the rows, or their weight, at each leaf state."""
        counts = np.zeros(self.n_leaves)
        for block in row_blocks:
            for leaf, row, share in self.pairs(block):
                weight = 1.0 if share is None else share
                if block.weights is not None:
                    weight = weight * block.weights.take(row)
                np.add.at(counts, leaf, weight)
        # A leaf state also holds the rows that needed fewer features freed.
        totals, lattice = counts.copy(), self._leaves.lattice
        for size in range(1, lattice.order + 1):
            states = np.flatnonzero(lattice.size.take(self._leaves.label) == size)
            totals[states] = sum(counts.take(s) for _, s in self._leaves.dropping(states, size))
        return totals
