"""The shortcircuit computation of Panda, Riedewald and Fink, on integer codes alone.

This module is the only door. ``count`` gives means over groups of rows, and ``score`` gives each
row's own results. docs/architecture.md has the words and a worked example.

    trees, workspace    the ensemble over codes, and what all computations on it share
    rows, block         coded rows; a block of them, with digits, split_bitmaps and tiled_block
    routes              every rule that chooses between two ways to one result
    plan                the states (node, freed features) that some summaries need
    walks/              which rows reach each state
    corners, limbs      each leaf's box on the grid, as terms of a running sum
    counting, totals    the rows at each leaf state, and the means that follow
    scoring, per_row    one result a row, through byte_layout and byte_tables
"""

from treeexplore.engine.corners import Axis
from treeexplore.engine.counting import CountPlan, count
from treeexplore.engine.memory import BLOCK_VALUES, release_scratch
from treeexplore.engine.plan import Summary
from treeexplore.engine.routes import Route, for_means, steered
from treeexplore.engine.rows import CodedRows
from treeexplore.engine.scoring import plain_scores, score
from treeexplore.engine.trees import CodedTrees, split_levels
from treeexplore.engine.walks.symmetric import level_splits
from treeexplore.engine.workspace import Workspace

__all__ = [
    "BLOCK_VALUES",
    "Axis",
    "CodedRows",
    "CodedTrees",
    "CountPlan",
    "Route",
    "Summary",
    "Workspace",
    "count",
    "for_means",
    "level_splits",
    "plain_scores",
    "release_scratch",
    "score",
    "split_levels",
    "steered",
]
