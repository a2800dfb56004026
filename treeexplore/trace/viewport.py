"""Where the columns and levels of a trace plot fall, in pixels. trace-view.js does the same."""

from typing import NamedTuple

import numpy as np

from treeexplore.arrays import Array
from treeexplore.trace.layout import ColumnAxis


class Sizes(NamedTuple):
    """In pixels. The browser is sent these, so that a saved picture agrees with the screen."""

    gutter: int = 30  # for the depths
    usual_column: int = 88
    narrow_column: int = 56  # below this, names slant and a cell is one bar
    upright_column: int = 14  # below this, names stand upright
    staggered_column: int = 11  # below this, every other name goes under the plot
    least_column: int = 5
    other_column: int = 70
    header: int = 50
    upright_labels: int = 72  # their length, which the header makes room for
    least_label: int = 8  # the width of a category that is named
    level_label: int = 30  # and of one whose name lies level
    longest_name: int = 150
    letter: float = 6.3
    bar: int = 16  # the height of a cell's tallest bar, above its axis
    box: int = 6  # the height of the category boxes, below it
    bin: int = 3
    widest_bundle: int = 8
    ordinary_rank: int = 16  # a bundle is as dark as it is heavier than this one of its depth
    labelled: int = 3  # bundles, and shared ticks, at each depth


SIZES = Sizes()


class Viewport:
    """The features that have a column of their own. All the others share one last column."""

    def __init__(
        self,
        order: list[int],
        titles: list[str],
        axes: dict[int, ColumnAxis],
        n_levels: int,
        width: float,
        first: int,
        n_columns: int | None,
    ) -> None:
        room = width - SIZES.gutter
        if n_columns is None:
            fits = len(order) * SIZES.narrow_column * 1.25 <= room
            n_columns = len(order) if fits else int(room - SIZES.other_column) // SIZES.usual_column
        n = min(max(n_columns, 1), len(order), int(room - SIZES.other_column) // SIZES.least_column)
        first = min(max(first, 0), len(order) - n)
        self.width, self.n_levels, self.columns = width, n_levels, order[first : first + n]
        self.n_others = len(set(axes) - set(self.columns))
        self.is_narrow = room - SIZES.other_column * bool(self.n_others) < n * SIZES.narrow_column
        margin = SIZES.other_column if self.n_others or self.is_narrow else 0
        self.column_width = (room - margin) / max(n, 1)
        longest = max((len(titles[feature]) for feature in self.columns), default=0)
        names = min(longest * SIZES.letter, SIZES.longest_name) + 10
        widths = [self.label_width(axes[feature]) for feature in self.columns if feature in axes]
        has_upright = any(SIZES.least_label <= each < SIZES.level_label for each in widths)
        wide = SIZES.upright_labels + 22 if has_upright else SIZES.header
        self.header = max(names, 36) if self.is_narrow else wide
        self.level_height = min(max(480 // max(n_levels - 1, 1), 74), 96)
        self.bottom = self.y(max(n_levels - 1, 0)) + 20
        self.height = self.bottom + names * (self.column_width < SIZES.staggered_column)
        self.place = np.full(len(titles), n)  # (features,) the column of each
        self.place[self.columns] = np.arange(n)

    def label_width(self, axis: ColumnAxis) -> float:
        room = self.column_width * (axis.extent[1] - axis.extent[0])
        return room / len(axis.labels) if axis.labels else np.inf

    def left(self, column: Array | int) -> Array:
        return np.asarray(SIZES.gutter + self.column_width * column)

    def x(self, column: Array, position: Array) -> Array:
        """A narrow column has no axis, and neither has the shared one."""
        inside = self.column_width * (0.5 if self.is_narrow else position)
        return self.left(column) + np.where(
            column < len(self.columns), inside, SIZES.other_column / 2
        )

    def y(self, level: int) -> float:
        """Of a level's axes."""
        return float(self.header + SIZES.bar + 14 + level * self.level_height)
