"""Histograms to brush, and labels to click."""

from collections.abc import Hashable, Sequence
from copy import deepcopy
from typing import Any

import bqplot
import ipywidgets
import numpy as np
from bqplot.interacts import BrushIntervalSelector

from treeexplore.arrays import Array
from treeexplore.charts.ticks import round_step
from treeexplore.data.column import is_gap
from treeexplore.data.slices import interval
from treeexplore.data.wording import value_text
from treeexplore.live.histograms import Histogram, LabelHistogram, NumberHistogram
from treeexplore.live.selection import Selection
from treeexplore.live.session import Session
from treeexplore.live.typed_bounds import box_text, is_reversed, parse_bound
from treeexplore.widgets import base
from treeexplore.widgets.base import put
from treeexplore.widgets.notebook import Shown
from treeexplore.widgets.screen import PanelWidget, Screen, ScreenPanel

MAX_LISTED_LABELS = 2000
TOO_SMALL = 0.1  # of the tallest bar: coloured bars that are all lower are magnified


class Slices(Shown, ipywidgets.VBox):
    """The histograms of a dashboard. They also work alone, in any ipywidgets layout.

    >>> ipywidgets.HBox([dashboard.slices, dashboard.focus])
    """

    def __repr__(self) -> str:
        return "<the dashboard's slices panel>"


class SlicePanel(ScreenPanel):
    """A card for each column. Its coloured bars are the rows that pass the *other* conditions."""

    name = "slices"

    def __init__(self, session: Session, screen: Screen, columns: Sequence[Hashable]) -> None:
        super().__init__(session, screen)
        self.cards: dict[Hashable, Card] = {}
        self._grid = base.box(css="treeexplore-cards")
        picker = PanelWidget(self, "column-picker", {"names": list(map(str, session.table.names))})
        self.widget = Slices([picker, self._grid])
        self.widget.add_class("treeexplore")
        self.widget.add_class("treeexplore-slices")
        self._add(columns)

    def refresh(self) -> None:
        self._add(list(self.session.view.selection.conditions))
        self.show(**{str(card.key): card.content() for card in self.cards.values()})

    def on_add(self, key: int) -> None:
        self._add([self.session.table.names[key]])
        self.session.update()

    def on_remove(self, key: int) -> None:
        name = self.session.table.names[key]
        if (card := self.cards.pop(name, None)) is not None:
            self._arrange()
            base.close_family(card.widget, but=self.screen)
            self.session.update(selection=self.session.view.selection.set(name, None))

    def on_toggle(self, key: int, bar: int) -> None:
        self.cards[self.session.table.names[key]].toggle(bar)

    def on_type(self, key: int, end: int, text: str) -> None:
        card = self.cards[self.session.table.names[key]]
        assert isinstance(card, BrushCard)
        card.type_bound(end, text)

    def _add(self, names: Sequence[Hashable]) -> None:
        """New cards go first, where they are in view."""
        new: dict[Hashable, Card] = {}
        for name in (name for name in dict.fromkeys(names) if name not in self.cards):
            histogram = Histogram.of(self.session.table, self.session.study.profile(name))
            if isinstance(histogram, NumberHistogram):
                new[name] = BrushCard(self, histogram)
            elif isinstance(histogram, LabelHistogram):
                new[name] = LabelCard(self, histogram)
        if new:
            self.cards = new | self.cards
            self._arrange()

    def _arrange(self) -> None:
        self._grid.children = [card.widget for card in self.cards.values()]
        self.session.brushes.histograms = [card.histogram for card in self.cards.values()]


class Card:
    widget: Any

    def __init__(self, panel: SlicePanel, histogram: Histogram) -> None:
        self.session, self.histogram = panel.session, histogram
        self.key = self.session.table.position(histogram.name)
        self._counted: tuple[Selection, Array] | None = None

    @property
    def condition(self) -> Any:
        return self.session.view.selection.conditions.get(self.histogram.name)

    def choose(self, condition: Any, dragging: Hashable = None) -> None:
        selection = self.session.view.selection.set(self.histogram.name, condition)
        self.session.update(selection=selection, dragging=dragging)

    def counts(self) -> Array:
        """(bars,) the rows that pass the other conditions."""
        others = self.session.view.selection.set(self.histogram.name, None)
        if self._counted is None or self._counted[0] != others:
            self._counted = others, self.histogram.counts(self.session.slicer.mask(others))
        return self._counted[1]

    def content(self) -> dict[str, Any]:
        raise NotImplementedError

    def toggle(self, bar: int) -> None:
        raise NotImplementedError


class LabelCard(Card):
    histogram: LabelHistogram

    def __init__(self, panel: SlicePanel, histogram: LabelHistogram) -> None:
        super().__init__(panel, histogram)
        order = np.array(histogram.order)
        common = np.argsort(-histogram.totals[order], kind="stable")[:MAX_LISTED_LABELS]
        self._listed = order[np.sort(common)]
        labels = [histogram.labels[bar] for bar in self._listed]
        setup = {
            "key": self.key,
            "title": str(histogram.name),
            "bars": self._listed.tolist(),
            "labels": ["missing" if label is None else value_text(label) for label in labels],
            "totals": histogram.totals[self._listed].tolist(),
            "nLabels": len(order),
        }
        self.widget = base.box(PanelWidget(panel, "label-card", setup), css="treeexplore-card")
        self._chosen: tuple[Selection, Array] | None = None

    def content(self) -> dict[str, Any]:
        chosen = self._chosen_bars()
        return {"counts": self.counts()[self._listed], "chosen": chosen.tolist()}

    def toggle(self, bar: int) -> None:
        chosen = self._chosen_bars().tolist()
        chosen = [b for b in chosen if b != bar] if bar in chosen else sorted([*chosen, bar])
        self.choose([self.histogram.labels[b] for b in chosen] or None)

    def _chosen_bars(self) -> Array:
        if self.condition is None:
            return np.zeros(0, dtype=int)
        own = Selection({self.histogram.name: self.condition})
        if self._chosen is None or self._chosen[0] != own:
            self._chosen = own, np.flatnonzero(self.histogram.counts(self.session.slicer.mask(own)))
        return self._chosen[1]


class _Brush(BrushIntervalSelector):
    """An echo of each move would only be one more message."""

    selected = deepcopy(BrushIntervalSelector.selected).tag(echo_update=False)


class BrushCard(Card):
    histogram: NumberHistogram

    def __init__(self, panel: SlicePanel, histogram: NumberHistogram) -> None:
        super().__init__(panel, histogram)
        self._tallest = max(histogram.totals[:-1].max(), 1)
        scales = {axis: bqplot.LinearScale(min=0, max=1, allow_padding=False) for axis in "xy"}
        gap = 0.08 * np.diff(histogram.bar_x)
        x = np.repeat(np.stack([histogram.bar_x[:-1] + gap, histogram.bar_x[1:] - gap], axis=1), 2)
        shape = {"x": x, "y": self._outline(histogram.totals), "scales": scales, "stroke_width": 0}
        everyone = bqplot.Lines(fill="bottom", fill_colors=["var(--te-faint)"], **shape)
        passing = bqplot.Lines(fill="bottom", fill_colors=["var(--te-accent)"], **shape)
        self.brush = _Brush(scale=scales["x"], color="#e69f00")
        side = 22 if histogram.type.is_time else 12  # for half of an outer tick's text
        figure = bqplot.Figure(
            marks=[everyone, passing],
            axes=[_x_axis(scales["x"], histogram.ticks())],
            interaction=self.brush,
            fig_margin={"top": 2, "bottom": 20, "left": side, "right": side},
            layout=ipywidgets.Layout(width="100%", height="78px", min_width="0"),
            padding_y=0,
            display_toolbar=False,
        )
        figure.add_class("treeexplore-brush")
        setup = {
            "key": self.key,
            "title": str(histogram.name),
            "example": {"date": "2013-03-31", "duration": "2h"}.get(histogram.type.kind, ""),
            "hasGaps": bool(histogram.totals[-1]),
            "nBeyond": histogram.n_beyond,
            "mark": passing.model_id,
            "brush": self.brush.model_id,
        }
        controls = PanelWidget(panel, "brush-card", setup)
        self.widget = base.box(controls, figure, css="treeexplore-card")
        self._drawn: Any = None  # the condition that the brush's rectangle shows
        panel.watch(self.brush, "selected", self._drag)
        panel.watch(self.brush, "brushing", self._drag)

    def content(self) -> dict[str, Any]:
        kind, counts = self.histogram.type, self.counts()
        bounds = self.condition if isinstance(self.condition, tuple) else None
        if self.session.view.dragging != self.histogram.name and bounds != self._drawn:
            self._drawn = bounds
            is_drawn = bounds is not None and not is_reversed(kind, bounds)
            ends = self.histogram.to_x(interval(kind, bounds)) if bounds and is_drawn else None
            put(self.brush, selected=ends)
        share = counts[:-1].max() / self._tallest
        zoom = round_step(0.3 / share) if 0 < share < TOO_SMALL else 1
        return {
            "outline": self._outline(zoom * counts),
            "zoom": zoom,
            "bounds": [
                box_text(kind, bound, is_upper=end == 1, has_times=self.histogram.has_times)
                for end, bound in enumerate(bounds or (None, None))
            ],
            "nGaps": counts[-1],
            "gapsChosen": self._has_gaps_chosen(),
        }

    def toggle(self, bar: int) -> None:
        """The only bar that can be clicked is that of the gaps."""
        self.choose(None if self._has_gaps_chosen() else [None])

    def type_bound(self, end: int, text: str) -> None:
        bounds = list(self.condition if isinstance(self.condition, tuple) else (None, None))
        bounds[end] = parse_bound(self.histogram.type, text, is_upper=end == 1)
        condition = None if bounds == [None, None] else tuple(bounds)
        if condition is not None:
            interval(self.histogram.type, condition)  # refuses NaN
        self.choose(condition)

    def _has_gaps_chosen(self) -> bool:
        return isinstance(self.condition, list) and any(map(is_gap, self.condition))

    def _outline(self, counts: Array) -> Array:
        return np.ravel(counts[:-1, None] / self._tallest * [0, 1, 1, 0])

    def _drag(self, _: Any) -> None:
        ends = self.brush.selected
        is_clear = ends is None or len(ends) < 2 or ends[0] == ends[1]
        self._drawn = None if is_clear else self.histogram.brushed(ends)
        dragging = self.histogram.name if self.brush.brushing else None
        if (self._drawn, dragging) != (self.condition, self.session.view.dragging):
            self.choose(self._drawn, dragging=dragging)


def _x_axis(scale: Any, ticks: list[tuple[float, str]]) -> Any:
    """bqplot finds a tick's text by the way that JavaScript prints its place."""
    labels = {float(f"{x:.6g}"): text for x, text in ticks}
    return bqplot.Axis(
        scale=scale,
        grid_lines="none",
        tick_values=np.array(list(labels)),
        tick_labels={np.format_float_positional(x, trim="-"): text for x, text in labels.items()},
        tick_style={"font-size": "10px"},
    )
