"""A heatmap of any two features, with the strongest interactions suggested."""

from collections.abc import Hashable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import traitlets

from treeexplore.analyses.interactions import interactions
from treeexplore.analyses.results import Dependence
from treeexplore.analyses.study import Study, to_dependence
from treeexplore.compute.sources import LocalSource
from treeexplore.data.groups import Groups
from treeexplore.errors import InputError
from treeexplore.live.geometry import geometry
from treeexplore.live.jobs import Job
from treeexplore.live.session import Session, View
from treeexplore.scripts import packed, widget_script
from treeexplore.widgets.base import ScriptWidget, SessionPanel, put

GRID_POINTS = 24
SUGGESTION_FEATURES = 12
SUGGESTION_ROWS = 2000
N_SUGGESTIONS = 6


class PairPanel(SessionPanel, ScriptWidget):
    """It computes nothing until it is on screen, or until ``dependence`` is read."""

    _esm = widget_script("heatmap", "renderHeatmap")

    titles = traitlets.List[str]().tag(sync=True)
    pair = traitlets.List[int]().tag(sync=True)
    is_open = traitlets.Bool(False).tag(sync=True)
    suggestions = traitlets.Dict().tag(sync=True)
    picture = traitlets.Dict().tag(sync=True)

    def __init__(self, session: Session) -> None:
        binding = session.study.binding
        titles = [binding.title(feature) for feature in range(len(binding.features))]
        super().__init__(titles=titles, pair=session.by_importance[:2])
        self.join(session)
        self._is_chosen = False
        self.watch(self, "pair", self._choose)
        self.watch(self, "is_open", lambda _: session.update())

    @property
    def features(self) -> tuple[Hashable, ...]:
        return tuple(self.session.study.binding.types[feature].name for feature in self.pair)

    @features.setter
    def features(self, names: tuple[Hashable, Hashable]) -> None:
        pair = self.session.study.binding.summary(names)
        if len(pair) != 2:
            raise InputError(f"The heatmap needs two features, not {names!r}.")
        self.pair = list(pair)

    @property
    def dependence(self) -> Dependence:
        view = self.session.view
        found: Dependence | None = self.session.cache.get(self._key(view))
        return found or self._compute(tuple(self.pair), view)[0]

    def jobs(self) -> Iterator[Job]:
        session, view = self.session, self.session.view
        if not self.is_open or view.dragging is not None or len(set(self.pair)) < 2:
            return
        if session.member is not None and session.cache.get("interactions") is None:
            yield Job("ranking the pairs", ("interactions",), self._suggest)
        if session.has_weight(view.selection) and session.cache.get(self._key(view)) is None:
            yield Job(
                "computing the heatmap",
                (self._key(view),),
                partial(self._compute, tuple(self.pair), view),
            )

    def refresh(self) -> None:
        session, view = self.session, self.session.view
        if not self.is_open:
            return
        ranked = session.cache.get("interactions")
        if ranked is not None and not self.suggestions:
            pairs = [list(session.study.binding.summary((a, b))) for a, b, *_ in ranked.to_numpy()]
            n_rows = min(SUGGESTION_ROWS, session.table.n_rows)
            note = f"Strongest interactions among the main features (H on {n_rows:,} rows):"
            put(
                self,
                suggestions={
                    "pairs": pairs,
                    "strengths": list(ranked["h_unnormalized"]),
                    "note": note,
                },
            )
            if pairs and not self._is_chosen:
                put(self, pair=pairs[0])
                session.worker.poke()
        found = session.cache.get(self._key(view))
        picture: dict[str, Any] = {"message": "Computing…"}
        if len(set(self.pair)) < 2:
            picture = {"message": "Choose two different features."}
        elif not session.has_weight(view.selection):
            picture = {"message": "The slice is empty."}
        elif found is not None:
            picture = {
                "axes": [geometry(axis).scene() for axis in found.axes],
                "values": packed(found.values[view.label], "f8"),
                "title": session.y_title.removesuffix(", centred"),
            }
        put(self, picture=picture)

    def _key(self, view: View) -> Hashable:
        return "pair", tuple(self.pair), view.selection, view.output

    def _choose(self, _: Any) -> None:
        self._is_chosen = True
        self.session.update()

    def _compute(self, pair: tuple[int, ...], view: View) -> list[Dependence]:
        study, where = self.session.study, self.session.slicer.where(view.selection)
        request = study.request([pair], GRID_POINTS, view.output)
        tally = study.tally(request, Groups(where))
        return [
            to_dependence(study.evaluator, request, pair, tally.summaries[0], tally.n_rows, where)
        ]

    def _suggest(self) -> list[pd.DataFrame]:
        session = self.session
        rows = np.random.default_rng(0).permutation(session.table.n_rows)[:SUGGESTION_ROWS]
        sample = Study(LocalSource(session.study.evaluator, session.part.take(np.sort(rows))))
        ranked = interactions(sample, session.by_importance[:SUGGESTION_FEATURES])
        return [ranked[ranked["h_unnormalized"] > 0].head(N_SUGGESTIONS)]
