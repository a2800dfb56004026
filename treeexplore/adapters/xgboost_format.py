"""XGBoost's model document, as JSON or UBJSON decodes it, to a NodeTable."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from treeexplore.adapters.base import plain_inputs
from treeexplore.arrays import Array, expand, offsets
from treeexplore.errors import ModelError, NotAdditiveError, UnsupportedModelError
from treeexplore.model.features import Feature, Inputs, float32_bound
from treeexplore.model.links import Link
from treeexplore.model.node_table import NodeTable, output_labels
from treeexplore.model.nodes import build_nodes, check_shape, check_size, pack_sets

Document = dict[str, Any]

_OBJECTIVES = {
    "identity": "reg:squarederror reg:linear reg:squaredlogerror reg:pseudohubererror "
    "reg:absoluteerror reg:quantileerror rank:pairwise rank:ndcg rank:map binary:logitraw",
    "sigmoid": "binary:logistic reg:logistic",
    "exp": "count:poisson reg:gamma reg:tweedie survival:cox survival:aft",
    "softmax": "multi:softprob multi:softmax",
    "step": "binary:hinge",
    "expectiles": "reg:expectileerror",
}
_LINKS = {name: link for link, names in _OBJECTIVES.items() for name in names.split()}


def read_document(document: Document, *, best_round_only: bool = False) -> NodeTable:
    learner = document["learner"]
    booster = learner["gradient_booster"]
    if booster["name"] == "gblinear":
        raise NotAdditiveError("This XGBoost model has a linear booster (gblinear), not trees.")
    model = _model(document)
    objective, (link, intercept) = learner["objective"]["name"], read_scale(document)
    n_outputs = len(intercept)

    trees = model["trees"]
    if int(model["gbtree_model_param"]["num_trees"]) != len(trees):
        raise ModelError("The model does not hold as many trees as it declares.")
    if best_round_only and "best_iteration" in learner["attributes"]:
        trees = trees[: _trees_in_rounds(model, int(learner["attributes"]["best_iteration"]) + 1)]
    if not trees:
        raise ModelError("The model has no trees.")
    check_size(sum(int(tree["tree_param"]["num_nodes"]) for tree in trees))
    sizes = np.array([len(tree["left_children"]) for tree in trees])

    def gather(key: str, dtype: Any) -> Array:
        if any(len(tree[key]) != size for tree, size in zip(trees, sizes, strict=True)):
            raise ModelError(f"A tree's {key} do not match its number of nodes.")
        return np.concatenate([tree[key] for tree in trees]).astype(dtype)

    left, feature = gather("left_children", np.intp), gather("split_indices", np.intp)
    conditions = gather("split_conditions", np.float32)
    is_vector = int(trees[0]["tree_param"].get("size_leaf_vector", 1)) > 1
    value = np.vstack([_vector_leaves(t, n_outputs) for t in trees]) if is_vector else conditions
    value = value.astype(float).reshape(len(left), -1)
    dropout = booster.get("weight_drop", model.get("weight_drop", []))
    if len(dropout):
        value *= np.repeat(np.float32(dropout[: len(trees)]), sizes)[:, None]

    inputs = read_inputs(document)
    category_set, sets = np.full(len(left), -1), None
    if len(trees[0].get("split_type", [])):
        kinds = np.where(left >= 0, gather("split_type", np.intp), 0)
        if not np.isin(kinds, (0, 1)).all():
            raise UnsupportedModelError("The model has a kind of split that is unknown.")
        if kinds.any():
            inputs, sets = _categories(trees, sizes, feature, kinds == 1, inputs, category_set)
    nodes = build_nodes(
        sizes=sizes,
        left=left,
        right=gather("right_children", np.intp),
        feature=feature,
        threshold=float32_bound(np.nextafter(conditions, np.float32(-np.inf))),  # x < condition
        value=value,
        missing_left=gather("default_left", bool),
        cover=gather("sum_hessian", float) if _has_cover(trees, sizes) else np.zeros(len(left)),
        n_features=len(inputs.features),
        tree_output=np.array(model["tree_info"][: len(trees)], dtype=np.intp),
        category_set=category_set,
        sets=sets,
    )
    is_classifier = objective.startswith(("binary:", "multi:"))
    return NodeTable(
        **nodes.node_arrays(),
        inputs=inputs,
        intercept=intercept,
        outputs=output_labels(n_outputs, (0, 1) if is_classifier and n_outputs == 1 else None),
        link=link,
        is_classifier=is_classifier,
        offset_replaces_intercept=True,
    )


def read_scale(document: Document) -> tuple[Link, Array]:
    """The link, and the (outputs,) intercept."""
    learner = document["learner"]
    settings = learner["learner_model_param"]
    n_outputs = max(int(settings["num_class"]), int(settings.get("num_target", 1)), 1)
    check_shape(int(settings["num_feature"]), n_outputs)
    objective = learner["objective"]["name"]
    if objective not in _LINKS:
        raise UnsupportedModelError(f"The XGBoost objective {objective!r} is unknown.")
    link = _LINKS[objective]
    if objective == "reg:quantileerror" and n_outputs > 1 and _version(document) >= (3, 4):
        link = "sorted"
    return Link(link), _intercept(settings["base_score"], link, n_outputs)


def read_inputs(document: Document) -> Inputs:
    learner = document["learner"]
    n_features = int(learner["learner_model_param"]["num_feature"])
    inputs = plain_inputs(
        learner.get("feature_names") or None,
        n_features,
        arrays_hold_codes=True,
        absent_is_missing=True,
        uses_own_codes=True,
        lost_labels=_version(document) < (3, 1) and bool(learner.get("feature_names")),
    )
    if len(inputs.features) != n_features:
        raise ModelError("The model does not name as many features as it declares.")
    features = list(inputs.features)
    for i, kind in enumerate(learner.get("feature_types", [])):
        features[i] = replace(features[i], categorical=kind == "c")
    for i, stored in enumerate(stored_labels(document)):
        if len(stored["values"]) or len(stored.get("offsets", [])):
            features[i] = _with_labels(features[i], stored, _version(document))
    return replace(inputs, features=tuple(features))


def stored_labels(document: Document) -> list[Document]:
    return list(_model(document).get("cats", {}).get("enc", []))


def _model(document: Document) -> Document:
    booster = document["learner"]["gradient_booster"]
    model: Document = booster.get("gbtree", booster)["model"]
    return model


def _version(document: Document) -> tuple[int, ...]:
    return tuple(map(int, document["version"]))


def _has_cover(trees: list[Document], sizes: Array) -> bool:
    return [len(tree.get("sum_hessian", [])) for tree in trees] == list(sizes)


def _with_labels(feature: Feature, stored: Document, version: tuple[int, ...]) -> Feature:
    feature = replace(feature, categorical=True, unseen="error")
    if "offsets" not in stored:
        labels = tuple(np.asarray(stored["values"]).tolist())
        return replace(feature, labels=labels, n_codes=len(labels))
    data = np.asarray(stored["values"], dtype=np.int16).astype(np.uint8).tobytes()
    spans = list(pairwise(map(int, stored["offsets"])))
    if data.isascii() or version >= (3, 4):
        labels = tuple(data[start:stop].decode() for start, stop in spans)
        return replace(feature, labels=labels, n_codes=len(labels))
    # Before 3.4 the offsets count characters, and only that many *bytes* were kept.
    text = data.decode(errors="ignore")
    cut = tuple((text[start:stop], stop - start) for start, stop in spans)
    shown = tuple(start if len(start) == length else f"{start}…" for start, length in cut)
    return replace(feature, labels=shown, cut_labels=cut, n_codes=len(cut))


def _vector_leaves(tree: Document, width: int) -> Array:
    if "leaf_weights" not in tree:
        return np.float32(tree["base_weights"]).reshape(-1, width)
    is_leaf = np.asarray(tree["left_children"]) < 0
    weights = np.float32(tree["leaf_weights"]).reshape(-1, width)
    return weights[np.where(is_leaf, tree["right_children"], 0)]


def _categories(
    trees: list[Document],
    sizes: Array,
    feature: Array,
    is_categorical: Array,
    inputs: Inputs,
    category_set: Array,
) -> tuple[Inputs, Array]:
    """Fills ``category_set``. XGBoost lists the codes that go right."""

    def gather(key: str, shifts: Any = None) -> Array:
        parts = [np.asarray(tree[key], dtype=np.intp) for tree in trees]
        return np.concatenate(parts if shifts is None else list(map(np.add, parts, shifts)))

    codes, lengths = gather("categories"), gather("categories_sizes")
    nodes = gather("categories_nodes", offsets(sizes))
    starts = gather("categories_segments", offsets([len(tree["categories"]) for tree in trees]))
    if (lengths < 0).any() or (lengths > len(codes)).any() or lengths.sum() > len(codes):
        raise ModelError("The model's category lists overlap or run past their end.")
    kept = is_categorical[nodes]
    owner, place = expand(starts[kept], lengths[kept])
    nodes, codes = nodes[kept], codes[place]
    if (codes < 0).any() or len(nodes) != is_categorical.sum():
        raise ModelError("A categorical split has no valid list of categories.")
    category_set[nodes] = np.arange(len(nodes))
    n_codes = np.array([f.n_codes for f in inputs.features])
    np.maximum.at(n_codes, feature[nodes][owner], codes + 1)
    features = list(inputs.features)
    for i in np.unique(feature[nodes]):
        features[i] = replace(features[i], categorical=True, n_codes=int(n_codes[i]))
    sets = ~pack_sets(len(nodes), int(n_codes.max()) + 1, owner, codes)
    return replace(inputs, features=tuple(features)), sets


def _intercept(base_score: str, link: str, n_outputs: int) -> Array:
    score = np.array(base_score.strip("[]").split(","), dtype=np.float32)
    with np.errstate(all="ignore"):  # NodeTable refuses an intercept that is not finite
        if link == "sigmoid":  # in float32, as XGBoost does: a float64 logit drifts near 1
            score = -np.log(1 / score.clip(np.float32(1e-6), 1 - np.float32(1e-6)) - 1)
        elif link == "exp":
            score = np.log(score)
        elif link == "expectiles":
            gaps = np.maximum(np.diff(score) - np.float32(1e-6), np.float32(1e-6))
            score[1:] = gaps + np.log(-np.expm1(-gaps))
    return np.broadcast_to(score, n_outputs).astype(float)


def _trees_in_rounds(model: Document, rounds: int) -> int:
    if "iteration_indptr" in model:
        return int(model["iteration_indptr"][rounds])
    parallel = int(model["gbtree_model_param"].get("num_parallel_tree", 1))  # before 2.0
    return rounds * parallel * (int(max(model["tree_info"])) + 1)
