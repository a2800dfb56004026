"""Coded trees, with what all computations on them share."""

from collections.abc import Sequence
from functools import cached_property, reduce
from itertools import pairwise
from typing import Any

import numpy as np

from treeexplore.arrays import Array, offsets
from treeexplore.engine import routes
from treeexplore.engine.block import Block
from treeexplore.engine.digits import Digits
from treeexplore.engine.tiled_block import Tiling
from treeexplore.engine.trees import CodedTrees
from treeexplore.engine.walks.descent import FRONTIER, Descent, leaf_sums
from treeexplore.work import in_parallel

DESCENT_CHUNK_NODES = 1 << 19


class Workspace:
    def __init__(self, trees: CodedTrees, whole: "Workspace | None" = None) -> None:
        self.trees, self._whole = trees, whole
        self.digits: Digits = whole.digits if whole else Digits(trees)
        self.is_shallow = routes.is_shallow(trees)
        self.kept_sums: dict[Any, Any] = {}  # per_row's plans that serve any rows and grid

    @cached_property
    def tiling(self) -> Tiling:
        return self._whole.tiling if self._whole else Tiling(self.trees, self.digits)

    @cached_property
    def n_lines(self) -> int:
        """The bitmaps that a block of rows may come to hold."""
        is_tiled = not (self.is_shallow or self.trees.divides_missing)
        return self.tiling.n_lines if is_tiled else self.digits.n_lines

    def subset(self, trees: Array) -> "Workspace":
        """Some of the trees, which read the same codes and blocks."""
        return Workspace(self.trees.select(trees), self)

    def chunks(self, n_nodes: int, trees: Array | None = None) -> list[Array]:
        """Runs of all or some trees with about ``n_nodes`` nodes, which fit the cache."""
        trees = np.arange(self.trees.n_trees) if trees is None else trees
        starts = offsets(np.diff(self.trees.starts)[trees])
        n_chunks = -(-starts[-1] // n_nodes)
        n_chunks += n_chunks % 2 * (n_chunks > 1)  # so that the last one does not run alone
        middles = (starts[1:] + starts[:-1]) / 2
        ends = np.searchsorted(middles, np.linspace(0, starts[-1], n_chunks + 1))
        return [trees[first:last] for first, last in pairwise(np.unique(ends))]

    def descend(self, codes: Array, measures: Sequence[np.ufunc] = (np.positive,)) -> Array:
        """``leaf_sums`` over all trees."""
        block, n_nodes = Block(self.trees, self.digits, codes, None), len(self.trees.feature)
        n_chunks = min(1 + block.n_rows * self.trees.n_trees // FRONTIER, 8)  # for the threads
        chunks = self.chunks(min(DESCENT_CHUNK_NODES, -(-n_nodes // n_chunks)))
        block.by_row  # noqa: B018 - made once, before the threads need it
        sums = in_parallel(lambda c: leaf_sums(self.trees.select(c), block, measures), chunks)
        return reduce(np.add, sums)

    def leaves_reached(self, codes: Array, chosen: Array) -> Array:
        """(chosen, rows) the leaf that each row reaches in each of some trees."""
        trees = self.trees.select(chosen)
        leaves = np.empty((trees.n_trees, codes.shape[1]), dtype=np.intp)
        for leaf, row, _ in Descent.plain(trees).arrivals(Block(trees, self.digits, codes, None)):
            leaves[trees.tree.take(leaf), row] = leaf
        return np.asarray(leaves + (self.trees.starts[chosen] - trees.starts[:-1])[:, None])
