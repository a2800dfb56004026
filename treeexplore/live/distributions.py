"""Where a slice's rows lie along each feature: the bars under its curve."""

from collections.abc import Hashable, Iterator
from functools import partial

import numpy as np

from treeexplore import work
from treeexplore.arrays import Array
from treeexplore.charts.ruler import Ruler
from treeexplore.live.brushes import Brushes, Cover
from treeexplore.live.jobs import Cache, Job
from treeexplore.live.selection import Selection, Slicer

QUICK_ROWS = 30_000  # so few are simply counted on every move
MAX_CUBE_BARS = 500


class Distributions:
    def __init__(self, slicer: Slicer, brushes: Brushes, cache: Cache) -> None:
        self._slicer, self._brushes, self._cache = slicer, brushes, cache

    def bars(self, ruler: Ruler, selection: Selection) -> Array | None:
        """(bars,) the slice's weight, or None for all rows, which the ruler has."""
        if not selection:
            return None
        return self._cache.keep(("bars", ruler, selection), partial(self._count, ruler, selection))

    def jobs(
        self, rulers: list[Ruler], selection: Selection, only: Hashable = None
    ) -> Iterator[Job]:
        """Cubes for every brush, or ``only`` for this column's."""
        if self._slicer.table.n_rows <= QUICK_ROWS:
            return
        rulers = [ruler for ruler in rulers if ruler.n_bars <= MAX_CUBE_BARS]
        bars = {ruler: self._cache.get(("bar of row", ruler)) for ruler in rulers}
        if unplaced := [ruler for ruler in rulers if bars[ruler] is None]:
            keys = tuple(("bar of row", ruler) for ruler in unplaced)
            yield Job("preparing the brushes", keys, lambda: list(map(self.place_rows, unplaced)))
            return
        for cover in self._brushes.covers(selection):
            if only is None or cover.histogram.name == only:
                missing = {
                    r: bars[r] for r in rulers if self._cache.get(_cube_key(r, cover)) is None
                }
                if missing:
                    cubes = tuple(_cube_key(ruler, cover) for ruler in missing)
                    yield Job("preparing the brushes", cubes, partial(self._cubes, missing, cover))

    def place_rows(self, ruler: Ruler) -> Array:
        """(rows,) the bar of every row. It uses no cache, so a job may call it."""
        table = self._slicer.table
        column = table.column(table.position(ruler.axis.column.type.name))
        return ruler.bar_of(column).astype(np.min_scalar_type(ruler.n_bars))

    def _count(self, ruler: Ruler, selection: Selection) -> Array:
        for cover in self._brushes.covers(selection):
            if cover.is_whole and (cube := self._cache.get(_cube_key(ruler, cover))) is not None:
                return np.asarray(cube[cover.bands].sum(axis=0))
        bar = self._cache.keep(("bar of row", ruler), partial(self.place_rows, ruler))
        return self._slicer.totals(selection, bar, ruler.n_bars)

    def _cubes(self, bars: dict[Ruler, Array], cover: Cover) -> list[Array]:
        """Each (bands, bars)."""
        band = cover.histogram.band_of_row.astype(np.int32) + 1  # 0 is outside every band
        n_bands, cubes = len(cover.histogram.bands) + 1, []
        for ruler, bar in bars.items():
            work.advance(1 / len(bars))
            cube = self._slicer.totals(
                cover.others, band * ruler.n_bars + bar, n_bands * ruler.n_bars
            )
            cubes.append(cube.reshape(n_bands, -1)[1:])
        return cubes


def _cube_key(ruler: Ruler, cover: Cover) -> Hashable:
    return "bar cube", ruler, cover.histogram, cover.others
