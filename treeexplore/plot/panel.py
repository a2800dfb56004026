"""What has been drawn on some axes, which the next curve on them has to fit in with."""

import textwrap
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import numpy as np
from matplotlib import cbook, colors, dates, ticker
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from treeexplore.arrays import Array
from treeexplore.charts.curves import Curves
from treeexplore.charts.heatmap import Heatmap
from treeexplore.charts.palettes import line_colour
from treeexplore.charts.ruler import Ruler
from treeexplore.charts.ticks import DAY
from treeexplore.errors import InputError
from treeexplore.plot.figures import literal

MUTED = "#7d8590"  # legible on white and on black
FLOOR = 0.12  # the part of the height that is kept for the distribution
BAND_OPACITY = 0.2
_WIDTHS = {"main": 1.8, "other": 1.5, "reference": 1.1}


@dataclass(eq=False)
class Panel:
    ax: Any
    frame: Any  # the axes' background, which is replaced when they are cleared
    charts: list[Curves | Heatmap] = field(default_factory=list)
    looks: list[list[dict[str, Any]]] = field(default_factory=list)  # of each chart's lines
    handles: list[Any] = field(default_factory=list)  # one a line
    names: list[tuple[str, Curves | None]] = field(default_factory=list)  # no chart if the caller's
    extras: dict[str, Any] = field(default_factory=dict)  # other entries of the legend
    remarks: list[str] = field(default_factory=list)
    keys: list[str] = field(default_factory=list)  # notes that explain a sign, once a figure
    redrawn: list[Any] = field(default_factory=list)  # what the next chart replaces
    rows: dict[str, int] = field(default_factory=dict)  # the place of each category
    values_along: str = "y"
    value_range: tuple[float, float] = (np.inf, -np.inf)
    has_counts: bool = False
    is_in_grid: bool = False
    title: str = ""
    note: Any = None

    @property
    def curves(self) -> list[Curves]:
        return [chart for chart in self.charts if isinstance(chart, Curves)]

    def add(self, chart: Curves, style: dict[str, Any]) -> list[dict[str, Any]]:
        """Take on a chart, and give the keywords for each of its lines."""
        if self.curves and _kind(self.curves[0].ruler) != _kind(chart.ruler):
            raise InputError(
                f"These axes show {_kind(self.curves[0].ruler)}, and {chart.ruler.title!r} holds "
                f"{_kind(chart.ruler)}. Draw it on axes of its own."
            )
        style = cbook.normalize_kwargs(style, Line2D)
        label, colour = style.pop("label", None), style.pop("color", None)
        chosen = (
            [colour] * len(chart.lines)
            if colour is None or colors.is_color_like(colour)
            else colour
        )
        if isinstance(chosen, str) or len(chosen) < len(chart.lines):
            raise InputError(
                f"color must be a colour, or one for each of {len(chart.lines)} lines."
            )
        Line2D([], [], **style)  # raises on a mistyped keyword, before anything is drawn
        looks: list[dict[str, Any]] = []
        for line, own, given in zip(chart.lines, self._colours(chart), chosen, strict=False):
            name = line.entry
            if label is not None:
                name = str(label) if len(chart.lines) == 1 else f"{label}: {name}"
            self.names.append((name, chart if label is None else None))
            look = {"color": own if given is None else given, "linewidth": _WIDTHS[line.role]}
            look |= {"linestyle": "--"} if line.dashed else {}
            looks.append(look | {"zorder": 2.1 if line.role == "reference" else 2.2} | style)
            if line.band is not None and line.band_name:
                shade = MUTED if len(chart.lines) > 1 or self.charts else looks[-1]["color"]
                self.extras[line.band_name] = Patch(color=shade, alpha=BAND_OPACITY, linewidth=0)
            if line.marker is not None and line.marker.text:
                self.extras[line.marker.text] = Line2D([], [], **self.ring(MUTED))
        self.charts.append(chart)
        self.looks.append(looks)
        for artist in self.redrawn:
            artist.remove()
        self.redrawn.clear()
        return looks

    def ring(self, colour: Any) -> dict[str, Any]:
        """The keywords of a hollow marker."""
        paper = self.ax.get_facecolor()
        return {
            "marker": "o",
            "ls": "",
            "ms": 6.5,
            "mew": 1.6,
            "mec": colour,
            "mfc": paper,
            "zorder": 3,
        }

    def entries(self, *, with_headings: bool) -> list[tuple[Any, str]]:
        """For the legend. The lines get the same labels, so that ``ax.legend()`` also works."""
        found = []
        has_features = len({chart.ruler.title for chart in self.curves}) > 1
        for handle, (name, chart) in zip(self.handles, self.names, strict=True):
            about = (
                [chart.ruler.title * has_features, chart.heading] if chart and with_headings else []
            )
            text = literal(", ".join(filter(None, [name, *about])))
            handle.set_label(text or "_")
            found += [(handle, text)] * bool(text)
        return found + [(handle, literal(text)) for text, handle in self.extras.items()]

    def include(self, low: float, high: float) -> None:
        """Widen the value axis by matplotlib's own autoscaling, so a limit that was set holds."""
        low, high = self.value_range = min(low, self.value_range[0]), max(high, self.value_range[1])
        ax, is_upright = self.ax, self.values_along == "y"
        if is_upright:
            shared = [panel_of(other) for other in ax.get_shared_y_axes().get_siblings(ax)]
            low = min(panel.value_range[0] for panel in shared)
            high = max(panel.value_range[1] for panel in shared)
        if high - low <= 1e-12 * max(-low, high):  # rounding noise on a flat curve is not blown up
            low, high = low - (0.05 * abs(low) or 1), high + (0.05 * abs(high) or 1)
        if is_upright and not self.rows and ax.get_yscale() == "linear":
            low -= FLOOR * (high - low)
        ax.update_datalim([(low, low), (high, high)], updatex=not is_upright, updatey=is_upright)
        ax.autoscale_view()
        axis = ax.yaxis if is_upright else ax.xaxis
        if isinstance(formatter := axis.get_major_formatter(), ticker.ScalarFormatter):
            formatter.set_useOffset(False)
            if not 1e-4 < max(-low, high) < 1e4:  # or a power of ten would sit on the notes
                axis.set_major_formatter(thousands)
        if not is_upright and isinstance(axis.get_major_locator(), ticker.AutoLocator):
            axis.set_major_locator(RoomyTicks())
        axis.grid(True, color=MUTED, alpha=0.18, linewidth=0.6)
        ax.set_axisbelow(True)

    def name(self, axis: Any, titles: list[str]) -> None:
        """Title an axis with all that it shows, unless the caller has titled it."""
        before, now = (literal(" / ".join(dict.fromkeys(some))) for some in (titles[:-1], titles))
        if axis.get_label_text().replace("\n", " ") in ("", before):
            room = points_of(self.ax)[int(axis.axis_name == "y")]
            axis.set_label_text(fitted(now, room, axis.label))

    def text_width(self) -> float:
        """In points, for a title, allowing for the room that names and a legend will take."""
        width = float(points_of(self.ax)[0])
        if self.is_in_grid and self.curves and not self.rows:
            columns: int = self.ax.get_gridspec().ncols
            return float(72 * self.ax.figure.get_figwidth() / columns - 70)
        return width * (0.75 if self.rows or self.is_in_grid or len(self.handles) > 4 else 1)

    def _colours(self, chart: Curves) -> list[str]:
        is_dark = sum(colors.to_rgb(self.ax.get_facecolor())) < 1.5
        used = {colors.to_hex(line.get_color()) for line in self.ax.lines}
        own = [colour[is_dark] for colour in chart.colours]
        palette = (line_colour(slot)[is_dark] for slot in count())
        free = (colour for colour in palette if colour not in used and colour not in own)
        return [next(free) if colour in used else colour for colour in own]


def panel_of(ax: Any) -> Panel:
    panel: Panel | None = getattr(ax, "_treeexplore_panel", None)
    if panel is None or panel.frame is not ax.patch:
        panel = ax._treeexplore_panel = Panel(ax, ax.patch)
    return panel


def points_of(ax: Any) -> Array:
    """The width and height of the axes, in points."""
    return np.asarray(ax.bbox.size * 72 / ax.figure.dpi)


def fitted(text: str, room: float, label: Any) -> str:
    """Wrapped to a length in points, in the label's font."""
    letters = int(room / (0.55 * label.get_fontsize()))
    return textwrap.fill(text, max(30, letters), break_long_words=False, break_on_hyphens=False)


def _kind(ruler: Ruler) -> str:
    return "categories" if ruler.kind == "categories" else f"{ruler.axis.column.type.kind}s"


def thousands(value: float, _: Any) -> str:
    text = f"{value / 1e6:,.10g}M" if 1e7 <= abs(value) < 1e13 else f"{value:,.10g}"
    return text.replace("-", "\N{MINUS SIGN}")


def placed(ruler: Ruler, numbers: Any) -> Array:
    """A column's own numbers in matplotlib's: a date in days, a duration in the ruler's unit."""
    if ruler.axis.column.type.kind == "date":
        return np.asarray(np.divide(numbers, DAY) + dates.date2num(np.datetime64(0, "us")))  # type: ignore[no-untyped-call]
    return np.asarray(np.divide(numbers, ruler.unit[0]))


class RoomyTicks(ticker.Locator):
    """Round values along x, as many as their text has room for."""

    def __call__(self) -> Any:
        axis: Any = self.axis
        low, high = sorted(axis.get_view_interval())
        for n in (8, 5, 3, 2):
            ticks = ticker.MaxNLocator(n, steps=[1, 2, 4, 5, 10]).tick_values(low, high)
            letters = max(len(thousands(x, None)) for x in ticks) + 3
            if len(ticks) < 2 or _room(axis, (ticks[1] - ticks[0]) / (high - low)) >= letters:
                break
        return ticks


class RulerTicks(ticker.Locator):
    """A ruler's own ticks for whatever is in view, and one for the strip of missing values."""

    def __init__(self, ruler: Ruler, end: float | None, aside: float | None) -> None:
        self._ruler, self._end, self._aside = ruler, end, aside
        self._texts: dict[float, str] = {}

    def __call__(self) -> Any:
        axis: Any = self.axis
        low, high = sorted(axis.get_view_interval())
        zero, one = placed(self._ruler, [0, 1e9])
        span = [(x - zero) / (one - zero) * 1e9 for x in (low, min(high, self._end or high))]
        for n in (9, 6, 4, 3, 2):
            found = self._ruler.ticks(span[0], span[1], n) if span[0] < span[1] else []
            places = placed(self._ruler, [x for x, _ in found]).tolist()
            letters = max((len(text) for _, text in found), default=0) + 1.5
            if len(found) < 2 or _room(axis, (places[1] - places[0]) / (high - low)) >= letters:
                break
        self._texts = {x: text for x, (_, text) in zip(places, found, strict=True)}
        if self._aside is not None:
            rooms = {x: _room(axis, (self._aside - x) / (high - low)) for x in self._texts}
            self._texts = {x: t for x, t in self._texts.items() if rooms[x] > (len(t) + 8) / 2}
            self._texts[self._aside] = "missing"
        return list(self._texts)

    def text(self, value: float, _: Any) -> str:
        """Also for ticks that the caller has set."""
        is_date = self._ruler.axis.column.type.kind == "date"
        plain = str(dates.num2date(value).date()) if is_date else f"{value:.12g}"  # type: ignore[no-untyped-call]
        return self._texts.get(value, plain).replace("-", "-" if is_date else "\N{MINUS SIGN}")


def _room(axis: Any, share: float) -> float:
    """How many letters of a tick's text fit in this share of the x axis."""
    size = axis.get_major_ticks(1)[0].label1.get_fontsize()
    return float(share * points_of(axis.axes)[0] / (0.62 * size))
