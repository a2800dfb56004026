"""The shortcircuit computation of Panda, Riedewald and Fink, on arrays alone.

    trees       the ensemble over integer codes, and the meaning of a split
    plan        the states (node, freed features) that a set of summaries needs
    bitmaps     which rows reach each state, one bit a row (shallow trees)
    symmetric   the same from one test a level (CatBoost)
    tiles       the same without the bitmaps' empty stretches (counts in deep trees)
    pairs       the same as (state, row) pairs (the sparsest states)
    descent     how such pairs move, with a plan or without
    walks       the choice between the four, and the cut of the ensemble into chunks
    corners     each leaf's box on the grid, as terms of a running sum
    totals      sums over rows, from counts
    per_row     one result a row, from bitmaps (through byte_layout and byte_tables) or pairs
    scorers     the choice between that and two shorter ways
    dominance   a running sum read at scattered points

docs/architecture.md explains how they fit together.
"""

from treeexplore.engine.corners import Axis, Grid
from treeexplore.engine.dominance import dominated_sums
from treeexplore.engine.memory import release_scratch
from treeexplore.engine.plan import Summary
from treeexplore.engine.rows import CodedRows
from treeexplore.engine.scorers import DescendingScorer, choose_scorer, plain_scores
from treeexplore.engine.totals import Counter
from treeexplore.engine.trees import CodedTrees, split_levels
from treeexplore.engine.walks import Workspace

__all__ = [
    "Axis",
    "CodedRows",
    "CodedTrees",
    "Counter",
    "DescendingScorer",
    "Grid",
    "Summary",
    "Workspace",
    "choose_scorer",
    "dominated_sums",
    "plain_scores",
    "release_scratch",
    "split_levels",
]
