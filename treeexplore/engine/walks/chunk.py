"""A run of trees, planned and ready to be walked."""

from typing import NamedTuple

from treeexplore.arrays import Array
from treeexplore.engine import routes
from treeexplore.engine.corners import EdgeCorners, Grid
from treeexplore.engine.plan import Lattice, Leaves, make_plan
from treeexplore.engine.routes import Route
from treeexplore.engine.walks.bitmaps import BitmapWalk
from treeexplore.engine.walks.pairs import PairWalk
from treeexplore.engine.walks.symmetric import SymmetricWalk, level_splits
from treeexplore.engine.walks.tiles import TileWalk
from treeexplore.engine.workspace import Workspace


class Chunk(NamedTuple):
    leaves: Leaves
    corners: EdgeCorners | None
    walk: BitmapWalk | SymmetricWalk | TileWalk | PairWalk


def plan_chunk(
    workspace: Workspace,
    trees: Array,
    lattice: Lattice,
    grid: Grid | None,
    *,
    per_row: bool = False,
    jumps_only: bool = False,
) -> Chunk:
    """Without a grid, the walk serves any grid. With ``jumps_only``, it may leave out the leaves
    that are below no freed split."""
    plan = make_plan(workspace.trees.select(trees), lattice)
    corners = None if grid is None else grid.edge_corners(plan.leaves)
    splits = level_splits(plan.trees, routes.SCORED_LEVELS if per_row else routes.COUNTED_LEVELS)
    if splits is not None and not plan.trees.divides_missing and routes.takes(Route.SYMMETRIC):
        return Chunk(plan.leaves, corners, SymmetricWalk(plan, splits, workspace.digits))
    share = plan.shares(None if corners is None else corners.size > 0)
    alive = share > 0
    needed = alive & plan.leads_past_freed_split() if jumps_only else alive
    route = routes.for_walk(plan, share, needed, shallow=workspace.is_shallow, per_row=per_row)
    if route is Route.BITMAPS:
        return Chunk(plan.leaves, corners, BitmapWalk(plan, needed, workspace.digits))
    if route is Route.TILES:
        return Chunk(plan.leaves, corners, TileWalk(plan, alive, workspace.tiling))
    return Chunk(plan.leaves, corners, PairWalk(plan, alive))
