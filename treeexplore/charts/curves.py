"""Lines over one feature's ruler, with their colours, legend and notes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Literal, NamedTuple

import numpy as np

from treeexplore.arrays import Array
from treeexplore.charts.palettes import REFERENCE, Colour, line_colour
from treeexplore.charts.ruler import Ruler


class Marker(NamedTuple):
    """A ring around one place, such as a row's own value and prediction."""

    x: float  # in the column's own numbers, NaN for a gap; or a category's position in the grid
    y: float
    text: str = ""


@dataclass(frozen=True, eq=False)
class Line:
    name: str
    values: Array  # (points,) in the grid's order; NaN is not drawn
    rows: int | None = None  # how many it is about, for the legend
    role: Literal["main", "reference", "other"] = "main"
    band: tuple[Array, Array] | None = None  # low and high, each (points,)
    band_name: str = ""
    dashed: bool = False  # an estimate
    ice: Array | None = None  # (lines, points) drawn faintly behind it
    colour: int | None = None  # a slot of the palette, to keep one colour across charts
    marker: Marker | None = None
    bars: Array | None = None  # (bars,) its own rows; by default a main line has the chart's

    @property
    def entry(self) -> str:
        """For the legend."""
        if self.rows is None:
            return self.name
        rows = f"{self.rows:,} row{'s' * (self.rows != 1)}"
        return f"{self.name} ({rows})" if self.name else rows

    def layers(self) -> Array:
        """(layers, points) all that it draws."""
        return np.vstack([self.values, *(self.band or ()), *(() if self.ice is None else self.ice)])


@dataclass(frozen=True, eq=False)
class Curves:
    ruler: Ruler
    lines: Sequence[Line]
    y_title: str = ""
    bars: Array | None = None  # (bars,) the slice's own distribution; None for that of all rows
    bars_name: str = "rows"  # or "weight"
    notes: Sequence[str] = ()
    key: str | None = None  # tells charts of one feature apart
    title: str | None = None  # by default the feature's
    baseline: float | None = None  # a level to mark, such as 0 for a centred curve
    heading: str = ""  # which rows it is about, or what it shows

    @property
    def distribution(self) -> Array:
        return self.ruler.bars if self.bars is None else self.bars

    @property
    def bars_label(self) -> str:
        whose = "all" if self.bars is None else "the slice's"
        return f"where {whose} rows lie" if self.bars_name == "rows" else f"weight of {whose} rows"

    @cached_property
    def colours(self) -> list[Colour]:
        """One a line. No two "other" lines share one, nor one with a main line."""
        taken = {line.colour for line in self.lines}
        taken |= {0 for line in self.lines if line.role == "main"}
        free = (slot for slot in count() if slot not in taken)

        def colour(line: Line) -> Colour:
            if line.colour is not None:
                return line_colour(line.colour)
            if line.role == "reference":
                return REFERENCE
            return line_colour(0 if line.role == "main" else next(free))

        return list(map(colour, self.lines))

    @cached_property
    def order(self) -> Array:
        """The cells of a ruler of categories, from the top row down."""
        cells = self.ruler.cells
        if not self.lines or self.ruler.is_ordered:
            return cells
        line = next((line for line in self.lines if line.role == "reference"), self.lines[0])
        return np.lexsort([-line.values, self.ruler.axis.column.gaps])

    def shifts(self) -> Array:
        """(lines,) how far off the middle of a category's row each line's dot sits, in rows, so
        that equal values do not hide each other. A reference's dot is told by its size."""
        is_shifted = np.array([line.role != "reference" for line in self.lines], dtype=bool)
        n = int(is_shifted.sum())
        return np.asarray(
            (np.cumsum(is_shifted) - (n + 1) / 2) * min(0.2, 0.6 / max(n, 1)) * is_shifted
        )

    def y_range(self) -> tuple[float, float]:
        """Of all that shows within the ruler's view."""
        shown = [line.layers()[:, self.ruler.visible()].ravel() for line in self.lines]
        shown.append(np.array([line.marker.y for line in self.lines if line.marker]))
        values = np.concatenate(shown)
        values = values[np.isfinite(values)]
        return (float(values.min()), float(values.max())) if len(values) else (0.0, 1.0)

    def rows_of(self, line: Line) -> Array | None:
        """(bars,) the distribution outside which the line fades, if it does."""
        bars = self.distribution if line.bars is None and line.role == "main" else line.bars
        return bars if bars is not None and bars.any() else None

    def spans_with_rows(self, line: Line) -> list[tuple[float, float]]:
        """The stretches of a numeric axis on which the line is drawn in full strength."""
        bars, edges = self.rows_of(line), self.ruler.bar_edges
        if bars is None:
            return [(-np.inf, np.inf)]
        changes = np.flatnonzero(np.diff(np.r_[False, bars[:-1] > 0, False]))
        return list(zip(edges[changes[::2]].tolist(), edges[changes[1::2]].tolist(), strict=True))

    def outline(self) -> tuple[Array, Array, float]:
        """The distribution along a numeric axis: the (vertices,) x and heights of its top, and the
        height for the gaps. The greatest is 1."""
        bars, edges = self.distribution, self.ruler.bar_edges
        widths = np.diff(edges)
        density = bars[:-1] / np.where(widths > 0, widths, np.inf)
        low, high = self.ruler.view
        gaps = bars[-1] / (high - low) / MISSING_WIDTH * (self.ruler.missing is not None)
        top = max(density[(edges[1:] > low) & (edges[:-1] < high)].max(initial=0), gaps) or 1
        return edges.repeat(2), np.r_[0, (density / top).repeat(2).clip(max=1), 0], gaps / top

    def remarks(self) -> list[str]:
        """What a picture of the ruler's view has to say about itself."""
        return [
            *self.ruler.notes,
            *off_axis(self.ruler, self.distribution, self.bars_name),
            *self.notes,
        ]


MISSING_WIDTH = 0.05  # of the view, for the strip beside it


def off_axis(ruler: Ruler, bars: Array, bars_name: str) -> list[str]:
    if ruler.kind == "categories":
        return []
    edges, (low, high) = ruler.bar_edges, ruler.view
    share = bars[:-1][(edges[1:] <= low) | (edges[:-1] >= high)].sum() / (bars.sum() or 1)
    amount = "<0.1%" if share < 0.001 else f"{share:.{int(share < 0.1)}%}"
    counted = "weight" if "weight" in bars_name else "rows"
    return [f"{amount} of {counted} beyond the axis"] * bool(share)
