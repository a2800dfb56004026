"""Summaries from the node table, through the engine."""

import math
from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from treeexplore import engine
from treeexplore.arrays import Array
from treeexplore.compute.evaluator import (
    Part,
    Request,
    RowScorer,
    TreeEvaluator,
    group_rows,
    group_totals,
)
from treeexplore.compute.grids import GridAxis
from treeexplore.compute.moments import Moments
from treeexplore.data.column import Column
from treeexplore.engine import Axis, CodedRows, CountPlan, Route, Summary, Workspace
from treeexplore.errors import LimitError
from treeexplore.model.binding import Binding
from treeexplore.model.node_table import NodeTable, Output

MAX_ROW_VALUES = 1 << 22


class Shortcircuit(TreeEvaluator):
    """One sum of constant leaves, then a link."""

    forest: NodeTable

    def __init__(self, forest: NodeTable, binding: Binding) -> None:
        self.forest, self.binding = forest, binding
        self.outputs, self.is_classifier = forest.outputs, forest.is_classifier
        self._last_plan: tuple[Any, CountPlan] | None = None
        self._coded_axes = WeakKeyDictionary[GridAxis, Axis]()

    def __reduce__(self) -> tuple[Any, ...]:
        return Shortcircuit, (self.forest, self.binding), {"model_name": self.model_name}

    @cached_property
    def workspace(self) -> Workspace:
        if self.binding.divides_missing:
            return Workspace(self.forest.coder.dividing_missing())
        return self.forest.workspace

    def check(self, part: Part) -> None:
        self.coded(part)
        self.offset(part, np.arange(0))

    def coded(self, part: Part) -> CodedRows:
        coded = part.codes.get(self.forest)
        if coded is None or coded.workspace.trees.divides_missing != self.binding.divides_missing:
            return self.code(part, self.binding)
        return coded

    def members(self) -> dict[Hashable, "Shortcircuit"]:
        return {0: self}

    def plain_sum(self) -> tuple["Shortcircuit", frozenset[int]]:
        return self, frozenset[int]().union(*(mixed.sources for mixed in self.forest.mixed))

    def is_slow_to_plan(self) -> bool:
        return not self.workspace.is_shallow

    def offset(self, part: Part, rows: Array) -> Array | None:
        """(scores or 1, rows)."""
        return part.offset_at(rows, len(self.forest.intercept))

    def mean_offset(self, part: Part, groups: list[Array]) -> Array | None:
        """(scores or 1, groups) over each group's rows."""
        means = []
        for rows in groups:
            if (offset := self.offset(part, rows)) is None:
                return None
            weights = np.ones(len(rows)) if part.weights is None else part.weights[rows]
            means.append(Moments.of(offset, weights, spread=False).mean[0])
        return np.stack(means, axis=1)

    def code(self, part: Part, binding: Binding) -> CodedRows:
        """Code a part whose columns lie as ``binding`` says, and keep the codes with it."""
        codes = self.forest.coder.code_table(binding, part.table)
        coded = part.codes[self.forest] = CodedRows(self.workspace, codes, part.weights)
        return coded

    def is_linear(self, output: Output) -> bool:
        return output == "raw" or self.forest.link.is_identity

    def coded_axes(
        self, request: Request, features: Iterable[int] | None = None
    ) -> dict[int, Axis]:
        """Of some or all of the request's features. All are coded at once, since that takes a
        pipeline one run."""
        features = list(features or {f for summary in request.summaries for f in summary})
        if not all(request.axes[f] in self._coded_axes for f in features):
            new = {f: a.column for f, a in request.axes.items() if a not in self._coded_axes}
            for feature, axis in self.forest.coder.axes(self.binding, new).items():
                self._coded_axes[request.axes[feature]] = axis
        return {feature: self._coded_axes[request.axes[feature]] for feature in features}

    def count_plan(
        self,
        summaries: tuple[Summary, ...],
        axes: dict[int, Axis] | None = None,
        tree_share: tuple[int, int] = (0, 1),
    ) -> CountPlan:
        """The last one is kept: brushing and streaming ask for the same plan over and over."""
        key = summaries, tree_share, {f: axis.codes.tobytes() for f, axis in (axes or {}).items()}
        last, workspace, (first, step) = self._last_plan, self.workspace, tree_share
        if last is None or last[0] != key:
            if step > 1:
                workspace = workspace.subset(np.arange(first, self.forest.n_trees, step))
            last = self._last_plan = key, CountPlan(workspace, summaries, axes)
        return last[1]

    def rows_at_nodes(self, part: Part, rows: Array | None, weights: Array | None) -> Array:
        """(nodes,) how many of some or all rows, or how much of these weights, reach each node."""
        coded = self.coded(part)
        if rows is not None or weights is not None or coded.weights is not None:
            coded = CodedRows(
                coded.workspace, coded.codes if rows is None else coded.codes[:, rows], weights
            )
        return self.forest.sum_below(CountPlan(coded.workspace, [()], None).leaf_counts(coded))

    def reaching(self, part: Part, node: int) -> Array:
        """(rows,) the mask of the rows of which any part reaches a node."""
        inside = np.ones(part.table.n_rows, dtype=bool)
        for split, leads_left in self.forest.path(node):
            share = self.goes_left(part, np.array([split]), slice(None))[0]
            inside &= share > 0 if leads_left else share < 1
        return inside

    def goes_left(self, part: Part, nodes: Array, rows: Array | slice) -> Array:
        """Whether each row goes left at each split, whatever lies above it. Broadcasts."""
        trees = self.workspace.trees
        return trees.goes_left(nodes, self.coded(part).codes[trees.channel[nodes], rows])

    def chunk_counts(self, part: Part, summaries: tuple[Summary, ...]) -> list[Array]:
        """The weight at each leaf state, in the engine's own order. They add over parts."""
        return self.count_plan(summaries).state_counts(self.coded(part))

    def terms_at_rows(
        self, part: Part, summaries: tuple[Summary, ...], counts: list[Array], weight: float
    ) -> Callable[[Summary], Array]:
        """From the ``chunk_counts`` of rows with this total weight, a function that gives
        (outputs, rows) at each row's own values: for a feature, ``F_j - F_0``, and for a pair,
        ``F_jk - F_j - F_k + F_0``, where F is the raw dependence. ``summaries`` include ()."""
        codes, channels = self.coded(part).codes, self.forest.coder.channels
        features = {feature for summary in summaries for feature in summary}
        axes = {f: Axis.of(channels(f), codes[channels(f)]) for f in features}
        return self.count_plan(summaries).at_rows(counts, weight, axes)

    def state_counts(self, part: Part, summaries: tuple[Summary, ...]) -> Array:
        """(leaf states,) the weight at each, by node and then by freed features. They add over
        parts, serve any grid, and are stored, so no tuning of the engine may change the order."""
        order = self.count_plan(summaries).stable_order[0]
        if not part.table.n_rows:
            return np.zeros(len(order))
        return np.concatenate(self.chunk_counts(part, summaries))[order]

    def means_from_counts(
        self,
        request: Request,
        summaries: tuple[Summary, ...],
        counts: Array,
        weight: float,
        offset: Array | None = None,
    ) -> Moments:
        """The request's one summary, which is among those whose ``state_counts`` are given.
        ``offset`` is the counted rows' mean offset, shaped (scores or 1, 1)."""
        plan, axes = self.count_plan(summaries), self.coded_axes(request)
        order, ends = plan.stable_order
        by_chunk = np.empty(len(order))
        by_chunk[order] = counts
        means = plan.means(np.split(by_chunk, ends), weight, request.summaries[0], axes)
        return self._finished(request, axes, [means], np.array([weight]), offset)[0]

    def score_at(
        self, part: Part, values: Mapping[int, Column], rows: Array, output: Output
    ) -> Array:
        coded, which, coder = self.coded(part), rows, self.forest.coder
        if values and len(rows):
            codes = coded.codes.take(rows, axis=1)
            for feature, own in coder.code_points(self.binding, values).items():
                codes[coder.channels(feature)] = own
            coded, which = CodedRows(self.workspace, codes), np.arange(len(rows))
        return self.forest.finish(
            engine.plain_scores(coded, which), output, self.offset(part, rows)
        )

    def scorer(self, part: Part, request: Request, summary: Summary, rows: Array) -> RowScorer:
        forest, axes = self.forest, self.coded_axes(request, summary)
        n_outputs = max(len(forest.intercept), len(self.outputs))
        scorer = engine.score(
            self.coded(part),
            rows,
            summary,
            axes,
            rate=forest.link.rate if request.output == "response" else 0,
            largest_start=np.abs(forest.base_score(self.offset(part, rows))).max(),
            n_values=n_outputs * math.prod(request.shape(summary)),
            once=len(request.summaries) == 1 and part.is_transient,
        )

        def score(some: Array) -> Array:
            raw = scorer.scores(some, forest.base_score(self.offset(part, some)))
            values = forest.respond(raw, request.output, is_exponential=scorer.is_exponential)
            return on_asked_points(values, 1, [axes[f] for f in summary])

        return RowScorer(score, scorer.runs, scorer.is_worth_threads)

    def prefers_counting(
        self, request: Request, n_rows: int, n_memberships: int, n_groups: int
    ) -> bool:
        if request.spread or not self.is_linear(request.output):
            return False
        trees, axes = self.workspace.trees, self.coded_axes(request)
        return request.tree_share[1] > 1 or Route.COUNTING is engine.for_means(
            trees, request.summaries, axes, n_rows, n_memberships, n_groups
        )

    def row_moments(
        self, part: Part, member_of: Array, n_groups: int, request: Request
    ) -> list[Moments]:
        axes = self.coded_axes(request)
        n_points = max(math.prod(axes[f].size for f in summary) for summary in request.summaries)
        if (size := len(self.outputs) * n_points) > MAX_ROW_VALUES:
            raise LimitError(
                f"This needs each row's own result, which here has {size:,} distinct values; the "
                f'limit is {MAX_ROW_VALUES:,}. Reduce the grid, or use output="raw" without spread.'
            )
        return super().row_moments(part, member_of, n_groups, request)

    def _moments(
        self, part: Part, member_of: Array, n_rows: Array, request: Request
    ) -> list[Moments]:
        n_members = int(np.count_nonzero((member_of >= 0).any(axis=0)))
        n_groups, axes = int(np.count_nonzero(n_rows)), self.coded_axes(request)
        if not self.prefers_counting(request, n_members, n_rows.sum(), n_groups):
            return self.row_moments(part, member_of, len(n_rows), request)
        groups = group_rows(member_of, len(n_rows))
        weight = group_totals(member_of, part.weights, len(n_rows))[:, 0]
        plan = self.count_plan(request.summaries, axes, request.tree_share)
        means = engine.count(plan, self.coded(part), groups, weight)
        return self._finished(request, axes, means, weight, self.mean_offset(part, groups))

    def _finished(
        self,
        request: Request,
        axes: dict[int, Axis],
        means: list[Array],
        weight: Array,
        offset: Array | None,
    ) -> list[Moments]:
        """From the engine's (groups, outputs, points...) mean sums of leaves."""
        results = []
        for summary, total in zip(request.summaries, means, strict=True):
            if request.tree_share[0] == 0:
                self.forest.finish(np.moveaxis(total, 0, -1), "raw", offset)
            mean = on_asked_points(total, 2, [axes[f] for f in summary])
            results.append(Moments(weight.copy(), mean))
        return results


def on_asked_points(values: Array, first_axis: int, axes: list[Axis]) -> Array:
    """The engine works on distinct points in its own order; this gives those that were asked."""
    for i, axis in enumerate(axes, first_axis):
        if not np.array_equal(axis.inverse, np.arange(axis.size)):
            values = values.take(axis.inverse, axis=i)
    return values
