"""A heatmap of any two features, with the strongest interactions suggested."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from treeexplore.analyses.interactions import interactions
from treeexplore.analyses.study import Study
from treeexplore.charts.heatmap import Heatmap
from treeexplore.charts.ruler import Ruler
from treeexplore.compute.evaluator import Request
from treeexplore.compute.grids import GridAxis
from treeexplore.compute.sources import LocalSource
from treeexplore.data.groups import Groups
from treeexplore.live.jobs import Job
from treeexplore.live.session import Session
from treeexplore.live.view import View
from treeexplore.model.node_table import Output
from treeexplore.widgets.screen import Screen, TabPanel

# Counting gives every step at no extra cost. Row by row, each cell costs a score for every row.
SCORED_VALUES = {"shortcircuit": 4e8, "naive": 2e6}
LEAST_POINTS = 16
MAX_CATEGORIES = 300
SUGGESTION_FEATURES = 12
SUGGESTION_ROWS = 2000
SCORED_SUGGESTION_ROWS = 150  # unless the model is a plain sum of trees, the cost is rows squared
N_SUGGESTIONS = 6


class PairPanel(TabPanel):
    name = "pairs"

    def __init__(self, session: Session, screen: Screen) -> None:
        super().__init__(session, screen)
        self._order = session.models[0].among(session.features.order)
        counted, mixed = session.study.evaluator.plain_sum()
        most = SUGGESTION_ROWS if counted and not mixed else SCORED_SUGGESTION_ROWS
        self._n_sampled = min(most, session.table.n_rows)
        self._chosen: tuple[int, ...] | None = None
        self.open_widget("pairs", titles=session.features.titles, order=self._order)

    @property
    def pair(self) -> tuple[int, ...]:
        """The user's choice, or else the first suggestion, or else the two leading features."""
        suggested = self.session.cache.get("interactions")
        return self._chosen or tuple(suggested[0]["pair"] if suggested else self._order[:2])

    def jobs(self) -> Iterator[Job]:
        session, view = self.session, self.session.view
        if not self.is_open or view.dragging is not None or len(set(self.pair)) < 2:
            return
        if session.study.evaluator.method != "naive" and session.cache.get("interactions") is None:
            yield Job("ranking the pairs", ("interactions",), self._suggest, priority=1)
        if session.slicer.has_weight(view.selection) and session.cache.get(self._key()) is None:
            run = partial(self._compute, self.pair, view)
            yield Job("computing the heatmap", (self._key(),), run, priority=1)

    def refresh(self) -> None:
        if not self.is_open:
            return
        session = self.session
        found = session.cache.get(self._key())
        note = self.why_waiting() if found is None else self.whose
        n_features = min(SUGGESTION_FEATURES, len(self._order))
        self.show(
            pair=self.pair,
            note="Choose two different features." if len(set(self.pair)) < 2 else note,
            charts=[] if found is None else [replace(found, title=session.y_title)],
            suggestions=session.cache.get("interactions") or [],
            suggestionNote=f"Strongest interactions of the top {n_features} features "
            f"(Friedman's H on {self._n_sampled:,} rows):",
        )

    def on_choose(self, pair: list[int]) -> None:
        self._chosen = tuple(pair)
        self.session.update()

    def _key(self) -> Hashable:
        view = self.session.view
        return "pair", self.pair, view.selection, view.output, view.label

    def _axes(self, pair: tuple[int, ...], output: Output, n_rows: int) -> list[GridAxis]:
        """Every step if that is affordable. Otherwise fewer, which the heatmap then says."""
        model = self.session.models[0]
        study, axes = model.study, [model.axis(feature) for feature in pair]
        n_cells = np.inf
        if not study.evaluator.is_linear(output) or study.evaluator.method == "naive":
            n_cells = SCORED_VALUES[study.evaluator.method] / n_rows / len(study.evaluator.outputs)
        fewest = min(map(len, axes))
        most = max(LEAST_POINTS, np.sqrt(n_cells), n_cells / fewest)
        limits = [MAX_CATEGORIES if axis.is_categorical else most for axis in axes]
        return [
            axis if len(axis) <= limit else study.request([(f,)], int(limit), output).axes[f]
            for f, axis, limit in zip(pair, axes, limits, strict=True)
        ]

    def _compute(self, pair: tuple[int, ...], view: View) -> list[Heatmap]:
        session, slicer = self.session, self.session.slicer
        axes = self._axes(pair, view.output, slicer.n_rows(view.selection))
        request = Request((pair,), dict(zip(pair, axes, strict=True)), view.output)
        (moments,) = session.study.tally(request, Groups(slicer.mask(view.selection))).summaries
        x, y = map(Ruler.of, axes)
        across, up = (session.distributions.place_rows(ruler).astype(np.intp) for ruler in (x, y))
        bars = slicer.totals(view.selection, across * y.n_bars + up, x.n_bars * y.n_bars)
        values, name = moments.mean[0, view.label].copy(), session.bars_name
        return [Heatmap(x, y, values, "", bars.reshape(x.n_bars, -1), bars_name=name)]

    def _suggest(self) -> list[list[dict[str, Any]]]:
        session = self.session
        rows = np.random.default_rng(0).permutation(session.table.n_rows)[: self._n_sampled]
        sample = Study(LocalSource(session.study.evaluator, session.part.take(np.sort(rows))))
        ranked = interactions(sample, self._order[:SUGGESTION_FEATURES])
        ranked = ranked[ranked["h_unnormalized"] > 0].head(N_SUGGESTIONS)
        return [
            [
                {"pair": list(map(session.features.number, names[:2])), "strength": strength}
                for names, strength in zip(ranked.to_numpy(), ranked["h_unnormalized"], strict=True)
            ]
        ]
