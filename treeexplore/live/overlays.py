"""What can be laid over the first model's large curves: spread, ICE lines, groups and one row."""

from collections.abc import Callable, Hashable, Iterator
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from treeexplore.arrays import Array
from treeexplore.compute.moments import Moments, Tally
from treeexplore.data.groups import Bands, Groups
from treeexplore.live.jobs import Job
from treeexplore.live.session import Session
from treeexplore.live.view import View

N_ICE_LINES = 30
MAX_GROUPS = 24
FEW_VALUES = 12  # a column of numbers with no more is grouped by value, and others by quartile


class WhatIf(NamedTuple):
    curve: Array  # (outputs, points)
    prediction: Array  # (outputs,)


class Overlays:
    """Each is computed for one slice, so it waits for the brush to be released. Until it is
    ready, or if it is switched off, its method gives None."""

    def __init__(self, session: Session) -> None:
        self._session, self._model = session, session.models[0]
        self.bands = lru_cache(maxsize=1)(self._make_bands)

    def spread(self, feature: int) -> Array | None:
        """(outputs, points) the standard deviation of the rows' curves, as they are shown."""
        session, view = self._session, self._session.view
        curves = session.exact[self._model].of_every_row(feature, view.output)
        if view.spread and curves is not None and self._ready("spread", feature) is None:
            moments = self._moments(feature, view, curves, session.slicer.weights(view.selection))
            session.cache.put(_key("spread", feature, view), np.sqrt(moments.variance(0)))
        found: Array | None = self._ready("spread", feature)
        return found

    def ice(self, feature: int) -> Array | None:
        """(outputs, lines, points)."""
        found: Array | None = self._ready("ice", feature)
        return found

    def groups(self, feature: int) -> Tally | None:
        found: Tally | None = self._ready("groups", feature)
        return found

    def what_if(self, feature: int) -> WhatIf | None:
        found: WhatIf | None = self._ready("row", feature)
        return found

    def jobs(self) -> Iterator[Job]:
        session, view = self._session, self._session.view
        if view.dragging is not None or not session.slicer.has_weight(view.selection):
            return
        for kind, compute in self._switched_on().items():
            for feature in self._model.among(view.focused):
                if session.cache.get(key := _key(kind, feature, view)) is None:
                    yield Job("computing curves", (key,), partial(compute, feature, view))

    def _switched_on(self) -> dict[str, Callable[[int, View], list[Any]]]:
        view = self._session.view
        kinds: dict[str, tuple[bool, Callable[[int, View], list[Any]]]] = {
            "row": (view.row is not None, self._what_if),
            "ice": (view.ice, self._ice),
            "groups": (view.split_by is not None, self._groups),
            "spread": (view.spread, self._spread),
        }
        return {
            kind: run for kind, (on, run) in kinds.items() if on and view.method == "dependence"
        }

    def _ready(self, kind: str, feature: int) -> Any:
        is_on = kind in self._switched_on()
        return self._session.cache.get(_key(kind, feature, self._session.view)) if is_on else None

    def _make_bands(self, name: Hashable) -> Bands:
        profile = self._model.study.profile(name)
        n_values = len(profile.values)
        return Bands.of(profile, n_values if 4 < n_values <= FEW_VALUES else 4, MAX_GROUPS)

    def _moments(self, feature: int, view: View, curves: Array, weights: Array) -> Moments:
        """From (outputs, points, rows) curves."""
        if view.centered:  # each row's own level is no part of the spread of centred curves
            share = self._session.features.ruler(feature).share
            curves = curves - np.einsum("opr,p->or", curves, share)[:, None]
        return Moments.of(curves, weights, spread=True)

    def _spread(self, feature: int, view: View) -> list[Array]:
        model, slicer = self._model, self._session.slicer
        request, rows = model.request([feature], view.output), slicer.rows(view.selection)

        def reduce(run: slice, curves: Array) -> Moments:
            return self._moments(feature, view, curves, slicer.weights(view.selection, rows[run]))

        (summary,) = request.summaries
        blocks = model.evaluator.score_blocks(model.part, request, summary, rows, reduce)
        total = next(blocks)
        for moments in blocks:
            total.absorb(moments)
        return [np.sqrt(total.variance(0))]

    def _ice(self, feature: int, view: View) -> list[Array]:
        model, rows = self._model, self._session.slicer.rows(view.selection)
        rows = np.random.default_rng(0).choice(rows, min(len(rows), N_ICE_LINES), replace=False)
        request = model.request([feature], view.output)
        return [model.evaluator.ice(model.part, request, np.sort(rows))]

    def _groups(self, feature: int, view: View) -> list[Tally]:
        model = self._model
        groups = Groups(self._session.slicer.mask(view.selection), [(self.bands(view.split_by),)])
        return [model.evaluator.tally(model.part, groups, model.request([feature], view.output))]

    def _what_if(self, feature: int, view: View) -> list[WhatIf]:
        model, rows = self._model, np.array([view.row])
        curves = model.evaluator.ice(model.part, model.request([feature], view.output), rows)
        prediction = model.evaluator.score_at(model.part, {}, rows, view.output)
        return [WhatIf(curves[:, 0], prediction[:, 0])]


def _key(kind: str, feature: int, view: View) -> Hashable:
    depends_on = {
        "spread": (view.selection, view.centered),
        "ice": view.selection,
        "groups": (view.selection, view.split_by),
        "row": view.row,
    }
    return kind, feature, view.output, depends_on[kind]
