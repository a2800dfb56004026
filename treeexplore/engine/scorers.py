"""Three ways to each row's score at each grid point, and the choice between them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

import numpy as np

from treeexplore.arrays import Array, blocks
from treeexplore.engine.byte_tables import Arithmetic
from treeexplore.engine.corners import Axis
from treeexplore.engine.memory import release_scratch
from treeexplore.engine.per_row import PlannedSums
from treeexplore.engine.plan import Summary
from treeexplore.engine.rows import CodedRows, even_runs
from treeexplore.engine.walks import Workspace
from treeexplore.work import in_parallel

BLOCK_VALUES = 1 << 22
THREADED_LOOKUPS = 1 << 21  # below this, threads only wait for each other
FEW_CODES = 260  # as histogram boosters have
NODE_COST = 35  # planning a node, in units of moving one row down one level
COUNTING_POINTS, SCORING_POINTS = 1.5, 3  # walking a plan of deep trees, as so many descents
MAX_PLANNED_COPIES = 6  # summaries that are planned together repeat a node about so often


class Scorer(ABC):
    arithmetic = Arithmetic()  # how the scores are carried
    n_targets = 1  # values that it holds for each row
    row_cost = np.inf  # in look-ups, if known

    def __init__(self, rows: CodedRows) -> None:
        self._rows = rows

    def runs(self, n_rows: int, n_values: float = 0) -> list[slice]:
        """Blocks of rows small enough for their scores, or for ``n_values`` a row."""
        return even_runs(n_rows, BLOCK_VALUES / max(self.n_targets, n_values))

    def is_worth_threads(self, n_rows: int) -> bool:
        return bool(n_rows * self.row_cost > THREADED_LOOKUPS)

    def _adopt(self, sums: PlannedSums) -> PlannedSums:
        self.arithmetic, self.n_targets, self.row_cost = (
            sums.arithmetic,
            sums.n_targets,
            sums.row_cost,
        )
        return sums

    @abstractmethod
    def scores(self, which: Array, start: Array) -> Array:
        """(outputs, points..., rows), valid until this thread's next."""


class PlannedScorer(Scorer):
    def __init__(
        self,
        rows: CodedRows,
        largest_start: float,
        summary: Summary,
        axes: Mapping[int, Axis],
        rate: float,
    ) -> None:
        super().__init__(rows)
        self._sums = self._adopt(PlannedSums(rows.workspace, summary, axes, largest_start, rate))

    def scores(self, which: Array, start: Array) -> Array:
        sums = self._sums.of(self._rows.block(which), start)
        return np.moveaxis(sums[..., : len(which)], -2, 0)


class CurveScorer(Scorer):
    """For one feature with few codes, at much less work.

    A row's curve passes through its plain prediction at its own code, so the jumps between the
    codes give the rest of it. The plain predictions are found once, for all features.
    """

    def __init__(
        self, rows: CodedRows, largest_start: float, feature: int, axis: Axis, rate: float
    ) -> None:
        super().__init__(rows)
        self._axis, trees = axis, rows.workspace.trees
        n_codes = trees.missing_code[axis.channels].max(initial=0) + 1
        every = {feature: Axis.of(axis.channels, np.arange(n_codes)[None])}
        self._jumps = self._adopt(
            PlannedSums(rows.workspace, (feature,), every, largest_start, rate, jumps_only=True)
        )

    @staticmethod
    def suits(workspace: Workspace, axis: Axis) -> bool:
        n_codes = workspace.trees.missing_code[axis.channels].sum()
        return len(axis.channels) <= 1 and n_codes <= max(FEW_CODES, 2 * axis.size)

    def scores(self, which: Array, start: Array) -> Array:
        plain = plain_scores(self._rows, which) + start
        plain = self.arithmetic.carried(plain)
        if not len(self._axis.channels):
            return plain[:, None]
        block, (wanted,) = self._rows.block(which), self._axis.codes
        curves = self._jumps.of(block, np.zeros(1))
        own = curves[block.codes[self._axis.channels[0]], :, np.arange(len(which))]
        shift, curves = self.arithmetic.subtract(plain, own.T), curves[..., : len(which)]
        # In place: the wanted codes ascend, so a line is read before it is overwritten.
        for point, code in enumerate(wanted.tolist()):
            self.arithmetic.add(curves[code], shift, out=curves[point])
        return curves[: len(wanted)].swapaxes(0, 1)


class DescendingScorer(Scorer):
    """Sends each row down the trees once for each point. It needs no plan, so it is the quickest
    for a few rows or points in a large model."""

    def __init__(self, rows: CodedRows, summary: Summary, axes: Mapping[int, Axis]) -> None:
        super().__init__(rows)
        self._axes = [axes[feature] for feature in summary]
        n_points = math.prod(axis.size for axis in self._axes)
        self.n_targets = n_points * (rows.workspace.trees.n_outputs + len(rows.codes))

    def runs(self, n_rows: int, n_values: float = 0) -> list[slice]:
        """Long ones, since each reads all the nodes. The threads share out the trees."""
        return blocks(n_rows, max(1, int(BLOCK_VALUES / max(self.n_targets, n_values))))

    def is_worth_threads(self, n_rows: int) -> bool:
        return False

    @staticmethod
    def suits(
        workspace: Workspace,
        n_rows: int,
        summaries: Sequence[Summary],
        axes: Mapping[int, Axis],
        *,
        per_row: bool,
    ) -> bool:
        trees = workspace.trees
        n_points = sum(math.prod(axes[f].size for f in summary) for summary in summaries)
        depth = np.log2(np.diff(trees.starts) + 1).sum()
        steps = n_points * (depth + len(trees.is_set) / 4)  # the row is copied, too
        if not per_row:  # counting would not read each output's value for each row
            steps += n_points * trees.n_trees * (trees.value.shape[1] - 1) / 2
        if not workspace.is_shallow:
            steps -= depth * (SCORING_POINTS if per_row else COUNTING_POINTS)
        planning = NODE_COST * len(trees.feature) * min(len(summaries), MAX_PLANNED_COPIES)
        # A row that is divided at its gaps takes far more steps than these.
        return bool(n_rows * steps < planning) and not trees.divides_missing

    def scores(self, which: Array, start: Array) -> Array:
        shape = [axis.size for axis in self._axes]
        codes = np.tile(self._rows.codes.take(which, axis=1), math.prod(shape))
        for axis, place in zip(self._axes, np.indices(shape), strict=True):
            codes[axis.channels] = np.repeat(axis.codes[:, place.ravel()], len(which), axis=1)
        sums = self._rows.workspace.descend(codes)[0]
        sums = np.add(sums.reshape(len(sums), -1, len(which)), start[:, None], order="C")
        return np.reshape(sums, (-1, *shape, len(which)))


def choose_scorer(
    rows: CodedRows,
    which: Array,
    summary: Summary,
    axes: Mapping[int, Axis],
    *,
    largest_start: float,
    rate: float,
    is_one_off: bool,
) -> Scorer:
    """Finding the plain predictions first does not pay for a curve that ``is_one_off``."""
    if DescendingScorer.suits(rows.workspace, len(which), [summary], axes, per_row=True):
        return DescendingScorer(rows, summary, axes)
    if len(summary) == 1 and not is_one_off and CurveScorer.suits(rows.workspace, axes[summary[0]]):
        plain_scores(rows, which)
        return CurveScorer(rows, largest_start, summary[0], axes[summary[0]], rate)
    return PlannedScorer(rows, largest_start, summary, axes, rate)


def plain_scores(rows: CodedRows, wanted: Array) -> Array:
    """(outputs, wanted) the sum of the leaves that some rows reach. ``rows`` keeps them."""
    n_outputs = rows.workspace.trees.n_outputs
    if rows.plain is None:
        rows.plain = np.full((n_outputs, rows.n_rows), np.nan)
    new = wanted[np.isnan(rows.plain[0].take(wanted))]
    if len(new):
        scorer = choose_scorer(rows, new, (), {}, largest_start=0, rate=0, is_one_off=True)
        runs = [new[run] for run in scorer.runs(len(new))]
        threaded = scorer.is_worth_threads(len(new))
        found = in_parallel(
            lambda run: scorer.scores(run, np.zeros((1, 1))).copy(), runs, threaded=threaded
        )
        for run, scores in zip(runs, found, strict=True):
            rows.plain[:, run] = scores
        release_scratch()
    return rows.plain.take(wanted, axis=1)
