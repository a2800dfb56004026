"""A still picture of some curves that needs no script and no matplotlib.

It is what a report shows with scripts off, and a saved notebook without its kernel.
"""

from html import escape

import numpy as np

from treeexplore.arrays import Array
from treeexplore.charts.curves import MISSING_WIDTH, Curves
from treeexplore.charts.ticks import amount, round_ticks, short

_LINE_HEIGHT = 13
_LETTER_WIDTH = 5.8  # a generous guess, since the reader's font is unknown
_FAINT = 'fill="currentColor" fill-opacity=".15"'


def to_svg(chart: Curves, width: int = 320, height: int = 180) -> str:
    """An ``<svg>`` element, with its text in the page's colour. Categories and notes add height."""
    title = chart.title or chart.ruler.unit[1]
    low, high = chart.y_range()
    pad = 0.06 * (high - low) or 0.05 * abs(high) or 1
    draw = _rows if chart.ruler.kind == "categories" else _lines
    parts, bottom = draw(chart, width, height, (low - pad, high + pad))
    parts.append(_text(0, 9, title, "start", 'font-size="12" font-weight="600"'))
    captions = [(chart.y_title, "currentColor")] * bool(chart.y_title)
    if len(chart.lines) > 1:
        captions += [
            (f"— {k.entry}", c.light) for k, c in zip(chart.lines, chart.colours, strict=True)
        ]
    for text, colour in captions + [(note, "currentColor") for note in chart.remarks()]:
        bottom += _LINE_HEIGHT
        parts.append(_text(0, bottom, text, "start", f'style="color:{colour}" opacity=".75"'))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" role="img" aria-label="{escape(title)}" '
        f'width="{width}" height="{bottom + 10:.0f}" viewBox="0 0 {width} {bottom + 10:.0f}" '
        f'font-family="sans-serif" font-size="10">{"".join(parts)}</svg>'
    )


def _lines(
    chart: Curves, width: int, height: int, y_range: tuple[float, float]
) -> tuple[list[str], float]:
    ruler, left, top, floor = chart.ruler, 46, 22, height - 18
    right = width - (8 if ruler.missing is None else 52)
    aside = width - 22

    def across(x: Array) -> Array:
        return np.asarray(left + (right - left) * (x - ruler.view[0]) / np.ptp(ruler.view))

    def up(y: Array) -> Array:
        return np.interp(y, y_range, (floor - 18, top))

    parts = []
    for y in round_ticks(*y_range, 4):
        parts.append(
            f'<rect x="{left}" y="{up(y):.1f}" width="{width - left}" height=".5" {_FAINT}/>'
        )
        parts.append(_text(left - 5, float(up(y)), short(y), "end"))
    for tick, text in ruler.ticks(*ruler.view, 3 if ruler.axis.column.type.kind == "date" else 5):
        parts.append(_text(float(across(np.array(tick))), floor + 9, text))
    x, heights, gaps = chart.outline()
    inside = [f'<polygon points="{_pairs(across(x), floor - 16 * heights)}" {_FAINT}/>']
    for line, colour in zip(chart.lines, chart.colours, strict=True):
        x, y = ruler.polyline(line.values)
        dashes = ' stroke-dasharray="4 3"' * line.dashed
        inside.append(
            f'<polyline points="{_pairs(across(x), up(y))}" fill="none" stroke="{colour.light}" '
            f'stroke-width="1.6"{dashes}/>'
        )
        if ruler.missing is not None:
            parts.append(_dot(aside, float(up(line.values[ruler.missing])), colour.light))
    if ruler.missing is not None:
        bar = MISSING_WIDTH * (right - left)
        box = f'x="{aside - bar / 2:.1f}" y="{floor - 16 * gaps:.1f}" width="{bar:.1f}"'
        parts += [
            f'<rect {box} height="{16 * gaps:.1f}" {_FAINT}/>',
            _text(aside, floor + 9, "missing"),
        ]
    # An inner <svg> clips to the view.
    window = f'x="{left}" width="{right - left}" height="{height}"'
    parts.append(
        f'<svg {window} viewBox="{left} 0 {right - left} {height}">{"".join(inside)}</svg>'
    )
    return parts, floor + 9


def _rows(
    chart: Curves, width: int, _: int, y_range: tuple[float, float]
) -> tuple[list[str], float]:
    labels, parts = chart.ruler.labels, []
    left = min(0.55 * width, 8 + _LETTER_WIDTH * max(map(len, labels)))
    span = (left + 4, width - 46)
    y = 16.0
    for cell in chart.order.tolist():
        y += _LINE_HEIGHT
        is_long = _LETTER_WIDTH * len(labels[cell]) > left
        squeeze = f'textLength="{left - 4:.0f}" lengthAdjust="spacingAndGlyphs"' * is_long
        parts.append(_text(left - 4, y, labels[cell], "end", squeeze))
        parts.append(
            f'<rect x="{left:.0f}" y="{y}" width="{span[1] - left:.0f}" height=".5" {_FAINT}/>'
        )
        parts.append(_text(width, y, amount(chart.distribution[cell]), "end", 'opacity=".6"'))
        for line, colour in zip(chart.lines, chart.colours, strict=True):
            parts.append(_dot(float(np.interp(line.values[cell], y_range, span)), y, colour.light))
    y += _LINE_HEIGHT + 2
    parts += [_text(np.interp(v, y_range, span), y, short(v)) for v in round_ticks(*y_range, 3)]
    y += _LINE_HEIGHT * (_LETTER_WIDTH * len(chart.bars_name) > 36)  # clear of the last tick
    return [*parts, _text(width, y, chart.bars_name, "end", 'opacity=".6"')], y


def _text(x: float, y: float, text: str, anchor: str = "middle", style: str = "") -> str:
    place = f'x="{x:.1f}" y="{y + 3.5:.1f}" text-anchor="{anchor}"'
    return f'<text {place} fill="currentColor" {style}>{escape(text)}</text>'


def _dot(x: float, y: float, colour: str) -> str:
    return f'<circle cx="{x:.1f}" cy="{y:.1f}" r="3" fill="{colour}"/>' * bool(np.isfinite(x + y))


def _pairs(x: Array, y: Array) -> str:
    return " ".join(f"{a:.1f},{b:.1f}" for a, b in zip(x, y, strict=True) if np.isfinite(a + b))
