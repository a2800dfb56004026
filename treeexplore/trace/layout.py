"""Where each split goes: features are columns, depths are rows, and a cut point is a position
along its cell. Positions run from 0 to 1 across a cell, so columns reorder without a new layout."""

from dataclasses import dataclass

import numpy as np

from treeexplore.arrays import Array, offsets
from treeexplore.charts.ticks import axis_ticks
from treeexplore.data.wording import value_text
from treeexplore.trace.conditions import Domain, bits_to_mask
from treeexplore.trace.rules import Rules
from treeexplore.trace.splits import Splits

AXIS = (0.07, 0.93)  # the part of a cell that its axis or its boxes take
SHORT_AXIS = (0.07, 0.80)  # when there is a slot beside it
SLOT = 0.91  # for "is missing" splits, and any other without a cut point


@dataclass(frozen=True, eq=False)
class ColumnAxis:
    extent: tuple[float, float]
    span: tuple[float, float] | None  # the numbers at the two ends of a numeric axis
    ticks: list[tuple[float, str]]  # positions, with their text
    labels: list[str]
    # For each depth, (labels,) the share of the cell's splits that set each label apart.
    shades: dict[int, Array]

    @property
    def has_slot(self) -> bool:
        return self.extent == SHORT_AXIS


@dataclass(frozen=True, eq=False)
class TraceLayout:
    """The drawn splits, level by level, in an order that does not depend on which child of a node
    its library calls the left one."""

    split: Array  # (n,) positions in `Splits`
    feature: Array
    depth: Array
    rule: Array  # positions in `Rules`
    parent: Array  # a position in these arrays, or -1
    side: Array  # the side of its parent's rule that it hangs from
    rule_position: Array  # (rules,) within the cell
    axes: dict[int, ColumnAxis]

    @property
    def position(self) -> Array:
        return np.asarray(self.rule_position[self.rule])

    @property
    def n_levels(self) -> int:
        return int(self.depth[-1]) + 1 if len(self.depth) else 0

    def edges(self, columns: list[int]) -> tuple[Array, Array, Array]:
        """The child of each edge with both ends in ``columns``, and the x of its top and bottom."""
        place = np.full(max([*self.axes, *columns], default=0) + 1, np.nan)
        place[columns] = np.arange(len(columns))
        x = place[self.feature] + self.position
        child = np.flatnonzero((self.parent >= 0) & ~np.isnan(x + x[self.parent]))
        return child, x[self.parent[child]], x[child]


def lay_out(splits: Splits, rules: Rules, kept: Array) -> TraceLayout:
    """``kept`` is a mask of the splits that holds the parent of every split that it holds."""
    chosen = np.flatnonzero(kept)
    side = (rules.left_side[splits.parent] == splits.is_left) & (splits.parent >= 0)
    number = np.full(len(splits) + 1, -1)  # the last entry stands for a root's parent
    drawn = chosen[np.argsort(splits.depth[chosen], kind="stable")]
    first = offsets(np.bincount(splits.depth[chosen]))
    for start, level in zip(first, np.split(drawn, first[1:-1]), strict=False):
        level[:] = level[np.argsort(2 * number[splits.parent[level]] + side[level], kind="stable")]
        number[level] = start + np.arange(len(level))

    feature, depth, rule = splits.feature[drawn], splits.depth[drawn], rules.of_split[drawn]
    used = np.flatnonzero(np.bincount(rule, minlength=1))
    owner = np.array([f for f, _ in rules.forms], dtype=int)[rules.form[used]]
    position, axes = np.zeros(len(rules.form)), {}
    for f in np.flatnonzero(np.bincount(owner, minlength=1)).tolist():
        own = used[slice(*owner.searchsorted([f, f + 1]))]
        if rules.domains[f].labels is None:
            axes[f], position[own] = _number_axis(rules.domains[f], rules.number[own])
        else:
            here = feature == f
            cells = own.searchsorted(rule[here]), depth[here]
            axes[f], position[own] = _label_axis(rules.domains[f], rules, own, *cells)
    parent = number[splits.parent[drawn]]
    return TraceLayout(drawn, feature, depth, rule, parent, side[drawn], position, axes)


def _number_axis(domain: Domain, numbers: Array) -> tuple[ColumnAxis, Array]:
    in_slot = ~np.isfinite(numbers)
    ends = np.append(numbers[~in_slot], domain.usual_range)
    low, high = (float(ends.min()), float(ends.max())) if len(ends) else (0.0, 0.0)
    margin = 0.04 * (high - low) or 0.5 * max(abs(low), 1)
    span, extent = (low - margin, high + margin), SHORT_AXIS if in_slot.any() else AXIS
    found = axis_ticks(domain.type, *span, 3) if len(ends) else []
    ticks = [(float(np.interp(x, span, extent)), text) for x, text in found]
    positions = np.where(in_slot, SLOT, np.interp(numbers, span, extent))
    return ColumnAxis(extent, span, ticks, [], {}), positions


def _label_axis(
    domain: Domain, rules: Rules, own: Array, which: Array, depth: Array
) -> tuple[ColumnAxis, Array]:
    """``which`` and ``depth`` give each split's entry in ``own``, which are rules, and its level.
    A rule's place is the middle of the labels that it sets apart."""
    n = len(domain.labels or ())
    apart = np.array([bits_to_mask(max(rules.sides(rule)[0].labels, 0), n) for rule in own])
    extent = AXIS if apart.any(axis=1).all() else SHORT_AXIS
    centres = np.interp(np.arange(n) + 0.5, (0, n), extent)
    positions = np.array([centres[row].mean() if row.any() else SLOT for row in apart])
    shades = {}
    for level in np.unique(depth).tolist():
        rows, counts = np.unique(which[depth == level], return_counts=True)
        shades[level] = counts @ apart[rows] / counts.sum()
    unnamed = bits_to_mask(domain.unnamed, n)
    labels = ["(rare)" if unnamed[i] else value_text(x) for i, x in enumerate(domain.labels or ())]
    return ColumnAxis(extent, None, [], labels, shades), positions
