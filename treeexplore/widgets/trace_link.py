"""Ties a trace plot to the dashboard's slice and curves."""

from collections.abc import Iterator

import numpy as np

from treeexplore.live.jobs import Job
from treeexplore.live.selection import Mask, Selection
from treeexplore.live.session import Session
from treeexplore.trace.members import Member
from treeexplore.trace.rules import path_text
from treeexplore.widgets.base import SessionPanel, put
from treeexplore.widgets.trace import TracePlot


class TraceLink(SessionPanel):
    def __init__(self, session: Session, member: Member) -> None:
        self.join(session)
        self._member = member
        self._from_split: Mask | None = None
        self.plot = TracePlot([member], count_rows=False, weight="rows")
        self.watch(self.plot, "selected", self._select)

    def jobs(self) -> Iterator[Job]:
        session, view = self.session, self.session.view
        key = "node rows", view.selection
        if view.dragging is None and session.cache.get(key) is None:
            rows = session.rows
            yield Job(
                "counting rows on the edges",
                (key,),
                lambda: [self._member.rows_at_nodes(np.flatnonzero(rows))],
                1,
            )

    def refresh(self) -> None:
        view, plot = self.session.view, self.plot
        put(plot, _highlighted=-1 if view.highlighted is None else view.highlighted)
        if self._from_split is not None and view.selection.mask != self._from_split:
            self._from_split = None
            put(plot, selected=[])
        counts = self.session.cache.get(("node rows", view.selection))
        if counts is not None:
            plot.show_rows([counts], "rows of the slice" if view.selection else "rows")
        put(plot, _is_stale=counts is None)

    def _select(self, selected: list[int]) -> None:
        """One split becomes the slice. Several only highlight their trees."""
        was_slice, self._from_split = self._from_split, None
        if len(selected) == 1:
            _, node = self.plot._splits.locate(selected[0])
            self._from_split = Mask.of(self._member.reaching(node), path_text(self._member, node))
            self.session.update(selection=Selection(mask=self._from_split))
        elif was_slice is not None:
            conditions = self.session.view.selection.conditions
            self.session.update(selection=Selection(conditions))
