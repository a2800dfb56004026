"""Curves: steps or joined points over a distribution, and categories as dots in rows."""

import math
from typing import Any

import numpy as np
from matplotlib import rcParams
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.lines import Line2D
from matplotlib.path import Path
from matplotlib.transforms import Bbox

from treeexplore.arrays import Array
from treeexplore.charts.curves import MISSING_WIDTH, Curves, Line
from treeexplore.charts.ticks import amount
from treeexplore.plot.figures import literal
from treeexplore.plot.panel import (
    BAND_OPACITY,
    FLOOR,
    MUTED,
    Panel,
    RulerTicks,
    placed,
    points_of,
)

FADED = 0.35  # the opacity of a line where its slice has no rows
_LEAST_FONT = 5.5


def draw_numbers(panel: Panel, chart: Curves, style: dict[str, Any]) -> list[str]:
    """Gives any notes of its own. Only what lies in the ruler's view decides the limits."""
    ax, looks = panel.ax, panel.add(chart, style)
    ruler = panel.curves[0].ruler  # whose unit a duration keeps
    if ruler.axis.column.type.kind == "date" and len(panel.curves) == 1:
        ax.xaxis_date(ruler.axis.column.type.zone)
    views = placed(ruler, [each.ruler.view for each in panel.curves])
    low, high = views.min(), views.max()
    has_gaps = any(each.ruler.missing is not None for each in panel.curves)
    aside = high + 1.6 * MISSING_WIDTH * (high - low)
    for line, look in zip(chart.lines, looks, strict=True):
        panel.handles.append(_draw_line(panel, chart, line, look, high if has_gaps else np.inf))
    for each, own in zip(panel.curves, panel.looks, strict=True):
        _draw_missing(panel, each, own, aside)
    _draw_distributions(panel, aside, MISSING_WIDTH * (high - low), high if has_gaps else np.inf)

    right = aside + 0.8 * MISSING_WIDTH * (high - low) if has_gaps else high
    ax.update_datalim([(low, 0), (right, 0)], updatey=False)
    ax.set_xmargin(0)
    if ax.get_xscale() == "linear":
        ticks = RulerTicks(ruler, *((high, aside) if has_gaps else (None, None)))
        ax.xaxis.set(major_locator=ticks, major_formatter=ticks.text)
    _finish(
        panel,
        chart,
        ax.xaxis,
        ax.yaxis,
        [
            ruler.unit[1] if each.ruler.title == ruler.title else each.ruler.title
            for each in panel.curves
        ],
    )
    panel.keys += [f"bars: {chart.bars_label}"] * bool(chart.distribution[:-1].any())
    panel.keys += ["faded: no rows there"] * any(_has_holes(chart, line) for line in chart.lines)
    return []


def _has_holes(chart: Curves, line: Line) -> bool:
    ruler = chart.ruler
    low, high = max(ruler.view[0], ruler.starts[0]), min(ruler.view[1], ruler.ends[-1])
    return not any(start <= low and end >= high for start, end in chart.spans_with_rows(line))


def _draw_line(panel: Panel, chart: Curves, line: Line, look: dict[str, Any], end: float) -> Any:
    """``end`` keeps the line out of the strip of missing values."""
    ax, ruler, colour = panel.ax, chart.ruler, look["color"]
    first = panel.curves[0].ruler
    x, y = ruler.polyline(line.values)
    x = placed(first, x)

    def add(collection: Any) -> None:
        _clip(ax, ax.add_collection(collection, autolim=False), [(x[0], end)] * bool(end < x[-1]))

    def vertices(values: Array) -> Array:
        return np.stack(np.broadcast_arrays(x, ruler.polyline(values)[1]), axis=-1)

    if line.ice is not None:
        add(LineCollection(list(vertices(line.ice)), colors=MUTED, alpha=0.22, linewidths=0.5))
    if line.band is not None:
        outline = np.r_[vertices(line.band[0]), vertices(line.band[1])[::-1]]
        add(PolyCollection([outline], facecolors=colour, alpha=BAND_OPACITY, linewidths=0))
    places, positions = ruler.dots()
    if len(places) and "marker" not in look:
        sizes = (2.2 * look["linewidth"]) ** 2
        dots = {
            "color": colour,
            "alpha": look.get("alpha"),
            "linewidths": 0,
            "zorder": look["zorder"],
        }
        limits = ax.dataLim.frozen()
        ax.scatter(placed(first, places), line.values[positions], sizes, **dots)
        ax.dataLim.set(limits)
    look = {"solid_joinstyle": "miter"} | look
    drawn = ax.add_artist(Line2D(x, y, **look))  # unlike ax.plot, this leaves the limits alone
    spans = [(x[0], end)] * bool(end < x[-1])
    if _has_holes(chart, line):
        faded = {"linewidths": drawn.get_linewidth(), "alpha": FADED * (drawn.get_alpha() or 1)}
        add(
            LineCollection(
                [vertices(line.values)], colors=colour, linestyles=drawn.get_linestyle(), **faded
            )
        )
        spans = placed(first, chart.spans_with_rows(line)).clip(max=end).tolist() or [(x[0], x[0])]
    _clip(ax, drawn, spans)
    if line.marker is not None and np.isfinite(line.marker.x):
        ax.plot(placed(first, line.marker.x), line.marker.y, **panel.ring(colour))
    return drawn


def _clip(ax: Any, artist: Any, spans: list[Any]) -> None:
    """Show an artist only within these stretches of x, if there are any."""
    if spans:
        boxes = [
            Path(Bbox([[a, 0], [b, 1]]).corners()[[0, 1, 3, 2, 0]], closed=True) for a, b in spans
        ]
        artist.set_clip_path(Path.make_compound_path(*boxes), ax.get_xaxis_transform())
        artist.set_clip_box(ax.bbox)


def _draw_missing(panel: Panel, chart: Curves, looks: list[dict[str, Any]], aside: float) -> None:
    ax, gap = panel.ax, chart.ruler.missing
    for line, look in zip(chart.lines, looks, strict=True) if gap is not None else ():
        colour, rows, drawn = look["color"], chart.rows_of(line), panel.redrawn
        if line.ice is not None:
            drawn += ax.plot(
                np.full(len(line.ice), aside), line.ice[:, gap], "_", color=MUTED, alpha=0.22
            )
        if line.band is not None:
            band = {"linewidth": 7, "alpha": BAND_OPACITY, "solid_capstyle": "butt"}
            drawn += ax.plot([aside] * 2, [side[gap] for side in line.band], color=colour, **band)
        alpha = FADED if rows is not None and not rows[-1] else 1
        drawn += ax.plot(aside, line.values[gap], "o", color=colour, markersize=5, alpha=alpha)
        if line.marker is not None and np.isnan(line.marker.x):
            drawn += ax.plot(aside, line.marker.y, **panel.ring(colour))


def _draw_distributions(panel: Panel, aside: float, width: float, end: float) -> None:
    """Along the bottom: in grey, or each in its curve's colour if overlaid ones differ."""
    ax, first = panel.ax, panel.curves[0]
    is_one = all(np.array_equal(each.distribution, first.distribution) for each in panel.curves)
    for chart, looks in list(zip(panel.curves, panel.looks, strict=True))[: 1 if is_one else None]:
        if not chart.distribution[:-1].any():
            continue
        x, heights, gaps = chart.outline()
        x = np.r_[
            placed(first.ruler, x).clip(max=end), aside + width / 2 * np.array([-1, -1, 1, 1])
        ]
        outline = np.column_stack([x, 0.9 * FLOOR * np.r_[heights, 0, gaps, gaps, 0]])
        colour = MUTED if is_one or len(looks) != 1 else looks[0]["color"]
        shape = PolyCollection(
            [outline],
            facecolors=colour,
            alpha=0.3,
            linewidths=0,
            transform=ax.get_xaxis_transform(),
        )
        panel.redrawn.append(ax.add_collection(shape, autolim=False))


def draw_categories(panel: Panel, chart: Curves, style: dict[str, Any]) -> list[str]:
    """In rows; but in columns on axes that share their y, which then has to carry the values."""
    ax, looks, ruler = panel.ax, panel.add(chart, style), chart.ruler
    if not panel.rows and len(ax.get_shared_y_axes().get_siblings(ax)) == 1:
        panel.values_along = "x"
    is_rows = panel.values_along == "x"
    for cell in chart.order.tolist():
        panel.rows.setdefault(ruler.labels[cell], len(panel.rows))
    middle = np.array([panel.rows[label] for label in ruler.labels], dtype=float)
    pitch = points_of(ax)[int(is_rows)] / len(panel.rows)

    def oriented(places: Any, values: Any) -> tuple[Any, Any]:
        return (values, places) if is_rows else (places, values)

    for line, look, shift in zip(chart.lines, looks, chart.shifts(), strict=True):
        colour, rows, place = look["color"], chart.rows_of(line), middle + shift
        size = np.clip(0.75 * pitch, 2, 6) * (0.7 if line.role == "reference" else 1)
        if line.ice is not None:
            places = np.broadcast_to(place, line.ice.shape)
            ax.scatter(
                *oriented(places, line.ice),
                size**2 * 1.5,
                MUTED,
                "|" if is_rows else "_",
                alpha=0.2,
                linewidths=0.6,
            )
        if line.band is not None:
            (ax.hlines if is_rows else ax.vlines)(
                place, *line.band, colour, alpha=BAND_OPACITY, linewidth=size
            )
        dots = {"marker": "o", "markersize": size, "linestyle": "none"} | look
        has_rows = np.ones(len(place), dtype=bool) if rows is None else rows[:-1] > 0
        order = np.argsort(place)
        panel.handles += ax.plot(
            *oriented(place[order], line.values[order]), markevery=has_rows[order], **dots
        )
        if not has_rows.all():
            ax.scatter(
                *oriented(place[~has_rows], line.values[~has_rows]),
                size**2,
                colour,
                alpha=FADED,
                linewidths=0,
            )
        if line.marker is not None and line.marker.x >= 0:
            ax.plot(*oriented(place[int(line.marker.x)], line.marker.y), **panel.ring(colour))

    own, values = (ax.yaxis, ax.xaxis) if is_rows else (ax.xaxis, ax.yaxis)
    ends = (-0.6, len(panel.rows) - 0.4)
    ax.set(**{"ylim": ends[::-1]} if is_rows else {"xlim": ends})
    names = list(panel.rows)
    if not is_rows and len(panel.curves) == 1 and chart.distribution.any():
        counts = dict(zip(ruler.labels, map(amount, chart.distribution), strict=False))
        names = [f"{name} ({counts[name]})" for name in names]
    notes = name_categories(own, names, 0.8 if panel.is_in_grid else 0.9)
    own.grid(True, color=MUTED, alpha=0.18, linewidth=0.6)
    if is_rows:
        _draw_counts(panel)
    _finish(panel, chart, own, values, [each.ruler.title for each in panel.curves])
    return notes


def name_categories(axis: Any, names: list[str], largest: float = 0.9) -> list[str]:
    """Whole names, as small as need be. Gives a note if even then there is no room for all."""
    is_rows = axis.axis_name == "y"
    width, height = points_of(axis.axes)
    pitch = (height if is_rows else width) / len(names)
    if axis.figure.get_layout_engine():  # it will give the axes more room than they have now
        pitch *= 1.08 if is_rows else 0.9
    size = float(np.clip(0.85 * pitch, _LEAST_FONT, largest * rcParams["font.size"]))
    stride = max(1, math.ceil(0.95 * _LEAST_FONT / pitch))
    longest = 0.58 * max(map(len, names))
    is_turned = not is_rows and longest * size > pitch
    if is_rows:  # long names leave the dots half of the width
        size = max(_LEAST_FONT, min(size, 0.7 * width / longest))
    axis.set_ticks(range(0, len(names), stride), list(map(literal, names[::stride])))
    axis.set_tick_params(labelsize=size, length=0, labelrotation=90 * is_turned)
    return [f"{len(names[::stride]):,} of {len(names):,} categories are named"] * (stride > 1)


def _draw_counts(panel: Panel) -> None:
    """Across from the names. Overlaid slices have a count each."""
    ax, axis = panel.ax, panel.ax.yaxis
    each = [dict(zip(c.ruler.labels, c.distribution.tolist(), strict=False)) for c in panel.curves]
    each = [counts for counts in each if any(counts.values())]
    each = each[:1] if all(counts == each[0] for counts in each) else each
    if not each:
        return
    names, places = list(panel.rows), axis.get_majorticklocs().astype(int)
    texts = [" / ".join(amount(counts.get(names[i], 0)) for counts in each) for i in places]
    size = axis.get_major_ticks(1)[0].label1.get_fontsize()
    look = {"color": MUTED, "fontsize": size, "textcoords": "offset points", "xytext": (5, 0)}
    beside = {"xycoords": ("axes fraction", "data"), "va": "center_baseline"}
    for place, text in zip(places, texts, strict=True):
        panel.redrawn.append(ax.annotate(text, (1, place), **beside, **look))
    name = panel.curves[0].bars_name
    panel.redrawn.append(ax.annotate(name, (1, 1), xycoords="axes fraction", va="bottom", **look))
    panel.has_counts = True


def _finish(panel: Panel, chart: Curves, own: Any, values: Any, titles: list[str]) -> None:
    if chart.baseline is not None:
        mark = panel.ax.axhline if values.axis_name == "y" else panel.ax.axvline
        panel.redrawn.append(mark(chart.baseline, color=MUTED, linewidth=0.7, zorder=1.5))
    panel.include(*chart.y_range())
    panel.name(own, titles)
    panel.name(values, [each.y_title for each in panel.curves])
