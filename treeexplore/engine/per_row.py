"""The additive score of each row at each grid point: ICE, and the input to any link."""

from collections.abc import Mapping

import numpy as np

from treeexplore.arrays import Array, expand, offsets
from treeexplore.engine.bitmaps import BitmapWalk
from treeexplore.engine.block import Block
from treeexplore.engine.byte_tables import OverlappingSum, PartitionSum, unshuffled
from treeexplore.engine.corners import Axis, EdgeCorners, Grid, running_sums
from treeexplore.engine.pairs import PairWalk
from treeexplore.engine.plan import Lattice, Leaves, Summary
from treeexplore.engine.rows import even_runs
from treeexplore.engine.walks import Ensemble
from treeexplore.work import checkpoint, in_parallel

CHUNK_NODES = 32768
BLOCK_VALUES = 1 << 22


class RowScorer:
    """Scores for one summary. The empty summary gives the plain prediction."""

    def __init__(self, ensemble: Ensemble, summary: Summary, axes: Mapping[int, Axis]) -> None:
        lattice = Lattice([summary], ensemble.trees.n_features)
        self._grid = grid = Grid(ensemble.trees, lattice, {f: axes[f] for f in summary})
        self._axis_order = [1 + grid.features[0].index(f) for f in summary]
        self._n_targets = ensemble.trees.n_outputs * grid.n_cells

        def prepare(chunk: Array) -> _FromBitmaps | _FromPairs:
            leaves, walk, corners = ensemble.prepare(chunk, lattice, grid, per_row=True)
            assert corners is not None
            terms = _weighted_terms(grid, leaves, corners)
            if isinstance(walk, BitmapWalk):
                return _FromBitmaps(walk, leaves, grid.n_cells, *terms)
            return _FromPairs(walk, *terms)

        parts = list(in_parallel(prepare, ensemble.chunks(CHUNK_NODES)))
        self._from_bitmaps = [part for part in parts if isinstance(part, _FromBitmaps)]
        self._from_pairs = [part for part in parts if isinstance(part, _FromPairs)]

    def runs(self, n_rows: int, n_values: float = 0) -> list[slice]:
        """Blocks of rows small enough for their scores, or for ``n_values`` a row."""
        return even_runs(n_rows, BLOCK_VALUES / max(self._n_targets, n_values))

    def scores(self, block: Block) -> Array:
        """(outputs, points..., rows) without the intercept."""
        sums = np.zeros((self._n_targets, 64 * block.n_words))
        for bitmaps in self._from_bitmaps:
            checkpoint()
            bitmaps.add(block, sums)
        if self._from_bitmaps:
            sums = unshuffled(sums)
        for pairs in self._from_pairs:
            pairs.add(block, sums)
        sums = sums.reshape(-1, *self._grid.shapes[0], sums.shape[1])
        running_sums(sums, range(1, sums.ndim - 1))
        return sums.transpose(0, *self._axis_order, -1)[..., : block.n_rows]


def _weighted_terms(grid: Grid, leaves: Leaves, corners: EdgeCorners) -> tuple[Array, Array, Array]:
    """Leaf state, target (``output * n_cells + cell``) and amount of every term, by leaf."""
    trees, parts = leaves.trees, []
    for terms in grid.terms(leaves, corners):
        node = leaves.node.take(terms.leaf)
        output = trees.tree_output.take(trees.tree.take(node))[:, None].astype(np.intp)
        target = (output + np.arange(trees.value.shape[1])) * grid.n_cells + terms.cell[:, None]
        amount = trees.value.take(node, axis=0) * terms.factor[:, None]
        parts.append((np.repeat(terms.leaf, target.shape[1]), target.ravel(), amount.ravel()))
    leaf, target, amount = map(np.concatenate, zip(*parts, strict=True))
    return leaf, target, amount


class _FromBitmaps:
    def __init__(
        self,
        walk: BitmapWalk,
        leaves: Leaves,
        n_cells: int,
        leaf: Array,
        target: Array,
        amount: Array,
    ) -> None:
        self._walk = walk
        source = walk.leaf_bitmaps.take(leaf)
        # At the first grid point every row is in exactly one leaf of each tree.
        later = target % n_cells > 0
        self._later = OverlappingSum(target[later], source[later], amount[later])
        tree = leaves.trees.tree.take(leaves.node.take(leaf))
        self._first = {}
        for cell in np.unique(target[~later]):
            here = target == cell
            self._first[cell] = PartitionSum(tree[here], source[here], amount[here])

    def add(self, block: Block, sums: Array) -> None:
        arena = self._walk.fill(block)
        for cell, partition in self._first.items():
            partition.add(arena, sums[cell])
        self._later.add(arena, sums)


class _FromPairs:
    def __init__(self, walk: PairWalk, leaf: Array, target: Array, amount: Array) -> None:
        self._walk, self._target, self._amount = walk, target, amount
        self._sizes = np.bincount(leaf, minlength=walk.n_leaves)
        self._starts = offsets(self._sizes)

    def add(self, block: Block, sums: Array) -> None:
        for leaf, row, share in self._walk.pairs(block):
            pair, term = expand(self._starts.take(leaf), self._sizes.take(leaf))
            amount = self._amount.take(term)
            if share is not None:
                amount *= share.take(pair)
            place = self._target.take(term) * sums.shape[1] + row.take(pair)
            np.add.at(sums.reshape(-1), place, amount)
