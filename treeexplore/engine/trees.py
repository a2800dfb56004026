"""An ensemble whose splits test integer codes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from treeexplore.arrays import Array, offsets
from treeexplore.engine.limbs import HUGE, Limbs


def split_levels(starts: Array, feature: Array, children: Array) -> Iterator[Array]:
    """The splits at each depth, from the roots down."""
    nodes = starts[:-1]
    while len(nodes := nodes[feature.take(nodes) >= 0]):
        yield nodes
        nodes = children.take(nodes, axis=0).ravel()


@dataclass(frozen=True, eq=False)
class CodedTrees:
    """Trees over ``codes``, an array shaped (channels, rows).

    A channel is one coded column. A feature, which is what a summary frees, has one channel,
    or several where a pipeline derives several columns from it. A channel's highest code means
    "missing".
    """

    starts: Array  # (trees + 1,) each tree's first node, which is its root
    children: Array  # (nodes, 2) left and right; -1 at a leaf
    parent: Array  # (nodes,) -1 at a root
    feature: Array  # (nodes,) -1 at a leaf
    channel: Array  # (nodes,)
    cut: Array  # (nodes,) the highest code that goes left; on a set channel, a row of `sets`
    missing_left: Array  # (nodes,) bool, or the share of a row that goes left as a float
    cover: Array  # (nodes,) the training weight, or 0; only for estimating costs
    value: Array  # (nodes, width); width is 1 or the number of outputs
    tree_output: Array  # (trees,) the output that the first column of `value` adds to
    sets: Array  # (sets, bytes) little-endian bits: the codes that go left
    is_set: Array  # (channels,) bool
    missing_code: Array  # (channels,)
    n_features: int
    n_outputs: int

    @property
    def n_trees(self) -> int:
        return len(self.starts) - 1

    @property
    def divides_missing(self) -> bool:
        """Whether a row with a missing value goes down both branches."""
        return bool(self.missing_left.dtype != bool)

    @cached_property
    def tree(self) -> Array:
        """(nodes,) the tree of each node."""
        return np.repeat(np.arange(self.n_trees, dtype=np.int32), np.diff(self.starts))

    @cached_property
    def largest_sum(self) -> float:
        """No output's sum of leaves is larger in size."""
        largest = np.maximum.reduceat(np.abs(self.value), self.starts[:-1]).max(axis=1)
        is_wide = self.value.shape[1] > 1  # then trees with different first outputs may overlap
        return float(np.bincount(self.tree_output * (not is_wide), largest).max())

    @cached_property
    def limbs(self) -> Limbs:
        if (largest := max(self.value.max(), -self.value.min())) <= HUGE:
            return Limbs()
        smallest = max(1.0, np.abs(self.value[self.feature < 0]).min())
        return Limbs(smallest, self.largest_sum * (largest > HUGE * smallest))

    def goes_left(self, nodes: Array, codes: Array) -> Array:
        """Where each code goes at each split, typed like ``missing_left``. Broadcasts."""
        channel, cut = self.channel.take(nodes).astype(np.intp), self.cut.take(nodes)
        left = codes <= cut
        missing = codes == self.missing_code.take(channel)
        if self.is_set.any() and (is_set := self.is_set.take(channel)).any():
            code = np.where(is_set & ~missing, codes, 0)
            member = self.sets[np.where(is_set, cut, 0), code >> 3] >> (code & 7) & 1
            left = np.where(is_set, member.astype(bool), left)
        return np.where(missing, self.missing_left.take(nodes), left)

    def previous_edge(self, splits: Array) -> Array:
        """For each split, the node just below its nearest ancestor on the same feature, or -1."""
        found = np.full(len(splits), -1)
        pending, node, wanted = np.arange(len(splits)), splits, self.feature.take(splits)
        feature_above = np.where(self.parent < 0, -1, self.feature.take(self.parent))
        while len(pending):
            above = feature_above.take(node)
            hit = above == wanted
            found[pending[hit]] = node[hit]
            rest = np.flatnonzero(~hit & (above >= 0))
            pending, wanted = pending.take(rest), wanted.take(rest)
            node = self.parent.take(node.take(rest))
        return found

    def select(self, trees: Array) -> "CodedTrees":
        """Some of the trees, with their nodes numbered afresh."""
        sizes = np.diff(self.starts)[trees]
        shifts = self.starts[trees] - offsets(sizes)[:-1]
        shift: Any = np.int32(shifts[0])
        nodes: Any = slice(shift, shift + sizes.sum())  # neighbours need no copy
        if (shifts != shift).any():
            shift = np.repeat(shifts, sizes).astype(np.int32)
            nodes = shift + np.arange(len(shift))
        return replace(
            self,
            starts=offsets(sizes),
            children=np.maximum(self.children[nodes] - np.reshape(shift, (-1, 1)), -1),
            parent=np.maximum(self.parent[nodes] - shift, -1),
            feature=self.feature[nodes],
            channel=self.channel[nodes],
            cut=self.cut[nodes],
            missing_left=self.missing_left[nodes],
            cover=self.cover[nodes],
            value=self.value[nodes],
            tree_output=self.tree_output[trees],
        )
