"""``importance()`` of the current slice, as a table. A click enlarges a feature's curve."""

from collections.abc import Hashable, Iterator
from html import escape

from treeexplore.analyses.importance import importance
from treeexplore.live.jobs import Job
from treeexplore.live.session import Session
from treeexplore.widgets.screen import Screen, TabPanel

_COLUMNS = {
    "effect": ("Effect", "the standard deviation of the feature's curve over the rows"),
    "interaction": (
        "Interaction",
        "Friedman's H², the share of the variance due to its interactions",
    ),
    "loss_increase": ("Loss increase", "how much worse the fit to y gets when it is shuffled"),
}


class ImportancePanel(TabPanel):
    name = "importance"

    def __init__(self, session: Session, screen: Screen) -> None:
        super().__init__(session, screen)
        self.open_widget("importance")

    def jobs(self) -> Iterator[Job]:
        session, view = self.session, self.session.view
        is_wanted = self.is_open and view.dragging is None
        is_wanted = is_wanted and session.slicer.has_weight(view.selection)
        if is_wanted and session.cache.get(self._key()) is None:
            where = session.rows if view.selection else None
            yield Job(
                "measuring importance",
                (self._key(),),
                lambda: [importance(session.study, where=where, output=view.output)],
                priority=1,
            )

    def refresh(self) -> None:
        if not self.is_open:
            return
        session, view = self.session, self.session.view
        if (found := session.cache.get(self._key())) is None:
            self.show(note=self.why_waiting())
            return
        order = session.models[0].among(session.features.order)
        place = {name: i for i, name in enumerate(found["feature"])}
        found = found.iloc[[place[session.features.names[feature]] for feature in order]]
        names = [name for name in _COLUMNS if name in found]
        rows = "the slice" if view.selection else "all rows"
        self.show(
            note=f"{self.whose}On {rows}, in the order of their effect on all rows. "
            + " ".join("{}: {}.".format(*_COLUMNS[name]) for name in names),
            features=order,
            titles=[session.features.titles[feature] for feature in order],
            marked=view.focused,
            columns=[
                {
                    "title": _COLUMNS[name][0],
                    "values": found[name].to_numpy(),
                    "errors": found[f"{name}_se"].to_numpy() if f"{name}_se" in found else None,
                }
                for name in names
            ],
        )

    def on_focus(self, feature: int) -> None:
        self.session.focus(feature)

    def picture(self) -> str:
        found = self.session.cache.get(self._key())
        return "" if found is None else f"<pre>{escape(found.to_string(index=False))}</pre>"

    def _key(self) -> Hashable:
        return "importance", self.session.view.selection, self.session.view.output
