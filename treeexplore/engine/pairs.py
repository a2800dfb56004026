"""The walk for deep trees, whose bitmaps would be nearly empty: arrays of (state, row) pairs."""

from collections.abc import Iterable, Iterator

import numpy as np

from treeexplore.arrays import Array
from treeexplore.engine.block import Block, signed_codes
from treeexplore.engine.plan import Plan
from treeexplore.work import checkpoint

FRONTIER = 1 << 17  # pairs in flight; more would leave the cache
STEPS_BETWEEN_SWEEPS = 3  # pairs wait at their leaf, since sweeping them out costs a step

Pairs = tuple[Array, Array, Array | None]  # states, rows, and the share of each row if not whole


class PairWalk:
    """Moves every pair one level a step, as in the paper's Algorithm 4.

    A row always follows its own branch, and a copy takes the other branch in the lifted state.
    So a row that reaches a leaf is there once, under the features that it really had to free.
    Tables have two entries a state, one for each branch, and a state is carried as the first.
    """

    def __init__(self, plan: Plan, alive: Array) -> None:
        self._leaves, self._node = plan.leaves, plan.node
        self._trees = trees = plan.trees
        self.n_leaves, n = len(plan.leaf_states), len(plan.node)
        at_leaf = plan.child < 0
        left = np.where(at_leaf, np.arange(n), plan.child)  # a leaf leads to itself
        right = left + ~at_leaf
        # The state at which a pair next has work to do, past freed splits with one live side.
        target = np.where(alive, 2 * np.arange(n), -2)
        for level in reversed(plan.levels):
            freed = level.start + np.flatnonzero(plan.freed[level])
            sides = target.take(left.take(freed)), target.take(right.take(freed))
            passing = np.minimum(*sides) < 0
            target[freed[passing]] = np.maximum(*sides)[passing]
        self._roots = target[: trees.n_trees]
        self._next = np.stack([target.take(left), target.take(right)], axis=1)
        self._fork = np.full((n, 2), -2)
        self._fork[plan.freeing, 0] = self._next[plan.freeing, 1]
        testing, lifted = plan.lifted()
        self._fork[testing] = self._next.take(lifted, axis=0)[:, ::-1]
        self._forks = self._fork >= 0
        self._any_forks, self._has_sets = bool(self._forks.any()), bool(trees.is_set.any())

        # An untested state reads the zero that ends each row, and so goes "left".
        untested = at_leaf | plan.freed
        self._channel = np.zeros((n, 2), dtype=np.min_scalar_type(len(trees.is_set)))
        self._channel[:, 0] = np.where(untested, len(trees.is_set), trees.channel.take(plan.node))
        self._cut = np.zeros((n, 2), dtype=signed_codes(trees))
        self._cut[:, 0] = np.where(untested, 0, trees.cut.take(plan.node))
        self._at_leaf = np.repeat(at_leaf, 2)
        self._leaf = np.zeros(2 * n, dtype=np.intp)
        self._leaf[2 * plan.leaf_states] = np.arange(self.n_leaves)

    def pairs(self, block: Block) -> Iterator[Pairs]:
        """Batches of (leaf, row, share): the leaf states at which the rows end up."""
        width, n_trees = block.by_row.shape[1], self._trees.n_trees
        # A row is carried as its offset into the flat table of codes.
        stack: list[Pairs] = [
            (
                np.repeat(self._roots, block.n_rows),
                np.tile(np.arange(block.n_rows) * width, n_trees),
                np.ones(n_trees * block.n_rows) if self._trees.divides_missing else None,
            )
        ]
        while stack:
            checkpoint()
            pairs = stack.pop()
            if len(pairs[0]) > FRONTIER:
                stack += _halves(pairs)
                continue
            if stack and len(pairs[0]) < FRONTIER // 8:  # too few to be worth their own calls
                pairs = _joined(pairs, stack.pop())
            for _ in range(STEPS_BETWEEN_SWEEPS):
                pairs = self._step(pairs, block)
            arrived = self._at_leaf.take(pairs[0])
            done = np.flatnonzero(arrived)
            if len(done):
                state, offset, share = _pick(pairs, done)
                yield self._leaf.take(state, mode="wrap"), offset // width, share
                pairs = _pick(pairs, np.flatnonzero(~arrived))
            if len(pairs[0]):
                stack.append(pairs)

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

    def _step(self, pairs: Pairs, block: Block) -> Pairs:
        state, offset, share = pairs
        place = offset + self._channel.take(state, mode="wrap")
        code = block.by_row.take(place, mode="wrap")
        right = code > self._cut.take(state, mode="wrap")
        if self._has_sets or block.has_gaps:
            special = np.flatnonzero(code < 0)
            nodes = self._node.take(state.take(special) >> 1)
            left = self._trees.goes_left(nodes, ~code.take(special))
            right[special] = left == 0
            if share is not None:
                divided = (left > 0) & (left < 1)
                both, left = special[divided], left[divided]
                state, offset = np.append(state, state[both]), np.append(offset, offset[both])
                right = np.append(right, np.ones(len(both), dtype=bool))
                share = np.append(share, share[both] * (1 - left))
                share[both] *= left
        branch = state + right
        following = self._next.take(branch, mode="wrap")
        if not self._any_forks:
            return following, offset, share
        forks = _pick((branch, offset, share), self._forks.take(branch, mode="wrap").nonzero()[0])
        return _joined((following, offset, share), (self._fork.take(forks[0]), *forks[1:]))


def _joined(first: Pairs, second: Pairs) -> Pairs:
    share = None if first[2] is None or second[2] is None else np.append(first[2], second[2])
    return np.concatenate([first[0], second[0]]), np.concatenate([first[1], second[1]]), share


def _pick(pairs: Pairs, which: Array) -> Pairs:
    state, offset, share = pairs
    return state.take(which), offset.take(which), None if share is None else share.take(which)


def _halves(pairs: Pairs) -> list[Pairs]:
    state, offset, share = pairs
    runs = slice(len(state) // 2, None), slice(len(state) // 2)
    return [(state[run], offset[run], None if share is None else share[run]) for run in runs]
