"""Cuts an ensemble into chunks that fit the cache, and picks the cheaper walk for each."""

from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from treeexplore.arrays import Array, offsets
from treeexplore.engine.bitmaps import BitmapWalk
from treeexplore.engine.block import Digits
from treeexplore.engine.corners import EdgeCorners, Grid
from treeexplore.engine.pairs import PairWalk
from treeexplore.engine.plan import Lattice, Leaves, Plan, make_plan
from treeexplore.engine.split_bitmaps import Tests
from treeexplore.engine.trees import CodedTrees

Walk = BitmapWalk | PairWalk

SMALL_TREE_NODES = 1024  # up to here, bitmaps always win
# Measured costs for one row, in units of carrying its bit through one state.
PAIR_COST = 500  # moving a pair one level, allowing for uneven splits, which make paths longer
TEST_COST = 1  # making its bit in one test's bitmap
LEAF_COST = 12  # reading its bit at one leaf state, for a result of its own
MAX_SHARED_TESTS = 1 << 15


class Prepared(NamedTuple):
    leaves: Leaves
    walk: Walk
    corners: EdgeCorners | None


class Ensemble:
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

    def every_nth_tree(self, first: int, n: int) -> "Ensemble":
        """A share of the trees, which reads the same blocks of rows."""
        share = Ensemble(self.trees.select(np.arange(first, self.trees.n_trees, n)))
        share.shared_tests = self.shared_tests
        return share

    def chunks(self, n_nodes: int, trees: Array | None = None) -> list[Array]:
        """Runs of all or some trees with about ``n_nodes`` nodes, or more if they are deep."""
        trees = np.arange(self.trees.n_trees) if trees is None else trees
        starts = offsets(np.diff(self.trees.starts)[trees])
        n_chunks = -(-starts[-1] // (n_nodes if self.is_shallow else 4 * n_nodes))
        n_chunks += n_chunks % 2 * (n_chunks > 1)  # so that the last one does not run alone
        middles = (starts[1:] + starts[:-1]) / 2
        ends = np.searchsorted(middles, np.linspace(0, starts[-1], n_chunks + 1))
        return [trees[first:last] for first, last in pairwise(np.unique(ends))]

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
        share = plan.shares(None if corners is None else corners.size > 0)
        alive = share > 0
        needed = alive & plan.leads_past_freed_split() if jumps_only else alive
        walk: Walk
        if self.trees.divides_missing or not (
            self.is_shallow or _bitmaps_pay(plan, share, needed, per_row)
        ):
            walk = PairWalk(plan, alive)
        else:
            walk = BitmapWalk(plan, needed, self.digits, self.shared_tests)
        return Prepared(plan.leaves, walk, corners)


def _bitmaps_pay(plan: Plan, share: Array, needed: Array, per_row: bool) -> bool:
    inner = plan.child >= 0
    tested = int(np.count_nonzero(inner & ~plan.freed & needed))
    bitmaps = tested + TEST_COST * min(tested, len(plan.leaves.trees.feature) // 2)
    pairs = PAIR_COST * share.sum(where=inner)
    if per_row:
        bitmaps += LEAF_COST * int(np.count_nonzero(needed.take(plan.leaf_states)))
        pairs += LEAF_COST * PAIR_COST / 4 * share.take(plan.leaf_states).sum()
    return bool(bitmaps < pairs)
