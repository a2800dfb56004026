"""A forest with linear leaves as one with wide constant leaves."""

from dataclasses import replace

import numpy as np

from treeexplore.arrays import Array, offsets
from treeexplore.model.links import Link
from treeexplore.model.node_table import NodeTable
from treeexplore.model.nodes import build_nodes, check_size


def widened(forest: NodeTable, gappy: Array) -> NodeTable:
    """Each output becomes several: the leaves' constant, and then each slope.

    ``gappy`` are the slopes whose columns have gaps. A leaf that reads one becomes a split on
    whether it is missing, with the plain value on that side.
    """
    slopes, derived = forest.slopes, forest.derived
    assert slopes is not None
    origin, children = np.arange(forest.n_nodes), forest.children.astype(np.intp)
    column = np.full(forest.n_nodes, -1)  # that a new split tests
    is_plain = np.zeros(forest.n_nodes, dtype=bool)
    for j in gappy:
        reads = (children[:, 0] < 0) & ~is_plain & ~np.isnan(slopes.slope[origin, j])
        leaves, n = np.flatnonzero(reads), len(origin)
        children[leaves] = n + np.arange(2 * len(leaves)).reshape(-1, 2)
        column[leaves] = slopes.columns[j]
        origin = np.append(origin, np.repeat(origin[leaves], 2))
        children = np.vstack([children, np.full((2 * len(leaves), 2), -1)])
        column = np.append(column, np.full(2 * len(leaves), -1))
        is_plain = np.append(is_plain, np.tile([False, True], len(leaves)))

    width, order = 1 + len(slopes.columns), np.argsort(forest.tree[origin], kind="stable")
    check_size(len(order), width)
    origin, column, is_plain = origin[order], column[order], is_plain[order]
    sizes = np.bincount(forest.tree[origin])
    local = np.argsort(order)[children[order]] - offsets(sizes)[forest.tree[origin], None]
    left, right = np.where(children[order] < 0, -1, local).T
    value = np.column_stack([slopes.constant, np.nan_to_num(slopes.slope)])[origin]
    value[is_plain] = forest.value[origin[is_plain]] * (np.arange(width) == 0)

    def own(array: Array, at_new_split: Array | float) -> Array:
        return np.where(column >= 0, at_new_split, array[origin]).astype(array.dtype)

    nodes = build_nodes(
        sizes=sizes,
        left=left,
        right=right,
        feature=own(forest.feature, column if derived is None else derived.steps.source[column]),
        threshold=own(forest.threshold if derived is None else np.zeros(forest.n_nodes), np.inf),
        value=value,
        missing_left=own(forest.missing_left, False),
        cover=forest.cover[origin] * ~is_plain,
        n_features=len(forest.features),
        tree_output=width * forest.tree_output,
        category_set=own(forest.category_set, -1),
        sets=forest.sets,
    )
    if derived is not None:
        derived = replace(
            derived,
            column=own(derived.column, column),
            threshold=own(derived.threshold, np.inf),
            missing_left=own(derived.missing_left, False),
            category_set=own(derived.category_set, -1),
        )
    n_outputs = width * len(forest.outputs)
    return NodeTable(
        **nodes.node_arrays(),
        inputs=forest.inputs,
        intercept=np.zeros(n_outputs),
        outputs=tuple(range(n_outputs)),
        link=Link(),
        derived=derived,
    )
