"""The arrays of the node table, and the checks that make them a forest."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from treeexplore.arrays import Array, blocks, offsets, weighted_blocks
from treeexplore.engine import split_levels
from treeexplore.errors import LimitError, ModelError
from treeexplore.work import in_parallel

MAX_NODES = 50_000_000
MAX_DEPTH = 10_000
MAX_FEATURES = 1 << 20
MAX_OUTPUTS = 100_000
MAX_TABLE_BYTES = 1 << 32  # of leaf values, and of category sets


@dataclass(frozen=True, eq=False, repr=False)
class Nodes:
    """All nodes of all trees, tree after tree, each root first. Every array is read-only.

    A numeric split sends ``x <= threshold`` left, in float64. A categorical split sends the
    codes in its set left. A missing value goes left where ``missing_left`` says so.
    """

    starts: Array  # (trees + 1,) the first node of each tree
    tree_output: Array  # (trees,) the output that the first column of `value` adds to
    node_id: Array  # (nodes,) the node's number within its tree, as its library has it
    children: Array  # (nodes, 2) left and right, as rows of this table; -1 at a leaf
    parent: Array  # (nodes,) -1 at a root
    depth: Array  # (nodes,)
    feature: Array  # (nodes,) -1 at a leaf
    threshold: Array  # (nodes,) NaN unless the split is numeric
    category_set: Array  # (nodes,) a row of `sets`, or -1
    missing_left: Array  # (nodes,)
    cover: Array  # (nodes,) the training weight that reached the node; 0 if unknown
    value: Array  # (nodes, 1 or outputs) what a leaf adds to the score; 0 at a split
    sets: Array  # (sets, bytes) little-endian bits, one a code

    def __post_init__(self) -> None:
        for field in fields(self):
            if isinstance(array := getattr(self, field.name), np.ndarray):
                array.flags.writeable = False

    @property
    def n_trees(self) -> int:
        return len(self.starts) - 1

    @property
    def n_nodes(self) -> int:
        return len(self.feature)

    @cached_property
    def tree(self) -> Array:
        """(nodes,) the tree of each node."""
        return np.repeat(np.arange(self.n_trees, dtype=np.int32), np.diff(self.starts))

    def node_arrays(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(Nodes)}

    def levels(self) -> Iterator[Array]:
        """The splits at each depth, from the roots down."""
        return split_levels(self.starts, self.feature, self.children)

    def path(self, node: int) -> Iterator[tuple[int, bool]]:
        """Each ancestor from the parent up, and whether the way to ``node`` leads left."""
        while (above := int(self.parent[node])) >= 0:
            yield above, bool(self.children[above, 0] == node)
            node = above

    def sum_below(self, amounts: Array) -> Array:
        """(nodes, ...) for each node, the total of (nodes, ...) amounts over its leaves."""
        totals = np.array(amounts, dtype=float)
        for splits in reversed(list(self.levels())):
            left, right = self.children.take(splits, axis=0).T
            totals[splits] = totals.take(left, axis=0) + totals.take(right, axis=0)
        return totals

    def left_codes(self, nodes: Any, n_codes: int) -> Array:
        """(..., n_codes + 1) bool: the codes that go left at categorical splits."""
        bits = self.sets[self.category_set[nodes]]
        return np.unpackbits(bits, axis=-1, count=n_codes + 1, bitorder="little").astype(bool)

    def listed_codes(self, feature: int, n_codes: int) -> Array:
        """The codes that some split on a categorical feature tells from an unknown one."""
        nodes = np.flatnonzero(self.feature == feature)
        listed = np.zeros(n_codes + 1, dtype=bool)
        for run in blocks(len(nodes), 1 + (1 << 24) // (n_codes + 1)):
            left = self.left_codes(nodes[run], n_codes)
            listed |= (left != left[:, -1:]).any(axis=0)
        return np.flatnonzero(listed)


def check_shape(n_features: int, n_outputs: int) -> None:
    """Before a number that a file declares is used as a size."""
    if not (0 < n_features <= MAX_FEATURES and 0 < n_outputs <= MAX_OUTPUTS):
        raise LimitError(
            f"The model has {n_features:,} features and {n_outputs:,} outputs; the limits are "
            f"1 to {MAX_FEATURES:,} and 1 to {MAX_OUTPUTS:,}."
        )


def check_size(n_nodes: int, width: int = 1) -> None:
    if n_nodes > MAX_NODES:
        raise LimitError(f"The model has {n_nodes:,} nodes; the limit is {MAX_NODES:,}.")
    if 8 * n_nodes * width > MAX_TABLE_BYTES:
        raise LimitError(f"The model's {n_nodes:,} x {width:,} leaf values exceed 4 GiB.")


def pack_sets(n_sets: int, n_bits: int, owner: Array, code: Array) -> Array:
    """(sets, bytes) with bit ``code`` set in row ``owner``."""
    n_bytes = -(-n_bits // 8)
    if n_sets * n_bytes > MAX_TABLE_BYTES // 4:
        raise LimitError(
            f"The model's {n_sets:,} category splits over {n_bits:,} codes exceed 1 GiB."
        )
    sets = np.zeros((n_sets, n_bytes), dtype=np.uint8)
    np.bitwise_or.at(sets, (owner, code >> 3), (1 << (code & 7)).astype(np.uint8))
    return sets


def stack_sets(*tables: Array) -> Array:
    width = max(table.shape[1] for table in tables)
    return np.concatenate([np.pad(t, ((0, 0), (0, width - t.shape[1]))) for t in tables])


def build_nodes(
    *,
    sizes: Any,
    left: Array,
    right: Array,
    feature: Array,
    threshold: Array,
    value: Array,
    missing_left: Array,
    cover: Array,
    n_features: int,
    tree_output: Any = 0,
    category_set: Array | None = None,
    sets: Array | None = None,
) -> Nodes:
    """Check the trees and link them up. Children are numbered within their tree, and a negative
    ``left`` marks a leaf. Leaves that nothing points to, as pruning leaves behind, are dropped."""
    sizes = np.asarray(sizes, dtype=np.intp)
    starts, n = offsets(sizes), int(sizes.sum())
    check_size(n)
    if not len(sizes) or sizes.min() < 1:
        raise ModelError("The model has no trees, or a tree has no nodes.")
    if category_set is None:
        category_set = np.full(n, -1, dtype=np.int32)
    given = (left, right, feature, threshold, value, missing_left, cover, category_set)
    if any(len(array) != n for array in given):
        raise ModelError("The model's node arrays differ in length.")
    tree = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
    node_id = np.arange(n, dtype=np.int32) - np.repeat(starts[:-1].astype(np.int32), sizes)

    def refuse(nodes: Array, problem: str) -> None:
        if len(nodes):
            raise ModelError(f"Node {node_id[nodes[0]]} of tree {tree[nodes[0]]} {problem}.")

    is_split = left >= 0
    splits = np.flatnonzero(is_split)
    n_splits = np.diff(splits.searchsorted(starts))
    first, size = np.repeat(starts[:-1], n_splits), np.repeat(sizes, n_splits)  # of their trees
    children, parent = np.full((n, 2), -1, dtype=np.int32), np.full(n, -1, dtype=np.int32)
    for side, links in enumerate((left.take(splits), right.take(splits))):
        refuse(splits[(links < 0) | (links >= size)], "has a child outside its tree")
        refuse(splits[links == 0], "links back to the root, which makes a cycle")
        children[:, side][splits] = below = links + first
        parent[below] = splits
    if np.count_nonzero(parent >= 0) < 2 * len(splits):
        shared = np.bincount(children[splits].ravel()) > 1
        refuse(np.flatnonzero(shared), "has two parents, so the links form a cycle or a join")
    depth = _depths(starts, children)
    refuse(splits[depth.take(splits) < 0], "cannot be reached from the root, or is on a cycle")
    used = feature.take(splits)
    refuse(splits[(used < 0) | (used >= n_features)], "splits on a feature that does not exist")
    numeric = is_split & (category_set < 0)
    refuse(np.flatnonzero(numeric & np.isnan(threshold)), "has no threshold")
    value = np.where(is_split[:, None], 0.0, value.reshape(n, -1).astype(float, copy=False))
    refuse(np.flatnonzero(~np.isfinite(value)) // value.shape[1], "has a value that is not finite")

    arrays = {
        "node_id": node_id,
        "children": children,
        "parent": parent,
        "depth": depth,
        "feature": np.where(is_split, feature, -1).astype(np.int32, copy=False),
        "threshold": np.where(numeric, threshold, np.nan).astype(float, copy=False),
        "category_set": np.where(is_split, category_set, -1).astype(np.int32, copy=False),
        "missing_left": missing_left.astype(bool) & is_split,
        "cover": np.where((cover > 0) & (cover < np.inf), cover, 0).astype(float, copy=False),
        "value": value,
    }
    if not (kept := depth >= 0).all():
        new_row = np.append(np.cumsum(kept) - 1, -1).astype(np.int32)
        arrays.update(children=new_row[children], parent=new_row[parent])
        arrays = {name: array[kept] for name, array in arrays.items()}
        starts = offsets(np.bincount(tree[kept]))
    return Nodes(
        starts=starts,
        tree_output=np.broadcast_to(tree_output, len(sizes)).astype(np.int32),
        sets=np.zeros((0, 1), dtype=np.uint8) if sets is None else sets,
        **arrays,
    )


def _depths(starts: Array, children: Array) -> Array:
    """-1 for a node that no root leads to."""
    depth = np.full(len(children), -1, dtype=np.int16)

    def mark(trees: slice) -> None:
        nodes = starts[trees]
        for level in range(MAX_DEPTH + 2):
            if not len(nodes):
                return
            depth[nodes] = level
            below = children.take(nodes, axis=0).ravel()
            nodes = below.take(np.flatnonzero(below >= 0)).astype(np.intp)
        raise LimitError(f"A tree is more than {MAX_DEPTH:,} levels deep, which is the limit.")

    list(in_parallel(mark, list(weighted_blocks(np.diff(starts), 1 << 19))))
    return depth
