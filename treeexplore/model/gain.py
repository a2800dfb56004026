"""What the node table alone says about a model, with no rows at hand."""

import numpy as np

from treeexplore.arrays import Array
from treeexplore.model.nodes import Nodes


def node_means(nodes: Nodes) -> Array:
    """(nodes, width) the mean of the leaves below each node, by training weight."""
    weight = _training_weight(nodes)[:, None]
    means: Array = nodes.sum_below(nodes.value * weight) / nodes.sum_below(weight)
    return means


def node_gain(nodes: Nodes, means: Array | None = None) -> Array:
    """(nodes,) the variance between leaves that each split makes; 0 at a leaf."""
    splits = np.flatnonzero(nodes.feature >= 0)
    left, right = nodes.children.take(splits, axis=0).T
    weight = nodes.sum_below(_training_weight(nodes))
    means = node_means(nodes) if means is None else means
    share = weight[left] * weight[right] / weight[splits] / weight[nodes.starts[nodes.tree[splits]]]
    gain = np.zeros(nodes.n_nodes)
    gain[splits] = share * ((means[left] - means[right]) ** 2).sum(axis=1)
    return gain


def _training_weight(nodes: Nodes) -> Array:
    return np.where(nodes.cover > 0, nodes.cover, 1e-6)
