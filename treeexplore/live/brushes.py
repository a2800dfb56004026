"""The histograms on screen, and which of them can answer a slice from sums over its bands.

A *cube* holds something that adds over rows, for each band of one histogram, under all the other
conditions. A move of that histogram's brush then adds up bands, whatever the number of rows.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from treeexplore.arrays import Array
from treeexplore.live.histograms import Histogram
from treeexplore.live.selection import Selection


class Cover(NamedTuple):
    histogram: Histogram
    others: Selection  # without this column's condition
    inside: Array  # (bands,) those wholly inside this column's condition
    is_whole: bool  # they hold all of the slice
    bands: Array | slice  # `inside` as an index, which copies nothing if they are side by side


class Brushes:
    def __init__(self) -> None:
        self.histograms: list[Histogram] = []
        self.cover = lru_cache(maxsize=64)(_cover)

    def covers(self, selection: Selection) -> Iterator[Cover]:
        return (self.cover(histogram, selection) for histogram in self.histograms)


def _cover(histogram: Histogram, selection: Selection) -> Cover:
    inside, is_whole = histogram.cover(selection.conditions.get(histogram.name))
    chosen = np.flatnonzero(inside)
    is_run = len(chosen) and chosen[-1] - chosen[0] == len(chosen) - 1
    bands = slice(chosen[0], chosen[-1] + 1) if is_run else chosen
    return Cover(histogram, selection.set(histogram.name, None), inside, is_whole, bands)
