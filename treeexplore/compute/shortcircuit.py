"""Summaries from the node table, through the engine."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from treeexplore import work
from treeexplore.arrays import Array, offsets
from treeexplore.compute.evaluator import Evaluator, Part, Request, Result, group_totals
from treeexplore.compute.grids import GridAxis, n_cells
from treeexplore.compute.moments import Moments
from treeexplore.data.column import Column
from treeexplore.engine import (
    Axis,
    CodedRows,
    Counter,
    DescendingScorer,
    Summary,
    Workspace,
    choose_scorer,
    plain_scores,
    release_scratch,
)
from treeexplore.model.binding import Binding
from treeexplore.model.forest import Forest, Output

GROUP_COST_IN_ROWS = 2000  # turning one group's counts into curves, as so many more rows to count


class Shortcircuit(Evaluator):
    method = "shortcircuit"
    forest: Forest

    def __init__(self, forest: Forest, binding: Binding) -> None:
        self.forest, self.binding = forest, binding
        self.outputs, self.is_classifier = forest.outputs, forest.is_classifier
        self._last_counter: tuple[Any, Counter] | None = None
        self._coded_axes = WeakKeyDictionary[GridAxis, Axis]()

    def __reduce__(self) -> tuple[Any, ...]:
        return Shortcircuit, (self.forest, self.binding)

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

    def counter(
        self,
        summaries: tuple[Summary, ...],
        axes: dict[int, Axis] | None = None,
        tree_share: tuple[int, int] = (0, 1),
    ) -> Counter:
        """The last one is kept: brushing and streaming ask for the same plan over and over."""
        key = summaries, tree_share, {f: axis.codes.tobytes() for f, axis in (axes or {}).items()}
        last, workspace = self._last_counter, self.workspace
        if last is None or last[0] != key:
            if tree_share[1] > 1:
                workspace = workspace.every_nth_tree(*tree_share)
            last = self._last_counter = key, Counter(workspace, summaries, axes)
        return last[1]

    def rows_at_nodes(self, part: Part, rows: Array | None, weights: Array | None) -> Array:
        """(nodes,) how many of some or all rows, or how much of these weights, reach each node."""
        coded = self.coded(part)
        if rows is not None or weights is not None or coded.weights is not None:
            coded = CodedRows(
                coded.workspace, coded.codes if rows is None else coded.codes[:, rows], weights
            )
        counter, at_leaves = Counter(coded.workspace, [()], None), np.zeros(self.forest.n_nodes)
        for nodes, counts in counter.counts_by_node(coded):
            at_leaves[nodes] += counts
        return self.forest.sum_below(at_leaves)

    def reaching(self, part: Part, node: int) -> Array:
        """(rows,) the mask of the rows that reach a node."""
        return self.workspace.trees.reaches(node, self.coded(part).codes)

    def state_counts(self, part: Part, summaries: tuple[Summary, ...]) -> Array:
        """(leaf states,) the weight at each, by node and then by freed features. They add over
        parts, serve any grid, and are stored, so no tuning of the engine may change the order."""
        counter = self.counter(summaries)
        order = counter.stable_order[0]
        if not part.table.n_rows:
            return np.zeros(len(order))
        return np.concatenate(counter.count(self.coded(part)))[order]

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
        counter, axes = self.counter(summaries), self.coded_axes(request)
        order, ends = counter.stable_order
        by_chunk = np.empty(len(order))
        by_chunk[order] = counts
        sums = counter.sums_from_counts(request.summaries[0], axes, np.split(by_chunk, ends))
        return self.means(request, axes, [sums], np.array([weight]), offset)[0]

    def score_at(
        self, part: Part, values: Mapping[int, Column], rows: Array, output: Output
    ) -> Array:
        coded, which, coder = self.coded(part), rows, self.forest.coder
        if values and len(rows):
            codes = coded.codes.take(rows, axis=1)
            for feature, own in coder.code_points(self.binding, values).items():
                codes[coder.channels(feature)] = own
            coded, which = CodedRows(self.workspace, codes), np.arange(len(rows))
        return self.forest.finish(plain_scores(coded, which), output, self.offset(part, rows))

    def score_blocks(
        self,
        part: Part,
        request: Request,
        summary: Summary,
        rows: Array,
        use: Callable[[slice, Array], Result],
    ) -> Iterator[Result]:
        if not len(rows):
            return
        axes = self.coded_axes(request, summary)
        forest = self.forest
        start = forest.base_score(self.offset(part, rows))
        start = np.broadcast_to(start, (len(start), len(rows)))
        scorer = choose_scorer(
            self.coded(part),
            rows,
            summary,
            axes,
            largest_start=max(start.max(), -start.min()),
            rate=forest.link.rate if request.output == "response" else 0,
            is_one_off=len(request.summaries) == 1 and part.is_transient,
        )

        def score(run: slice) -> Result:
            raw = scorer.scores(rows[run], start[:, run])
            values = forest.respond(
                raw, request.output, is_exponential=bool(scorer.arithmetic.rate)
            )
            return use(run, on_asked_points(values, 1, [axes[f] for f in summary]))

        n_values = len(self.outputs) * n_cells([summary], request.axes)
        runs = scorer.runs(len(rows), n_values)
        for result in work.in_parallel(score, runs, threaded=scorer.is_worth_threads(len(rows))):
            work.advance(1 / len(runs))
            yield result
        release_scratch()

    def prefers_counting(
        self, request: Request, n_rows: int, n_memberships: int, n_groups: int
    ) -> bool:
        if request.spread or not self.is_linear(request.output):
            return False
        # Costs in units of counting one row. Many groups, small or overlapping, favour scoring.
        counting = n_memberships + GROUP_COST_IN_ROWS * (n_groups - 1)
        scoring = 4 + 0.3 * len(request.summaries) + n_cells(request.summaries, request.axes) / 200
        return request.tree_share[1] > 1 or not (
            scoring * n_rows < counting
            or DescendingScorer.suits(
                self.workspace, n_rows, request.summaries, self.coded_axes(request), per_row=False
            )
        )

    def _moments(
        self, part: Part, member_of: Array, n_rows: Array, request: Request
    ) -> list[Moments]:
        n_members = int(np.count_nonzero((member_of >= 0).any(axis=0)))
        if not self.prefers_counting(
            request, n_members, n_rows.sum(), int(np.count_nonzero(n_rows))
        ):
            return super()._moments(part, member_of, n_rows, request)
        axes = self.coded_axes(request)
        members = np.concatenate(
            [np.argsort(f, kind="stable")[np.count_nonzero(f < 0) :] for f in member_of]
        )
        groups = np.split(members, offsets(n_rows)[1:-1])
        sums = self.counter(request.summaries, axes, request.tree_share).sums(
            self.coded(part), groups
        )
        weight = group_totals(member_of, part.weights, len(n_rows))[:, 0]
        return self.means(request, axes, sums, weight, self.mean_offset(part, groups))

    def means(
        self,
        request: Request,
        axes: dict[int, Axis],
        sums: list[Array],
        weight: Array,
        offset: Array | None,
    ) -> list[Moments]:
        """From the engine's (groups, outputs, points...) sums, and each group's weight."""
        results = []
        for summary, total in zip(request.summaries, sums, strict=True):
            total /= np.where(weight > 0, weight, 1).reshape(-1, *[1] * (total.ndim - 1))  # noqa: PLW2901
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
