"""The walk that counts in symmetric trees, such as CatBoost's, which have one test a level.

There the rows at any state follow from how many pass each subset of the tree's tests. So freeing
features costs nothing, however many summaries there are.
"""

from collections.abc import Iterable

import numpy as np

from treeexplore.arrays import Array, blocks
from treeexplore.engine.bitmaps import SplitReader, weigh
from treeexplore.engine.block import Block
from treeexplore.engine.digits import Digits
from treeexplore.engine.memory import PIECE_BYTES, scratch
from treeexplore.engine.plan import Plan
from treeexplore.engine.split_bitmaps import Tests, keys_of
from treeexplore.engine.trees import CodedTrees
from treeexplore.work import checkpoint

MAX_LEVELS = 10  # a tree's table has 3 ** levels entries


def level_splits(trees: CodedTrees) -> Array | None:
    """(levels, trees) a split that stands for each level, if the trees are symmetric and full
    enough for their subsets to pay. Below a tree's end stands any other split."""
    found, nodes = list[Array](), trees.starts[:-1]
    while len(nodes := nodes[trees.feature.take(nodes) >= 0]):
        tree, one = trees.tree.take(nodes), np.full(trees.n_trees, nodes[0])
        one[tree] = nodes
        found.append(one)
        if (
            len(found) > MAX_LEVELS
            or trees.n_trees << len(found) > len(trees.feature)
            or (keys_of(trees, nodes) != keys_of(trees, one).take(tree)).any()
        ):
            return None
        nodes = trees.children.take(nodes, axis=0).ravel()
    return np.stack(found) if found else None


class SymmetricWalk:
    def __init__(self, plan: Plan, splits: Array, digits: Digits, shared: Tests | None) -> None:
        self._reader = SplitReader(plan.trees, splits, digits, shared)
        self._n_levels, self._n_trees = splits.shape
        # A state's entry in the table has a digit a level: 0 for untested, 1 left, 2 right.
        level = np.repeat(range(len(plan.levels)), [run.stop - run.start for run in plan.levels])
        tested = np.flatnonzero((plan.child >= 0) & ~plan.freed)
        left, unit = plan.child.take(tested), self._n_trees * 3 ** level.take(tested)
        entry = np.zeros(len(plan.node), dtype=np.intp)
        entry[: self._n_trees], entry[left], entry[left + 1] = range(self._n_trees), unit, 2 * unit
        self._leaf_entries = plan.fold_down(np.add, entry).take(plan.leaf_states)

    def count(self, row_blocks: Iterable[Block]) -> Array:
        """(leaves,) the rows, or their weight, at each leaf state."""
        table = np.zeros((1 << self._n_levels, self._n_trees))
        for block in row_blocks:
            checkpoint()
            self._add_subsets(block, table)
        for level in range(self._n_levels):
            untested, left = table.reshape(-1, 2, self._n_trees * 3**level).swapaxes(0, 1)
            table = np.stack([untested, left, untested - left], axis=1)
        return table.take(self._leaf_entries)

    def _add_subsets(self, block: Block, table: Array) -> None:
        """To (subsets, trees), the weight of the rows that go left at every level of a subset."""
        write_tests, n_words = self._reader.writer(block), block.n_words
        for trees in blocks(self._n_trees, 1 + 2 * PIECE_BYTES // (8 * n_words * len(table))):
            tests = self._reader.tests[:, trees]
            lefts = scratch("level0", (tests.size, n_words), np.uint64)
            write_tests(tests.ravel(), lefts)
            subsets = scratch("level1", (len(table), tests.shape[1], n_words), np.uint64)
            subsets[0] = block.everyone
            for level, left in enumerate(lefts.reshape(self._n_levels, -1, n_words)):
                np.bitwise_and(subsets[: 1 << level], left, out=subsets[1 << level : 2 << level])
            table[:, trees] += weigh(subsets.reshape(-1, n_words), block).reshape(len(table), -1)
