"""A picture as plain shapes, in pixels from its top left, and two ways to paint them."""

from dataclasses import dataclass, field
from html import escape
from typing import Any, Literal, NamedTuple

import numpy as np

from treeexplore.errors import import_extra

_POINTS_PER_INCH = 72


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    colour: str
    alpha: float = 1.0


class Line(NamedTuple):
    x1: float
    y1: float
    x2: float
    y2: float
    colour: str
    alpha: float
    width: float
    is_curved: bool  # it leaves and arrives upright


class Text(NamedTuple):
    x: float
    y: float  # of its middle
    text: str
    colour: str
    size: float = 9
    anchor: Literal["start", "middle", "end"] = "middle"
    angle: float = 0  # degrees anticlockwise
    is_bold: bool = False
    has_halo: bool = False


@dataclass
class Shapes:
    """Painted in this order: backdrop, lines, marks, texts."""

    width: float
    height: float
    backdrop: list[Box] = field(default_factory=list)
    lines: list[Line] = field(default_factory=list)
    marks: list[Box] = field(default_factory=list)
    texts: list[Text] = field(default_factory=list)

    def to_svg(self) -> str:
        """Needs no library, so that every notebook can keep one."""
        size = f'width="{self.width:.0f}" height="{self.height:.0f}"'
        parts = [
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" '
            f'viewBox="0 0 {self.width:.0f} {self.height:.0f}"><rect {size} fill="white"/>',
            *_svg_boxes(self.backdrop),
            *_svg_lines(self.lines),
            *_svg_boxes(self.marks),
            *map(_svg_text, self.texts),
        ]
        return "".join([*parts, "</svg>"])

    def paint(self, ax: Any) -> None:
        """On matplotlib axes of any size. Text and lines scale with their width."""
        collections = import_extra("matplotlib.collections", "plot")
        to_rgba = import_extra("matplotlib.colors", "plot").to_rgba
        halo = import_extra("matplotlib.patheffects", "plot").withStroke
        ax.set(xlim=(0, self.width), ylim=(self.height, 0))
        ax.set_axis_off()
        scale = _POINTS_PER_INCH * ax.bbox.width / ax.figure.dpi / self.width
        for zorder, boxes in ((0, self.backdrop), (2, self.marks)):
            corners = [[(x, y), (x + w, y), (x + w, y + h), (x, y + h)] for x, y, w, h, *_ in boxes]
            colours = [to_rgba(box.colour, box.alpha) for box in boxes]
            ax.add_collection(
                collections.PolyCollection(corners, facecolors=colours, linewidths=0, zorder=zorder)
            )
        lines = collections.LineCollection(
            list(map(_points, self.lines)),
            colors=[to_rgba(line.colour, line.alpha) for line in self.lines],
            linewidths=[scale * line.width for line in self.lines],
            zorder=1,
        )
        ax.add_collection(lines)
        for text in self.texts:
            ax.text(
                *text[:3],
                color=text.colour,
                fontsize=0.9 * scale * text.size,  # matplotlib's own font runs wide
                fontweight="bold" if text.is_bold else "normal",
                ha={"start": "left", "middle": "center", "end": "right"}[text.anchor],
                va="center",
                rotation=text.angle,
                rotation_mode="anchor",
                parse_math=False,
                path_effects=[halo(linewidth=3 * scale, foreground="white")] * text.has_halo,
            )


def _points(line: Line) -> Any:
    down = (1 - np.cos(np.linspace(0, np.pi, 25 if line.is_curved else 2))) / 2  # finer at the ends
    across = 3 * down**2 - 2 * down**3
    return np.column_stack(
        [line.x1 + (line.x2 - line.x1) * across, line.y1 + (line.y2 - line.y1) * down]
    )


def _svg_boxes(boxes: list[Box]) -> list[str]:
    """Boxes of one colour share a path, which keeps the file small."""
    paths: dict[str, list[str]] = {}
    for x, y, width, height, colour, alpha in boxes:
        outline = f"M{x:.1f} {y:.1f}h{width:.1f}v{height:.1f}h{-width:.1f}z"
        paths.setdefault(f'fill="{colour}" opacity="{alpha:.2g}"', []).append(outline)
    return [f'<path {style} d="{"".join(outlines)}"/>' for style, outlines in paths.items()]


def _svg_lines(lines: list[Line]) -> list[str]:
    parts = ['<g fill="none">']
    for x1, y1, x2, y2, colour, alpha, width, is_curved in lines:
        third = (y2 - y1) / 3
        bend = f"C{x1:.0f} {y1 + third:.0f} {x2:.0f} {y2 - third:.0f} " if is_curved else "L"
        parts.append(
            f'<path d="M{x1:.0f} {y1:.0f}{bend}{x2:.0f} {y2:.0f}" stroke="{colour}" '
            f'opacity="{alpha:.2g}" stroke-width="{width:.2g}"/>'
        )
    return [*parts, "</g>"]


def _svg_text(text: Text) -> str:
    printable = "".join(c if c.isprintable() else " " for c in text.text)  # XML forbids the rest
    style = ' font-weight="bold"' * text.is_bold
    style += ' stroke="white" stroke-width="3" paint-order="stroke"' * text.has_halo
    return (
        f'<text transform="translate({text.x:.0f} {text.y:.0f}) rotate({-text.angle})" dy=".35em" '
        f'fill="{text.colour}" font-size="{text.size}" text-anchor="{text.anchor}"{style}>'
        f"{escape(printable)}</text>"
    )
