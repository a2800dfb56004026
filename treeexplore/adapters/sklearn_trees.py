"""scikit-learn's ``tree_`` objects, and the ensembles that are made of them."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from treeexplore.adapters.base import has_own_predict, is_instance, is_overridden, plain_inputs
from treeexplore.arrays import Array, offsets, weighted_blocks
from treeexplore.data.column import is_gap
from treeexplore.errors import NotAdditiveError, UnsupportedModelError
from treeexplore.model.features import Inputs, rounded_input_bound
from treeexplore.model.links import Link
from treeexplore.model.node_table import NodeTable, output_labels
from treeexplore.model.nodes import build_nodes, check_size
from treeexplore.work import in_parallel

_NUMERIC, _BITSET, _HASHED = 0, 1, 2
_GATHERED_NODES = 1 << 16


def sklearn_inputs(model: Any) -> Inputs:
    names = getattr(model, "feature_names_in_", None)
    names = None if names is None else np.asarray(names, dtype=object).tolist()
    return plain_inputs(names, model.n_features_in_, is_strict=True)


def encoder_labels(categories: Array) -> tuple[Hashable, ...]:
    return tuple(label for label in categories.tolist() if not is_gap(label))


def with_encoded(inputs: Inputs, is_categorical: Array, encoder: Any) -> Inputs:
    """For estimators that code their own categories, and read an unseen label as missing."""
    features = list(inputs.features)
    for i, categories in zip(np.flatnonzero(is_categorical), encoder.categories_, strict=True):
        labels = encoder_labels(categories)
        features[i] = replace(
            features[i], categorical=True, n_codes=len(labels), labels=labels, unseen="missing"
        )
    return replace(inputs, features=tuple(features))


def read_averaged(model: Any) -> NodeTable:
    """A single tree, a random forest, extra trees or bagging."""
    members = _members(model)
    classes = getattr(model, "classes_", None)
    values = [member.tree_.value for member in members]
    if classes is None:
        values, outputs = [value[:, :, 0] for value in values], output_labels(values[0].shape[1])
    elif isinstance(classes, list):  # several targets, each with classes of its own
        kept = [
            (target, i)
            for target, labels in enumerate(classes)
            for i in range(len(labels) == 2, len(labels))
        ]
        target, column = zip(*kept, strict=True)
        values = [value[:, target, column] for value in values]
        outputs = output_labels(len(kept), classes)
    else:
        if hasattr(model, "estimators_features_"):  # a bag may have missed a class
            every = np.eye(len(classes))
            values = [m.tree_.value @ every[m.classes_.astype(int)] for m in members]
        values = [value[:, 0, int(len(classes) == 2) :] for value in values]
        outputs = output_labels(values[0].shape[1], classes)
    return _forest(
        model,
        members,
        np.concatenate(values) / len(members),
        outputs=outputs,
        columns=getattr(model, "estimators_features_", None),
        is_boosted=False,
    )


def read_gradient_boosting(model: Any) -> NodeTable:
    n_outputs, start = model.estimators_.shape[1], model.init_
    link = Link("identity" if not hasattr(model, "classes_") else "softmax")
    if link.name == "softmax" and n_outputs == 1:
        link = Link("sigmoid", 2.0 if model.loss == "exponential" else 1.0)
    if isinstance(start, str):
        intercept = np.zeros(n_outputs)
    elif is_instance(start, "sklearn.dummy", "DummyRegressor"):
        intercept = np.ravel(start.constant_).astype(float)
    elif is_instance(start, "sklearn.dummy", "DummyClassifier") and start.strategy == "prior":
        # The clipping of the prior differs between versions, so ask the model itself.
        intercept = model._raw_predict_init(np.zeros((1, model.n_features_in_), np.float32))[0]
    else:
        raise NotAdditiveError(
            f"This model starts from a {type(start).__name__} (init=), which can vary by row."
        )
    members = model.estimators_.ravel()
    return _forest(
        model,
        members,
        model.learning_rate * np.concatenate([member.tree_.value[:, 0] for member in members]),
        outputs=output_labels(n_outputs, getattr(model, "classes_", None)),
        tree_output=np.arange(len(members)) % n_outputs,
        intercept=intercept,
        link=link,
    )


def read_adaboost_classifier(model: Any) -> NodeTable:
    if getattr(model, "algorithm", None) == "SAMME.R":
        raise NotAdditiveError('AdaBoost with algorithm="SAMME.R" has no node table; SAMME does.')
    members, k = _members(model), len(model.classes_)
    votes = np.array([[-2.0], [2.0]]) if k == 2 else np.where(np.eye(k), 1, -1 / max(k - 1, 1))
    weights = model.estimator_weights_ / model.estimator_weights_.sum()
    values = [
        weight * votes[member.tree_.value[:, 0].argmax(axis=1)]
        for member, weight in zip(members, weights, strict=False)
    ]
    return _forest(
        model,
        members,
        np.concatenate(values),
        outputs=output_labels(votes.shape[1], model.classes_),
        link=Link("sigmoid") if k == 2 else Link("softmax", 1 / max(k - 1, 1)),
    )


def read_isolation_forest(model: Any) -> NodeTable:
    """The raw score is the mean path length, over that of an average row."""

    def usual_length(n: Array) -> Array:
        harmonic = np.log(np.maximum(n - 1, 1)) + np.euler_gamma
        return np.where(n <= 2, n - 1, 2 * harmonic - 2 * (n - 1) / n)

    members = _members(model)
    lengths = [
        m.tree_.compute_node_depths() - 1 + usual_length(m.tree_.n_node_samples) for m in members
    ]
    subsets = model.estimators_features_
    return _forest(
        model,
        members,
        np.concatenate(lengths) / (len(members) * usual_length(np.array(model.max_samples_))),
        outputs=("score_samples",),
        columns=subsets if len(subsets[0]) < model.n_features_in_ else None,
        link=Link("anomaly"),
        is_boosted=False,
    )


def tree_in(member: Any) -> Any:
    """A member that is a plain tree, perhaps after steps that act only in training. Else None."""
    if is_instance(member, "sklearn.pipeline", "Pipeline") and not has_own_predict(member):
        *steps, last = (step for _, step in member.steps)
        return None if any(hasattr(step, "transform") for step in steps) else tree_in(last)
    is_tree = hasattr(member, "tree_") and not is_overridden(member, "predict", "predict_proba")
    return member if is_tree else None


def _members(model: Any) -> list[Any]:
    members = list(getattr(model, "estimators_", [model]))
    trees = list(map(tree_in, members)) if hasattr(model, "estimators_") else members
    if any(tree is None for tree in trees):
        raise NotAdditiveError(
            f"This {type(model).__name__} combines {type(members[0]).__name__}s, not single trees."
        )
    return trees


def _forest(
    model: Any,
    members: Sequence[Any],
    value: Array,
    *,
    outputs: tuple[Hashable, ...],
    columns: Sequence[Array] | None = None,
    tree_output: Any = 0,
    intercept: Array | None = None,
    **options: Any,
) -> NodeTable:
    """``columns`` maps each tree's own feature numbers to the model's."""
    check_size(len(value), value[0].size)
    records = [member.tree_.__getstate__()["nodes"] for member in members]

    fields = _gather(records)
    feature, left = fields["feature"], fields["left_child"]
    if columns is not None:
        mapped = [
            own[nodes["feature"].clip(0)] for own, nodes in zip(columns, records, strict=True)
        ]
        feature = np.concatenate(mapped)
    inputs = _with_limits(sklearn_inputs(model), model, members[0])
    category_set, sets = np.full(len(left), -1, dtype=np.int32), None
    if "split_kind" in fields:
        kind = np.where(left >= 0, fields["split_kind"], _NUMERIC)
        if not np.isin(kind, (_NUMERIC, _BITSET, _HASHED)).all():
            raise UnsupportedModelError("This tree has a kind of split that is unknown.")
        if getattr(model, "_categorical_encoder", None) is not None:
            inputs = with_encoded(inputs, model.is_categorical_, model._categorical_encoder)
        elif kind.any():
            raise NotAdditiveError("Each tree of this model codes its categories in its own way.")
        if kind.any():
            category_set[kind > 0] = np.arange(np.count_nonzero(kind))
            n_codes = max(one.n_codes for one in inputs.features)
            sets = _left_sets(fields["left_cat_bitset"][kind > 0], kind[kind > 0], n_codes)
    nodes = build_nodes(
        sizes=[len(nodes) for nodes in records],
        left=left,
        right=fields["right_child"],
        feature=feature,
        threshold=fields["threshold"],
        value=value,
        missing_left=fields["missing_go_to_left"],
        cover=fields["weighted_n_node_samples"],
        n_features=len(inputs.features),
        tree_output=tree_output,
        category_set=category_set,
        sets=sets,
    )
    return NodeTable(
        **nodes.node_arrays(),
        inputs=inputs,
        intercept=np.zeros(len(outputs)) if intercept is None else intercept,
        outputs=outputs,
        is_classifier=hasattr(model, "classes_"),
        **options,
    )


def _gather(records: list[Array]) -> dict[str, Array]:
    """One array a field, with thresholds in their float64 form. A few trees at a time, so that
    their records come from memory once and not once a field."""
    starts, layout = offsets(list(map(len, records))), records[0].dtype
    fields = {
        name: np.empty(starts[-1], np.int32 if layout[name] == np.intp else layout[name])
        for name in layout.names or ()
        if name not in ("impurity", "n_node_samples")
    }

    def copy(trees: slice) -> None:
        nodes = slice(starts[trees.start], starts[trees.stop])
        for name, field in fields.items():
            np.concatenate([own[name] for own in records[trees]], out=field[nodes])
        splits = nodes.start + np.flatnonzero(fields["left_child"][nodes] >= 0)
        fields["threshold"][splits] = rounded_input_bound(fields["threshold"].take(splits))

    list(in_parallel(copy, list(weighted_blocks(np.diff(starts), _GATHERED_NODES))))
    return fields


def _with_limits(inputs: Inputs, model: Any, member: Any) -> Inputs:
    if hasattr(model, "__sklearn_tags__"):
        allows_nan = model.__sklearn_tags__().input_tags.allow_nan
    else:
        allows_nan = model._get_tags()["allow_nan"]
    allows_nan = bool(allows_nan and member._support_missing_values(np.zeros((1, 1))))
    compares_anything = allows_nan and is_instance(model, "sklearn.ensemble", "IsolationForest")
    features = tuple(
        replace(feature, accepts_missing=allows_nan, accepts_huge=compares_anything)
        for feature in inputs.features
    )
    return replace(inputs, features=features, rejects_sparse_gaps=True)


def _left_sets(words: Array, kind: Array, n_codes: int) -> Array:
    """(splits, bytes) from a bitset, or from the seed with which extra trees hash each code."""
    left = np.unpackbits(words.view(np.uint8), axis=1, count=n_codes + 1, bitorder="little")
    mixed = words[kind == _HASHED, :1] ^ np.arange(n_codes + 1, dtype=np.uint32)
    for shift, factor in ((16, 0x7FEB352D), (15, 0x846CA68B), (16, 1)):
        mixed = (mixed ^ mixed >> shift) * np.uint32(factor)
    left[kind == _HASHED] = mixed & 1
    return np.packbits(left, axis=1, bitorder="little")
