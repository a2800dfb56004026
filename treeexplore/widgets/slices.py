"""Histograms to brush and bars to click."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any

import bqplot
import ipywidgets
import numpy as np
from bqplot.interacts import BrushIntervalSelector

from treeexplore.data.column import is_gap, show
from treeexplore.data.slices import interval
from treeexplore.errors import InputError
from treeexplore.live.histograms import Histogram
from treeexplore.live.selection import EVERYTHING
from treeexplore.live.session import Session
from treeexplore.widgets import base
from treeexplore.widgets.base import SessionPanel, put

MAX_LISTED_LABELS = 2000


class SlicePanel(SessionPanel, ipywidgets.VBox):
    def __init__(self, session: Session, columns: Sequence[Hashable]) -> None:
        names = session.table.names
        self._picker = ipywidgets.Dropdown(
            options=[("Add a column…", -1), *((str(name), i) for i, name in enumerate(names))],
            layout={"width": "14em"},
        )
        self._grid = base.row(css="treeexplore-grid")
        title = base.heading("Slice the rows: drag across a histogram, or click bars")
        super().__init__([base.row(title, self._picker), self._grid])
        self.add_class("treeexplore")
        self.join(session)
        self.cards: dict[Hashable, _Card] = {}
        for name in columns:
            self.add(name)
        self.watch(self._picker, "value", self._pick)

    def add(self, name: Hashable) -> None:
        """Show a histogram of any column of the table."""
        with self.session.worker.lock:
            if name not in self.cards:
                histogram = self.session.histogram(name)
                self.cards[name] = (_Bars if histogram.is_categorical else _Brush)(self, histogram)
                self._arrange()
                self.cards[name].refresh()

    def remove(self, name: Hashable) -> None:
        card = self.cards.pop(name)
        self._arrange()
        base.close_family(card)
        self.session.update(selection=self.session.view.selection.set(name, None))

    def refresh(self) -> None:
        for name in self.session.view.selection.conditions:
            self.add(name)
        for card in self.cards.values():
            card.refresh()

    def _arrange(self) -> None:
        self._grid.children = list(self.cards.values())
        self.session.curves.histograms = [card.histogram for card in self.cards.values()]

    def _pick(self, position: int) -> None:
        put(self._picker, value=-1)
        self.add(self.session.table.names[position])
        self.session.update()


class _Card(ipywidgets.VBox):
    """One column. The coloured bars are the rows that pass the *other* columns' conditions."""

    def __init__(self, panel: SlicePanel, histogram: Histogram) -> None:
        super().__init__()
        self.session, self.histogram = panel.session, histogram
        self._totals = histogram.counts(self.session.slicer.mask(EVERYTHING))
        self._scales = {"x": base.unit_scale(), "y": base.unit_scale()}
        shapes = {"scales": self._scales, "fill": "bottom", "stroke_width": 0}
        gap = 0.08 * np.diff(histogram.bar_x)
        x = np.repeat(np.stack([histogram.bar_x[:-1] + gap, histogram.bar_x[1:] - gap], axis=1), 2)
        everyone = bqplot.Lines(
            x=x, y=self._outline(self._totals), fill_colors=["var(--te-faint)"], **shapes
        )
        self._passing = bqplot.Lines(
            x=x, y=0 * x, fill_colors=[base.ACCENT], fill_opacities=[0.8], **shapes
        )
        axis = base.x_axis(
            self._scales["x"], histogram.ticks(), are_labels=histogram.is_categorical
        )
        self.figure = base.figure([everyone, self._passing], [axis], 120, 14)
        self.figure.fig_margin = {
            **self.figure.fig_margin,
            "bottom": 50 if axis.tick_rotate else 22,
        }

        missing = histogram.profile.missing / (
            histogram.profile.missing + histogram.profile.weights.sum()
        )
        notes = [f"{missing:.0%} missing"] * bool(missing >= 0.005 and not histogram.is_categorical)
        notes += [f"{histogram.n_hidden:,} rarer not shown"] * bool(histogram.n_hidden)
        title = ipywidgets.Label(" · ".join([str(histogram.name), *notes]))
        close = ipywidgets.Button(description="×", tooltip="Remove this column")
        close.on_click(self.session.guard(lambda _: panel.remove(histogram.name)))
        self._title = base.row(title, close, css="treeexplore-card-title")
        self.add_class("treeexplore-card")

    @property
    def condition(self) -> Any:
        return self.session.view.selection.conditions.get(self.histogram.name)

    def choose(self, condition: Any, **changes: Any) -> None:
        selection = self.session.view.selection.set(self.histogram.name, condition)
        self.session.update(selection=selection, **changes)

    def refresh(self) -> None:
        others = self.session.view.selection.set(self.histogram.name, None)
        counts = self.histogram.counts(self.session.slicer.mask(others))
        # A small slice is magnified, so that its shape can still be seen.
        zoom = max(1.0, 0.5 * self._totals.max() / max(counts.max(), 1))
        put(self._passing, y=self._outline(zoom * counts * self._is_chosen()))

    def _is_chosen(self) -> Any:
        return 1

    def _outline(self, counts: Any) -> Any:
        return (counts[:, None] / max(self._totals.max(), 1) * [0, 1, 1, 0]).ravel()


class _Brush(_Card):
    def __init__(self, panel: SlicePanel, histogram: Histogram) -> None:
        super().__init__(panel, histogram)
        self.brush = BrushIntervalSelector(scale=self._scales["x"], color="#e69f00")
        self.figure.interaction = self.brush
        self.figure.add_class("treeexplore-brush")
        self.bounds = [
            ipywidgets.Text(placeholder=end, continuous_update=False) for end in ("from", "to")
        ]
        self.children = [self._title, self.figure, base.row(*self.bounds, css="treeexplore-bounds")]
        self._drawn: Any = None  # the condition that the brush's rectangle shows
        panel.watch(self.brush, "selected", self._drag)
        panel.watch(self.brush, "brushing", self._drag)
        for end, box in enumerate(self.bounds):
            panel.watch(box, "value", partial(self._type, end))

    def refresh(self) -> None:
        super().refresh()
        if self.session.view.dragging == self.histogram.name:
            return
        condition = self.condition if isinstance(self.condition, tuple) else None
        if condition != self._drawn:
            self._drawn = condition
            ends = condition and self.histogram.to_x(interval(self.histogram.type, condition))
            put(self.brush, selected=ends)
        for box, bound in zip(self.bounds, condition or (None, None), strict=True):
            put(box, value="" if bound is None else str(bound).removesuffix(" 00:00:00"))

    def _drag(self, _: Any) -> None:
        ends = self.brush.selected
        is_clear = ends is None or len(ends) < 2 or ends[0] == ends[1]
        self._drawn = None if is_clear else self.histogram.brushed(ends)
        dragging = self.histogram.name if self.brush.brushing else None
        if (self._drawn, dragging) != (self.condition, self.session.view.dragging):
            self.choose(self._drawn, dragging=dragging)

    def _type(self, end: int, text: str) -> None:
        kind = self.histogram.type
        bounds = list(self.condition if isinstance(self.condition, tuple) else (None, None))
        bounds[end] = kind.to_value(kind.to_number(text.strip())) if text.strip() else None
        if is_gap(bounds[end]) and bounds[end] is not None:
            raise InputError(f"{text!r} cannot be a bound.")
        self.choose(None if bounds == [None, None] else tuple(bounds))


class _Bars(_Card):
    def __init__(self, panel: SlicePanel, histogram: Histogram) -> None:
        super().__init__(panel, histogram)
        # Full-height, see-through bars take the clicks, since a rare label's own bar is tiny.
        centres = (histogram.bar_x[1:] + histogram.bar_x[:-1]) / 2
        self.targets = bqplot.Bars(
            x=centres,
            y=np.ones(len(centres)),
            scales=self._scales,
            opacities=[0],
            padding=0,
            type="grouped",
        )
        self.targets.on_element_click(
            self.session.guard(
                lambda _, event: self.toggle(histogram.labels[event["data"]["index"]])
            )
        )
        self.figure.marks = [*self.figure.marks, self.targets]
        self.figure.add_class("treeexplore-bars")
        profile = histogram.profile
        self._listed = list(profile.labels[:MAX_LISTED_LABELS]) or list(histogram.bands.labels)
        options = [("Add or remove…", -1), *((show(x), i) for i, x in enumerate(self._listed))]
        self._picker = ipywidgets.Dropdown(options=options)
        panel.watch(self._picker, "value", self._pick)
        self.children = [self._title, self.figure, base.row(self._picker, css="treeexplore-bounds")]

    def toggle(self, label: Any) -> None:
        chosen = (
            [None if is_gap(x) else x for x in self.condition]
            if isinstance(self.condition, list)
            else []
        )
        self.choose(
            ([x for x in chosen if x != label] if label in chosen else [*chosen, label]) or None
        )

    def _is_chosen(self) -> Any:
        if isinstance(self.condition, tuple):
            return 1
        return self.histogram.cover(self.condition)[0][: len(self._totals)]

    def _pick(self, position: int) -> None:
        put(self._picker, value=-1)
        self.toggle(self._listed[position])
