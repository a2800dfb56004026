"""Leaves to curves.

On the grid, a leaf state covers a box. Adding its value at the box's corners with alternating
signs, then taking a running sum along each axis, adds it to the whole box. So the cost follows
the number of leaves and not the number of grid points.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from treeexplore.arrays import Array, distinct, expand, offsets, weighted_blocks
from treeexplore.engine.plan import Lattice, Leaves
from treeexplore.engine.trees import CodedTrees

MAX_TERMS = 1 << 21  # made at a time


@dataclass(frozen=True, eq=False)
class Axis:
    """The distinct points of one feature's grid, in code order."""

    channels: Array  # (c,) ascending
    codes: Array  # (c, size)
    inverse: Array  # (points,) where each point that was asked for lies on the axis

    @classmethod
    def of(cls, channels: Array, codes: Array) -> "Axis":
        """From (c, points) codes in any order. Points that no split can tell apart merge."""
        if not len(channels):
            return cls(channels, np.zeros((0, 1), np.intp), np.zeros(codes.shape[1], np.intp))
        if len(channels) == 1:
            points, inverse = distinct(codes[0], int(codes.max()) + 1)
            return cls(channels, points[None].astype(np.intp), inverse)
        points, inverse = np.unique(codes, axis=1, return_inverse=True)
        return cls(channels, points.astype(np.intp), inverse.ravel())

    @property
    def size(self) -> int:
        return int(self.codes.shape[1])


@dataclass(frozen=True, eq=False)
class Terms:
    """Add ``factor`` times the amount in the ``owner``-th box to ``cell``."""

    owner: Array
    cell: Array
    factor: Array


class EdgeCorners(NamedTuple):
    """Where the points that can pass each edge begin (+1) and end (-1) on their axis."""

    first: Array  # (nodes,) the edge's first corner
    size: Array  # (nodes,) its number of corners: 0 if no point can pass
    position: Array  # (corners,)
    sign: Array  # (corners,)


class Grid:
    """The cells of every component of a lattice, laid end to end.

    A component's cells span the common features and its own, in sorted order. A summary is the
    sum of its components, by inclusion and exclusion.
    """

    def __init__(self, trees: CodedTrees, lattice: Lattice, axes: Mapping[int, Axis]) -> None:
        self.axes = axes
        self.features = [tuple(sorted(lattice.common + part)) for part in lattice.components]
        self.shapes = [tuple(axes[f].size for f in features) for features in self.features]
        self.starts = offsets([np.prod(shape, dtype=np.intp) for shape in self.shapes])
        self.n_cells = int(self.starts[-1])

        self._size = np.ones(trees.n_features + 2, dtype=np.intp)  # a padding slot reads 1
        self._size[list(axes)] = [axis.size for axis in axes.values()]
        slots = lattice.slots
        later = np.where(slots[:, None, :] > slots[:, :, None], self._size[slots][:, None, :], 1)
        self._strides = later.prod(axis=2)  # (labels, slots)
        self._origin = self.starts[lattice.component]  # (labels,)

        # On an ordered axis a split is a position: the number of points that go left.
        self._is_ordered = np.zeros(trees.n_features, dtype=bool)
        self._n_present = np.zeros(trees.n_features, dtype=np.intp)
        self._first_cut = offsets(trees.missing_code)
        self._position = np.empty(self._first_cut[-1], dtype=np.intp)
        for feature, axis in axes.items():
            if len(axis.channels) == 1 and not trees.is_set[channel := axis.channels[0]]:
                below = np.bincount(axis.codes[0], minlength=trees.missing_code[channel] + 1)
                below = np.cumsum(below[:-1])
                self._position[self._first_cut[channel] : self._first_cut[channel + 1]] = below
                self._is_ordered[feature], self._n_present[feature] = True, below[-1]

    def terms(
        self, leaves: Leaves, corners: EdgeCorners, states: Array, slots: Sequence[int]
    ) -> Iterator[Terms]:
        """The corners of some leaf states' boxes. Along any other slot a box spans the axis."""
        first, count, position, sign = corners
        edges = [leaves.edge[:, slot].take(states) for slot in slots]
        cost = np.prod([np.ones(len(states)), *map(count.take, edges)], axis=0)
        for run in weighted_blocks(cost, MAX_TERMS):
            label, owner = leaves.label.take(states[run]), np.arange(run.stop - run.start)
            cell, factor = self._origin.take(label), np.ones(len(owner))
            for slot, edge in zip(slots, edges, strict=True):
                own = edge[run].take(owner)
                again, corner = expand(first.take(own), count.take(own))
                owner = owner.take(again)
                stride = self._strides[:, slot].take(label.take(owner))
                cell = cell.take(again) + stride * position.take(corner)
                factor = factor.take(again) * sign.take(corner)
            yield Terms(owner + run.start, cell, factor)

    def edge_corners(self, leaves: Leaves) -> EdgeCorners:
        trees = leaves.trees
        feature = trees.feature.take(leaves.splits)
        ordered = self._is_ordered.take(feature)
        groups = [(ordered, self._interval_corners)]
        groups += [(feature == f, self._set_corners) for f in np.unique(feature[~ordered])]
        first = np.zeros(len(trees.feature), dtype=np.intp)
        count = np.ones(len(trees.feature), dtype=np.intp)  # corner 0: a root spans the axis
        positions, signs, total = [np.zeros(1, dtype=np.intp)], [np.ones(1)], 1
        number = np.full(len(trees.feature) + 1, -1)
        for chosen, find in groups:
            splits = leaves.splits[chosen]
            edges = trees.children.take(splits, axis=0).ravel()
            number[edges] = np.arange(len(edges))
            above = np.repeat(number.take(leaves.previous[chosen]), 2)
            owner, position, sign = find(trees, splits, above)
            sizes = np.bincount(owner, minlength=len(edges))
            count[edges], first[edges] = sizes, total + offsets(sizes)[:-1]
            positions.append(position)
            signs.append(sign)
            total += len(owner)
        return EdgeCorners(first, count, np.concatenate(positions), np.concatenate(signs))

    def _interval_corners(
        self, trees: CodedTrees, splits: Array, above: Array
    ) -> tuple[Array, Array, Array]:
        feature = np.repeat(trees.feature.take(splits), 2)
        size, present = self._size.take(feature), self._n_present.take(feature)
        cut = self._first_cut.take(trees.channel.take(splits)) + trees.cut.take(splits)
        low, high = np.zeros(len(feature), dtype=np.intp), present.copy()
        high[0::2] = low[1::2] = self._position.take(cut)
        missing = _both_sides(trees.missing_left.take(splits).astype(float)) * (present < size)
        for edge, ancestor in _ancestors(above):
            low[edge] = np.maximum(low.take(edge), low.take(ancestor))
            high[edge] = np.minimum(high.take(edge), high.take(ancestor))
            missing[edge] *= missing.take(ancestor)
        filled = low < high
        sign = np.stack([filled, -1.0 * (filled & (high < size)), missing], axis=1)
        corner = np.flatnonzero(sign != 0)
        return corner // 3, np.stack([low, high, present], axis=1).take(corner), sign.take(corner)

    def _set_corners(
        self, trees: CodedTrees, splits: Array, above: Array
    ) -> tuple[Array, Array, Array]:
        axis = self.axes[int(trees.feature[splits[0]])]
        left = np.empty((len(splits), axis.size), float if trees.divides_missing else np.int8)
        for channel, codes in zip(axis.channels, axis.codes, strict=True):
            here = trees.channel[splits] == channel
            left[here] = trees.goes_left(splits[here, None], codes.astype(np.int32))
        passes = _both_sides(left)
        for edge, ancestor in _ancestors(above):
            passes[edge] *= passes[ancestor]
        change = np.diff(passes, axis=1, prepend=passes.dtype.type(0))
        corner = np.flatnonzero(change != 0)
        return corner // axis.size, corner % axis.size, change.take(corner).astype(float)


def running_sums(corners: Array, axes: range, add: np.ufunc = np.add) -> None:
    """Turn corners into values, in place."""
    for axis in axes:
        if corners.size < 512 * corners.shape[axis] or axis == corners.ndim - 1:
            add.accumulate(corners, axis=axis, out=corners)
        else:  # accumulate would walk this axis with a long stride, several times slower
            layers = np.moveaxis(corners, axis, 0)
            for i in range(1, len(layers)):
                add(layers[i], layers[i - 1], out=layers[i])


def _both_sides(left: Array) -> Array:
    return np.stack([left, 1 - left], axis=1).reshape(2 * len(left), *left.shape[1:])


def _ancestors(above: Array) -> Iterator[tuple[Array, Array]]:
    """Pairs (edges, ancestors) that fold a whole chain into each edge by doubling."""
    edge = np.flatnonzero(above >= 0)
    while len(edge):
        ancestor = above.take(edge)
        yield edge, ancestor
        above[edge] = further = above.take(ancestor)
        edge = edge[further >= 0]
