"""Ties a trace plot to the dashboard's slice and curves."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from treeexplore.arrays import Array
from treeexplore.data.wording import all_of
from treeexplore.live.jobs import Job
from treeexplore.live.selection import Mask, Selection
from treeexplore.live.session import Session
from treeexplore.trace.members import Member
from treeexplore.trace.subgroups import Branches
from treeexplore.widgets.base import SessionPanel, put
from treeexplore.widgets.trace import SliceLink, TracePlot


class TraceLink(SessionPanel):
    """One split, or one subgroup, narrows the slice until it is deselected.

    The plot counts the slice without that narrowing. The next click replaces it, so the count
    under the pointer is then the size of the slice that a click gives.
    """

    def __init__(self, session: Session, members: list[Member]) -> None:
        self.join(session)
        self._members = members
        self._narrowed: Mask | None = None  # the slice's mask, while it is the plot's doing
        self._before: Mask | None = None  # the one that it replaced
        names = session.features.names
        order = [names[feature] for feature in session.features.order]
        self.plot = TracePlot(self._members, SliceLink(order, self._count_now), weight="rows")
        number = {shared.name: i for i, shared in enumerate(self.plot._splits.features)}
        self._column_of = {feature: number.get(name, -1) for feature, name in enumerate(names)}
        self.watch(self.plot, "selected", self._select)

    def jobs(self) -> Iterator[Job]:
        session, counted = self.session, self._counted()
        key = "node rows", counted
        if session.view.dragging is None and session.cache.get(key) is None:
            rows = session.slicer.mask(counted)
            yield Job(
                "counting rows on the edges", (key,), lambda: [np.concatenate(self._count(rows))], 1
            )

    def refresh(self) -> None:
        view, plot = self.session.view, self.plot
        put(
            plot, _highlighted=-1 if view.highlighted is None else self._column_of[view.highlighted]
        )
        if self._narrowed is not None and view.selection.mask != self._narrowed:
            self._narrowed = None
            put(plot, selected=[])
        counted = self._counted()
        counts = self.session.cache.get(("node rows", counted))
        if counts is not None:
            title = self._members[0].rows_title + " of the slice" * bool(counted)
            if counted and self._narrowed is not None:
                title += " before this selection"
            plot._show_rows(counts, title)
        put(plot, _is_stale=counts is None)

    def _counted(self) -> Selection:
        selection = self.session.view.selection
        is_narrowed = self._narrowed is not None and selection.mask == self._narrowed
        return replace(selection, mask=self._before) if is_narrowed else selection

    def _count(self, rows: Array) -> list[Array]:
        return [member.rows_at_nodes(np.flatnonzero(rows)) for member in self._members]

    def _count_now(self) -> list[Array]:
        return self._count(self.session.slicer.mask(self._counted()))

    def _select(self, selected: list[int]) -> None:
        """Several splits have no one rule, so they only highlight their trees."""
        selection, self._narrowed = self._counted(), None
        self._before = before = selection.mask
        if len(selected) == 1 or (selected and isinstance(selected, Branches)):
            model, node = self.plot._nodes(selected)[0]
            rows, title = (
                self._members[model].reaching(node),
                self.plot._rules.path_text(model, node),
            )
            if not rows.all():
                if before is not None:
                    rows, title = rows & before.rows, all_of([before.title, title])
                self._narrowed = Mask.of(rows, title)
                selection = replace(selection, mask=self._narrowed)
        self.session.update(selection=selection)
