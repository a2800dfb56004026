"""Charts as the canvas painter reads them: plain data, with all arrays in one buffer."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from treeexplore.arrays import Array
from treeexplore.charts.curves import Curves, Line
from treeexplore.charts.heatmap import Heatmap, Side
from treeexplore.charts.palettes import REFERENCE, Colour, line_colour
from treeexplore.charts.ruler import Ruler
from treeexplore.scripts import packed


def pack(content: Any) -> dict[str, Any]:
    """Nested dicts and lists of rulers, charts and arrays, for ``revive`` in arrays.js.

    Every buffer costs a frame on the wire, so there is only one.
    """
    arrays: list[Array] = []
    size = 0

    def plain(node: Any) -> Any:
        nonlocal size
        if node is None or type(node) in (str, int, bool):  # most nodes, on every brush move
            return node
        if describe := _DESCRIBERS.get(type(node)):
            node = describe(node)
        if isinstance(node, np.ndarray) and node.ndim == 1:
            arrays.append(node)
            size += len(node)
            return {"$numbers": [size - len(node), size]}
        if isinstance(node, Mapping):
            return {key: plain(value) for key, value in node.items()}
        if isinstance(node, list | tuple | np.ndarray):
            return list(map(plain, node))
        node = node.item() if isinstance(node, np.generic) else node
        return None if isinstance(node, float) and not math.isfinite(node) else node

    tree = plain(content)
    return {"tree": tree, "numbers": packed(np.concatenate([np.zeros(0), *arrays]), "f8")}


def _ruler(ruler: Ruler) -> dict[str, Any]:
    kind = ruler.axis.column.type
    is_date = kind.kind == "date" and ruler.kind != "categories"
    return {
        "key": ruler.title,
        "title": ruler.unit[1],
        "unit": ruler.unit[0],
        "isWhole": kind.is_whole,
        "calendar": _calendar(ruler) if is_date else None,
        "extent": ruler.extent,
        "dots": ruler.dots(),
        "barEdges": ruler.bar_edges,
        "colours": {"main": line_colour(0), "reference": REFERENCE},
    } | {
        name: getattr(ruler, name)
        for name in (
            "kind",
            "cells",
            "starts",
            "ends",
            "labels",
            "missing",
            "view",
            "bars",
            "notes",
        )
    }


def _calendar(ruler: Ruler) -> list[list[tuple[float, str]]]:
    """Ever finer ticks. The browser knows round numbers, but not the column's calendar."""
    near = [ruler.ticks(*ruler.view, n) for n in (2, 3, 4, 6, 12, 30, 80, 400)]
    return [ruler.ticks(*ruler.extent, n) for n in (3, 8)] + near


def _curves(chart: Curves) -> dict[str, Any]:
    ruler = chart.ruler
    return {
        "type": "curves",
        "key": chart.key or ruler.title,
        "ruler": ruler.title,
        "title": chart.title or ruler.unit[1],
        "yTitle": chart.y_title,
        "lines": list(map(_line, chart.lines, chart.colours, chart.shifts())),
        "order": chart.order if ruler.kind == "categories" else None,
        "bars": chart.bars,
        "barsName": chart.bars_name,
        "baseline": chart.baseline,
        "notes": chart.notes,
    }


def _line(line: Line, colour: Colour, shift: float) -> dict[str, Any]:
    follows_role = line.colour is None and line.role != "other"
    return {
        "colour": None if follows_role else colour,
        "shift": shift,
        "bandName": line.band_name,
        "marker": line.marker and line.marker._asdict(),
    } | {
        name: getattr(line, name)
        for name in ("name", "values", "rows", "role", "band", "dashed", "ice", "bars")
    }


def _heatmap(chart: Heatmap) -> dict[str, Any]:
    title = f"{chart.x.title} × {chart.y.title}"
    return {
        "type": "heatmap",
        "key": chart.key or title,
        "title": title,
        "valueTitle": chart.title,
        "sides": chart.sides,
        "values": chart.cells.ravel(),
        "range": chart.value_range(),
        "colours": chart.colours,
        "dots": chart.dots().T,
        "barsName": chart.bars_name,
        "notes": chart.remarks(),
    }


def _side(side: Side) -> dict[str, Any]:
    return {
        "title": side.ruler.unit[1],
        "isCategorical": side.ruler.kind == "categories",
        "ticks": side.ticks(),
    } | {name: getattr(side, name) for name in ("edges", "labels", "knots", "places")}


_DESCRIBERS: dict[type, Any] = {Ruler: _ruler, Curves: _curves, Heatmap: _heatmap, Side: _side}
