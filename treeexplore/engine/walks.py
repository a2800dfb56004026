"""Cuts an ensemble into chunks that fit the cache, and picks the cheaper walk for each."""

from functools import cached_property

import numpy as np

from treeexplore.arrays import Array, weighted_blocks
from treeexplore.engine.bitmaps import BitmapWalk, Tests
from treeexplore.engine.block import Block
from treeexplore.engine.pairs import PairWalk
from treeexplore.engine.plan import Lattice, Leaves, Plan, make_plan
from treeexplore.engine.trees import CodedTrees

Walk = BitmapWalk | PairWalk

SMALL_TREE_NODES = 1024  # up to here, bitmaps always win
PAIR_COST = 200  # moving one pair costs about as much as this many bits of a bitmap
MAX_SHARED_TESTS = 1 << 15


class Ensemble:
    """Coded trees, with what all computations on them can share."""

    def __init__(self, trees: CodedTrees) -> None:
        self.trees = trees
        sizes = np.diff(trees.starts)
        self._sizes = sizes
        self.is_shallow = bool(np.average(sizes, weights=sizes) <= SMALL_TREE_NODES)

    @cached_property
    def shared_tests(self) -> Tests | None:
        """Boosters reuse a few thresholds, so one table of bitmaps can serve every chunk."""
        if not self.is_shallow or self.trees.missing_code.sum() > 2 * MAX_SHARED_TESTS:
            return None
        tests = Tests(self.trees, np.flatnonzero(self.trees.feature >= 0))
        return tests if len(tests.keys) <= MAX_SHARED_TESTS else None

    def block(self, codes: Array, weights: Array | None = None) -> Block:
        block = Block(self.trees, codes, weights)
        if self.shared_tests is not None:
            block.shared_bitmaps = self.shared_tests.bitmaps(block)
        return block

    def bytes_per_row(self) -> int:
        """The memory of a block."""
        tests = 0 if self.shared_tests is None else len(self.shared_tests.keys)
        return tests // 8 + 10 * len(self.trees.is_set) + 16

    def chunks(self, n_nodes: int) -> list[Array]:
        """Runs of trees with about ``n_nodes`` nodes, or more where pairs do the walking."""
        budget = n_nodes if self.is_shallow else max(n_nodes, 1 << 14)
        return [np.arange(run.start, run.stop) for run in weighted_blocks(self._sizes, budget)]

    def prepare(self, chunk: Array, lattice: Lattice) -> tuple[Leaves, Walk]:
        plan = make_plan(self.trees.select(chunk), lattice)
        if self.trees.divides_missing or not (self.is_shallow or _is_dense(plan)):
            return plan.leaves, PairWalk(plan)
        return plan.leaves, BitmapWalk(plan, self.shared_tests)


def _is_dense(plan: Plan) -> bool:
    """Whether a row reaches enough of the states for bitmaps to pay, were every split even."""
    tested = plan.tested
    reached, mean_share = 0.0, 1.0
    for level in plan.levels:
        inner = np.count_nonzero(plan.child[level] >= 0)
        reached += mean_share * inner
        mean_share *= 1 - np.count_nonzero(tested[level]) / max(2 * inner, 1)
    return bool(PAIR_COST * reached > np.count_nonzero(tested))
