"""HistGradientBoosting, which keeps its trees in private attributes."""

from typing import Any

import numpy as np

from treeexplore.adapters.sklearn_trees import sklearn_inputs, with_encoded
from treeexplore.arrays import Array, offsets
from treeexplore.errors import UnsupportedModelError
from treeexplore.model.links import Link
from treeexplore.model.node_table import NodeTable, output_labels
from treeexplore.model.nodes import build_nodes

_LINKS = {
    "IdentityLink": Link(),
    "LogLink": Link("exp"),
    "LogitLink": Link("sigmoid"),
    "HalfLogitLink": Link("sigmoid", 2.0),
    "MultinomialLogit": Link("softmax"),
}


def read_hist_gradient_boosting(model: Any) -> NodeTable:
    link = type(model._loss.link).__name__
    if link not in _LINKS:
        raise UnsupportedModelError(f"The link {link} is unknown.")
    trees = [tree for stage in model._predictors for tree in stage]
    n_outputs, sizes = len(model._predictors[0]), [len(tree.nodes) for tree in trees]

    def gather(field: str) -> Array:
        return np.concatenate([tree.nodes[field] for tree in trees])

    inputs, column = sklearn_inputs(model), np.arange(model.n_features_in_)
    if model.is_categorical_ is not None:
        encoder = model._preprocessor.named_transformers_["encoder"]
        inputs = with_encoded(inputs, model.is_categorical_, encoder)
        column = np.argsort(~model.is_categorical_, kind="stable")  # it puts categories first
    bitsets = [tree.raw_left_cat_bitsets for tree in trees]
    first_set = np.repeat(offsets(list(map(len, bitsets)))[:-1], sizes)
    nodes = build_nodes(
        sizes=sizes,
        left=np.where(gather("is_leaf"), -1, gather("left").astype(np.intp)),
        right=gather("right").astype(np.intp),
        feature=column[gather("feature_idx")],
        threshold=gather("num_threshold"),
        value=gather("value"),
        missing_left=gather("missing_go_to_left"),
        cover=gather("count"),
        n_features=len(column),
        tree_output=np.arange(len(trees)) % n_outputs,
        category_set=np.where(gather("is_categorical"), first_set + gather("bitset_idx"), -1),
        sets=np.concatenate(bitsets).astype("<u4").view(np.uint8),
    )
    return NodeTable(
        **nodes.node_arrays(),
        inputs=inputs,
        intercept=np.ravel(model._baseline_prediction).astype(float),
        outputs=output_labels(n_outputs, getattr(model, "classes_", None)),
        link=_LINKS[link],
        is_classifier=hasattr(model, "classes_"),
    )
