"""The walk for symmetric trees, such as CatBoost's, which are full and have one test a level.

The rows at any state follow from how many pass each subset of the tree's tests, so freeing
features adds nothing to the counting. And a row's answers to the tests, as a byte, name its leaf.
"""

from collections.abc import Iterable

import numpy as np

from treeexplore.arrays import Array, blocks
from treeexplore.engine.block import Block
from treeexplore.engine.byte_layout import Bundle, ByteLayout, bundled
from treeexplore.engine.digits import Digits
from treeexplore.engine.memory import PIECE_BYTES, scratch
from treeexplore.engine.plan import Plan
from treeexplore.engine.split_bitmaps import DistinctSplits, keys_of
from treeexplore.engine.trees import CodedTrees, split_levels
from treeexplore.engine.walks.bitmaps import weigh
from treeexplore.work import checkpoint


def level_splits(trees: CodedTrees, n_levels: range) -> Array | None:
    """(levels, trees) a split that stands for each level, or -1 below a tree's end. None unless
    the trees are symmetric, and mostly of one depth, which is among ``n_levels``."""
    found: list[Array] = []
    for nodes in split_levels(trees.starts, trees.feature, trees.children):
        tree, one = trees.tree.take(nodes), np.full(trees.n_trees, -1)
        one[tree] = nodes
        if (
            len(nodes) < np.count_nonzero(one >= 0) << len(found)
            or (keys_of(trees, nodes) != keys_of(trees, one.take(tree))).any()
        ):
            return None
        found.append(one)
    suits = len(found) in n_levels and trees.n_trees << len(found) <= len(trees.feature)
    return np.stack(found) if suits else None


class SymmetricWalk:
    def __init__(self, plan: Plan, splits: Array, digits: Digits) -> None:
        self._n_levels, self._n_trees = splits.shape
        padded = np.where(splits < 0, splits.max(), splits)  # any test will do: none reads it
        self._splits = DistinctSplits(plan.trees, digits, padded)
        # A state's entry has a digit a level (0 untested, 1 left, 2 right), and then its tree.
        level = np.repeat(range(len(plan.levels)), [run.stop - run.start for run in plan.levels])
        tested = np.flatnonzero(plan.is_tested)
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

    def fill(self, block: Block, room: int) -> Array:
        """(room, words) an empty bitmap, then the tests level by level. Valid until this thread's
        next walk."""
        arena = scratch("arena", (room, block.n_words), np.uint64)
        arena[0] = 0
        self._splits.bitmaps(block).take(self._splits.place.ravel(), 0, arena[1:], "clip")
        return arena

    def layout(self, target: Array, leaf: Array, weight: Array) -> ByteLayout:
        """For terms that add ``weight`` to ``target`` for the rows at leaf state ``leaf``. A tree
        has a byte for each of its targets. For a single summary, so that all its leaf states
        test the same levels."""
        pattern, tree = np.divmod(self._leaf_entries.take(leaf), self._n_trees)
        owners, first, byte = np.unique(target * self._n_trees + tree, True, True)
        bundles, position = bundled(owners // self._n_trees)
        levels = np.arange(self._n_levels)[:, None]
        digits = np.arange(3**self._n_levels) // 3**levels % 3  # (levels, patterns)
        sources = np.zeros((8, len(owners)), dtype=np.intp)
        is_tested = digits.take(pattern.take(first), axis=1) > 0
        sources[levels, position] = is_tested * (1 + levels * self._n_trees + tree.take(first))
        answers = ((digits == 1) << levels).sum(axis=0).take(pattern)
        entries, place = np.unique(256 * position.take(byte) + answers, return_inverse=True)
        n_bitmaps = 1 + self._splits.place.size
        return _ListedLayout(sources, bundles, n_bitmaps, entries, np.bincount(place, weight))

    def _add_subsets(self, block: Block, table: Array) -> None:
        """To (subsets, trees), the weight of the rows that go left at every level of a subset."""
        bitmaps, n_words = self._splits.bitmaps(block), block.n_words
        for trees in blocks(self._n_trees, 1 + 2 * PIECE_BYTES // (8 * n_words * len(table))):
            tests = self._splits.place[:, trees]
            lefts = scratch("level0", (tests.size, n_words), np.uint64)
            bitmaps.take(tests.ravel(), axis=0, out=lefts, mode="clip")
            subsets = scratch("level1", (len(table), tests.shape[1], n_words), np.uint64)
            subsets[0] = block.everyone
            for level, left in enumerate(lefts.reshape(self._n_levels, -1, n_words)):
                np.bitwise_and(subsets[: 1 << level], left, out=subsets[1 << level : 2 << level])
            table[:, trees] += weigh(subsets.reshape(-1, n_words), block).reshape(len(table), -1)


class _ListedLayout(ByteLayout):
    """``entries``, ascending, are ``256 * byte + value``."""

    def __init__(
        self, sources: Array, bundles: list[Bundle], n_bitmaps: int, entries: Array, weights: Array
    ) -> None:
        self.sources, self.bundles, self.n_bitmaps = sources, bundles, n_bitmaps
        self.n_bytes, self.numberings = sources.shape[1], []
        self._entries, self._weights = entries, weights

    def tables(self, run: slice) -> Array:
        tables = np.zeros((run.stop - run.start, 256))
        own = slice(*self._entries.searchsorted((256 * run.start, 256 * run.stop)))
        tables.put(self._entries[own] - 256 * run.start, self._weights[own])
        return tables
