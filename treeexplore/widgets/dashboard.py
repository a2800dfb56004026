"""The linked dashboard."""

from collections.abc import Hashable, Sequence
from typing import Any

import ipywidgets
import numpy as np
import traitlets

from treeexplore.analyses.explorer import Explorer, study_of
from treeexplore.analyses.results import Dependence
from treeexplore.data.slices import Where
from treeexplore.errors import InputError
from treeexplore.live.selection import Selection
from treeexplore.live.session import Session
from treeexplore.model.forest import Output, check_output
from treeexplore.widgets import base
from treeexplore.widgets.base import SessionPanel
from treeexplore.widgets.focus import FocusPanel
from treeexplore.widgets.overview import Overview
from treeexplore.widgets.pairs import PairPanel
from treeexplore.widgets.patterns import PatternPanel
from treeexplore.widgets.slices import SlicePanel
from treeexplore.widgets.status import StatusBar
from treeexplore.widgets.trace_link import TraceLink

MAX_FOCUSED = 12


def explore(
    model: Any,
    X: Any,
    *,
    features: Sequence[Hashable] | None = None,
    columns: Sequence[Hashable] | None = None,
    where: Where = None,
    output: Output = "response",
    **options: Any,
) -> "Dashboard":
    """The dashboard of a model on a table.

    ``features`` get large curves and ``columns`` get histograms; both default to the model's most
    influential features. ``options`` are those of ``Explorer``, such as ``sample_weight``.
    """
    return Dashboard(
        Explorer(model, X, **options),
        features=features,
        columns=columns,
        where=where,
        output=output,
    )


class Dashboard(SessionPanel, ipywidgets.VBox):
    """Its panels also work alone in any layout: ``status``, ``slices``, ``focus``, ``overview``,
    ``trace`` (None without a node table), ``pairs`` and ``patterns``."""

    # The slice: a dict of conditions, or a mask. With traitlets.Any, None would skip validation.
    where = traitlets.TraitType[Where, Where]({})

    def __init__(
        self,
        explorer: Explorer,
        *,
        features: Sequence[Hashable] | None = None,
        columns: Sequence[Hashable] | None = None,
        where: Where = None,
        output: Output = "response",
    ) -> None:
        check_output(output)
        study, view = study_of(explorer), dict[str, Any](output=output)
        if features is not None:
            view["focused"] = tuple(map(study.binding.feature, explorer._names(features)))
            if not 0 < len(view["focused"]) <= MAX_FOCUSED:
                raise InputError(f"features takes 1 to {MAX_FOCUSED} features.")
        study.check_where(where)
        session = Session(study, selection=Selection.of(study.source.head.table, where), **view)
        if columns is None:
            columns = [study.binding.types[feature].name for feature in session.view.focused[:4]]
        columns = explorer._names(columns)
        list(map(session.table.position, columns))  # before any widget exists

        super().__init__()
        self.explorer = explorer
        self._shown: Selection | None = None
        self.focus = FocusPanel(session)
        self.overview = Overview(session)
        self.slices = SlicePanel(session, columns)
        self.trace = None if session.member is None else TraceLink(session, session.member).plot
        self.pairs, self.patterns = PairPanel(session), PatternPanel(session)
        self.status = StatusBar(session, lambda: base.send_again(self))
        pages = {"Trace plot": self.trace, "Pairs": self.pairs, "Patterns": self.patterns}
        pages = {title: page for title, page in pages.items() if page is not None}
        tabs = ipywidgets.Tab(list(pages.values()), titles=list(pages))
        self.children = [self.status, self.slices, self.focus, self.overview, tabs]
        self.add_class("treeexplore")
        self.add_class("treeexplore-dashboard")
        self.join(session)
        session.update()

    @property
    def curves(self) -> dict[Hashable, Dependence]:
        """The curves on screen, for the current slice. Waits until they are exact."""
        return self.session.dependences()

    @property
    def mask(self) -> Any:
        """(rows,) which rows of X are in the slice."""
        return self.session.rows.copy()

    @property
    def rows(self) -> Any:
        """The rows in the slice, as a table like X."""
        return self.session.table.take(np.flatnonzero(self.session.rows))

    def wait(self) -> None:
        """Block until all background work is done, and every brush is instant."""
        self.session.worker.wait()

    def refresh(self) -> None:
        selection = self.session.view.selection
        if selection != self._shown:
            self._shown = selection
            base.put(self, where=self.session.slicer.where(selection))

    @traitlets.validate("where")
    def _select(self, proposal: Any) -> Where:
        if base.is_being_put(self):
            return proposal["value"]
        session = self.session
        session.study.check_where(proposal["value"])
        with session.worker.lock:
            self._shown = selection = Selection.of(session.table, proposal["value"])
            session.update(selection=selection, dragging=None)
        return session.slicer.where(selection)

    def close(self) -> None:
        """Stop the background work, and free the caches and every widget."""
        if self.comm is not None:
            self.session.close()
            base.close_family(self)

    def __repr__(self) -> str:
        n_features, n_rows = len(self.explorer.features), self.session.table.n_rows
        return f"Dashboard({n_features:,} features, {n_rows:,} rows)"
