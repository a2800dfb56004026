"""Every feature's curve, small, the most important first."""

from treeexplore.live import pictures
from treeexplore.live.session import N_IN_OVERVIEW, Session
from treeexplore.widgets.base import put
from treeexplore.widgets.screen import Screen, TabPanel


class OverviewPanel(TabPanel):
    """The browser does the searching and paging, and says which features to list."""

    name = "overview"

    def __init__(self, session: Session, screen: Screen) -> None:
        super().__init__(session, screen)
        titles, order = session.features.titles, session.features.order
        self.open_widget("all-features", titles=titles, order=order, pageSize=N_IN_OVERVIEW)
        put(self.widget, _is_open=True)  # it is the first tab

    def refresh(self) -> None:
        session, view = self.session, self.session.view
        if self.is_open:
            self.show(
                charts=[
                    pictures.dependence_chart(session, feature, centered=view.centered)
                    for feature in view.listed
                ],
                sharedY=view.shared_y,
                holdY=view.dragging is not None,
                marked=[session.features.titles[feature] for feature in view.focused],
            )

    def on_list(self, features: list[int]) -> None:
        self.session.update(listed=tuple(features[:N_IN_OVERVIEW]))

    def on_focus(self, feature: int) -> None:
        self.session.focus(feature)

    def on_highlight(self, feature: int) -> None:
        self.session.update(highlighted=feature)
