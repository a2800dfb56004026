"""Forests that split on columns made from several features: ratios, PCA, target statistics.

A feature that feeds no such column takes the plain path. For one that does, the trees that never
test its mixed columns still do, and the others are scored once for each distinct point, with
only those columns coded anew.
"""

import math
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from treeexplore import engine, work
from treeexplore.arrays import Array, blocks
from treeexplore.compute.by_kind import LEVELS, ByKind, sums_by_kind
from treeexplore.compute.evaluator import Part, Request, RowScorer, TreeEvaluator
from treeexplore.compute.layered import crossed_points, runs_within
from treeexplore.compute.moments import Moments
from treeexplore.compute.shortcircuit import Shortcircuit, on_asked_points
from treeexplore.data.column import Column
from treeexplore.engine import CodedRows, Summary, Workspace
from treeexplore.model.binding import Binding
from treeexplore.model.node_table import NodeTable, Output

STACKED_ROWS = 1 << 16  # rows times points that go through the steps and the trees at a time
TRIAL_ROWS = 2048
KEPT_DIVISIONS = 4


class _Division(NamedTuple):
    """The trees that test some channels, and the rest."""

    affected: Workspace  # reads only the channels in `reads`, numbered afresh
    reads: Array
    others: Workspace | None


class Recoding(TreeEvaluator):
    forest: NodeTable

    def __init__(self, forest: NodeTable, binding: Binding) -> None:
        self.forest, self.binding, self._plain = forest, binding, Shortcircuit(forest, binding)
        self.outputs, self.is_classifier = forest.outputs, forest.is_classifier
        self._divisions: dict[bytes, _Division] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Recoding, (self.forest, self.binding), {"model_name": self.model_name}

    def check(self, part: Part) -> None:
        self._plain.check(part)

    def is_linear(self, output: Output) -> bool:
        return False  # no one pass of counting serves every feature

    def members(self) -> dict[Hashable, Any]:
        return self._plain.members()

    def plain_sum(self) -> tuple[Any, frozenset[int]]:
        return self._plain.plain_sum()

    def score_at(
        self, part: Part, values: Mapping[int, Column], rows: Array, output: Output
    ) -> Array:
        if not (values and len(rows)):
            return self._plain.score_at(part, {}, rows, output)
        coder, table = self.forest.coder, part.table
        codes = coder.recode(self._plain.coded(part).codes, self.binding, table, rows, values)
        if self._is_guessed(values):
            every = coder.derived_channels
            codes[every] = coder.code_rows(self.binding, table, rows, every, values)
        sums = engine.plain_scores(CodedRows(self._plain.workspace, codes), np.arange(len(rows)))
        return self.forest.finish(sums, output, self._plain.offset(part, rows))

    def scorer(self, part: Part, request: Request, summary: Summary, rows: Array) -> RowScorer:
        varied = self._varied(part, request, summary, rows)
        if not len(varied):
            return self._plain.scorer(part, request, summary, rows)
        forest, coded, shape = self.forest, self._plain.coded(part), request.shape(summary)
        axes, division = self._plain.coded_axes(request, summary), self._divide(varied)
        affected = self._affected_sums(part, request, summary, varied, division)
        others = None
        if division.others is not None:
            others = engine.score(coded.on(division.others), rows, summary, axes, once=True)

        def score(some: Array) -> Array:
            sums = affected(some).reshape(-1, *shape, len(some))
            if others is not None:
                own = others.scores(some, np.zeros((len(sums), 1)))
                sums += on_asked_points(own, 1, [axes[f] for f in summary])
            return forest.finish(sums, request.output, self._plain.offset(part, some))

        runs = runs_within(
            len(rows), len(self.outputs) * math.prod(shape), [others.runs] if others else []
        )
        return RowScorer(score, runs, len(runs) > 1)

    def _moments(
        self, part: Part, member_of: Array, n_rows: Array, request: Request
    ) -> list[Moments]:
        rows = np.flatnonzero((member_of >= 0).any(axis=0))
        plain = [s for s in request.summaries if not len(self._varied(part, request, s, rows))]
        mixed = [s for s in request.summaries if s not in plain]
        found: dict[Summary, Moments] = {}
        for summaries, compute in ((plain, self._plain._moments), (mixed, super()._moments)):
            if summaries:
                own = replace(request, summaries=tuple(summaries))
                with work.part(0.95 if summaries is mixed else 0.05 if mixed else 1):
                    found |= dict(
                        zip(summaries, compute(part, member_of, n_rows, own), strict=True)
                    )
        return [found[summary] for summary in request.summaries]

    def _is_guessed(self, features: Any) -> bool:
        return self.forest.derived is not None and not self.forest.derived.guessed.isdisjoint(
            features
        )

    def _varied(self, part: Part, request: Request, summary: Summary, rows: Array) -> Array:
        """The channels whose codes depend on both the row and the point. Where the steps' columns
        were found by trial, this grid is tried too, and if it moves any other, they all count."""
        coder = self.forest.coder
        varied, every = coder.mixed_channels(summary), coder.derived_channels
        if len(varied) == len(every) or not (len(rows) and self._is_guessed(summary)):
            return varied
        points, places = crossed_points(request, summary)
        n_points, rng = places.shape[1], np.random.default_rng(0)
        n_each = min(len(rows), max(2, TRIAL_ROWS // n_points))
        point = np.repeat(np.arange(n_points), n_each)[: 1 << 20]
        tried = np.resize(rng.choice(rows, min(len(rows), len(point)), replace=False), len(point))
        expected = self._plain.coded(part).codes.take(tried, axis=1)
        for axis, place in zip(
            self._plain.coded_axes(request, summary).values(), places, strict=True
        ):
            expected[axis.channels] = axis.codes[:, axis.inverse[place[point]]]
        fixed = np.setdiff1d(every, varied)
        found = self._code_stacked(part, tried, fixed, points, point)
        return varied if np.array_equal(found, expected[fixed]) else every

    def _code_stacked(
        self, part: Part, rows: Array, channels: Array, points: Mapping[int, Column], point: Array
    ) -> Array:
        """(channels, rows) with each row at its own point."""
        coder, codes = self.forest.coder, self._plain.coded(part).codes
        found = np.empty((len(channels), len(rows)), dtype=codes.dtype)
        for own, some, which in self.binding.by_width(points, point):
            found[:, own] = coder.code_rows(
                self.binding, part.table, rows[own], channels, some, which
            )
        return found

    def _divide(self, varied: Array) -> _Division:
        if (division := self._divisions.get(varied.tobytes())) is None:
            whole = self._plain.workspace
            tests = np.isin(whole.trees.channel, varied) & (whole.trees.feature >= 0)
            is_affected = np.bincount(whole.trees.tree, tests) > 0
            trees = whole.trees.select(np.flatnonzero(is_affected))
            # Every channel costs a pass over each block of rows, whether a tree reads it or not.
            reads = np.unique(trees.channel[trees.feature >= 0])
            trees = replace(
                trees,
                channel=np.searchsorted(reads, trees.channel).astype(np.int32)
                * (trees.feature >= 0),
                is_set=trees.is_set[reads],
                missing_code=trees.missing_code[reads],
            )
            others = None if is_affected.all() else whole.subset(np.flatnonzero(~is_affected))
            division = _Division(Workspace(trees), reads, others)
            kept = list(self._divisions.items())[1 - KEPT_DIVISIONS :]
            self._divisions = {**dict(kept), varied.tobytes(): division}
        return division

    def _affected_sums(
        self, part: Part, request: Request, summary: Summary, varied: Array, division: _Division
    ) -> Callable[[Array], Array]:
        """A function from some rows to the affected trees' (outputs, points, rows) sums."""
        forest, coder, reads = self.forest, self.forest.coder, division.reads
        assert forest.derived is not None
        steps, wanted = forest.derived.steps, coder.model_columns(varied)
        points, places = crossed_points(request, summary)
        codes, trees = self._plain.coded(part).codes, division.affected.trees
        shared = {}  # for the summary's own channels, as `reads` numbers them: (points,) codes
        for axis, place in zip(
            self._plain.coded_axes(request, summary).values(), places, strict=True
        ):
            for channel, own in zip(axis.channels, axis.codes, strict=True):
                if channel in reads and channel not in varied:
                    number = int(np.searchsorted(reads, channel))
                    shared[number] = _coarsened(trees, number, own[axis.inverse[place]])
        are_statistics = steps.are_statistics(wanted, len(self.binding.features))
        lines, splits = np.searchsorted(reads, varied), engine.level_splits(trees, LEVELS)

        def sums(rows: Array) -> Array:
            n, distinct = len(rows), np.arange(places.shape[1])
            inverse, tables = distinct, []
            if are_statistics:
                found = steps.statistics_at_grid(self.binding, part.table, rows, points, wanted)
                for channel, (values, kind) in zip(varied, found, strict=True):
                    table = coder.code(channel, values.ravel()).astype(codes.dtype)
                    table = np.broadcast_to(
                        table.reshape(values.shape), (len(inverse), values.shape[1])
                    )
                    tables.append((table, kind))
                keys = [*(table for table, _ in tables), *(own[:, None] for own in shared.values())]
                distinct, inverse = _distinct_rows(np.hstack(keys))
            base = codes.take(rows, axis=1).take(reads, axis=0)
            if are_statistics and splits is not None:
                by_kind = {
                    int(line): ByKind(table[distinct], kind)
                    for line, (table, kind) in zip(lines, tables, strict=True)
                }
                alike = np.zeros(n, dtype=np.intp)
                by_kind |= {c: ByKind(own[distinct, None], alike) for c, own in shared.items()}
                total = sums_by_kind(trees, splits, base, by_kind, len(distinct))
                return total.take(inverse, axis=1)
            total = np.empty((trees.n_outputs, len(distinct), n))
            for batch in blocks(len(distinct), max(1, STACKED_ROWS // n)):
                chosen = distinct[batch]
                stacked = np.tile(base, len(chosen))
                for line, own in shared.items():
                    stacked[line] = np.repeat(own[chosen], n)
                for line, (table, kind) in zip(lines, tables, strict=False):
                    stacked[line] = table[chosen].take(kind, axis=1).ravel()
                if not are_statistics:
                    again, point = np.tile(rows, len(chosen)), np.repeat(chosen, n)
                    stacked[lines] = self._code_stacked(part, again, varied, points, point)
                total[:, batch] = _plain_sums(division.affected, stacked).reshape(
                    -1, len(chosen), n
                )
            return total.take(inverse, axis=1) if are_statistics else total

        return sums


def _plain_sums(workspace: Workspace, codes: Array) -> Array:
    """(outputs, rows)."""
    rows, sums = np.arange(codes.shape[1]), np.empty((workspace.trees.n_outputs, codes.shape[1]))
    scorer = engine.score(CodedRows(workspace, codes), rows, (), {})

    def fill(run: slice) -> None:
        sums[:, run] = scorer.scores(rows[run], np.zeros((len(sums), 1)))

    list(work.in_parallel(fill, scorer.runs, threaded=scorer.is_worth_threads))
    return sums


def _coarsened(trees: engine.CodedTrees, channel: int, codes: Array) -> Array:
    """One code for all those that these trees cannot tell apart."""
    missing = trees.missing_code[channel]
    if trees.is_set[channel]:
        return codes
    cuts = np.unique(trees.cut[(trees.channel == channel) & (trees.feature >= 0)])
    return np.where(
        codes == missing, missing, np.append(cuts, missing - 1)[cuts.searchsorted(codes)]
    )


def _distinct_rows(table: Array) -> tuple[Array, Array]:
    """The first row of each kind, and each row's kind."""
    kinds: dict[bytes, int] = {}
    inverse = np.array([kinds.setdefault(row.tobytes(), len(kinds)) for row in table])
    return np.unique(inverse, return_index=True)[1], inverse
