"""Three ways to each row's score at each grid point."""

import math
import threading
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from treeexplore.arrays import Array, blocks
from treeexplore.engine import routes
from treeexplore.engine.corners import Axis
from treeexplore.engine.memory import BLOCK_VALUES, release_scratch
from treeexplore.engine.per_row import PlannedSums, kept_sums
from treeexplore.engine.plan import Summary
from treeexplore.engine.routes import Route
from treeexplore.engine.rows import CodedRows, even_runs
from treeexplore.work import in_parallel

Scores = Callable[[Array, Array], Array]


class Scorer(NamedTuple):
    """``scores(positions, start)`` gives (outputs, points..., rows): the leaves that some rows
    reach, added to their (outputs, rows or 1) ``start``. It is valid until the thread's next."""

    scores: Scores
    runs: list[slice]  # of the rows that it was made for, each within the memory budget
    is_worth_threads: bool = False
    is_exponential: bool = False  # the scores are given as exp(rate * score)


def score(
    rows: CodedRows,
    which: Array,
    summary: Summary,
    axes: Mapping[int, Axis],
    *,
    rate: float = 0.0,
    largest_start: float = 0.0,
    n_values: int = 1,
    once: bool = False,
) -> Scorer:
    """Prepare to score the rows at some positions. A ``rate`` says that exponentials would serve
    as well, and ``n_values`` how many numbers the caller will hold for each row."""
    workspace, trees = rows.workspace, rows.workspace.trees
    route = routes.for_scores(trees, summary, axes, len(which), once=once)
    if route is Route.DESCENT:
        size = math.prod(axes[f].size for f in summary) * (trees.n_outputs + len(rows.codes))
        # Long runs, since each reads all the nodes. The threads share out the trees.
        runs = blocks(len(which), max(1, BLOCK_VALUES // max(size, n_values)))
        return Scorer(_by_descent(rows, [axes[f] for f in summary]), runs)
    rate = rate if routes.may_multiply(trees, summary, rate, largest_start) else 0.0
    if route is Route.JUMPS:
        axis = axes[summary[0]]
        n_codes = trees.missing_code[axis.channels].max(initial=0) + 1
        every = {summary[0]: Axis.of(axis.channels, np.arange(n_codes)[None])}
        plain_scores(rows, which)
        sums = kept_sums(workspace, summary, every, rate)
        scores = _by_jumps(rows, sums, axis)
    else:
        sums = (PlannedSums if summary else kept_sums)(workspace, summary, axes, rate)
        scores = _by_corners(rows, sums)
    runs = even_runs(len(which), min(sums.most_rows, BLOCK_VALUES // n_values))
    is_long = len(which) * sums.row_cost > routes.THREADED_LOOKUPS
    return Scorer(scores, runs, is_long, bool(sums.arithmetic.rate))


def plain_scores(rows: CodedRows, wanted: Array) -> Array:
    """(outputs, wanted) the sum of the leaves that some rows reach. ``rows`` keeps them."""
    if rows.plain is None:
        rows.plain = np.full((rows.workspace.trees.n_outputs, rows.n_rows), np.nan)
    plain = rows.plain
    if len(new := wanted[np.isnan(plain[0].take(wanted))]):
        scorer = score(rows, new, (), {})

        def fill(run: slice) -> None:
            plain[:, new[run]] = scorer.scores(new[run], np.zeros((1, 1)))

        list(in_parallel(fill, scorer.runs, threaded=scorer.is_worth_threads))
        release_scratch()
    return plain.take(wanted, axis=1)


def _by_corners(rows: CodedRows, sums: PlannedSums) -> Scores:
    memory = threading.local()

    def scores(which: Array, start: Array) -> Array:
        return np.moveaxis(sums.of(rows.block(which), start, memory)[..., : len(which)], -2, 0)

    return scores


def _by_jumps(rows: CodedRows, jumps: PlannedSums, axis: Axis) -> Scores:
    """A row's curve passes through its plain score at its own code, so the jumps between the codes
    give the rest of it. The plain scores are found once, for all features."""
    arithmetic, memory = jumps.arithmetic, threading.local()

    def scores(which: Array, start: Array) -> Array:
        plain = arithmetic.carried(plain_scores(rows, which) + start)
        if not len(axis.channels):
            return plain[:, None]
        block, (wanted,) = rows.block(which), axis.codes
        curves = jumps.of(block, np.zeros(1), memory)
        own = curves[block.codes[axis.channels[0]], :, np.arange(len(which))]
        shift, curves = arithmetic.subtract(plain, own.T), curves[..., : len(which)]
        # In place: the wanted codes ascend, so a line is read before it is overwritten.
        for point, code in enumerate(wanted.tolist()):
            arithmetic.add(curves[code], shift, out=curves[point])
        return curves[: len(wanted)].swapaxes(0, 1)

    return scores


def _by_descent(rows: CodedRows, axes: list[Axis]) -> Scores:
    """Each row goes down the trees once for each point, which needs no plan."""
    shape = [axis.size for axis in axes]

    def scores(which: Array, start: Array) -> Array:
        codes = np.tile(rows.codes.take(which, axis=1), math.prod(shape))
        for axis, place in zip(axes, np.indices(shape), strict=True):
            codes[axis.channels] = np.repeat(axis.codes[:, place.ravel()], len(which), axis=1)
        sums = rows.workspace.descend(codes)[0]
        sums = np.add(sums.reshape(len(sums), -1, len(which)), start[:, None], order="C")
        return np.reshape(sums, (-1, *shape, len(which)))

    return scores
