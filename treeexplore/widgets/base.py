"""What the panels share."""

import threading
from collections.abc import Iterable, Iterator
from typing import Any
from uuid import uuid4

import anywidget
import bqplot
import ipywidgets
import numpy as np
import traitlets

from treeexplore.charts.ticks import round_step
from treeexplore.live.jobs import Job
from treeexplore.live.session import Session
from treeexplore.scripts import stylesheet

ACCENT = "var(--te-accent)"
MUTED = "var(--te-muted)"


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
    """A part of the dashboard. It works on its own in any ipywidgets layout."""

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
    widget._traits_put = {*getattr(widget, "_traits_put", ()), *changes}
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


def send_again(root: Any) -> None:
    """A page that is still loading misses updates, so repeat them once it is there."""
    for widget in family(root):
        if traits := set(widget.keys).intersection(getattr(widget, "_traits_put", ())):
            widget.send_state(traits)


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


def close_family(root: Any) -> None:
    for widget in reversed(family(root)):
        ipywidgets.Widget.close(widget)


def row(*children: Any, css: str = "treeexplore-row") -> Any:
    box = ipywidgets.Box(children)
    box.add_class(css)
    return box


def heading(text: str) -> Any:
    label = ipywidgets.Label(text)
    label.add_class("treeexplore-heading")
    return label


def unit_scale() -> Any:
    return bqplot.LinearScale(min=0, max=1, allow_padding=False)


def figure(marks: list[Any], axes: list[Any], height: int, left: int, **options: Any) -> Any:
    return bqplot.Figure(
        marks=marks,
        axes=axes,
        fig_margin={"top": 6, "bottom": 50, "left": left, "right": 12},
        layout=ipywidgets.Layout(width="100%", height=f"{height}px", min_width="0"),
        padding_y=0,
        display_toolbar=False,
        **options,
    )


def x_axis(scale: Any, ticks: list[tuple[float, str]], *, are_labels: bool, title: str = "") -> Any:
    """To change its ticks, make a new one: bqplot can pair new places with the old text."""
    ticks = ticks[:: 1 + (len(ticks) - 1) // 16] if ticks else ticks
    slanted = are_labels and sum(len(text) + 2 for _, text in ticks) > 40
    most = 9 if slanted else 20
    places = [float(f"{x:.6g}") for x, _ in ticks]
    texts = [text if len(text) <= most else f"{text[: most - 1]}…" for _, text in ticks]
    return bqplot.Axis(
        scale=scale,
        label="" if slanted else title,
        label_offset="32px",
        grid_lines="none",
        tick_values=np.array(places),
        tick_labels={
            np.format_float_positional(x, trim="-"): t for x, t in zip(places, texts, strict=True)
        },
        tick_rotate=-45 * slanted,
        tick_style={
            "font-size": "10px",
            **({"text-anchor": "end", "translate": "-7px 0"} if slanted else {}),
        },
    )


class Range:
    """A round y range. While a brush is held it only grows, so that the axis does not jitter."""

    def __init__(self) -> None:
        self.low, self.high = 0.0, 1.0

    def follow(self, arrays: Iterable[Any], *, grow_only: bool) -> "Range":
        values = np.concatenate([np.zeros(0), *(np.ravel(array) for array in arrays)])
        values = values[np.isfinite(values)]
        if len(values):
            low, high = float(values.min()), float(values.max())
            if grow_only and self.low <= low and high <= self.high:
                return self
            step = round_step(max((high - low) / 20, 1e-4 * max(-low, high), 1e-12))
            low, high = step * (np.floor(low / step) - 1), step * (np.ceil(high / step) + 1)
            self.low = float(min(low, self.low) if grow_only else low)
            self.high = float(max(high, self.high) if grow_only else high)
        return self


def _same(old: Any, new: Any) -> bool:
    if isinstance(old, np.ndarray) or isinstance(new, np.ndarray):
        return old is not None and new is not None and np.array_equal(old, new, equal_nan=True)
    return bool(old == new)
