"""How the panels reach the browser: all that changes rides on one model, in one message."""

import json
from collections.abc import Sequence
from typing import Any

import ipywidgets
import traitlets

from treeexplore.charts.curves import Curves
from treeexplore.charts.ruler import Ruler
from treeexplore.charts.svg import to_svg
from treeexplore.charts.wire import pack
from treeexplore.live.session import Session
from treeexplore.scripts import script
from treeexplore.widgets.base import ScriptWidget, SessionPanel
from treeexplore.widgets.notebook import Shown, svg_image

PICTURE_WAIT_SECONDS = 1.0  # for a first static picture with curves in it; later ones replace it


class Screen(ipywidgets.Widget):
    """It has no view. Each trait is a panel's content, packed, which panel.js follows."""

    status = traitlets.Dict().tag(sync=True)
    slices = traitlets.Dict().tag(sync=True)
    focus = traitlets.Dict().tag(sync=True)
    focus_rulers = traitlets.Dict().tag(sync=True)
    overview = traitlets.Dict().tag(sync=True)
    overview_rulers = traitlets.Dict().tag(sync=True)
    importance = traitlets.Dict().tag(sync=True)
    pairs = traitlets.Dict().tag(sync=True)
    patterns = traitlets.Dict().tag(sync=True)
    patterns_rulers = traitlets.Dict().tag(sync=True)


class PanelWidget(Shown, ScriptWidget):
    """One panel of a dashboard. It also works alone, in any ipywidgets layout.

    >>> ipywidgets.VBox([dashboard.status, dashboard.focus])
    """

    _screen = traitlets.Instance(Screen).tag(sync=True, **ipywidgets.widget_serialization)
    _setup = traitlets.Dict().tag(sync=True)  # what never changes
    _is_open = traitlets.Bool(False).tag(sync=True)  # laid out, and not behind another tab

    def __init__(self, panel: "ScreenPanel", module: str, setup: dict[str, Any]) -> None:
        self._panel, self._esm = panel, script(module)
        super().__init__(_screen=panel.screen, _setup=setup)
        panel.listen(self, panel.receive)

    def __repr__(self) -> str:
        return f"<the dashboard's {self._panel.name} panel>"

    def _repeat_state(self) -> None:
        with self._panel.session.worker.lock:
            self._screen.send_state(
                [k for k in self._screen.keys if k.startswith(self._panel.name)]
            )

    def _picture(self) -> str:
        with self._panel.session.worker.lock:
            return self._panel.picture()

    def _prepare_picture(self) -> None:
        self._panel.session.wait_until_exact(PICTURE_WAIT_SECONDS)


class ScreenPanel(SessionPanel):
    name: str  # of its trait on the screen

    def __init__(self, session: Session, screen: Screen) -> None:
        self.join(session)
        self.screen = screen
        self.content: dict[str, Any] = {}  # as last shown
        self._rulers: list[Ruler] = []

    def show(self, **content: Any) -> None:
        """Rulers are large and seldom change, so they go apart from the ``charts``."""
        self.content = content
        rulers = [chart.ruler for chart in content.get("charts", ()) if isinstance(chart, Curves)]
        if rulers and rulers != self._rulers:
            self._rulers = rulers
            setattr(self.screen, f"{self.name}_rulers", _flat(rulers))
        setattr(self.screen, self.name, _flat(content))

    def receive(self, message: dict[str, Any]) -> None:
        """``{"ask": "pin", ...}`` from the browser calls ``on_pin(...)``."""
        details = dict(message)
        getattr(self, f"on_{details.pop('ask')}")(**details)

    def picture(self) -> str:
        """HTML for readers with no kernel."""
        charts: Sequence[Any] = self.content.get("charts", ())
        curves = [chart for chart in charts if isinstance(chart, Curves)]
        return " ".join(svg_image(to_svg(chart), chart.ruler.title) for chart in curves)


class TabPanel(ScreenPanel):
    """It computes and sends nothing while it is out of sight."""

    def open_widget(self, module: str, **setup: Any) -> None:
        self.widget = PanelWidget(self, module, setup)
        self.watch(self.widget, "_is_open", lambda _: self.session.update())

    @property
    def is_open(self) -> bool:
        return bool(self.widget._is_open)

    @property
    def whose(self) -> str:
        """Opens a note, since a tab is about the first model only."""
        models = self.session.models
        return f"Model {models[0].name}. " * (len(models) > 1)

    def why_waiting(self) -> str:
        view = self.session.view
        if not self.session.slicer.has_weight(view.selection):
            return "The slice is empty."
        return "Computing…" if view.dragging is None else "Release the brush to update."


def _flat(content: Any) -> dict[str, Any]:
    """With the tree as text, which ipywidgets need not walk to look for buffers and changes."""
    packed = pack(content)
    return packed | {"tree": json.dumps(packed["tree"])}
