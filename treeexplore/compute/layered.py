"""What the evaluators share that are built on top of ``Shortcircuit``."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from treeexplore.arrays import Array, blocks
from treeexplore.compute.evaluator import Evaluator, Part, Request, Result, RowScorer
from treeexplore.data.column import Column
from treeexplore.engine import BLOCK_VALUES, Summary

MAX_BLOCK_ROWS = 1 << 14


class Layered(Evaluator):
    method = "shortcircuit"

    @abstractmethod
    def scorer(self, part: Part, request: Request, summary: Summary, rows: Array) -> RowScorer:
        """For any of these rows, of which there must be some."""

    def score_blocks(
        self,
        part: Part,
        request: Request,
        summary: Summary,
        rows: Array,
        use: Callable[[slice, Array], Result],
    ) -> Iterator[Result]:
        if len(rows):
            yield from self.scorer(part, request, summary, rows).in_blocks(rows, use)


def runs_within(n_rows: int, values_per_row: float, limits: Iterable[list[slice]]) -> list[slice]:
    """Even blocks of rows within the memory budget, and no longer than those of any ``limits``."""
    own = (runs[0].stop for runs in limits)
    most = max(1, int(min(BLOCK_VALUES / values_per_row, MAX_BLOCK_ROWS, *own)))
    n_blocks = -(-n_rows // most)
    n_blocks += n_blocks % 2 * (n_rows > MAX_BLOCK_ROWS // 4)  # so that two threads end together
    return blocks(n_rows, -(-n_rows // n_blocks))


def crossed_points(request: Request, summary: Summary) -> tuple[dict[int, Column], Array]:
    """Every point of a summary's grid: each feature's value there, and (features, points) its
    place on each axis."""
    places = np.indices(request.shape(summary)).reshape(len(summary), -1)
    points = {f: request.axes[f].column.take(p) for f, p in zip(summary, places, strict=True)}
    return points, places
