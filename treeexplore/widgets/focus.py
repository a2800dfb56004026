"""A few features' curves, large, with all that can be laid over them."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from treeexplore.charts.ruler import Ruler
from treeexplore.errors import InputError
from treeexplore.live import pictures
from treeexplore.live.fit import NOTE as FIT_NOTE
from treeexplore.live.fit import Fit
from treeexplore.live.jobs import Job
from treeexplore.live.local_effects import LocalEffects
from treeexplore.live.overlays import Overlays
from treeexplore.live.session import Session
from treeexplore.widgets.screen import PanelWidget, Screen, ScreenPanel

_SETTINGS = ("label", "output", "method", "centered", "spread", "ice", "shared_y", "row")
_ALE_NOTE = (
    "ALE moves each row only across its own interval, so correlated features cannot distort it."
)


class FocusPanel(ScreenPanel):
    name = "focus"

    def __init__(self, session: Session, screen: Screen, fit: Fit) -> None:
        super().__init__(session, screen)
        self._overlays, self._effects, self._fit = Overlays(session), LocalEffects(session), fit
        setup = {
            "titles": session.features.titles,
            "order": session.features.order,
            "nRows": session.table.n_rows,
        }
        self.widget = PanelWidget(self, "focus", setup | {"menus": self._menus()})

    def jobs(self) -> Iterator[Job]:
        yield from self._overlays.jobs()
        yield from self._fit.jobs()
        if self.session.view.method == "ale":
            yield from self._effects.jobs()

    def refresh(self) -> None:
        session, view = self.session, self.session.view
        settings = {name: getattr(view, name) for name in _SETTINGS}
        split_by = None if view.split_by is None else session.table.position(view.split_by)
        if view.method == "ale":
            charts, notes = list(map(self._effects.chart, view.focused)), [_ALE_NOTE]
        elif view.method == "observed":
            charts, notes = list(map(self._fit.chart, view.focused)), [FIT_NOTE]
        else:
            options: dict[str, Any] = {"centered": view.centered, "overlays": self._overlays}
            charts = [pictures.dependence_chart(session, f, **options) for f in view.focused]
            notes = pictures.overlay_notes(session, self._overlays)
        outputs = session.study.evaluator.outputs_on(view.output)
        self.show(
            charts=charts,
            sharedY=view.shared_y,
            holdY=view.dragging is not None,
            settings=settings | {"split_by": split_by},
            outputs=list(map(str, outputs)),
            notes=notes,
            widths=[_least_width(chart.ruler) for chart in charts],
        )

    def on_set(self, name: str, value: Any) -> None:
        session, table = self.session, self.session.table
        if name == "row" and value is not None and value not in range(table.n_rows):
            raise InputError(f"A row is a position in X, from 0 to {table.n_rows - 1:,}.")
        changes = {name: value} if name in _SETTINGS else {}
        if name == "split_by":
            changes = {name: None if value is None else table.names[value]}
        if changes.get("method") == "observed":
            changes["output"] = "response"  # the scale of y
        outputs_on = session.study.evaluator.outputs_on
        if outputs_on(changes.get("output", session.view.output)) != outputs_on(
            session.view.output
        ):
            changes["label"] = 0
        session.update(**changes)

    def on_any_row(self) -> None:
        rows = self.session.slicer.rows(self.session.view.selection)
        self.session.update(row=int(np.random.default_rng().choice(rows)) if len(rows) else None)

    def on_replace(self, old: int, new: int) -> None:
        """If the new feature has a curve already, the two change places."""
        focused = tuple({old: new, new: old}.get(f, f) for f in self.session.view.focused)
        self.session.update(focused=focused, highlighted=new)

    def on_highlight(self, feature: int) -> None:
        self.session.update(highlighted=feature)

    def _menus(self) -> dict[str, list[tuple[str, Any]]]:
        """For each setting that offers a choice, the text and the value of each option."""
        evaluator, names = self.session.study.evaluator, self.session.table.names
        menus: dict[str, list[tuple[str, Any]]] = {
            "method": [("Partial dependence", "dependence"), ("Local effects (ALE)", "ale")],
            "split_by": [("No groups", None), *((f"By {n}", i) for i, n in enumerate(names))],
        }
        if self.session.part.target is not None:
            menus["method"].append(("Observed and predicted", "observed"))
        evaluators = [model.evaluator for model in self.session.models]
        if all(e.has_raw for e in evaluators) and not all(
            e.is_linear("response") for e in evaluators
        ):
            response = "Probability" if evaluator.is_classifier else "Prediction"
            menus["output"] = [(response, "response"), ("Raw score", "raw")]
        return menus


def _least_width(ruler: Ruler) -> int:
    """In pixels. Categories need room for their names beside their dots."""
    if ruler.kind != "categories":
        return 135
    return 135 + 6 * min(max(map(len, ruler.labels)), 22)
