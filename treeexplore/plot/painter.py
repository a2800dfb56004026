"""Puts a chart on axes: picks its drawing, and writes the title, the notes and the legend."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.transforms import Bbox, offset_copy

from treeexplore.charts.curves import Curves
from treeexplore.charts.heatmap import Heatmap
from treeexplore.plot.curves import FADED, draw_categories, draw_numbers
from treeexplore.plot.figures import literal
from treeexplore.plot.heatmap import draw_heatmap
from treeexplore.plot.panel import FLOOR, MUTED, Panel, panel_of, points_of

_USUAL_MARGIN = 42  # points that matplotlib leaves for ticks and a label
_MOST_INSIDE = 4  # lines whose legend fits within the axes


def paint(ax: Any, chart: Curves | Heatmap, style: dict[str, Any]) -> None:
    panel = _draw(ax, chart, style)
    rulers = [chart.ruler] if isinstance(chart, Curves) else [chart.x, chart.y]
    has_names = any(ruler.kind == "categories" for ruler in rulers)
    if has_names and len(panel.charts) == 1 and not ax.figure.get_layout_engine():
        _make_room_for_names(ax)
    is_alone = len(panel.charts) == 1  # overlaid curves say in the legend what they are about
    _caption(panel, chart.heading * is_alone, [*panel.remarks, *dict.fromkeys(panel.keys)])
    entries = panel.entries(with_headings=not is_alone)
    ours = [handle for handle, _ in entries]
    theirs = zip(*ax.get_legend_handles_labels(), strict=True)
    entries += [entry for entry in theirs if entry[0] not in [*ours, *panel.handles]]
    if entries:
        place = _legend_place(panel, [text for _, text in entries])
        ax.legend(
            *zip(*entries, strict=True), fontsize="small", framealpha=0.8, edgecolor="none", **place
        )


def _make_room_for_names(ax: Any) -> None:
    """No layout will, so the axes give up what their names need beyond the usual margin."""
    box, usual = ax.bbox.frozen(), _USUAL_MARGIN * ax.figure.dpi / 72
    left = box.x0 - ax.yaxis.get_tightbbox().x0 - usual if ax.yaxis.get_tightbbox() else 0
    below = box.y0 - ax.xaxis.get_tightbbox().y0 - 0.7 * usual if ax.xaxis.get_tightbbox() else 0
    taken = np.clip([left, below], 0, 0.6 * box.size)
    if taken.max() > 0.3 * usual:
        smaller = Bbox([box.p0 + taken, box.p1]).transformed(ax.figure.transSubfigure.inverted())
        ax.set_position(smaller)
        ax.set_in_layout(True)  # so that a later tight_layout() still moves them


def _legend_place(panel: Panel, texts: list[str]) -> dict[str, Any]:
    """Outside the axes if it would hide data and the figure's layout can make room."""
    ax = panel.ax
    width, height = points_of(ax)
    if ax.figure.get_layout_engine() and len(panel.handles) > _MOST_INSIDE:
        anchor = (1.02 + 0.1 * panel.has_counts, 1)
        columns = 1 + (len(texts) - 1) // max(20, int(height / 13))
        return {"loc": "upper left", "bbox_to_anchor": anchor, "ncols": columns}
    if ax.figure.get_layout_engine() and panel.values_along == "x":
        below = offset_copy(ax.transAxes, ax.figure, y=-34, units="points")
        columns = max(1, int(0.8 * width / (30 + 5 * max(map(len, texts)))))
        anchor = (1, 0)
        return {
            "loc": "upper right",
            "bbox_to_anchor": anchor,
            "bbox_transform": below,
            "ncols": columns,
        }
    return {"loc": "best", "bbox_to_anchor": (0, FLOOR, 1, 1 - FLOOR)}


def paint_grid(
    axes: Sequence[Any], charts: Sequence[Curves | Heatmap], sharey: bool, style: dict[str, Any]
) -> None:
    curves = [(ax, c) for ax, c in zip(axes, charts, strict=True) if isinstance(c, Curves)]
    upright = [ax for ax, chart in curves if chart.ruler.kind != "categories"]
    for ax in upright[1:] if sharey else ():
        ax.sharey(upright[0])
    entries: dict[str, Any] = {}
    keys: list[str] = []
    before: tuple[Any, Curves | Heatmap] | None = None
    for ax, chart in zip(axes, charts, strict=True):
        panel_of(ax).is_in_grid = True
        panel = _draw(ax, chart, style)
        for handle, text in panel.entries(with_headings=False):
            entries.setdefault(text, handle)
        keys += panel.keys
        ax.tick_params(labelsize="small", axis="both" if ax in upright else "x")
        for axis in (ax.xaxis, ax.yaxis):
            axis.label.set_fontsize("small")
        if isinstance(chart, Curves) and not chart.heading:  # its name moves up, as the title
            (ax.xaxis if ax in upright else ax.yaxis).set_label_text("")
            _caption(panel, chart.title or chart.ruler.unit[1], panel.remarks, weight="bold")
        else:
            _caption(panel, chart.heading, panel.remarks, "small")
        if before and not ax.get_subplotspec().is_first_col():
            _drop_repeats(ax, chart, *before)
        before = ax, chart
    if sharey and curves:  # categories have their values along x, and get the same range there
        ranges = np.array([chart.y_range() for _, chart in curves])
        for ax, _ in curves:
            panel_of(ax).include(ranges.min(), ranges.max())
    figure = axes[0].figure
    figure.get_layout_engine().set(w_pad=0.1, h_pad=0.07)
    entries |= {key: Patch(color=MUTED, alpha=0.3, linewidth=0) for key in keys if "bars" in key}
    entries |= {key: Line2D([], [], color=MUTED, alpha=FADED) for key in keys if "faded" in key}
    if entries:
        place = {"loc": "outside lower center", "ncols": min(len(entries), 4)}
        figure.legend(entries.values(), entries, frameon=False, fontsize="small", **place)


def _drop_repeats(ax: Any, chart: Curves | Heatmap, left: Any, other: Curves | Heatmap) -> None:
    """What the panel to the left says already."""
    if isinstance(chart, Curves) and isinstance(other, Curves):
        if "categories" not in (chart.ruler.kind, other.ruler.kind):
            ax.yaxis.label.set_visible(chart.y_title != other.y_title)
        elif chart.ruler is other.ruler and ax.get_yticks().tolist() == left.get_yticks().tolist():
            ax.tick_params(labelleft=not np.array_equal(chart.order, other.order))


def _draw(ax: Any, chart: Curves | Heatmap, style: dict[str, Any]) -> Panel:
    panel = panel_of(ax)
    if isinstance(chart, Heatmap):
        remarks = draw_heatmap(ax, chart, style)
        panel.charts.append(chart)
    else:
        is_categorical = chart.ruler.kind == "categories"
        remarks = (draw_categories if is_categorical else draw_numbers)(panel, chart, style)
        ax.spines[["top", "right"]].set_visible(False)
    panel.remarks = list(dict.fromkeys([*panel.remarks, *chart.remarks(), *remarks]))
    return panel


def _caption(
    panel: Panel, heading: str, remarks: Sequence[str], size: str = "medium", weight: str = "normal"
) -> None:
    """A title, unless the caller has set one, with the notes between it and the axes."""
    ax = panel.ax
    if panel.note is not None:
        panel.note.remove()
    note = _wrapped(ax, " · ".join(remarks), "x-small")
    panel.note = ax.annotate(
        note,
        (0, 1),
        (0, 4),
        xycoords="axes fraction",
        textcoords="offset points",
        va="bottom",
        fontsize="x-small",
        fontstyle="italic",
        color=MUTED,
    )
    pad = 6 + 1.3 * panel.note.get_fontsize() * len(note.splitlines())
    if ax.get_title("left") == panel.title and not ax.get_title():
        panel.title = _wrapped(ax, heading, size)
        ax.set_title(panel.title, loc="left", fontsize=size, fontweight=weight, pad=pad)


def _wrapped(ax: Any, text: str, size: str) -> str:
    letter = 0.55 * FontProperties(size=size).get_size_in_points()
    return literal(textwrap.fill(text, max(24, int(panel_of(ax).text_width() / letter))))
