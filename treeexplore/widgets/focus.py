"""A few features' curves, large, with all that can be laid over them."""

from collections.abc import Hashable, Iterator
from functools import partial
from typing import Any

import bqplot
import ipywidgets
import numpy as np
import traitlets

from treeexplore.arrays import Array
from treeexplore.charts.palettes import CATEGORICAL
from treeexplore.charts.ticks import round_ticks
from treeexplore.live.jobs import Job
from treeexplore.live.overlays import Overlays
from treeexplore.live.selection import EVERYTHING
from treeexplore.live.session import Session
from treeexplore.scripts import widget_script
from treeexplore.widgets import base
from treeexplore.widgets.base import Range, ScriptWidget, SessionPanel, put

PINNED = "#e69f00"
FLOOR = 0.13  # the part of the height that is kept for the data's distribution
_TOGGLES = {
    "centered": "Centre",
    "spread": "Spread",
    "ice": "ICE lines",
    "shared_y": "Shared y-axis",
}

Layers = dict[str, Array]  # (lines, points) in the output's units


class _Legend(ScriptWidget):
    _esm = widget_script("legend", "renderLegend")
    entries = traitlets.List[Any]().tag(sync=True)


class FocusPanel(SessionPanel, ipywidgets.VBox):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.join(session)
        self._overlays, self._shared = Overlays(session), Range()
        self.figures = [_Figure(self, slot) for slot in range(len(session.view.focused))]
        self._legend = _Legend()
        self._controls = self._make_controls()
        self.children = [
            base.row(base.heading("Partial dependence"), *self._controls.values()),
            base.row(*self.figures, css="treeexplore-grid"),
            self._legend,
        ]
        self.add_class("treeexplore")

    def jobs(self) -> Iterator[Job]:
        return self._overlays.jobs()

    def refresh(self) -> None:
        view = self.session.view
        for name, control in self._controls.items():
            value = getattr(view, name)
            put(control, value=self._column_number(value) if name == "split_by" else value)
        layers, held = list(map(self._layers, view.focused)), view.dragging is not None
        self._shared.follow((y for each in layers for y in each.values()), grow_only=held)
        for figure, feature, each in zip(self.figures, view.focused, layers, strict=True):
            own = figure.range.follow(each.values(), grow_only=held)
            figure.draw(feature, each, self._shared if view.shared_y else own)
        entries = [["slice" if view.selection else "all rows", base.ACCENT]]
        entries += [["all rows", base.MUTED]] * bool(view.selection)
        entries += [["pinned slice", PINNED]] * (view.pinned is not None)
        entries += [["± 1 s.d. over the rows", "var(--te-band)"]] * view.spread
        entries += map(list, zip(self._overlays.group_titles(), CATEGORICAL[1:], strict=False))
        put(self._legend, entries=[*entries, ["distribution of all rows", "var(--te-faint)"]])

    def _layers(self, feature: int) -> Layers:
        session, view = self.session, self.session.view
        found: dict[str, Array | None] = {
            "ice": self._overlays.ice(feature),
            "groups": self._overlays.groups(feature),
        }
        wanted = {"everyone": EVERYTHING if view.selection else None, "pinned": view.pinned}
        for name, selection in wanted.items():
            curve = None if selection is None else session.curve(feature, selection)
            found[name] = None if curve is None else curve.values[:, None]
        curve = session.curve(feature, view.selection)
        if curve is not None:
            found["slice" if curve.is_exact else "preview"] = curve.values[:, None]
        layers = {n: session.displayed(feature, y) for n, y in found.items() if y is not None}
        if curve is not None and curve.is_exact and view.spread:
            std = np.sqrt(curve.moments.variance(0)[view.label])
            layers["band"] = layers["slice"] + [-std, std]
        return layers

    def _make_controls(self) -> dict[str, Any]:
        evaluator, names = self.session.study.evaluator, self.session.table.names
        options: dict[str, list[tuple[str, Any]]] = {}
        if len(evaluator.outputs) > 1:
            options["label"] = [(str(label), i) for i, label in enumerate(evaluator.outputs)]
        if not evaluator.is_linear("response"):
            response = "Probability" if evaluator.is_classifier else "Prediction"
            options["output"] = [(response, "response"), ("Raw score", "raw")]
        options["split_by"] = [("No groups", -1), *((f"By {n}", i) for i, n in enumerate(names))]
        controls = {
            name: ipywidgets.Dropdown(options=choices, layout={"width": "10em"})
            for name, choices in options.items()
        }
        for name, title in _TOGGLES.items():
            controls[name] = ipywidgets.Checkbox(
                description=title, indent=False, layout={"width": "auto"}
            )
        for name, control in controls.items():
            self.watch(control, "value", partial(self._set, name))
        return controls

    def _column_number(self, name: Hashable) -> int:
        return -1 if name is None else self.session.table.position(name)

    def _set(self, name: str, value: Any) -> None:
        if name == "split_by":
            value = None if value < 0 else self.session.table.names[value]
        self.session.update(**{name: value})


class _Figure(ipywidgets.VBox):
    """Its x runs from 0 to 1, so that the same marks serve numbers, dates and categories."""

    def __init__(self, panel: FocusPanel, slot: int) -> None:
        self._session, self.range = panel.session, Range()
        self._feature: int | None = None
        self._scales = scales = {"x": base.unit_scale(), "y": base.unit_scale()}
        lines = partial(bqplot.Lines, x=[], y=[], scales=scales)
        self.marks = {
            "data": lines(
                fill="bottom",
                fill_colors=["var(--te-faint)"],
                stroke_width=0,
                scales={**scales, "y": base.unit_scale()},
            ),
            "band": lines(fill="between", fill_colors=["var(--te-band)"], stroke_width=0),
            "ice": lines(colors=[base.ACCENT], opacities=[0.25] * 100, stroke_width=0.7),
            "everyone": lines(colors=[base.MUTED], opacities=[0.7], stroke_width=1.5),
            "pinned": lines(colors=[PINNED], stroke_width=2),
            "groups": lines(colors=list(CATEGORICAL[1:]), stroke_width=1.5),
            "slice": lines(colors=[base.ACCENT], stroke_width=2.5),
        }
        self._y = bqplot.Axis(
            scale=scales["y"], side="left", label_offset="44px", tick_style={"font-size": "10px"}
        )
        self._figure = base.figure(list(self.marks.values()), [self._y], 250, 58)
        self._figure.add_class("treeexplore-curve")
        binding = self._session.study.binding
        options = [(binding.title(f), f) for f in self._session.by_importance]
        self._picker = ipywidgets.Dropdown(options=options)
        panel.watch(self._picker, "value", partial(self._pick, slot))
        highlight = self._session.guard(
            lambda *_: self._session.update(highlighted=self._picker.value)
        )
        self.marks["slice"].on_hover(highlight)
        self.marks["slice"].on_element_click(highlight)
        super().__init__([base.row(self._picker, css="treeexplore-card-title"), self._figure])
        self.add_class("treeexplore-card")

    def draw(self, feature: int, layers: Layers, y_range: Range) -> None:
        shape, axis = self._session.geometry(feature), self._session.curves.axis(feature)
        put(self._picker, value=feature)
        if feature != self._feature:
            self._feature, old = feature, self._figure.axes[:-1]
            x = base.x_axis(
                self._scales["x"], shape.ticks, are_labels=axis.is_categorical, title=axis.title
            )
            put(self._figure, axes=[x, self._y])
            put(self.marks["data"], x=shape.bar_x, y=0.9 * FLOOR * shape.bar_y)
            for replaced in old:
                replaced.close()
        low, high = y_range.low, y_range.high
        put(self._scales["y"], min=low - (high - low) * FLOOR / (1 - FLOOR), max=high)
        style = ".6~s" if max(-low, high) >= 1e4 else ".6~g"
        # bqplot's own ticks are not round numbers.
        put(
            self._y,
            label=self._session.y_title,
            tick_values=round_ticks(low, high, 4),
            tick_format=style,
        )
        for name, mark in list(self.marks.items())[1:]:
            values = layers.get(name, layers.get("preview") if name == "slice" else None)
            dashes = (
                {"line_style": "dashed" if "preview" in layers else "solid"}
                if name == "slice"
                else {}
            )
            if values is None:
                put(mark, x=np.zeros(0), y=np.zeros(0))
            else:
                put(mark, x=shape.x, y=shape.trace(values).squeeze(), **dashes)

    def _pick(self, slot: int, feature: int) -> None:
        focused = list(self._session.view.focused)
        focused[slot] = feature
        self._session.update(focused=tuple(focused), highlighted=feature)
