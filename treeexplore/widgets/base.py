"""What the panels share."""

import threading
from collections.abc import Iterable, Iterator
from typing import Any
from uuid import uuid4

import anywidget
import ipywidgets
import numpy as np
import traitlets

from treeexplore.live.jobs import Job
from treeexplore.live.session import Session
from treeexplore.scripts import stylesheet


class ScriptWidget(anywidget.AnyWidget):
    """A widget that a module in js/src draws, whose default export is ``connected(render)``.

    It depends on no order of messages: each new view greets the kernel, which then repeats
    whatever has changed since the widget was made.
    """

    _css = stylesheet()
    _id = traitlets.Unicode().tag(sync=True)
    _greeting = traitlets.Float().tag(sync=True)

    def __init__(self, **traits: Any) -> None:
        own_id = uuid4().hex
        super().__init__(model_id=own_id, _id=own_id, **traits)
        self._changed_traits: set[str] = set()
        self.observe(self._note_change, self.keys)

    def _note_change(self, change: Any) -> None:
        if change["name"] == "_greeting":
            self._repeat_state()
        else:
            self._changed_traits.add(change["name"])

    def _repeat_state(self) -> None:
        self.send_state(list(self._changed_traits))

    def close(self) -> None:
        if self.comm is not None:
            self.layout.close()
        super().close()


class SessionPanel:
    """Keeps one of the dashboard's widgets and the session in step. Users see only the widget."""

    session: Session

    def join(self, session: Session) -> None:
        self.session = session
        session.panels.append(self)

    def refresh(self) -> None:
        raise NotImplementedError

    def jobs(self) -> Iterable[Job]:
        return ()

    def watch(self, widget: Any, trait: str, callback: Any) -> None:
        """Call back with the new value when the user, and not ``put``, changes a trait."""

        def changed(change: Any) -> None:
            if not is_being_put(widget):
                self.session.guard(callback)(change["new"])

        widget.observe(changed, trait)

    def listen(self, widget: Any, callback: Any) -> None:
        widget.on_msg(lambda _, message, __: self.session.guard(callback)(message))


def put(widget: Any, **traits: Any) -> None:
    """Set the traits that differ, in one message."""
    changes = {name: new for name, new in traits.items() if not _same(getattr(widget, name), new)}
    if not changes:
        return
    outer, widget._put_by = getattr(widget, "_put_by", None), threading.get_ident()
    try:
        with widget.hold_sync():
            for name, value in changes.items():
                setattr(widget, name, value)
    finally:
        widget._put_by = outer if outer == threading.get_ident() else None


def is_being_put(widget: Any) -> bool:
    """By this thread: the user's own change can arrive while the worker is updating a widget."""
    return getattr(widget, "_put_by", None) == threading.get_ident()


def family(root: Any) -> list[Any]:
    """A widget and all that it holds (children, layouts, marks...), each after those it holds."""
    found: dict[int, Any] = {}

    def visit(widget: Any) -> None:
        if id(widget) not in found:
            for member in held_by(widget):
                visit(member)
            found[id(widget)] = widget

    visit(root)
    return list(found.values())


def held_by(widget: Any) -> Iterator[Any]:
    for name in widget.keys:
        if widget.trait_metadata(name, "to_json") is ipywidgets.widget_serialization["to_json"]:
            value = getattr(widget, name)
            members = value.values() if isinstance(value, dict) else value
            for member in members if isinstance(value, list | tuple | dict) else [value]:
                if isinstance(member, ipywidgets.Widget):
                    yield member


def close_family(root: Any, *, but: Any = None) -> None:
    for widget in reversed(family(root)):
        if widget is not but:
            ipywidgets.Widget.close(widget)


def box(*children: Any, css: str) -> Any:
    widget = ipywidgets.Box(children)
    widget.add_class(css)
    return widget


def _same(old: Any, new: Any) -> bool:
    if isinstance(old, np.ndarray) or isinstance(new, np.ndarray):
        return old is not None and new is not None and np.array_equal(old, new, equal_nan=True)
    return bool(old == new)
