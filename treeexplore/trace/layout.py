"""Where each split goes: features are columns, depths are rows, and a cut point is a position
along its cell. Positions run from 0 to 1 across a cell, so columns reorder without a new layout."""

from dataclasses import dataclass

import numpy as np

from treeexplore.arrays import Array, offsets
from treeexplore.charts.ticks import round_ticks, short
from treeexplore.data.column import show
from treeexplore.data.wording import describe_condition
from treeexplore.trace.rules import goes_left
from treeexplore.trace.splits import Splits

AXIS = (0.07, 0.93)  # the part of a cell that its axis or its boxes take
SHORT_AXIS = (0.07, 0.80)  # when there is a slot beside it
SLOT = 0.91  # for "is missing" splits, and any other without a finite cut point
MAX_BOX_ROWS = 4


@dataclass(frozen=True, eq=False)
class ColumnAxis:
    title: str
    extent: tuple[float, float] = AXIS
    span: tuple[float, float] | None = None  # the data's values at the two ends of a numeric axis
    labels: tuple[str, ...] = ()
    has_slot: bool = False

    def place(self, values: Array) -> Array:
        assert self.span is not None
        return np.interp(values, self.span, self.extent)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        if self.span is None:
            return []
        return [(float(self.place(x)), short(x)) for x in round_ticks(*self.span, 3)]


@dataclass(frozen=True, eq=False)
class Layout:
    """The drawn splits, level by level, in an order that does not depend on which child of a node
    its library calls the left one."""

    split: Array  # (n,) positions in `Splits`
    feature: Array
    depth: Array
    position: Array  # within the cell
    parent: Array  # a position in these arrays, or -1
    side: Array  # 0 if it hangs from its parent's lower values or shaded categories, else 1
    rule: Array  # for a split with no cut point, its entry in `rules`; else -1
    rules: list[tuple[str, str]]  # the conditions of side 0 and of side 1
    axes: dict[int, ColumnAxis]
    # For each (feature, depth), (rows, categories) shading: one row for each distinct split if
    # there are few, else a single row with the share of the splits that set each category apart.
    boxes: dict[tuple[int, int], Array]

    def edges(self, columns: list[int]) -> tuple[Array, Array, Array]:
        """The child of each edge with both ends in ``columns``, and the x of its top and bottom."""
        place = np.full(max([*self.axes, *columns], default=0) + 1, np.nan)
        place[columns] = np.arange(len(columns))
        x = place[self.feature] + self.position
        child = np.flatnonzero((self.parent >= 0) & ~np.isnan(x + x[self.parent]))
        return child, x[self.parent[child]], x[child]


def lay_out(splits: Splits, kept: Array) -> Layout:
    """``kept`` is a mask of the splits that holds the parent of every split that it holds."""
    chosen = np.flatnonzero(kept)
    feature = splits.feature[chosen]
    position, rule = np.zeros(len(splits)), np.full(len(splits), -1)
    left_is_side_0 = np.ones(len(splits), dtype=bool)
    axes, boxes, rules = {}, {}, list[tuple[str, str]]()
    order = np.argsort(feature.astype(np.min_scalar_type(len(splits.features))), kind="stable")
    groups = np.split(chosen[order], offsets(np.bincount(feature))[1:])
    for f, own in enumerate(groups):
        if not len(own):
            continue
        title, labels = splits.features[f].title, splits.features[f].labels
        if labels is None:
            axes[f], in_slot = _numeric_axis(splits, f, own)
            position[own] = np.where(in_slot, SLOT, axes[f].place(splits.threshold[own]))
            rule[own[in_slot]] = len(rules) + np.isnan(splits.threshold[own[in_slot]])
            rules += [(f"{title} is present", f"{title} is missing")]
            rules += [(f"a function of {title} is low", f"a function of {title} is high")]
            left_is_side_0[own[in_slot]] = ~_sends_all_right(splits, f, own[in_slot])
            continue
        shaded, which, left_is_side_0[own] = _divisions(splits, f, own)
        has_slot = not shaded.any(axis=1).all()
        axes[f] = ColumnAxis(
            title, SHORT_AXIS if has_slot else AXIS, None, tuple(map(show, labels)), has_slot
        )
        centres = np.interp(np.arange(len(labels)) + 0.5, (0, len(labels)), axes[f].extent)
        middle = shaded @ centres / np.maximum(shaded.sum(axis=1), 1)
        position[own] = np.where(shaded.any(axis=1), middle, SLOT)[which]
        rule[own] = len(rules) + which
        for row in shaded:
            text = describe_condition(title, [labels[i] for i in np.flatnonzero(row)] or [None])
            rules.append((text, f"not ({text})"))
        for depth in np.unique(splits.depth[own]).tolist():
            rows, counts = np.unique(which[splits.depth[own] == depth], return_counts=True)
            share = (counts @ shaded[rows] / counts.sum())[None]
            boxes[f, depth] = shaded[rows] * 1.0 if len(rows) <= MAX_BOX_ROWS else share

    side = (splits.is_left != left_is_side_0[splits.parent]) & (splits.parent >= 0)
    number = np.full(len(splits) + 1, -1)  # the last entry stands for a root's parent
    by_depth = chosen[np.argsort(splits.depth[chosen], kind="stable")]
    first = offsets(np.bincount(splits.depth[chosen]))
    for start, level in zip(first, np.split(by_depth, first[1:-1]), strict=False):
        level[:] = level[np.argsort(2 * number[splits.parent[level]] + side[level], kind="stable")]
        number[level] = start + np.arange(len(level))
    return Layout(
        by_depth,
        splits.feature[by_depth],
        splits.depth[by_depth],
        position[by_depth],
        number[splits.parent[by_depth]],
        side[by_depth].astype(np.uint8),
        rule[by_depth],
        rules,
        axes,
        boxes,
    )


def _data_range(splits: Splits, feature: int) -> tuple[float, float]:
    """A split outside this range can only set the gaps apart."""
    profile = splits.profile(feature)
    if profile is None or not profile.missing or not len(profile.values):
        return -1e30, 1e30
    return float(profile.values[0]), profile.maximum


def _sends_all_right(splits: Splits, feature: int, own: Array) -> Array:
    return np.asarray(splits.threshold[own] < _data_range(splits, feature)[0])


def _numeric_axis(splits: Splits, feature: int, own: Array) -> tuple[ColumnAxis, Array]:
    threshold, (least, most) = splits.threshold[own], _data_range(splits, feature)
    in_slot = ~((threshold >= least) & (threshold < most))
    ends = threshold[~in_slot]
    if (profile := splits.profile(feature)) is not None and len(profile.values):
        ends = np.append(ends, profile.usual_range())
    low, high = (float(ends.min()), float(ends.max())) if len(ends) else (0.0, 0.0)
    margin = 0.04 * (high - low) or 0.5 * max(abs(low), 1)
    has_slot = bool(in_slot.any())
    span = (low - margin, high + margin)
    axis = ColumnAxis(
        splits.features[feature].title, SHORT_AXIS if has_slot else AXIS, span, (), has_slot
    )
    return axis, in_slot


def _divisions(splits: Splits, feature: int, own: Array) -> tuple[Array, Array, Array]:
    """The distinct (divisions, categories) ways to divide them, each shown by its smaller side;
    which of them each split uses; and whether that side is its left one."""
    shared = splits.features[feature]
    labels = shared.labels or []
    left = np.zeros((len(own), len(labels)), dtype=bool)
    for model, view in shared.views:
        here = splits.model[own] == model
        left[here] = goes_left(splits.members[model], view, splits.node[own[here]], labels)
    is_smaller = 2 * left.sum(axis=1) - left[:, :1].sum(axis=1) < len(labels)
    packed = np.packbits(left == is_smaller[:, None], axis=1)
    distinct, which = np.unique(packed, axis=0, return_inverse=True)
    return (
        np.unpackbits(distinct, axis=1, count=len(labels)).astype(bool),
        which.ravel(),
        is_smaller,
    )
