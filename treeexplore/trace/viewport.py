"""Where the columns and levels of a trace plot fall, in pixels. trace-view.js does the same."""

from typing import NamedTuple

import numpy as np

from treeexplore.arrays import Array


class Sizes(NamedTuple):
    """In pixels. The browser is sent these, so that a saved picture agrees with the screen."""

    gutter: int = 30  # for the depths
    usual_column: int = 88
    narrow_column: int = 56  # below this, names slant and a cell is one bar
    upright_column: int = 14  # below this, names stand upright
    staggered_column: int = 11  # below this, every other name goes under the plot
    least_column: int = 5
    other_column: int = 70
    header: int = 60
    longest_name: int = 150
    letter: float = 6.3
    bar: int = 16  # the height of a cell's tallest bar, above its axis
    box: int = 6  # the height of the category boxes, below it
    bin: int = 3
    widest_bundle: int = 8
    dark_bundles: int = 8  # at each depth, the heaviest; the rest share a fixed amount of ink
    labelled: int = 3  # bundles, and shared ticks, at each depth


SIZES = Sizes()


class Viewport:
    """The features that have a column of their own. All the others share one last column."""

    def __init__(
        self,
        order: list[int],
        titles: list[str],
        drawn_features: list[int],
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
        self.n_others = len(set(drawn_features) - set(self.columns))
        self.is_narrow = room - SIZES.other_column * bool(self.n_others) < n * SIZES.narrow_column
        margin = SIZES.other_column if self.n_others or self.is_narrow else 0
        self.column_width = (room - margin) / max(n, 1)
        longest = max((len(titles[feature]) for feature in self.columns), default=0)
        names = min(longest * SIZES.letter, SIZES.longest_name) + 10
        self.header = max(names, 36) if self.is_narrow else SIZES.header
        self.level_height = min(max(480 // max(n_levels - 1, 1), 74), 96)
        self.bottom = self.y(max(n_levels - 1, 0)) + 20
        self.height = self.bottom + names * (self.column_width < SIZES.staggered_column)
        self.place = np.full(len(titles), n)  # (features,) the column of each
        self.place[self.columns] = np.arange(n)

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
