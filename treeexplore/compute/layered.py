"""What the evaluators share that are built on top of ``Shortcircuit``."""

from collections.abc import Iterable

import numpy as np

from treeexplore.arrays import Array, blocks
from treeexplore.compute.evaluator import Request
from treeexplore.data.column import Column
from treeexplore.engine import BLOCK_VALUES, Summary

MAX_BLOCK_ROWS = 1 << 14


def runs_within(n_rows: int, values_per_row: float, limits: Iterable[list[slice]]) -> list[slice]:
    """Even blocks of rows within the memory budget, and no longer than those of any ``limits``."""
    own = (runs[0].stop for runs in limits)
    most = max(1, int(min(BLOCK_VALUES / values_per_row, MAX_BLOCK_ROWS, *own)))
    n_blocks = -(-n_rows // most)
    n_blocks += n_blocks % 2 * (n_rows > MAX_BLOCK_ROWS // 4)  # so that two threads end together
    # Whole words, as the engine's own blocks are, so that those it has kept serve again.
    return blocks(n_rows, min(most, 64 * -(-n_rows // (64 * n_blocks))))


def crossed_points(request: Request, summary: Summary) -> tuple[dict[int, Column], Array]:
    """Every point of a summary's grid: each feature's value there, and (features, points) its
    place on each axis."""
    places = np.indices(request.shape(summary)).reshape(len(summary), -1)
    points = {f: request.axes[f].column.take(p) for f, p in zip(summary, places, strict=True)}
    return points, places
