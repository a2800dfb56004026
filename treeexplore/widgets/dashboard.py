"""The linked dashboard."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import ipywidgets
import traitlets

from treeexplore.analyses.comparison import Comparison, compare, studies_of
from treeexplore.analyses.explorer import Explorer, study_of
from treeexplore.analyses.study import listed
from treeexplore.arrays import Array
from treeexplore.data.slices import Where
from treeexplore.errors import InputError
from treeexplore.live.fit import Fit
from treeexplore.live.selection import Selection
from treeexplore.live.session import N_FOCUSED, Session
from treeexplore.live.view import View
from treeexplore.model.node_table import Output, check_output
from treeexplore.widgets import base
from treeexplore.widgets.focus import FocusPanel
from treeexplore.widgets.importance import ImportancePanel
from treeexplore.widgets.notebook import Shown
from treeexplore.widgets.overview import OverviewPanel
from treeexplore.widgets.pairs import PairPanel
from treeexplore.widgets.patterns import PatternPanel
from treeexplore.widgets.screen import PICTURE_WAIT_SECONDS, Screen
from treeexplore.widgets.slices import SlicePanel
from treeexplore.widgets.status import StatusPanel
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
    """Open the dashboard of a model on a table: slice the rows, and watch the curves follow.

    Parameters
    ----------
    model
        A fitted model, a pipeline or the path of a model file. A dict of them, by name, gives a
        line for each.
    X
        A table in memory. It may have columns that the model does not use, to slice by.
    features
        Up to 12 features to give large curves. By default, the four most important.
    columns
        The columns to give histograms. By default, the first four of ``features``.
    where
        The slice to start from: a dict such as ``{"age": (30, 50)}``, or a mask of the rows.
    output
        The scale to start on: ``"response"`` or ``"raw"``.
    **options
        Those of ``Explorer``, such as ``sample_weight``, ``offset``, and ``y``, which adds
        observed against predicted.

    Returns
    -------
    Dashboard
        Display it, as by making it the last line of a cell.

    Examples
    --------
    >>> te.explore(model, X, y=y, features=["age", "hours"])
    >>> te.explore({"old": model, "new": challenger}, X)
    """
    explorer = (compare if isinstance(model, Mapping) else Explorer)(model, X, **options)
    return Dashboard(explorer, features=features, columns=columns, where=where, output=output)


class Dashboard(Shown, ipywidgets.VBox):
    """Linked histograms, curves and a trace plot. ``te.explore`` is the usual way to make one.

    Parameters
    ----------
    explorer
        An ``Explorer`` on a table in memory, or the result of ``te.compare``.
    features, columns, where, output
        As in ``te.explore``.

    Attributes
    ----------
    where
        The slice, to read, set or ``observe``: a dict of conditions, or a (rows,) mask while a
        split of the trace plot or a mask is part of it.
    explorer
        What it was made from, for further questions.
    status, slices, focus, overview, importance, trace, pairs, patterns
        The panels. Each also works alone, in any ipywidgets layout. ``trace`` is None for a
        model with no node table.

    Examples
    --------
    >>> import ipywidgets
    >>> dashboard = te.Dashboard(te.Explorer(model, X))
    >>> dashboard.where = {"age": (30, 50)}
    >>> ipywidgets.VBox([dashboard.status, dashboard.slices, dashboard.focus])
    """

    # With traitlets.Any, None would skip validation.
    where = traitlets.TraitType[Where, Where](
        {}, help="The slice: a dict of conditions, or a mask."
    )

    def __init__(
        self,
        explorer: Explorer | Comparison,
        *,
        features: Sequence[Hashable] | None = None,
        columns: Sequence[Hashable] | None = None,
        where: Where = None,
        output: Output = "response",
    ) -> None:
        studies = (
            {0: study_of(explorer)} if isinstance(explorer, Explorer) else studies_of(explorer)
        )
        self._session = session = Session(studies)
        columns = _start(session, features, columns, where, output)  # before any widget exists
        super().__init__()
        self.explorer, self._screen = explorer, (screen := Screen())
        fit = Fit(session)
        self._focus = FocusPanel(session, screen, fit)
        self._status = StatusPanel(session, screen, fit)
        self.status, self.focus = self._status.widget, self._focus.widget
        self.slices = SlicePanel(session, screen, columns).widget
        self.overview = OverviewPanel(session, screen).widget
        self.importance = ImportancePanel(session, screen).widget
        self.trace = TraceLink(session, session.members).plot if session.members else None
        self.pairs = PairPanel(session, screen).widget
        self.patterns = PatternPanel(session, screen).widget
        self._lay_out()
        for widget in base.family(self):
            if isinstance(widget, Shown):
                widget._stay = self._stay
        self._link = _Link(self)
        session.as_one_message = self._as_one_message
        session.update()

    @property
    def curves(self) -> dict[Hashable, Any]:
        """The dependence of each feature on screen, for the current slice. Waits until exact.

        Each is a ``Dependence`` or, with several models, a dict of them by the model's name.

        >>> te.explore(model, X).curves["age"].to_frame()
        """
        found = self._session.dependences()
        if isinstance(self.explorer, Explorer):
            return {name: next(iter(by_model.values())) for name, by_model in found.items()}
        return found

    @property
    def mask(self) -> Array:
        """(rows,) which rows of X are in the slice.

        >>> y[te.explore(model, X, where={"age": (30, 50)}).mask].mean()
        """
        return self._session.rows.copy()

    @property
    def rows(self) -> Any:
        """The rows in the slice, as a table like X.

        >>> te.explore(model, X, where={"age": (30, 50)}).rows.describe()
        """
        session = self._session
        return session.table.take(session.slicer.rows(session.view.selection))

    def wait(self) -> None:
        """Block until all background work is done, and every brush is instant.

        >>> te.explore(model, X).wait()
        """
        self._session.worker.wait()

    def close(self) -> None:
        """Stop the background work, and free the caches and every widget, for good.

        >>> te.explore(model, X).close()
        """
        if hasattr(self, "_link"):  # not so if the arguments were refused
            self._stay.end()
            self._session.close()
            base.close_family(self)

    def __repr__(self) -> str:
        session = self._session
        return f"Dashboard({len(session.features.names):,} features, {session.table.n_rows:,} rows)"

    @traitlets.validate("where")
    def _select(self, proposal: Any) -> Where:
        if base.is_being_put(self):
            return proposal["value"]
        session = self._session
        with session.worker.lock:
            self._link.selection = selection = session.selection_of(proposal["value"])
            session.update(selection=selection, dragging=None)
        return session.slicer.where(selection)

    def _lay_out(self) -> None:
        pages = {
            "All features": self.overview,
            "Importance": self.importance,
            "Trace plot": self.trace,
            "Pairs": self.pairs,
            "Patterns": self.patterns,
        }
        pages = {title: page for title, page in pages.items() if page is not None}
        tabs = ipywidgets.Tab(list(pages.values()), titles=list(pages))
        results = base.box(self.focus, tabs, css="treeexplore-results")
        self.children = [self.status, base.box(self.slices, results, css="treeexplore-body")]
        self.add_class("treeexplore")
        self.add_class("treeexplore-dashboard")

    @contextmanager
    def _as_one_message(self) -> Iterator[None]:
        self._stay.wake()
        with self._screen.hold_sync():
            yield
        self._link.renew_picture()

    def _picture(self) -> str:
        with self._session.worker.lock:
            return self._status.picture() + self._focus.picture()

    def _prepare_picture(self) -> None:
        self._session.wait_until_exact(PICTURE_WAIT_SECONDS)

    def _rest(self) -> None:
        self._session.rest()


class _Link(base.SessionPanel):
    """Keeps the dashboard's ``where`` and its static picture up to date."""

    def __init__(self, dashboard: Dashboard) -> None:
        self.join(dashboard._session)
        self._dashboard = dashboard
        self.selection: Selection | None = None
        self._pictured: View | None = None

    def refresh(self) -> None:
        if (selection := self.session.view.selection) != self.selection:
            self.selection = selection
            base.put(self._dashboard, where=self.session.slicer.where(selection))

    def renew_picture(self) -> None:
        """Once all that is on screen has settled."""
        view = replace(self.session.view, highlighted=None)
        is_new = view.dragging is None and view != self._pictured
        if is_new and all(job.priority == 2 for job in self.session.worker.pending()):
            self._pictured = view
            self._dashboard._stay.renew_pictures()


def _start(
    session: Session, features: Any, columns: Any, where: Where, output: Output
) -> list[Hashable]:
    """Set the first view, and give the columns that get histograms."""
    check_output(output)
    focused = session.view.focused
    if features is not None:
        focused = tuple(dict.fromkeys(map(session.features.number, listed(features))))
        if not 0 < len(focused) <= MAX_FOCUSED:
            raise InputError(f"features takes 1 to {MAX_FOCUSED} features.")
    selection = session.selection_of(where)
    session.view = replace(session.view, focused=focused, selection=selection, output=output)
    if columns is None:
        return [session.features.names[feature] for feature in focused[:N_FOCUSED]]
    return [session.table.names[session.table.position(name)] for name in listed(columns)]
