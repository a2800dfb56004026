"""The additive score of each row at each grid point: ICE, and the input to any link."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from treeexplore.arrays import Array, expand, offsets
from treeexplore.engine.bitmaps import BitmapWalk
from treeexplore.engine.block import Block
from treeexplore.engine.byte_tables import RowSums
from treeexplore.engine.corners import Axis, Grid, running_sums
from treeexplore.engine.memory import release_scratch, scratch
from treeexplore.engine.pairs import PairWalk
from treeexplore.engine.plan import Lattice, Summary
from treeexplore.engine.rows import Rows, even_runs
from treeexplore.engine.walks import Ensemble, Prepared
from treeexplore.errors import LimitError
from treeexplore.work import checkpoint, in_parallel

CHUNK_NODES = 32768
BLOCK_VALUES = 1 << 22
MAX_TERMS = 1 << 25  # of a chunk; only two features with very many categories come near
FEW_CODES = 260  # as histogram boosters have


class RowScorer:
    """Scores for one summary. The empty summary gives the plain prediction.

    With ``jumps_only`` each row's scores are right but for a constant of its own, and only the
    parts of the trees that depend on the summary are visited.
    """

    def __init__(
        self,
        ensemble: Ensemble,
        summary: Summary,
        axes: Mapping[int, Axis],
        *,
        jumps_only: bool = False,
    ) -> None:
        trees = ensemble.trees
        lattice = Lattice([summary], trees.n_features)
        self._grid = grid = Grid(trees, lattice, {f: axes[f] for f in summary})
        self._axis_order = [1 + grid.features[0].index(f) for f in summary]
        self._n_targets = trees.n_outputs * grid.n_cells
        _check_size(self._n_targets, BLOCK_VALUES, "distinct values")

        def prepare(chunk: Array) -> _FromBitmaps | _FromPairs:
            prepared = ensemble.prepare(chunk, lattice, grid, per_row=True, jumps_only=jumps_only)
            terms = _weighted_terms(grid, prepared)
            if jumps_only:
                terms = terms.take(terms.target % grid.n_cells > 0)
            if isinstance(prepared.walk, PairWalk):
                return _FromPairs(prepared.walk, terms)
            assert isinstance(prepared.walk, BitmapWalk)
            tree = prepared.leaves.trees.tree.take(prepared.leaves.node.take(terms.leaf))
            return _FromBitmaps(prepared.walk, terms, tree, grid)

        wanted = np.unique(trees.tree[lattice.is_freed[trees.feature]]) if jumps_only else None
        n_nodes = CHUNK_NODES * (1 + jumps_only) * (1 if ensemble.is_shallow else 4)
        parts = list(in_parallel(prepare, ensemble.chunks(n_nodes, wanted)))
        self._from_bitmaps = [part for part in parts if isinstance(part, _FromBitmaps)]
        self._from_pairs = [part for part in parts if isinstance(part, _FromPairs)]

    def runs(self, n_rows: int, n_values: float = 0) -> list[slice]:
        """Blocks of rows small enough for their scores, or for ``n_values`` a row."""
        return even_runs(n_rows, BLOCK_VALUES / max(self._n_targets, n_values))

    def scores(self, block: Block) -> Array:
        """(outputs, points..., rows) without the intercept, valid until this thread's next."""
        sums = scratch("sums", (self._n_targets, 64 * block.n_words), np.float64)
        sums.fill(0)
        for bitmaps in self._from_bitmaps:
            checkpoint()
            bitmaps.add(block, sums)
        for pairs in self._from_pairs:
            pairs.add(block, sums)
        sums = sums.reshape(-1, *self._grid.shapes[0], sums.shape[1])
        running_sums(sums, range(1, sums.ndim - 1))
        return sums.transpose(0, *self._axis_order, -1)[..., : block.n_rows]


class CurveScorer:
    """The same for one feature with few codes, for much less work.

    A row's curve passes through its plain prediction at its own code, so the jumps between the
    codes give the rest of it. The plain prediction is found once, for all features.
    """

    def __init__(self, ensemble: Ensemble, feature: int, axis: Axis) -> None:
        self._axis, trees = axis, ensemble.trees
        n_codes = trees.missing_code[axis.channels].max(initial=0) + 1
        every = Axis.of(axis.channels, np.arange(n_codes)[None])
        self._jumps = RowScorer(ensemble, (feature,), {feature: every}, jumps_only=True)
        self.runs = self._jumps.runs

    @staticmethod
    def suits(ensemble: Ensemble, axis: Axis) -> bool:
        n_codes = ensemble.trees.missing_code[axis.channels].sum()
        return len(axis.channels) <= 1 and n_codes <= max(FEW_CODES, 2 * axis.size)

    def scores(self, block: Block, plain: Array) -> Array:
        """(outputs, points, rows), given the block's (outputs, rows) plain scores."""
        if not len(self._axis.channels):
            return plain[:, None].copy()
        curves = self._jumps.scores(block)
        own = block.codes[self._axis.channels[0]]
        shift = plain - curves[:, own, np.arange(block.n_rows)]
        curves = curves[:, self._axis.codes[0]]
        curves += shift[:, None]
        return curves


def plain_scores(rows: Rows, wanted: Array) -> Array:
    """(outputs, wanted) the sum of the leaves that some rows reach. ``rows`` keeps them."""
    if rows.plain is None:
        rows.plain = np.full((rows.ensemble.trees.n_outputs, rows.n_rows), np.nan)
    new = wanted[np.isnan(rows.plain[0, wanted])]
    if len(new):
        scorer = RowScorer(rows.ensemble, (), {})
        runs = [new[run] for run in scorer.runs(len(new))]
        found = in_parallel(lambda run: scorer.scores(rows.block(run)).copy(), runs)
        for run, scores in zip(runs, found, strict=True):
            rows.plain[:, run] = scores
        release_scratch()
    return rows.plain[:, wanted]


class _Terms(NamedTuple):
    """Add ``amount`` to ``target`` (``output * n_cells + cell``) for the rows at leaf state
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
    for terms in grid.terms(leaves, prepared.corners):
        node = leaves.node.take(terms.leaf)
        output = trees.tree_output.take(trees.tree.take(node))[:, None].astype(np.intp)
        target = (output + np.arange(trees.value.shape[1])) * grid.n_cells + terms.cell[:, None]
        amount = trees.value.take(node, axis=0) * terms.factor[:, None]
        leaf, begins = (np.repeat(x, target.shape[1]) for x in (terms.leaf, terms.factor > 0))
        parts.append((leaf, target.ravel(), amount.ravel(), begins))
        _check_size(sum(len(part[0]) for part in parts), MAX_TERMS, "terms")
    return _Terms(*map(np.concatenate, zip(*parts, strict=True)))


def _check_size(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise LimitError(
            f"This needs each row's own result, which here has {size:,} {what} or more; the limit "
            f'is {limit:,}. Reduce the grid, or use output="raw" without spread.'
        )


class _FromBitmaps:
    def __init__(self, walk: BitmapWalk, terms: _Terms, tree: Array, grid: Grid) -> None:
        # A tree's leaves that all begin at one point of a curve, or all end there, share no row.
        family = (terms.target * (tree.max(initial=0) + 1) + tree) * 2 + terms.begins
        if len(grid.shapes[0]) > 1:  # with more axes, that holds only for the first point
            family[terms.target % grid.n_cells > 0] = -1
        source = walk.schedule.leaf_bitmaps.take(terms.leaf)
        self._walk = walk
        self._sums = RowSums(terms.target, source, terms.amount, family, walk.schedule.size)

    def add(self, block: Block, sums: Array) -> None:
        self._sums.add(self._walk.fill(block, self._sums.n_bitmaps), sums)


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
