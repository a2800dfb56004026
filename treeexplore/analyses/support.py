"""Where a slice's rows really lie: their weight at each grid point."""

import math
from collections.abc import Sequence
from functools import partial, reduce

import numpy as np

from treeexplore import work
from treeexplore.arrays import Array
from treeexplore.compute.evaluator import Evaluator, Part, group_totals
from treeexplore.compute.grids import GridAxis
from treeexplore.compute.sources import Source
from treeexplore.data.groups import Groups

Grid = Sequence[GridAxis]  # one axis for each feature of a summary


def supports(source: Source, grids: Sequence[Grid], groups: Groups) -> list[Array]:
    """For each grid, (groups, points...). A row counts at the point that stands for it."""
    with work.part(0):
        parts = source.run([partial(_task, grids)], groups)
        return reduce(lambda ours, theirs: list(map(np.add, ours, theirs)), parts)


def _task(grids: Sequence[Grid], _: Evaluator, part: Part, groups: Groups) -> list[Array]:
    table, member_of = part.table, groups.assign(part.table)

    def support(grid: Grid) -> Array:
        shape = tuple(map(len, grid))
        places = [axis.locate(table.column(table.position(axis.column.type.name))) for axis in grid]
        cell = np.ravel_multi_index(places, shape, mode="clip") + 1
        cell[np.min(places, axis=0) < 0] = 0  # no point stands for these rows
        totals = group_totals(member_of, part.weights, len(groups), cell, math.prod(shape) + 1)
        return totals[:, 1:].reshape(-1, *shape)

    return list(work.in_parallel(support, grids, threaded=table.n_rows > 4096))
