"""Every rule that chooses between two ways to one result. docs/architecture.md lists the routes.

A rule reads only the model and the request, never what ran before, so a repeated call takes the
same route and gives the same bits. The costs were measured with ``make bench``.
"""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from enum import Enum

import numpy as np

from treeexplore.arrays import Array
from treeexplore.engine.corners import Axis
from treeexplore.engine.plan import Plan, Summary
from treeexplore.engine.trees import CodedTrees

SMALL_TREE_NODES = 1024  # up to here, whole bitmaps always win
GROUP_COST = 2000  # turning one group's counts into curves, as so many more rows to count
NODE_COST = 35  # planning a node, in units of moving one row down one level
MAX_PLANNED_COPIES = 6  # summaries that are planned together repeat a node about so often
PAIR_COST = 300  # moving a pair one level, in units of carrying a row's bit through one state
LEAF_COST = 12  # reading that bit at one leaf state, for a result of the row's own
FEW_CODES = 260  # as histogram boosters have
MAX_EXPONENT = 700  # float64 ends at exp(709)
THREADED_LOOKUPS = 1 << 21  # below this, threads only wait for each other
COUNTED_LEVELS = range(1, 11)  # of symmetric trees, whose table has 3 ** levels entries
SCORED_LEVELS = range(4, 9)  # with fewer, a PackedLayout fits several trees into a byte
# Nodes in a chunk of (shallow, deep) trees. Counting goes by the order of the lattice, since a
# higher one has more states a node. Deep trees have few rows at a state.
COUNTED_CHUNK_NODES = (16384, 6144, 2048), (131072, 32768, 8192)
SCORED_CHUNK_NODES = 32768, 131072


class Route(Enum):
    COUNTING = "means from the rows at each leaf state"
    SCORING = "means from each row's own results"
    DESCENT = "each row down the trees, once a point"
    JUMPS = "each row's plain score, and the jumps of its curve"
    CORNERS = "each row's sum over the corners of all its leaves"
    SYMMETRIC = "one bitmap for each level of a symmetric tree"
    BITMAPS = "one bitmap for each state"
    TILES = "only the filled tiles of each bitmap"
    PAIRS = "(state, row) pairs"
    PRODUCTS = "tables of exponentials, multiplied"
    FAMILIES = "leaves that share no row, numbered within a byte"
    KEPT_TABLES = "byte tables made once for all blocks"
    KEPT_BLOCKS = "blocks of rows kept for the next call"
    KEPT_PLANS = "plans kept for the next call"


_Steering = tuple[Collection[Route], Collection[Route], list[Route]]
_steering = ContextVar[_Steering | None]("treeexplore_routes", default=None)


@contextmanager
def steered(force: Collection[Route] = (), avoid: Collection[Route] = ()) -> Iterator[list[Route]]:
    """For tests and benchmarks: overrule the costs wherever the result stays right. Gives a list
    that grows by each route taken. What was kept from an earlier call is not made again."""
    taken: list[Route] = []
    token = _steering.set((force, avoid, taken))
    try:
        yield taken
    finally:
        _steering.reset(token)


def takes(route: Route, pays: bool = True) -> bool:
    """Whether to take a route that is possible, but not the only one."""
    force, avoid, taken = _steering.get() or ((), (), [])
    if is_taken := route in force or (pays and route not in avoid):
        taken.append(route)
    return is_taken


def _first(pays: Mapping[Route, bool]) -> Route:
    """Of the possible routes, the first that pays, or else the last."""
    force, avoid, taken = _steering.get() or ((), (), [])
    allowed = [r for r in pays if r in force] or [r for r in pays if r not in avoid] or list(pays)
    taken.append(route := next((r for r in allowed if pays[r]), allowed[-1]))
    return route


def for_means(
    trees: CodedTrees,
    summaries: Sequence[Summary],
    axes: Mapping[int, Axis],
    n_rows: int,
    n_memberships: int,
    n_groups: int,
) -> Route:
    """For means of the raw score. Many groups, small or overlapping, favour scoring."""
    n_cells = sum(math.prod(len(axes[f].inverse) for f in summary) for summary in summaries)
    counting = n_memberships + GROUP_COST * (n_groups - 1)  # in units of counting one row
    scoring = n_rows * (4 + 0.3 * len(summaries) + n_cells / 200)
    reads = trees.n_trees * (trees.value.shape[1] - 1) / 2  # of further outputs, for each row
    pays = scoring >= counting and not _descent_pays(trees, summaries, axes, n_rows, reads)
    return _first({Route.COUNTING: pays, Route.SCORING: True})


def for_scores(
    trees: CodedTrees, summary: Summary, axes: Mapping[int, Axis], n_rows: int, *, once: bool
) -> Route:
    """Plain scores, which jumps need first, do not pay for rows that are scored only ``once``."""
    pays = {}
    if not trees.divides_missing:
        # With nothing freed, a plan of deep trees would be the same descent.
        is_plain = not summary and not is_shallow(trees)
        pays[Route.DESCENT] = is_plain or _descent_pays(trees, [summary], axes, n_rows, 0)
    # Jumps are measured from a row's own value, so huge leaves there would spoil the rest.
    if len(summary) == 1 and len((axis := axes[summary[0]]).channels) <= 1 and len(trees.limbs) < 2:
        n_codes = trees.missing_code[axis.channels].sum()
        pays[Route.JUMPS] = not once and n_codes <= max(FEW_CODES, 2 * axis.size)
    return _first({**pays, Route.CORNERS: True})


def for_walk(plan: Plan, share: Array, needed: Array, *, shallow: bool, per_row: bool) -> Route:
    """For a chunk that is not symmetric, given the (states,) ``share`` of the rows at each state
    and whether it is ``needed``. Only pairs can carry a part of a row."""
    if plan.trees.divides_missing:
        return _first({Route.PAIRS: True})
    if not per_row:
        return _first({Route.BITMAPS: shallow, Route.TILES: True, Route.PAIRS: False})
    pays = shallow or _bitmaps_pay(plan, share, needed)
    return _first({Route.BITMAPS: pays, Route.PAIRS: True})


def may_multiply(trees: CodedTrees, summary: Summary, rate: float, largest_start: float) -> bool:
    """Whether sums can be carried as ``exp(rate * sum)``. On the way to its sum, a row can hold one
    leaf of each tree for each corner of a box, and that must not overflow."""
    if not rate or len(trees.limbs) > 1:
        return False
    reach = (2 ** len(summary) + 1) * trees.largest_sum + largest_start
    return bool(abs(rate) * reach < MAX_EXPONENT)


def is_shallow(trees: CodedTrees) -> bool:
    sizes = np.diff(trees.starts)
    return bool(np.average(sizes, weights=sizes) <= SMALL_TREE_NODES)


def _descent_pays(
    trees: CodedTrees, wanted: Sequence[Summary], axes: Mapping[int, Axis], n_rows: int, more: float
) -> bool:
    """Whether the rows are so few that planning would be most of the work."""
    n_points = sum(math.prod(axes[f].size for f in summary) for summary in wanted)
    steps = np.log2(np.diff(trees.starts) + 1).sum() + len(trees.is_set) / 4  # the row is copied
    planning = NODE_COST * len(trees.feature) * min(len(wanted), MAX_PLANNED_COPIES)
    return bool(n_rows * n_points * (steps + more) < planning) and not trees.divides_missing


def _bitmaps_pay(plan: Plan, share: Array, needed: Array) -> bool:
    tested = int(np.count_nonzero(plan.is_tested & needed))
    bitmaps = tested + min(tested, len(plan.trees.feature) // 2)  # states, and distinct splits
    bitmaps += LEAF_COST * int(np.count_nonzero(needed.take(plan.leaf_states)))
    pairs = share.sum(where=plan.child >= 0) + LEAF_COST / 4 * share.take(plan.leaf_states).sum()
    return bool(bitmaps < PAIR_COST * pairs)
