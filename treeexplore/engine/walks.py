"""Cuts an ensemble into chunks that fit the cache, and picks the cheapest walk for each."""

from collections.abc import Sequence
from functools import cached_property, reduce
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from treeexplore.arrays import Array, offsets
from treeexplore.engine.bitmaps import BitmapWalk
from treeexplore.engine.block import Block
from treeexplore.engine.corners import EdgeCorners, Grid
from treeexplore.engine.descent import FRONTIER, leaf_sums, leaves_reached
from treeexplore.engine.digits import Digits
from treeexplore.engine.pairs import PairWalk
from treeexplore.engine.plan import Lattice, Leaves, Plan, make_plan
from treeexplore.engine.split_bitmaps import Tests
from treeexplore.engine.symmetric import COUNTED_LEVELS, SCORED_LEVELS, SymmetricWalk, level_splits
from treeexplore.engine.tiled_block import Tiling
from treeexplore.engine.tiles import TileWalk
from treeexplore.engine.trees import CodedTrees
from treeexplore.work import in_parallel

Walk = BitmapWalk | SymmetricWalk | TileWalk | PairWalk

SMALL_TREE_NODES = 1024  # up to here, bitmaps always win
# Measured costs for one row, in units of carrying its bit through one state.
PAIR_COST = 300  # moving a pair one level
TEST_COST = 1  # making its bit in one test's bitmap
LEAF_COST = 12  # reading its bit at one leaf state, for a result of its own
MIN_TILE_SHARE = 1 / 768  # of the rows, at the average state: below it pairs count faster
LINE_COST = 4  # making a line, as so many states
MAX_SHARED_TESTS = 1 << 15
DESCENT_CHUNK_NODES = 1 << 19


class Prepared(NamedTuple):
    leaves: Leaves
    walk: Walk
    corners: EdgeCorners | None


class Workspace:
    """Coded trees, with what all computations on them can share."""

    def __init__(self, trees: CodedTrees) -> None:
        self.trees, self.digits = trees, Digits(trees)
        sizes = np.diff(trees.starts)
        self.is_shallow = bool(np.average(sizes, weights=sizes) <= SMALL_TREE_NODES)

    @cached_property
    def shared_tests(self) -> Tests | None:
        """Boosters reuse a few thresholds, so one table of bitmaps can serve every chunk."""
        if not self.is_shallow or self.trees.missing_code.sum() > 2 * MAX_SHARED_TESTS:
            return None
        tests = Tests(self.trees, self.digits, np.flatnonzero(self.trees.feature >= 0))
        return tests if len(tests) <= MAX_SHARED_TESTS else None

    @cached_property
    def tiling(self) -> Tiling:
        return Tiling(self.trees, self.digits)

    @cached_property
    def n_lines(self) -> int:
        """The bitmaps that a block of rows may come to hold."""
        if self.is_shallow or self.trees.divides_missing:
            return self.digits.n_lines + len(self.shared_tests or ())
        return self.tiling.n_lines

    @cached_property
    def largest_sum(self) -> float:
        """No output's sum of leaves is larger in size."""
        trees = self.trees
        largest = np.maximum.reduceat(np.abs(trees.value), trees.starts[:-1]).max(axis=1)
        is_wide = trees.value.shape[1] > 1  # then trees with different first outputs may overlap
        return float(np.bincount(trees.tree_output * (not is_wide), largest).max())

    def every_nth_tree(self, first: int, n: int) -> "Workspace":
        """A share of the trees, which reads the same blocks of rows."""
        share = Workspace(self.trees.select(np.arange(first, self.trees.n_trees, n)))
        share.shared_tests, share.tiling = self.shared_tests, self.tiling
        return share

    def chunks(self, n_nodes: int, trees: Array | None = None) -> list[Array]:
        """Runs of all or some trees with about ``n_nodes`` nodes."""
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
        leaves = leaves_reached(trees, Block(trees, self.digits, codes, None))
        return np.asarray(leaves + (self.trees.starts[chosen] - trees.starts[:-1])[:, None])

    def prepare(
        self,
        chunk: Array,
        lattice: Lattice,
        grid: Grid | None,
        *,
        per_row: bool = False,
        jumps_only: bool = False,
    ) -> Prepared:
        """Without a grid, the walk serves any grid. With ``jumps_only``, it may leave out the
        leaves that are below no freed split."""
        plan = make_plan(self.trees.select(chunk), lattice)
        corners = None if grid is None else grid.edge_corners(plan.leaves)
        n_levels = SCORED_LEVELS if per_row else COUNTED_LEVELS
        splits = None if self.trees.divides_missing else level_splits(plan.trees, n_levels)
        if splits is not None:
            symmetric = SymmetricWalk(plan, splits, self.digits, self.shared_tests)
            return Prepared(plan.leaves, symmetric, corners)
        share = plan.shares(None if corners is None else corners.size > 0)
        alive = share > 0
        needed = alive & plan.leads_past_freed_split() if jumps_only else alive
        walk: Walk
        if self.trees.divides_missing:
            walk = PairWalk(plan, alive)
        elif self.is_shallow or (per_row and _bitmaps_pay(plan, share, needed)):
            walk = BitmapWalk(plan, needed, self.digits, self.shared_tests)
        elif not per_row and self._tiles_pay(plan, share):
            walk = TileWalk(plan, alive, self.tiling)
        else:
            walk = PairWalk(plan, alive)
        return Prepared(plan.leaves, walk, corners)

    def _tiles_pay(self, plan: Plan, share: Array) -> bool:
        """Unless most tiles would hold a single row, or making their lines would be most of the
        work."""
        inner = (plan.child >= 0) & (share > 0)
        steps = share.sum(where=inner)  # that a row takes
        lines = self.n_lines * plan.trees.n_trees / self.trees.n_trees
        return bool(steps > MIN_TILE_SHARE * max(int(np.count_nonzero(inner)), LINE_COST * lines))


def _bitmaps_pay(plan: Plan, share: Array, needed: Array) -> bool:
    """For a result of each row's own."""
    inner = plan.child >= 0
    tested = int(np.count_nonzero(plan.is_tested & needed))
    bitmaps = tested + TEST_COST * min(tested, len(plan.trees.feature) // 2)
    bitmaps += LEAF_COST * int(np.count_nonzero(needed.take(plan.leaf_states)))
    pairs = share.sum(where=inner) + LEAF_COST / 4 * share.take(plan.leaf_states).sum()
    return bool(bitmaps < PAIR_COST * pairs)
