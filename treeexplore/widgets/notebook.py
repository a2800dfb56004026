"""A widget's life in a notebook: its static picture, and its rest once no cell shows it.

ipywidgets keeps every open widget alive, and IPython's ``Out`` keeps every cell's result, so the
garbage collector cannot tell that a dashboard is finished with. Cells can: running one again clears
its output. A widget that is then shown nowhere is put to rest, and wakes if it is used again.
"""

from base64 import b64encode
from html import escape
from typing import Any, NamedTuple

import IPython.display
from IPython.core.getipython import get_ipython
from ipywidgets import Output, Widget
from ipywidgets.widgets.widget import _instances

from treeexplore.widgets.base import family, held_by

display: Any = IPython.display.display  # which has no annotations


class _Run(NamedTuple):
    """One execution of one cell."""

    cell: str | None  # None in a callback, and in front ends that do not name their cells
    request: str | None

    @classmethod
    def current(cls) -> "_Run":
        message = getattr(get_ipython(), "parent_header", None) or {}
        return cls(message.get("metadata", {}).get("cellId"), message.get("msg_id"))


class Stay:
    """Where a widget, or any of its parts, is shown."""

    def __init__(self, root: "Shown") -> None:
        self._root, self._origin = root, _Run.current()
        self._shown: dict[str | None, str | None] = {}  # the run of each cell that shows it
        self._pictures: dict[tuple[str | None, Shown], Any] = {}
        self._resting: list[Any] = []

    def show(self, widget: Any) -> None:
        self.wake()
        run = _Run.current()
        self._shown[run.cell] = run.request
        bundle = widget._repr_mimebundle_()
        data, metadata = bundle if isinstance(bundle, tuple) else (bundle, {})
        display(data, metadata=metadata, raw=True)
        widget._prepare_picture()
        if picture := _picture_of(widget):
            self._pictures[run.cell, widget] = display(picture, raw=True, display_id=True)

    def renew_pictures(self) -> None:
        for (_, widget), handle in list(self._pictures.items()):
            if handle is not None and (picture := _picture_of(widget)):
                handle.update(picture, raw=True)

    def after(self, run: _Run) -> None:
        """A cell has run, so what it showed before is gone."""
        was_shown = self._shown.get(run.cell, run.request) != run.request
        if was_shown:
            del self._shown[run.cell]
            self._pictures = {k: v for k, v in self._pictures.items() if k[0] != run.cell}
        was_made = run.cell == self._origin.cell and run != self._origin
        if (was_shown or was_made) and not self._shown:
            self._rest()

    def wake(self) -> None:
        resting, self._resting = self._resting, []
        for widget in resting:
            del widget._repr_mimebundle_  # closing hid it
            widget.open()
        if resting:
            self._root._wake()

    def end(self) -> None:
        """For good."""
        self._resting, self._pictures = [], {}

    def _rest(self) -> None:
        self._root._rest()
        members = [widget for widget in family(self._root) if widget.comm is not None]
        if not _is_held_elsewhere(members):
            for widget in reversed(members):
                Widget.close(widget)
            self._resting = members


class Shown:
    """Put before the widget's class. The methods below ``_picture`` are for it to override."""

    def __init__(self, *arguments: Any, **traits: Any) -> None:
        self._stay = Stay(self)
        super().__init__(*arguments, **traits)
        shell = get_ipython()
        if shell is not None and _after_cell not in shell.events.callbacks["post_run_cell"]:
            shell.events.register("post_run_cell", _after_cell)

    @property
    def model_id(self) -> str:
        """ipywidgets' name for this widget, by which a layout refers to it.

        >>> te.explore(model, X).model_id
        """
        self._stay.wake()  # a layout is about to refer to it
        return str(super().model_id)  # type: ignore[misc]

    def _ipython_display_(self) -> None:
        self._stay.show(self)

    def _picture(self) -> str:
        """HTML that stands in for the widget where there is no kernel, or nothing."""
        return ""

    def _prepare_picture(self) -> None:
        """Called with the widget already on screen, so it may wait a moment."""

    def _rest(self) -> None:
        """Stop any work, and free whatever can be computed again."""

    def _wake(self) -> None:
        """Undo ``_rest``."""


def svg_image(svg: str, description: str) -> str:
    """As an image, since notebook viewers strip inline SVG."""
    source = f"data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}"
    style = "background: white; padding: 6px; vertical-align: top"
    return f'<img src="{source}" alt="{escape(description)}" style="{style}">'


def _picture_of(widget: Shown) -> dict[str, str] | None:
    html = widget._picture()
    return {"text/html": f'<div class="treeexplore-picture">{html}</div>'} if html else None


def _after_cell(_: Any) -> None:
    run = _Run.current()
    if run.cell is not None:
        for stay in {w._stay for w in list(_instances.values()) if isinstance(w, Shown)}:
            stay.after(run)


def _is_held_elsewhere(members: list[Any]) -> bool:
    """By a layout of the user's, which may be on screen for all we know."""
    ids = {widget.model_id for widget in members}
    others = [widget for key, widget in list(_instances.items()) if key not in ids]
    captured = "".join(str(widget.outputs) for widget in others if isinstance(widget, Output))
    held = {id(member) for widget in others for member in held_by(widget)}
    return any(id(widget) in held or widget.model_id in captured for widget in members)
