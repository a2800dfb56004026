"""LightGBM's text format to a NodeTable."""

import json
import re
from dataclasses import replace
from typing import Any

import numpy as np

from treeexplore.adapters.base import plain_inputs
from treeexplore.arrays import Array, expand, offsets
from treeexplore.errors import ModelError, NotAdditiveError, UnsupportedModelError
from treeexplore.model.features import Inputs
from treeexplore.model.links import Link
from treeexplore.model.node_table import NodeTable, output_labels
from treeexplore.model.nodes import Nodes, build_nodes, check_shape, check_size, pack_sets
from treeexplore.model.slopes import Slopes

Section = dict[str, str]

ZERO = float(np.float32(1e-35))  # LightGBM reads magnitudes up to this as zero
_NONE, _ZERO_IS_MISSING, _NAN = 0, 1, 2
_OBJECTIVES = {
    "identity": "regression regression_l1 huber fair quantile mape lambdarank rank_xendcg custom",
    "exp": "poisson gamma tweedie",
    "sigmoid": "binary multiclassova cross_entropy xentropy",
    "softmax": "multiclass",
    "softplus": "cross_entropy_lambda xentlambda",
}
_LINKS = {name: link for link, names in _OBJECTIVES.items() for name in names.split()}


def read_text(text: str) -> NodeTable:
    header, *trees = map(_section, re.split(r"\nTree=\d+\n", text.partition("\nend of trees")[0]))
    # The oldest files have no closing line, but they too list the trees' sizes.
    if "\nend of trees" not in text and "\nfeature importances:" not in text:
        raise ModelError("The LightGBM model is cut short: it lacks 'end of trees'.")
    if not trees or len(header.get("tree_sizes", " x" * len(trees)).split()) != len(trees):
        raise ModelError("The LightGBM model has no trees, or not as many as it declares.")
    n_outputs = int(header["num_tree_per_iteration"])
    inputs = read_inputs(text)
    check_shape(len(inputs.features), n_outputs)
    n_leaves = np.array([int(tree["num_leaves"]) for tree in trees])
    check_size(2 * sum(n_leaves.tolist()) - len(trees))
    if n_leaves.min() < 1 or len(trees) % n_outputs:
        raise ModelError("The LightGBM model has an empty tree or an unfinished round.")

    def gather(key: str, sizes: Array, dtype: Any) -> Array:
        rows = [tree[key] for tree, size in zip(trees, sizes, strict=True) if size]
        if [row.strip().count(" ") + 1 for row in rows] != sizes[sizes > 0].tolist():
            raise ModelError(f"A tree's {key} does not match its size.")
        return np.loadtxt([" ".join(rows)], dtype, ndmin=1) if rows else np.zeros(0, dtype)

    n_splits = n_leaves - 1
    leaf_value = gather("leaf_value", n_leaves, float)
    starts = offsets(n_splits + n_leaves)[:-1]
    owner, splits = expand(starts, n_splits)  # in each tree: the splits, then the leaves
    _, leaves = expand(starts + n_splits, n_leaves)

    def spread(values: Array, fill: Any = -1, nodes: Array = splits) -> Array:
        full = np.full(len(splits) + len(leaves), fill, dtype=values.dtype)
        full[nodes] = values
        return full

    def children(key: str) -> Array:
        child = gather(key, n_splits, np.intp)
        return spread(np.where(child < 0, n_splits[owner] + ~child, child))

    feature = gather("split_feature", n_splits, np.intp)
    decision = gather("decision_type", n_splits, np.intp)
    threshold = gather("threshold", n_splits, float)
    is_set, missing_type = decision & 1 > 0, decision >> 2
    if not np.isin(missing_type, (_NONE, _ZERO_IS_MISSING, _NAN)).all():
        raise UnsupportedModelError("The LightGBM model has a kind of split that is unknown.")
    inputs = _with_missing_zeros(inputs, feature[~is_set], missing_type[~is_set])
    category_set, sets = np.full(len(splits), -1), None
    if is_set.any():
        category_set[is_set] = np.arange(is_set.sum())
        which = threshold[is_set].astype(np.intp)
        inputs, sets = _categories(trees, owner[is_set], which, feature[is_set], inputs)
    cover = spread(gather("internal_count", n_splits, float), 0)
    cover[leaves[np.repeat(n_splits > 0, n_leaves)]] = gather(
        "leaf_count", n_leaves * (n_splits > 0), float
    )
    averaged = "average_output" in header
    nodes = build_nodes(
        sizes=n_splits + n_leaves,
        left=children("left_child"),
        right=children("right_child"),
        feature=spread(feature),
        threshold=spread(_around_zero(threshold)),
        value=spread(leaf_value / (len(trees) // n_outputs if averaged else 1), 0, leaves),
        missing_left=spread(~is_set & np.where(missing_type, decision & 2 > 0, threshold >= 0), 0),
        cover=cover,
        n_features=len(inputs.features),
        tree_output=np.arange(len(trees)) % n_outputs,
        category_set=spread(category_set),
        sets=sets,
    )
    slopes = None
    if any(tree.get("is_linear") == "1" for tree in trees):
        if nodes.n_nodes < len(splits) + len(leaves):
            raise ModelError("The LightGBM model has a leaf that no split leads to.")
        slopes = _slopes(trees, leaves, nodes, inputs, len(trees) // n_outputs if averaged else 1)
    objective = header.get("objective", "custom")
    is_classifier = objective.startswith(("binary", "multiclass"))
    return NodeTable(
        **nodes.node_arrays(),
        inputs=inputs,
        intercept=np.zeros(n_outputs),
        outputs=output_labels(n_outputs, (0, 1) if is_classifier and n_outputs == 1 else None),
        link=read_link(text),
        slopes=slopes,
        is_classifier=is_classifier,
        is_boosted=not averaged,
    )


def read_inputs(text: str) -> Inputs:
    header = _section(text.partition("\nTree=")[0])
    names = header["feature_names"].split(" ")  # a name may hold a tab
    if len(names) != int(header["max_feature_idx"]) + 1:
        raise ModelError("The LightGBM model does not name as many features as it declares.")
    _, marker, stored = text.rpartition("\npandas_categorical:")
    if not marker and "\nparameters:" in text and "\nend of parameters" not in text:
        raise ModelError("The LightGBM model is cut short, so its category labels may be lost.")
    lists = tuple(map(tuple, json.loads(stored) or ())) if marker else ()
    inputs = plain_inputs(
        None if names == [f"Column_{i}" for i in range(len(names))] else names,
        len(names),
        arrays_hold_codes=True,
        rounds_integer_arrays=True,
        label_lists=lists,
        reads_levels_as_codes=stored.strip() == "null",
    )
    features = list(inputs.features)
    infos = header["feature_infos"].split(" ")
    declared = [i for i, info in enumerate(infos) if info != "none" and not info.startswith("[")]
    for rank, i in enumerate(declared):
        # A best guess at the labels, for use without a table; binding to one settles them.
        labels = lists[rank] if len(lists) == len(declared) else None
        features[i] = replace(
            features[i], categorical=True, labels=labels, lowest_code=float(np.nextafter(-1, 0))
        )
    return replace(inputs, features=tuple(features))


def _section(text: str) -> Section:
    return {key: value for key, _, value in (line.partition("=") for line in text.split("\n"))}


def read_link(text: str) -> Link:
    name, *options = _section(text.partition("\nTree=")[0]).get("objective", "custom").split(" ")
    if name not in _LINKS:
        raise UnsupportedModelError(f"The LightGBM objective {name!r} is unknown.")
    if "sqrt" in options:
        return Link("signed_square")
    scales = [option.partition(":")[2] for option in options if option.startswith("sigmoid:")]
    return Link(_LINKS[name], float(scales[0]) if scales else 1.0)


def _slopes(
    trees: list[Section], leaves: Array, nodes: Nodes, inputs: Inputs, divisor: int
) -> Slopes:
    def gather(key: str, dtype: Any) -> Array:
        return np.array(" ".join(tree.get(key, "") for tree in trees).split(), dtype=dtype)

    is_linear = np.array([tree.get("is_linear") == "1" for tree in trees])
    leaves = leaves[is_linear[nodes.tree[leaves]]]
    constant = nodes.value[:, 0].copy()
    constant[leaves] = gather("leaf_const", float) / divisor
    columns, place = np.unique(gather("leaf_features", np.intp), return_inverse=True)
    if len(columns) and (columns[0] < 0 or columns[-1] >= len(inputs.features)):
        raise ModelError("A linear leaf reads a feature that does not exist.")
    if any(inputs.features[c].missing_range or inputs.features[c].categorical for c in columns):
        raise NotAdditiveError("The linear leaves of this model read a column unlike its splits.")
    check_size(nodes.n_nodes, len(columns))
    sizes, amounts = gather("num_features", np.intp), gather("leaf_coeff", float) / divisor
    if sizes.min() < 0 or sizes.sum() != len(place) or not np.isfinite([*amounts, *constant]).all():
        raise ModelError("The model's linear leaves are malformed.")
    slope = np.full((nodes.n_nodes, len(columns)), np.nan)
    slope[np.repeat(leaves, sizes), place] = amounts
    return Slopes(columns, constant, slope)


def _around_zero(threshold: Array) -> Array:
    """A tiny input becomes 0 first, so a tiny threshold takes all of them or none."""
    edge = np.where(threshold >= 0, ZERO, np.nextafter(-ZERO, -1))
    return np.where(np.abs(threshold) <= ZERO, edge, threshold)


def _with_missing_zeros(inputs: Inputs, feature: Array, missing_type: Array) -> Inputs:
    zeros = np.unique(feature[missing_type == _ZERO_IS_MISSING])
    if np.isin(zeros, feature[missing_type == _NAN]).any():
        raise NotAdditiveError("Only some trees of this LightGBM model treat zero as missing.")
    features = list(inputs.features)
    for i in zeros:
        features[i] = replace(features[i], missing_range=(-ZERO, ZERO))
    return replace(inputs, features=tuple(features))


def _categories(
    trees: list[Section], tree: Array, which: Array, feature: Array, inputs: Inputs
) -> tuple[Inputs, Array]:
    """Split ``i`` uses bitset ``which[i]`` of ``tree[i]``."""
    bounds, words = (
        [np.array(one.get(key, "").split(), dtype=dtype) for one in trees]
        for key, dtype in (("cat_boundaries", np.intp), ("cat_threshold", "<u4"))
    )
    n_bounds, n_words = np.array(list(map(len, bounds))), np.array(list(map(len, words)))
    if (which < 0).any() or (which + 1 >= n_bounds[tree]).any():
        raise ModelError("A categorical split points to a bitset that does not exist.")
    place, all_bounds = offsets(n_bounds)[tree] + which, np.concatenate(bounds)
    begin, end = all_bounds[place], all_bounds[place + 1]
    if ((begin < 0) | (end < begin) | (end > n_words[tree])).any() or (
        (end - begin).sum() > n_words.sum()
    ):
        raise ModelError("The model's category bitsets overlap or run past their end.")
    owner, word = expand(offsets(n_words)[tree] + begin, end - begin)
    bits = np.unpackbits(np.concatenate(words)[word].view(np.uint8), bitorder="little")
    bit = np.flatnonzero(bits)
    owner = owner[bit // 32]
    code = bit - 32 * offsets(end - begin)[owner]
    n_codes = np.zeros(len(inputs.features), dtype=np.intp)
    np.maximum.at(n_codes, feature[owner], code + 1)
    features = tuple(
        replace(f, n_codes=int(n)) for f, n in zip(inputs.features, n_codes, strict=True)
    )
    sets = pack_sets(len(tree), int(n_codes.max()) + 1, owner, code)
    return replace(inputs, features=features), sets
