"""Orders the columns to reduce edge crossings."""

import numpy as np

from treeexplore.arrays import Array
from treeexplore.dominance import dominated_sums
from treeexplore.trace.layout import TraceLayout

MOVED_COLUMNS = 16  # about a screenful; the rest keep their order
CELL_PARTS = 4
SWEEPS = 4


def count_crossings(layout: TraceLayout, columns: list[int]) -> int:
    """The pairs of edges that cross between two levels. Edges that meet at an end do not."""
    child, top, bottom = layout.edges(columns)
    if not len(child):
        return 0
    level = layout.depth[child] * (len(columns) + 1.0)  # sets the levels apart on both sides
    p = np.unique(level + top, return_inverse=True)[1]
    q = np.unique(-level - bottom, return_inverse=True)[1]
    return int(dominated_sums(p + 1, q + 1, np.ones(len(p)), p, q).sum())


def fewer_crossings(layout: TraceLayout, columns: list[int]) -> list[int]:
    """Move each column in turn to its best place, judged on a coarse grid. Never makes it worse."""
    moved = columns[:MOVED_COLUMNS]
    child, top, bottom = layout.edges(moved)
    size = CELL_PARTS * len(moved)
    edges = np.zeros((layout.depth.max(initial=0) + 1, size, size))
    cells = (layout.depth[child], (CELL_PARTS * top).astype(int), (CELL_PARTS * bottom).astype(int))
    np.add.at(edges, cells, 1)

    def cost(order: list[int]) -> float:
        place: Array = (CELL_PARTS * np.array(order)[:, None] + np.arange(CELL_PARTS)).ravel()
        table = edges[:, place][:, :, place[::-1]]
        return float((table[:, 1:, 1:] * table.cumsum(axis=1).cumsum(axis=2)[:, :-1, :-1]).sum())

    order = list(range(len(moved)))
    for _ in range(SWEEPS):
        before = order
        for column in before:
            rest = [other for other in order if other != column]
            options = [[*rest[:i], column, *rest[i:]] for i in range(len(order))]
            order = min([order, *options], key=cost)
        if order == before:
            break
    found = [moved[i] for i in order] + columns[len(moved) :]
    return min(columns, found, key=lambda option: count_crossings(layout, option))
