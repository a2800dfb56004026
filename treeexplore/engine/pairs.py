"""The walk for deep trees, whose bitmaps would be nearly empty: arrays of (state, row) pairs."""

from collections.abc import Iterator

import numpy as np

from treeexplore.arrays import Array
from treeexplore.engine.block import Block
from treeexplore.engine.plan import Plan
from treeexplore.work import checkpoint

FRONTIER = 1 << 17  # pairs in flight; more would leave the cache
STEPS_BETWEEN_SWEEPS = 3  # pairs wait at their leaf, since sweeping them out costs a step

Pairs = tuple[Array, Array, Array | None]  # states, rows, and the share of each row if not whole


class PairWalk:
    """Moves every pair one level a step. A leaf state leads to itself."""

    def __init__(self, plan: Plan) -> None:
        self._trees = trees = plan.leaves.trees
        self.n_leaves = len(plan.leaf_states)
        self._node = plan.node
        self._leaf = np.full(len(plan.node), -1)
        self._leaf[plan.leaf_states] = np.arange(self.n_leaves)
        tested = plan.tested
        self._next = np.where(plan.child < 0, np.arange(len(plan.node)), plan.child)
        # An untested state reads the zero that ends each row, and so goes "left".
        self._channel = np.where(tested, trees.channel.take(plan.node), len(trees.is_set))
        self._channel = self._channel.astype(np.intp)
        self._cut = np.where(tested, trees.cut.take(plan.node), 0)
        self._fork = np.where(plan.freed, plan.child + 1, plan.born)
        self._forks = self._fork >= 0
        self._any_forks = bool(self._forks.any())
        self._at_leaf = plan.child < 0
        self._has_sets = bool(trees.is_set.any())

    def pairs(self, block: Block) -> Iterator[Pairs]:
        """Batches of (leaf, row, share): every leaf state that every row reaches."""
        width, n_trees = block.by_row.shape[1], self._trees.n_trees
        # A row is carried as its offset into the flat table of codes.
        stack: list[Pairs] = [
            (
                np.repeat(np.arange(n_trees), block.n_rows),
                np.tile(np.arange(block.n_rows) * width, n_trees),
                np.ones(n_trees * block.n_rows) if self._trees.divides_missing else None,
            )
        ]
        while stack:
            checkpoint()
            pairs = stack.pop()
            if len(pairs[0]) > FRONTIER:
                middle = len(pairs[0]) // 2
                stack += [_pick(pairs, slice(middle, None)), _pick(pairs, slice(middle))]
                continue
            for _ in range(STEPS_BETWEEN_SWEEPS):
                pairs = self._step(pairs, block)
            arrived = self._at_leaf.take(pairs[0], mode="clip")
            done = np.flatnonzero(arrived)
            if len(done):
                state, offset, share = _pick(pairs, done)
                yield self._leaf.take(state, mode="clip"), offset // width, share
                pairs = _pick(pairs, np.flatnonzero(~arrived))
            if len(pairs[0]):
                stack.append(pairs)

    def count(self, row_blocks: list[Block]) -> Array:
        """(leaves,) the rows, or their weight, at each leaf state."""
        counts = np.zeros(self.n_leaves)
        for block in row_blocks:
            for leaf, row, share in self.pairs(block):
                weight = 1.0 if share is None else share
                if block.weights is not None:
                    weight = weight * block.weights.take(row)
                np.add.at(counts, leaf, weight)
        return counts

    def _step(self, pairs: Pairs, block: Block) -> Pairs:
        state, offset, share = pairs
        place = self._channel.take(state, mode="clip")
        place += offset
        code = block.by_row.take(place, mode="clip")
        right = code > self._cut.take(state, mode="clip")
        following = self._next.take(state, mode="clip")
        extra: list[Pairs] = []
        if self._any_forks:
            source, *rest = _pick(pairs, np.flatnonzero(self._forks.take(state, mode="clip")))
            extra.append((self._fork.take(source, mode="clip"), *rest))  # type: ignore[arg-type]
        if self._has_sets or block.has_gaps:
            special = np.flatnonzero(code < 0)
            left = self._trees.goes_left(self._node.take(state.take(special)), ~code.take(special))
            right[special] = left == 0
            if share is not None:
                divided = (left > 0) & (left < 1)
                both, left = special[divided], left[divided]
                extra.append((following[both] + 1, offset[both], share[both] * (1 - left)))
                share = share.copy()
                share[both] *= left
        following += right
        if not extra:
            return following, offset, share
        states, rows, shares = zip((following, offset, share), *extra, strict=True)
        share = None if share is None else np.concatenate(shares)
        return np.concatenate(states), np.concatenate(rows), share


def _pick(pairs: Pairs, which: Array | slice) -> Pairs:
    state, offset, share = pairs
    return state[which], offset[which], None if share is None else share[which]
