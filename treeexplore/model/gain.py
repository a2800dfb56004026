"""What the node table alone says about a model, with no rows at hand."""

import numpy as np

from treeexplore.arrays import Array
from treeexplore.model.nodes import Nodes


def node_means(nodes: Nodes) -> Array:
    """(nodes, width) the mean of the leaves below each node, by training weight."""
    weight = _training_weight(nodes)[:, None]
    means: Array = nodes.sum_below(nodes.value * weight) / nodes.sum_below(weight)
    return means


def split_gain(nodes: Nodes, n_features: int) -> Array:
    """(features,) the share of the variance between leaves that each feature's splits make."""
    splits = np.flatnonzero(nodes.feature >= 0)
    left, right = nodes.children.take(splits, axis=0).T
    weight, means = nodes.sum_below(_training_weight(nodes)), node_means(nodes)
    gain = ((means[left] - means[right]) ** 2).sum(axis=1) * weight[left] * weight[right]
    gain /= weight[splits] * weight[nodes.starts[nodes.tree[splits]]]
    totals = np.bincount(nodes.feature[splits], gain, n_features)
    return totals / (float(totals.sum()) or 1.0)


def _training_weight(nodes: Nodes) -> Array:
    return np.where(nodes.cover > 0, nodes.cover, 1e-6)
