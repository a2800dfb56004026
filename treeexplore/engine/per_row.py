"""The additive score of each row at each grid point, from the walks over a plan."""

import threading
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from treeexplore.arrays import Array, expand, offsets, weighted_blocks
from treeexplore.engine import routes
from treeexplore.engine.block import Block
from treeexplore.engine.byte_layout import ByteLayout, PackedLayout
from treeexplore.engine.byte_tables import Arithmetic, RowSums
from treeexplore.engine.corners import Axis, Grid, running_sums
from treeexplore.engine.limbs import Limbs
from treeexplore.engine.memory import ARENA_BYTES, BLOCK_VALUES, KEPT_TABLES, scratch
from treeexplore.engine.plan import Lattice, Summary
from treeexplore.engine.walks.bitmaps import BitmapWalk
from treeexplore.engine.walks.chunk import Chunk, plan_chunk
from treeexplore.engine.walks.pairs import PairWalk
from treeexplore.engine.walks.symmetric import SymmetricWalk
from treeexplore.engine.workspace import Workspace
from treeexplore.errors import LimitError
from treeexplore.work import checkpoint, in_parallel

PIECE_TERMS = 1 << 19  # added at a time, from pairs
MAX_TERMS = 1 << 25  # of a chunk; only two features with very many categories come near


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
        rate: float,
        *,
        jumps_only: bool = False,
    ) -> None:
        trees = workspace.trees
        lattice = Lattice([summary], trees.n_features)
        self._grid = grid = Grid(trees, lattice, {f: axes[f] for f in summary})
        self._axis_order = [grid.features[0].index(f) for f in summary]
        self._cell = len(trees.limbs), trees.n_outputs  # the shape of a cell's targets
        width = len(trees.limbs) * trees.n_outputs
        self._n_targets = width * grid.n_cells

        def prepare(own: Array) -> tuple[BitmapWalk | SymmetricWalk, ByteLayout] | _FromPairs:
            chunk = plan_chunk(workspace, own, lattice, grid, per_row=True, jumps_only=jumps_only)
            walk, terms = chunk.walk, _weighted_terms(grid, chunk, width)
            if jumps_only:
                terms = terms.take(terms.target >= width)
            if isinstance(walk, PairWalk):
                return _FromPairs(walk, terms, trees.limbs, trees.n_outputs)
            terms = terms.in_limbs(trees.limbs, trees.n_outputs)
            if isinstance(walk, SymmetricWalk):
                return walk, walk.layout(terms.target, terms.leaf, terms.amount)
            assert isinstance(walk, BitmapWalk)
            return walk, _layout(walk, chunk, terms, grid, width)

        wanted = np.unique(trees.tree[lattice.is_freed[trees.feature]]) if jumps_only else None
        n_nodes = routes.SCORED_CHUNK_NODES[not workspace.is_shallow] * (1 + jumps_only)
        parts = list(in_parallel(prepare, workspace.chunks(n_nodes, wanted)))
        self._from_pairs = [part for part in parts if isinstance(part, _FromPairs)]
        laid_out = [part for part in parts if isinstance(part, tuple)]
        n_bytes = sum(layout.n_bytes for _, layout in laid_out)
        n_bitmaps = max((layout.n_bitmaps for _, layout in laid_out), default=1)
        self.most_rows = min(BLOCK_VALUES // self._n_targets, 8 * ARENA_BYTES // n_bitmaps)
        self.row_cost = np.inf if self._from_pairs else n_bytes + self._n_targets  # in look-ups
        keep = routes.takes(routes.Route.KEPT_TABLES, n_bytes <= KEPT_TABLES)
        self.n_tables = np.inf if self._from_pairs or not keep else n_bytes
        multiplies = rate and self.n_tables < np.inf and routes.takes(routes.Route.PRODUCTS)
        self.arithmetic = Arithmetic(rate if multiplies else 0.0)
        self._from_bitmaps = [
            (walk, RowSums(layout, self.arithmetic, keep_tables=keep)) for walk, layout in laid_out
        ]

    def of(self, block: Block, start: Array, memory: threading.local) -> Array:
        """(points..., outputs, 64 * words), valid until this thread next uses the ``memory``."""
        shape, add = (self._n_targets, 64 * block.n_words), self.arithmetic.add
        sums = scratch("sums", shape, np.float64, memory)
        is_written, (n_limbs, n_outputs) = np.zeros(len(sums), dtype=bool), self._cell
        first = slice((n_limbs - 1) * n_outputs, n_limbs * n_outputs)
        sums[first], is_written[first] = add.identity, True
        sums[first, : block.n_rows] = self.arithmetic.carried(start)
        for walk, row_sums in self._from_bitmaps:
            checkpoint()
            row_sums.add(walk.fill(block, row_sums.layout.n_bitmaps), sums, is_written)
        sums[~is_written] = add.identity
        for pairs in self._from_pairs:
            pairs.add(block, sums)
        sums = sums.reshape(*self._grid.shapes[0], *self._cell, -1)
        running_sums(sums, range(sums.ndim - 3), add)
        sums = sums.sum(axis=-3) if n_limbs > 1 else sums[..., 0, :, :]
        return np.transpose(sums, (*self._axis_order, -2, -1))


def kept_sums(
    workspace: Workspace, summary: Summary, every_code: Mapping[int, Axis], rate: float
) -> PlannedSums:
    """Plain scores, or one feature's jumps. These serve any rows and grid, so they are kept."""
    kept, key = workspace.kept_sums, (summary, rate)
    sums = kept.get(key) or PlannedSums(
        workspace, summary, every_code, rate, jumps_only=bool(summary)
    )
    room = 2 * KEPT_TABLES - sum(other.n_tables for other in list(kept.values()))
    if routes.takes(routes.Route.KEPT_PLANS, sums.n_tables <= room):
        kept[key] = sums
    return sums


class _Terms(NamedTuple):
    """Add ``amount`` to ``target``, which is ``(cell * n_limbs + limb) * n_outputs + output``,
    for the rows at leaf state ``leaf``. They are made for limb 0, and sorted by leaf."""

    leaf: Array
    target: Array
    amount: Array
    begins: Array  # whether the leaf's box begins, and does not end, at the cell

    def take(self, which: Array) -> "_Terms":
        return _Terms(*(array[which] for array in self))

    def in_limbs(self, limbs: Limbs, n_outputs: int) -> "_Terms":
        if len(limbs) == 1:
            return self
        parts = [
            self._replace(target=self.target + i * n_outputs, amount=limb).take(limb != 0)
            for i, limb in enumerate(limbs.split(self.amount))
        ]
        return _Terms(*map(np.concatenate, zip(*parts, strict=True)))


def _weighted_terms(grid: Grid, chunk: Chunk, width: int) -> _Terms:
    leaves, trees, parts = chunk.leaves, chunk.leaves.trees, []
    assert chunk.corners is not None
    every = np.arange(len(leaves.node))
    for terms in grid.terms(leaves, chunk.corners, every, range(leaves.lattice.n_slots)):
        node = leaves.node.take(terms.owner)
        value = trees.value.take(node, axis=0)
        term, column = np.nonzero(value)  # a forest's leaf holds few of many classes
        output = trees.tree_output.take(trees.tree.take(node.take(term))) + column
        target, factor = output + width * terms.cell.take(term), terms.factor.take(term)
        parts.append((terms.owner.take(term), target, value[term, column] * factor, factor > 0))
        if sum(len(part[0]) for part in parts) > MAX_TERMS:
            raise LimitError(
                f"This needs each row's own result, which here has over {MAX_TERMS:,} terms. "
                'Reduce the grid, or use output="raw" without spread.'
            )
    return _Terms(*map(np.concatenate, zip(*parts, strict=True)))


def _layout(walk: BitmapWalk, chunk: Chunk, terms: _Terms, grid: Grid, width: int) -> ByteLayout:
    trees = chunk.leaves.trees
    tree = trees.tree.take(chunk.leaves.node.take(terms.leaf))
    # A tree's leaves that all begin at one point of a curve, or all end there, share no row.
    family = (terms.target * trees.n_trees + tree) * 2 + terms.begins
    if len(grid.shapes[0]) > 1:  # with more axes, that holds only for the first point
        family[terms.target >= width] = -1
    if not routes.takes(routes.Route.FAMILIES):
        family[:] = -1
    source = walk.schedule.leaf_bitmaps.take(terms.leaf)
    return PackedLayout(terms.target, source, terms.amount, family, walk.schedule.size)


class _FromPairs:
    def __init__(self, walk: PairWalk, terms: _Terms, limbs: Limbs, n_outputs: int) -> None:
        self._walk, self._terms, self._limbs, self._n_outputs = walk, terms, limbs, n_outputs
        self._sizes = np.bincount(terms.leaf, minlength=walk.n_leaves)
        self._starts = offsets(self._sizes)

    def add(self, block: Block, sums: Array) -> None:
        for leaf, row, share in self._walk.pairs(block):
            sizes = self._sizes.take(leaf)
            for run in weighted_blocks(sizes, PIECE_TERMS):
                pair, term = expand(self._starts.take(leaf[run]), sizes[run])
                amount = self._terms.amount.take(term)
                if share is not None:
                    amount *= share[run].take(pair)
                place = self._terms.target.take(term) * sums.shape[1] + row[run].take(pair)
                for i, limb in enumerate(self._limbs.split(amount)):
                    np.add.at(sums[i * self._n_outputs :].reshape(-1), place, limb)
