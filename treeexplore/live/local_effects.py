"""Accumulated local effects (ALE) of the large curves' features, for any slice.

A row's local effect does not depend on the slice. So where all rows' fit in memory they are kept,
and the curves follow a held brush.
"""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from treeexplore.analyses.ale import accumulate, edges_of, has_ale, local_effects
from treeexplore.arrays import Array
from treeexplore.charts.curves import Curves
from treeexplore.charts.ruler import Ruler
from treeexplore.live import pictures
from treeexplore.live.jobs import Job
from treeexplore.live.models import Model
from treeexplore.live.selection import EVERYTHING, Selection
from treeexplore.live.session import Session
from treeexplore.model.node_table import Output

EFFECTS_SHARE = 1 / 8  # of the model's budget


class LocalEffects:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._ruler = cache(self._make_ruler)

    def chart(self, feature: int) -> Curves:
        session, view, ruler = self._session, self._session.view, self._ruler(feature)
        if ruler is None:
            plain = pictures.dependence_chart(session, feature, centered=True)
            return replace(plain, notes=("no order, so no ALE: this is the dependence, centred",))
        lines = [
            replace(blank, values=values[view.label])
            for model, selection, blank in pictures.compared(session, with_pinned=True)
            if feature in model.own
            and (values := self._curve(model, feature, selection)) is not None
        ]
        found = pictures.chart(session, ruler, lines, f"local effect on {session.y_title}")
        notes = ["rows with no value are left out"] * bool(found.distribution[-1])
        return replace(found, baseline=0.0, notes=[*notes, *pictures.unused_by(session, feature)])

    def jobs(self) -> Iterator[Job]:
        session, view = self._session, self._session.view
        for model, selection, _ in pictures.compared(session, with_pinned=True):
            keeps_rows = self._keeps_rows(model)
            for feature in filter(self._ruler, model.among(view.focused)):
                key = self._key(model, feature, None if keeps_rows else selection)
                compute: Any = self._effects if keeps_rows else self._direct
                run = partial(
                    compute, model, feature, EVERYTHING if keeps_rows else selection, view.output
                )
                if (keeps_rows or view.dragging is None) and session.cache.get(key) is None:
                    yield Job("computing local effects", (key,), run)

    def _make_ruler(self, feature: int) -> Ruler | None:
        model = next(model for model in self._session.models if feature in model.own)
        if not has_ale(model.study, model.own[feature]):
            return None
        return Ruler.of(edges_of(model.study, model.own[feature]))

    def _key(self, model: Model, feature: int, selection: Selection | None) -> Hashable:
        """Of a slice's curve or, with None, of every row's effect."""
        return "ale", model, feature, self._session.view.output, selection

    def _keeps_rows(self, model: Model) -> bool:
        row_bytes = (1 + 8 * len(model.evaluator.outputs)) * len(self._session.view.focused)
        return row_bytes * self._session.table.n_rows <= EFFECTS_SHARE * model.budget

    def _curve(self, model: Model, feature: int, selection: Selection) -> Array | None:
        """(outputs, edges)."""
        cache, key = self._session.cache, self._key(model, feature, selection)
        if (kept := cache.get(self._key(model, feature, None))) is None:
            found: Array | None = cache.get(key)
            return found

        def of_slice() -> Array:
            rows = self._session.slicer.rows(selection)
            return self._accumulate(feature, rows, *(each.take(rows, axis=-1) for each in kept))

        return cache.keep(key, of_slice)

    def _effects(
        self, model: Model, feature: int, selection: Selection, output: Output
    ) -> list[tuple[Array, Array]]:
        ruler, rows = self._ruler(feature), self._session.slicer.rows(selection)
        assert ruler is not None
        own = model.own[feature]
        interval, effect = local_effects(model.evaluator, model.part, own, ruler.axis, rows, output)
        return [(interval.astype(np.int8), effect)]

    def _direct(
        self, model: Model, feature: int, selection: Selection, output: Output
    ) -> list[Array]:
        (effects,) = self._effects(model, feature, selection, output)
        return [self._accumulate(feature, self._session.slicer.rows(selection), *effects)]

    def _accumulate(self, feature: int, rows: Array, interval: Array, effect: Array) -> Array:
        ruler, weights = self._ruler(feature), self._session.part.weights
        assert ruler is not None
        return accumulate(interval, effect, None if weights is None else weights[rows], ruler.axis)
