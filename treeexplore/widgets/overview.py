"""Every feature's curve, small, ranked by effect."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import traitlets

from treeexplore.live.jobs import Job
from treeexplore.live.selection import EVERYTHING
from treeexplore.live.session import N_IN_OVERVIEW, Session
from treeexplore.scripts import packed, widget_script
from treeexplore.widgets.base import ScriptWidget, SessionPanel, put

RANKING_BATCH = 256


class Overview(SessionPanel, ScriptWidget):
    """The browser does the searching and paging, and says which features it has ``listed``."""

    _esm = widget_script("overview", "renderOverview")

    titles = traitlets.List[str]().tag(sync=True)
    page_size = traitlets.Int(N_IN_OVERVIEW).tag(sync=True)
    order = traitlets.List[int]().tag(sync=True)
    listed = traitlets.List[int]().tag(sync=True)
    shapes = traitlets.Dict().tag(sync=True)
    everyone = traitlets.Dict().tag(sync=True)
    frame = traitlets.Dict().tag(sync=True)

    def __init__(self, session: Session) -> None:
        binding = session.study.binding
        super().__init__(
            titles=[binding.title(feature) for feature in range(len(binding.features))],
            order=session.by_importance,
            listed=list(session.view.listed),
        )
        self.join(session)
        self._effects: dict[Any, dict[int, float]] = {}
        self.watch(
            self, "listed", lambda listed: session.update(listed=tuple(listed[:N_IN_OVERVIEW]))
        )
        self.listen(self, self._receive)

    def jobs(self) -> Iterator[Job]:
        """The features that are off the screen still need a curve, to be ranked."""
        session = self.session
        batch = list(islice(self._unranked(), RANKING_BATCH))
        jobs = session.curves.direct_jobs(batch, EVERYTHING, session.view.scale)
        return (replace(job, title="ranking the features", priority=2) for job in islice(jobs, 1))

    def refresh(self) -> None:
        session, view = self.session, self.session.view
        effects = self._known_effects()
        for feature in islice(self._unranked(), RANKING_BATCH):
            if session.curves.is_exact(feature, EVERYTHING, view.scale):
                effects[feature] = self._effect(feature)
        traits: dict[str, Any] = {}
        if len(effects) == len(self.titles) and view.dragging is None:
            traits["order"] = sorted(session.by_importance, key=lambda feature: -effects[feature])
        if list(self.shapes) != list(map(str, view.listed)):
            traits["shapes"] = {str(f): session.geometry(f).scene() for f in view.listed}
        curves = {f: session.curve(f, view.selection) for f in view.listed}
        everyone = {f: session.curve(f, EVERYTHING) for f in view.listed if view.selection}
        frame = {
            "curves": self._packed(curves),
            "previews": [
                feature for feature, curve in curves.items() if curve and not curve.is_exact
            ],
            "yTitle": session.y_title,
            "sharedY": view.shared_y,
            "holdY": view.dragging is not None,
            "focused": list(view.focused),
        }
        put(self, everyone=self._packed(everyone), frame=frame, **traits)

    def _packed(self, curves: dict[int, Any]) -> dict[str, Any]:
        """One buffer for all, since every buffer costs a frame on the wire."""
        ready = {f: self.session.displayed(f, curve.values) for f, curve in curves.items() if curve}
        return {
            "features": list(ready),
            "sizes": list(map(len, ready.values())),
            "values": packed(np.concatenate([np.zeros(0), *ready.values()]), "f8"),
        }

    def _known_effects(self) -> dict[int, float]:
        return self._effects.setdefault((self.session.view.output, self.session.view.label), {})

    def _unranked(self) -> Iterator[int]:
        effects = self._known_effects()
        return (feature for feature in self.session.by_importance if feature not in effects)

    def _effect(self, feature: int) -> float:
        curve = self.session.curve(feature, EVERYTHING)
        assert curve is not None
        return self.session.geometry(feature).effect(curve.values[self.session.view.label])

    def _receive(self, message: dict[str, Any]) -> None:
        if message["ask"] == "focus":
            self.session.focus(message["feature"])
        else:
            self.session.update(highlighted=message["feature"])
