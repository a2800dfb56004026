"""The additive score of each row at each grid point, from the walks over a plan."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from treeexplore.arrays import Array, expand, offsets
from treeexplore.engine.bitmaps import BitmapWalk
from treeexplore.engine.block import Block
from treeexplore.engine.byte_layout import ByteLayout, Layout
from treeexplore.engine.byte_tables import Arithmetic, RowSums
from treeexplore.engine.corners import Axis, Grid, running_sums
from treeexplore.engine.memory import scratch
from treeexplore.engine.pairs import PairWalk
from treeexplore.engine.plan import Lattice, Summary
from treeexplore.engine.symmetric import SymmetricWalk
from treeexplore.engine.walks import Prepared, Workspace
from treeexplore.errors import LimitError
from treeexplore.work import checkpoint, in_parallel

CHUNK_NODES = 32768
MAX_TARGETS = 1 << 22
MAX_TERMS = 1 << 25  # of a chunk; only two features with very many categories come near
MAX_KEPT_TABLES = 1 << 15  # of 2 KiB each
MAX_EXPONENT = 700  # float64 ends at exp(709)


class PlannedSums:
    """Each row's score for one summary. The empty summary gives the plain prediction.

    With ``jumps_only`` each row's sums are right but for a constant of its own, and only the
    parts of the trees that depend on the summary are visited. ``rate`` asks for exponentials;
    ``arithmetic`` says whether they are given.
    """

    def __init__(
        self,
        workspace: Workspace,
        summary: Summary,
        axes: Mapping[int, Axis],
        largest_start: float,
        rate: float,
        *,
        jumps_only: bool = False,
    ) -> None:
        trees = workspace.trees
        lattice = Lattice([summary], trees.n_features)
        self._grid = grid = Grid(trees, lattice, {f: axes[f] for f in summary})
        self._axis_order = [grid.features[0].index(f) for f in summary]
        self.n_targets = trees.n_outputs * grid.n_cells
        _check_size(self.n_targets, MAX_TARGETS, "distinct values")

        def prepare(chunk: Array) -> tuple[BitmapWalk | SymmetricWalk, Layout] | _FromPairs:
            prepared = workspace.prepare(chunk, lattice, grid, per_row=True, jumps_only=jumps_only)
            terms = _weighted_terms(grid, prepared)
            if jumps_only:
                terms = terms.take(terms.target >= trees.n_outputs)
            if isinstance(prepared.walk, PairWalk):
                return _FromPairs(prepared.walk, terms)
            if isinstance(prepared.walk, SymmetricWalk):
                return prepared.walk, prepared.walk.layout(terms.target, terms.leaf, terms.amount)
            assert isinstance(prepared.walk, BitmapWalk)
            return prepared.walk, _layout(prepared.walk, prepared, terms, grid)

        wanted = np.unique(trees.tree[lattice.is_freed[trees.feature]]) if jumps_only else None
        n_nodes = CHUNK_NODES * (1 + jumps_only) * (1 if workspace.is_shallow else 4)
        parts = list(in_parallel(prepare, workspace.chunks(n_nodes, wanted)))
        self._from_pairs = [part for part in parts if isinstance(part, _FromPairs)]
        laid_out = [part for part in parts if isinstance(part, tuple)]
        n_bytes = sum(layout.n_bytes for _, layout in laid_out)
        self.row_cost = np.inf if self._from_pairs else n_bytes + self.n_targets
        keep = n_bytes <= MAX_KEPT_TABLES
        can_multiply = rate and keep and not self._from_pairs
        if can_multiply:
            # On the way to its sum, a row can hold one leaf of each tree for each corner of a box.
            reach = (2 ** len(summary) + 1) * workspace.largest_sum + largest_start
            can_multiply = abs(rate) * reach < MAX_EXPONENT
        self.arithmetic = Arithmetic(rate if can_multiply else 0.0)
        self._n_outputs = trees.n_outputs
        self._from_bitmaps = [
            (walk, RowSums(layout, self.arithmetic, keep_tables=keep)) for walk, layout in laid_out
        ]

    def of(self, block: Block, start: Array) -> Array:
        """(points..., outputs, 64 * words), valid until this thread's next."""
        sums = scratch("sums", (self.n_targets, 64 * block.n_words), np.float64)
        is_written, add = np.zeros(len(sums), dtype=bool), self.arithmetic.add
        n_outputs = self._n_outputs
        sums[:n_outputs], is_written[:n_outputs] = add.identity, True
        sums[:n_outputs, : block.n_rows] = self.arithmetic.carried(start)
        for walk, row_sums in self._from_bitmaps:
            checkpoint()
            row_sums.add(walk.fill(block, row_sums.layout.n_bitmaps), sums, is_written)
        sums[~is_written] = add.identity
        for pairs in self._from_pairs:
            pairs.add(block, sums)
        sums = sums.reshape(*self._grid.shapes[0], n_outputs, -1)
        running_sums(sums, range(sums.ndim - 2), add)
        return sums.transpose(*self._axis_order, -2, -1)


class _Terms(NamedTuple):
    """Add ``amount`` to ``target`` (``cell * n_outputs + output``) for the rows at leaf state
    ``leaf``. Sorted by leaf."""

    leaf: Array
    target: Array
    amount: Array
    begins: Array  # whether the leaf's box begins, and does not end, at the cell

    def take(self, which: Array) -> "_Terms":
        return _Terms(*(array[which] for array in self))


def _weighted_terms(grid: Grid, prepared: Prepared) -> _Terms:
    leaves, trees, parts = prepared.leaves, prepared.leaves.trees, []
    assert prepared.corners is not None
    every = np.arange(len(leaves.node))
    for terms in grid.terms(leaves, prepared.corners, every, range(leaves.lattice.n_slots)):
        node = leaves.node.take(terms.owner)
        output = trees.tree_output.take(trees.tree.take(node))[:, None].astype(np.intp)
        target = output + np.arange(trees.value.shape[1]) + trees.n_outputs * terms.cell[:, None]
        amount = trees.value.take(node, axis=0) * terms.factor[:, None]
        leaf, begins = (np.repeat(x, target.shape[1]) for x in (terms.owner, terms.factor > 0))
        parts.append((leaf, target.ravel(), amount.ravel(), begins))
        _check_size(sum(len(part[0]) for part in parts), MAX_TERMS, "terms")
    return _Terms(*map(np.concatenate, zip(*parts, strict=True)))


def _check_size(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise LimitError(
            f"This needs each row's own result, which here has {size:,} {what} or more; the limit "
            f'is {limit:,}. Reduce the grid, or use output="raw" without spread.'
        )


def _layout(walk: BitmapWalk, prepared: Prepared, terms: _Terms, grid: Grid) -> ByteLayout:
    trees = prepared.leaves.trees
    tree = trees.tree.take(prepared.leaves.node.take(terms.leaf))
    # A tree's leaves that all begin at one point of a curve, or all end there, share no row.
    family = (terms.target * trees.n_trees + tree) * 2 + terms.begins
    if len(grid.shapes[0]) > 1:  # with more axes, that holds only for the first point
        family[terms.target >= trees.n_outputs] = -1
    source = walk.schedule.leaf_bitmaps.take(terms.leaf)
    return ByteLayout(terms.target, source, terms.amount, family, walk.schedule.size)


class _FromPairs:
    def __init__(self, walk: PairWalk, terms: _Terms) -> None:
        self._walk, self._terms = walk, terms
        self._sizes = np.bincount(terms.leaf, minlength=walk.n_leaves)
        self._starts = offsets(self._sizes)

    def add(self, block: Block, sums: Array) -> None:
        for leaf, row, share in self._walk.pairs(block):
            pair, term = expand(self._starts.take(leaf), self._sizes.take(leaf))
            amount = self._terms.amount.take(term)
            if share is not None:
                amount *= share.take(pair)
            place = self._terms.target.take(term) * sums.shape[1] + row.take(pair)
            np.add.at(sums.reshape(-1), place, amount)
