"""The header: which model, output and rows the curves show, with the slice as chips."""

from collections.abc import Iterator
from dataclasses import replace
from html import escape

from treeexplore.charts.palettes import line_colour
from treeexplore.live.fit import Fit
from treeexplore.live.models import Model
from treeexplore.live.selection import EVERYTHING
from treeexplore.live.session import Session, error_text
from treeexplore.live.typed_bounds import is_reversed
from treeexplore.widgets.screen import PanelWidget, Screen, ScreenPanel

FEW_ROWS = 30
_MASK = -1  # the key of the chip that stands for no column


class StatusPanel(ScreenPanel):
    name = "status"

    def __init__(self, session: Session, screen: Screen, fit: Fit) -> None:
        super().__init__(session, screen)
        self._fit = fit
        session.panels.remove(self)
        session.status = self
        self.widget = PanelWidget(self, "status-bar", {})

    def refresh(self) -> None:
        session, view, worker = self.session, self.session.view, self.session.worker
        n_rows, is_exact = session.slicer.n_rows(view.selection), session.is_exact
        failure = next(reversed(worker.failures.values()), None)
        keys = [*map(session.table.position, view.selection.conditions), _MASK]
        self.show(
            subject=self._subject(),
            text=f"{n_rows:,} of {session.table.n_rows:,} rows"
            if is_exact
            else f"Computing for {n_rows:,} rows…",
            note=self._note(n_rows) if is_exact else self._estimate_note(),
            warnings=list(self._warnings()),
            error=session.error or (error_text(failure) if failure else ""),
            chips=list(zip(keys, view.selection.titles(), strict=False)),
            pinned=None if view.pinned is None else view.pinned.title,
            pinnedColour=line_colour(len(session.models)).light,
            task=worker.running.title if worker.running else "",
            progress=round(worker.progress, 1),
        )

    def picture(self) -> str:
        words = self.content["subject"], self.content["text"], self.session.view.selection.title
        return "<p><b>{}</b><br>{}: {}</p>".format(*map(escape, words))

    def on_clear(self) -> None:
        self.session.update(selection=EVERYTHING)

    def on_pin(self) -> None:
        self.session.update(pinned=self.session.view.selection)

    def on_unpin(self) -> None:
        self.session.update(pinned=None)

    def on_remove(self, key: int) -> None:
        selection = self.session.view.selection
        if key == _MASK:
            self.session.update(selection=replace(selection, mask=None))
        else:
            self.session.update(selection=selection.set(self.session.table.names[key], None))

    def _subject(self) -> str:
        session, part = self.session, self.session.part
        models = [_model_text(model) for model in session.models]
        if len(models) > 1:
            models = [f"{m.name} ({text})" for m, text in zip(session.models, models, strict=True)]
        extras = ["weighted rows"] * (part.weights is not None)
        extras += ["with an offset"] * (part.offset is not None)
        title = session.y_title
        return " · ".join([title[0].upper() + title[1:], " and ".join(models), *extras])

    def _note(self, n_rows: int) -> str:
        session, selection = self.session, self.session.view.selection
        if session.slicer.has_weight(selection):
            return "Very few rows: read the curves with care." * (n_rows < FEW_ROWS)
        for name, condition in selection.conditions.items():
            if is_reversed(session.study.profile(name).type, condition):
                return f"The slice is empty: the bounds of {name} are reversed."
        return "These rows have no weight." if n_rows else "The slice is empty: no rows match."

    def _estimate_note(self) -> str:
        session, view = self.session, self.session.view
        sizes = [
            found.n_sampled
            for model, estimates in session.estimates.items()
            for feature in session.exact[model].missing(view.on_screen, view.selection, view.output)
            if (found := estimates.look_up(feature, view.selection, view.output))
        ]
        if not sizes:
            return ""
        return f"Dashed: estimates from {min(sizes):,} rows, with a 95% band."

    def _warnings(self) -> Iterator[str]:
        for model in self.session.models:
            whose = f"{model.name}: " * (len(self.session.models) > 1)
            if model.evaluator.method == "naive":
                yield f"{whose}This will be slow. {model.evaluator.reason}"
            if warning := self._fit.warnings.get(model):
                yield whose + warning


def _model_text(model: Model) -> str:
    name = model.evaluator.model_name
    n_trees = sum(member.forest.n_trees for member in model.evaluator.members().values())
    return f"{name}, {n_trees:,} tree{'s' * (n_trees != 1)}" if n_trees else name
