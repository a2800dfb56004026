"""The joint dependence of two features, as coloured cells."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from treeexplore.arrays import Array
from treeexplore.charts.curves import MISSING_WIDTH, off_axis
from treeexplore.charts.palettes import DIVERGING, SURFACE
from treeexplore.charts.ruler import CROWD, Ruler

_SQUEEZED = 0.4  # an axis is stretched if nine rows in ten would get less of it than this
_THIN = 0.01  # of a side: or if a crowded cell would get less than this
_N_DOTS = 24  # along a numeric side


@dataclass(frozen=True, eq=False)
class Side:
    """One axis of a heatmap. Its cells lie side by side, with that of the gaps last."""

    ruler: Ruler
    cells: Array  # (cells,) positions in the grid
    edges: Array  # (cells + 1,) in the column's own numbers; categories are 1 wide
    labels: list[str]  # (cells,)
    knots: Array  # ascending numbers, and
    places: Array  # how far along the side each lies, from 0 to 1
    is_stretched: bool = False

    def place(self, x: Array) -> Array:
        return np.asarray(np.interp(x, self.knots, self.places))

    def ticks(self, n: int = 8) -> list[tuple[float, str]]:
        middles = (self.edges[1:] + self.edges[:-1]) / 2
        if self.ruler.kind == "categories":
            return list(zip(middles.tolist(), self.labels, strict=True))
        gaps = [(float(middles[-1]), "missing")] * (self.ruler.missing is not None)
        # On a stretched side, ever less round numbers fill whatever room is left.
        counts = (2, 5, 10, 25, 60) if self.is_stretched else (n,)
        found = [tick for count in counts for tick in self.ruler.ticks(*self.ruler.view, count)]
        ticks: list[tuple[float, str]] = []
        for tick in gaps + found:
            places = self.place(np.array([x for x, _ in [tick, *ticks]]))
            if (np.abs(places[1:] - places[0]) > (0.8 if self.is_stretched else 0.5) / n).all():
                ticks.append(tick)
        return sorted(ticks)

    def bar_middles(self) -> Array:
        """(bars,) where the rows of each of the ruler's bars lie, or NaN if not on this side."""
        ruler, middles = self.ruler, (self.edges[1:] + self.edges[:-1]) / 2
        if ruler.kind == "categories":
            return np.append(middles[np.argsort(self.cells)], np.nan)
        edges, profile = ruler.bar_edges.clip(*ruler.view), ruler.axis.profile
        inside, weights = (edges[1:] + edges[:-1]) / 2, ruler.bars[:-1]
        if profile is not None and weights.any():  # they may all lie at one end, as zeros do
            inside = profile.quantiles((np.cumsum(weights) - weights / 2) / weights.sum())
        inside[np.diff(edges) == 0] = np.nan
        return np.append(inside, np.nan if ruler.missing is None else middles[-1])


@dataclass(frozen=True, eq=False)
class Heatmap:
    x: Ruler
    y: Ruler
    values: Array  # (x's points, y's points)
    title: str  # of the values
    bars: Array | None = None  # (x's bars, y's bars) the slice's weight
    notes: Sequence[str] = ()
    key: str | None = None
    bars_name: str = "rows"  # or "weight"
    heading: str = ""  # which rows it is about, or what it shows
    is_difference: bool = False  # so zero is in the middle of the colours

    @cached_property
    def sides(self) -> tuple[Side, Side]:
        return (
            _side(self.x, self.values @ self.y.share),
            _side(self.y, self.x.share @ self.values),
        )

    @property
    def cells(self) -> Array:
        """(x's cells, y's cells) the values as they are laid out."""
        return self.values[np.ix_(*(side.cells for side in self.sides))]

    @property
    def colours(self) -> tuple[str, ...]:
        return DIVERGING if self.is_difference else SURFACE

    def value_range(self) -> tuple[float, float]:
        shown = self.cells[np.ix_(*(np.diff(side.edges) > 0 for side in self.sides))]
        shown = shown[np.isfinite(shown)]
        shown = np.r_[shown, -shown] if self.is_difference else shown
        return (float(shown.min()), float(shown.max())) if len(shown) else (0.0, 1.0)

    def dots(self) -> Array:
        """(dots, 3) where the rows are: x, y and weight, pooled on a coarse lattice."""
        if self.bars is None:
            return np.zeros((0, 3))
        weights, spots = self.bars, [side.bar_middles() for side in self.sides]
        index = np.nonzero(weights * np.isfinite(spots[0][:, None] + spots[1]))
        weight, x, y = weights[index], spots[0][index[0]], spots[1][index[1]]
        across, up = (_lattice(side, at) for side, at in zip(self.sides, (x, y), strict=True))
        pool = np.unique(across * (up.max(initial=0) + 1) + up, return_inverse=True)[1]
        total = np.bincount(pool, weight)
        return np.column_stack([*(np.bincount(pool, weight * at) / total for at in (x, y)), total])

    def remarks(self) -> list[str]:
        remarks = []
        for along, side in enumerate(self.sides):
            ruler = side.ruler
            bars = ruler.bars if self.bars is None else self.bars.sum(axis=1 - along)
            own = [note.removesuffix(" joined by lines") for note in ruler.notes]
            own += ["stretched where the rows lie"] * side.is_stretched
            own += off_axis(ruler, bars, self.bars_name)
            remarks += [f"{ruler.title}: {', '.join(own)}"] * bool(own)
        if "points" in (self.x.kind, self.y.kind):
            remarks.append("a cell has the value at its grid point")
        has_dots = self.bars is not None
        return [*["dots: where the rows lie"] * has_dots, *remarks, *self.notes]


def _lattice(side: Side, at: Array) -> Array:
    if side.ruler.kind == "categories":
        return np.round(at).astype(int)
    return np.where(at > side.ruler.view[1], _N_DOTS + 1, side.place(at) * _N_DOTS).astype(int)


def _side(ruler: Ruler, means: Array) -> Side:
    """``means`` is (points,), by which unordered categories are sorted."""
    cells, labels, (low, high) = ruler.cells, ruler.labels, ruler.view
    if ruler.kind == "categories":
        cells = cells if ruler.is_ordered else np.lexsort([means, ruler.axis.column.gaps])
        edges = np.arange(len(cells) + 1) - 0.5
        return Side(ruler, cells, edges, [labels[c] for c in cells], edges[[0, -1]], np.arange(2.0))
    inner = (ruler.ends[:-1] + ruler.starts[1:]) / 2
    outer = (ruler.starts[0], ruler.ends[-1]) if ruler.kind == "steps" else ruler.view
    edges = np.r_[outer[0], inner, outer[1]].clip(low, high)
    knots, places = _stretch(ruler, edges)
    is_stretched = len(knots) > 2
    if ruler.missing is not None:
        end = high + MISSING_WIDTH * (high - low)
        edges[-1] = high
        cells, edges, labels = (
            np.append(cells, ruler.missing),
            np.r_[edges, end],
            [*labels, "missing"],
        )
        knots, places = np.r_[knots, end], np.r_[places * 0.93, 1]
    return Side(ruler, cells, edges, labels, knots, places, is_stretched)


def _stretch(ruler: Ruler, edges: Array) -> tuple[Array, Array]:
    """Knots and places that give crowded stretches more room, if an even axis would waste most."""
    profile, (low, high) = ruler.axis.profile, ruler.view
    even = np.array(ruler.view), np.arange(2.0)
    if profile is None or len(profile.values) < 3 or ruler.axis.is_given:
        return even
    is_hidden = (ruler.share[ruler.cells] > CROWD) & (np.diff(edges) < _THIN * (high - low))
    inner = np.r_[edges[:-1][is_hidden], edges[1:][is_hidden]]
    if np.ptp(profile.quantiles(np.array([0.05, 0.95]))) >= _SQUEEZED * (high - low):
        if not is_hidden.any():
            return even
        inner = np.r_[inner, np.linspace(low, high, 17)]
    else:
        inner = np.r_[inner, profile.spread(17)[1:-1]]
    knots = np.r_[low, np.unique(inner[(inner > low) & (inner < high)]), high]
    by_rank = np.linspace(0, 1, len(knots))
    return knots, 0.6 * by_rank + 0.4 * (knots - low) / (high - low)
