"""The line that says which rows the curves show, with the slice as chips."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import traitlets

from treeexplore.live.selection import EVERYTHING
from treeexplore.live.session import Session, error_text
from treeexplore.scripts import widget_script
from treeexplore.widgets.base import ScriptWidget, SessionPanel, put

FEW_ROWS = 30


class StatusBar(SessionPanel, ScriptWidget):
    _esm = widget_script("status", "renderStatus")
    state = traitlets.Dict().tag(sync=True)

    def __init__(self, session: Session, on_shown: Callable[[], None]) -> None:
        super().__init__()
        self.session, self._on_shown = session, on_shown
        session.status = self
        self.listen(self, self._receive)

    def refresh(self) -> None:
        session, view = self.session, self.session.view
        n_rows, worker = int(np.count_nonzero(session.rows)), session.worker
        text, note = f"{n_rows:,} of {session.table.n_rows:,} rows", ""
        if not session.is_exact:
            text = f"Computing for {n_rows:,} rows…"
            curves = (session.curve(feature, view.selection) for feature in view.on_screen)
            if any(curve and not curve.is_exact for curve in curves):
                n_sampled = session.curves.n_sampled(view.selection)
                note = f"Dashed curves are a preview from a sample of {n_sampled:,}."
        elif not session.has_weight(view.selection):
            note = (
                "The slice is empty: no rows match." if not n_rows else "These rows have no weight."
            )
        elif n_rows < FEW_ROWS:
            note = "Very few rows: read the curves with care."
        failure = next(reversed(worker.failures.values()), None)
        state = {
            "text": text,
            "note": note,
            "error": session.error or (error_text(failure) if failure else ""),
            "chips": view.selection.titles(),
            "pinned": None
            if view.pinned is None
            else " and ".join(view.pinned.titles()) or "all rows",
            "task": _TASKS.get(worker.running.title, worker.running.title)
            if worker.running
            else "",
            "progress": round(worker.progress, 1),
            "live": True,
        }
        put(self, state=state)

    def _receive(self, message: dict[str, Any]) -> None:
        session, selection = self.session, self.session.view.selection
        if message["ask"] == "shown":
            self._on_shown()
        elif message["ask"] == "clear":
            session.update(selection=EVERYTHING)
        elif message["ask"] in ("pin", "unpin"):
            session.update(pinned=selection if message["ask"] == "pin" else None)
        elif message["chip"] < len(selection.conditions):
            session.update(
                selection=selection.set(list(selection.conditions)[message["chip"]], None)
            )
        else:
            session.update(selection=replace(selection, mask=None))


_TASKS = {"curves": "computing curves", "preview": "sampling", "brushing": "preparing the brushes"}
