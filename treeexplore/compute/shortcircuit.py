"""Summaries from the node table, through the engine."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from treeexplore import work
from treeexplore.arrays import Array, offsets
from treeexplore.compute.evaluator import Evaluator, Part, Request, Result, group_totals
from treeexplore.compute.grids import GridAxis, n_cells
from treeexplore.compute.moments import Moments
from treeexplore.engine import (
    Axis,
    Counter,
    DescendingScorer,
    Ensemble,
    Rows,
    Summary,
    choose_scorer,
    release_scratch,
)
from treeexplore.model.binding import Binding
from treeexplore.model.forest import Forest, Output
from treeexplore.model.links import Link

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
    def ensemble(self) -> Ensemble:
        if self.binding.divides_missing:
            return Ensemble(self.forest.coder.dividing_missing())
        return self.forest.ensemble

    def check(self, part: Part) -> None:
        self.coded(part)

    def coded(self, part: Part) -> Rows:
        return part.coded or self.code(part, self.binding)

    def code(self, part: Part, binding: Binding) -> Rows:
        """Code a part whose columns lie as ``binding`` says, and keep the codes with it."""
        codes = self.forest.coder.code_table(binding, part.table)
        part.coded = Rows(self.ensemble, codes, part.weights)
        return part.coded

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
        last, ensemble = self._last_counter, self.ensemble
        if last is None or last[0] != key:
            if tree_share[1] > 1:
                ensemble = ensemble.every_nth_tree(*tree_share)
            last = self._last_counter = key, Counter(ensemble, summaries, axes)
        return last[1]

    def rows_at_nodes(self, part: Part, rows: Array | None, weights: Array | None) -> Array:
        """(nodes,) how many of some or all rows, or how much of these weights, reach each node."""
        coded = self.coded(part)
        if rows is not None or weights is not None or coded.weights is not None:
            coded = Rows(
                coded.ensemble, coded.codes if rows is None else coded.codes[:, rows], weights
            )
        counter, at_leaves = Counter(coded.ensemble, [()], None), np.zeros(self.forest.n_nodes)
        for nodes, counts in counter.counts_by_node(coded):
            at_leaves[nodes] += counts
        return self.forest.sum_below(at_leaves)

    def reaching(self, part: Part, node: int) -> Array:
        """(rows,) the mask of the rows that reach a node."""
        return self.ensemble.trees.reaches(node, self.coded(part).codes)

    def state_counts(self, part: Part, summaries: tuple[Summary, ...]) -> Array:
        """(leaf states,) the weight at each, by node and then by freed features. They add over
        parts, serve any grid, and are stored, so no tuning of the engine may change the order."""
        counter = self.counter(summaries)
        order = counter.stable_order[0]
        if not part.table.n_rows:
            return np.zeros(len(order))
        return np.concatenate(counter.count(self.coded(part)))[order]

    def means_from_counts(
        self, request: Request, summaries: tuple[Summary, ...], counts: Array, weight: float
    ) -> Moments:
        """The request's one summary, which is among those whose ``state_counts`` are given."""
        counter, axes = self.counter(summaries), self.coded_axes(request)
        order, ends = counter.stable_order
        by_chunk = np.empty(len(order))
        by_chunk[order] = counts
        sums = counter.sums_from_counts(request.summaries[0], axes, np.split(by_chunk, ends))
        return self.means(request, axes, [sums], np.array([weight]))[0]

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
        link = self.forest.link if request.output == "response" else Link()
        scorer = choose_scorer(
            self.coded(part),
            rows,
            summary,
            axes,
            intercept=self.forest.intercept,
            rate=link.rate,
            is_one_off=len(request.summaries) == 1 and not part.was_scored,
        )
        part.was_scored, respond = True, link.after_exponential if scorer.arithmetic.rate else link

        def score(run: slice) -> Result:
            values = respond(scorer.scores(rows[run]))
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
                self.ensemble, n_rows, request.summaries, self.coded_axes(request), per_row=False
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
        sums = self.counter(request.summaries, axes, request.tree_share).sums(
            self.coded(part), np.split(members, offsets(n_rows)[1:-1])
        )
        weight = group_totals(member_of, part.weights, len(n_rows))[:, 0]
        return self.means(request, axes, sums, weight)

    def means(
        self, request: Request, axes: dict[int, Axis], sums: list[Array], weight: Array
    ) -> list[Moments]:
        """From the engine's (groups, outputs, points...) sums, and each group's weight."""
        results = []
        for summary, total in zip(request.summaries, sums, strict=True):
            total /= np.where(weight > 0, weight, 1).reshape(-1, *[1] * (total.ndim - 1))  # noqa: PLW2901
            if request.tree_share[0] == 0:
                self.forest.finish(total.swapaxes(0, 1), "raw")
            mean = on_asked_points(total, 2, [axes[f] for f in summary])
            results.append(Moments(weight.copy(), mean))
        return results


def on_asked_points(values: Array, first_axis: int, axes: list[Axis]) -> Array:
    """The engine works on distinct points in its own order; this gives those that were asked."""
    for i, axis in enumerate(axes, first_axis):
        if not np.array_equal(axis.inverse, np.arange(axis.size)):
            values = values.take(axis.inverse, axis=i)
    return values
