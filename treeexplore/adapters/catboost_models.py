"""CatBoost, read through its JSON export."""

import json
import tempfile
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from treeexplore.adapters.base import Adapter, not_fitted, plain_inputs
from treeexplore.arrays import Array
from treeexplore.data.column import is_number
from treeexplore.data.table import Table
from treeexplore.errors import InputError, NotAdditiveError, UnsupportedModelError, import_extra
from treeexplore.model.binding import Binding
from treeexplore.model.features import Inputs, rounded_input_bound
from treeexplore.model.forest import Forest, Output, output_labels
from treeexplore.model.links import Link
from treeexplore.model.nodes import build_nodes, check_size, pack_sets

Json = dict[str, Any]
Flat = tuple[Array, Array, Array, Array, list[Json]]  # left, split, value, weight, the splits

_LOSSES = {
    "identity": "RMSE MAE MAPE Quantile MultiQuantile Expectile LogLinQuantile Lq Huber LogCosh "
    "MultiRMSE MultiRMSEWithMissingValues Cox SurvivalAft PairLogit PairLogitPairwise YetiRank "
    "YetiRankPairwise QueryRMSE QuerySoftMax LambdaMart StochasticRank StochasticFilter "
    "GroupQuantile",
    "exp": "Poisson Tweedie",
    "sigmoid": "Logloss CrossEntropy MultiClassOneVsAll MultiLogloss MultiCrossEntropy Focal",
    "softmax": "MultiClass",
}
_LINKS = {name: link for link, names in _LOSSES.items() for name in names.split()}


class CatBoostAdapter(Adapter):
    library = "catboost"

    @property
    def classes(self) -> Any:
        return self.model.classes_ if len(self.model.classes_) else None

    def _loss(self) -> str:
        return str(self.model.get_all_params()["loss_function"]).partition(":")[0]

    def inputs(self) -> Inputs:
        if not self.model.is_fitted():
            raise not_fitted(self.model)
        names = self.model.feature_names_
        numbered = names == [str(i) for i in range(len(names))]
        return plain_inputs(None if numbered else names, len(names))

    def forest(self, table: Table | None = None) -> Forest:
        inputs = self.inputs()
        if self.model.get_text_feature_indices() or self.model.get_embedding_feature_indices():
            raise NotAdditiveError("This CatBoost model has text or embedding features.")
        if self._loss() == "RMSEWithUncertainty":
            raise NotAdditiveError("This CatBoost model predicts a variance beside its mean.")
        if self._loss() not in _LINKS:
            raise UnsupportedModelError(f"The CatBoost loss {self._loss()!r} is unknown.")
        document = _export(self.model)
        scale, bias = document["scale_and_bias"]
        trees = [_oblivious(tree) for tree in document.get("oblivious_trees", [])]
        trees += [_nested(tree) for tree in document.get("trees", [])]
        sizes = [len(tree[0]) for tree in trees]
        check_size(sum(sizes))
        left, split, value, weight = (np.concatenate([t[i] for t in trees]) for i in range(4))
        split += np.repeat(np.cumsum([0] + [len(tree[4]) for tree in trees[:-1]]), sizes)
        split[left < 0] = -1
        inputs, rules, sets = _rules([s for tree in trees for s in tree[4]], document, inputs)
        nodes = build_nodes(
            sizes=sizes,
            left=left,
            right=left + 1,
            value=scale * value,
            cover=weight,
            n_features=len(inputs.features),
            sets=sets,
            **{name: values[split] for name, values in rules.items()},
        )
        link = _LINKS[self._loss()]
        if link == "exp" and type(self.model).__name__ == "CatBoost":
            link = "identity"  # the base class predicts the raw score
        return Forest(
            **{**nodes.node_arrays(), "cover": nodes.sum_below(nodes.cover)},
            inputs=inputs,
            intercept=np.zeros(value.shape[1]) + bias,
            outputs=output_labels(value.shape[1], self.classes),
            link=Link(link),
            is_classifier=link in ("sigmoid", "softmax"),
        )

    def _native(self, frame: pd.DataFrame, binding: Binding) -> Any:
        categorical = self.model.get_cat_feature_indices()
        for i in set(range(frame.shape[1])) - set(self.model.get_text_feature_indices()):
            column = frame.iloc[:, i]
            if i in categorical:
                frame.isetitem(i, column.astype(object).map(_as_text).to_numpy())
            elif column.dtype.kind not in "iubf":
                frame.isetitem(i, column.astype(float).to_numpy())
        return frame.set_axis(self.model.feature_names_, axis=1)

    def _predict(self, rows: Any, output: Output) -> Any:
        if type(self.model).__name__ == "CatBoostRanker":
            return self.model.predict(rows)
        if output == "raw":
            return self.model.predict(rows, prediction_type="RawFormulaVal")
        if _LINKS.get(self._loss()) in ("sigmoid", "softmax"):
            return self.model.predict(rows, prediction_type="Probability")
        return self.model.predict(rows)

    def _has_two_columns_for_one(self) -> bool:
        return not self._loss().startswith("Multi")


def hash_labels(labels: Sequence[Hashable]) -> list[int]:
    """CatBoost's own hash of each label."""
    return _hash_texts(tuple(map(_as_text, labels)))


@lru_cache(maxsize=256)
def _hash_texts(texts: tuple[str, ...]) -> list[int]:
    """The only public way to the hashes is the table that an export lists for a data set."""
    catboost = import_extra("catboost", "catboost")
    rows = [[text] for text in (*texts, "a", "b")]
    pool = catboost.Pool(rows, np.arange(len(rows)), cat_features=[0])
    tiny = catboost.CatBoost({"iterations": 1, "verbose": False, "allow_writing_files": False})
    tiny.fit(pool.slice([len(rows) - 2, len(rows) - 1]))
    table = _export(tiny, pool=pool)["features_info"]["cat_features_hash"]
    hashes = {entry["value"]: entry["hash"] % 2**32 for entry in table}
    return [hashes[text] for text in texts]


def _as_text(label: Any) -> str:
    if is_number(label) and not isinstance(label, bool | np.bool_):
        if label % 1 != 0:
            raise InputError(f"CatBoost needs text or whole numbers as categories, not {label}.")
        return str(int(label))
    return str(label)


def _export(model: Any, **options: Any) -> Json:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        model.save_model(str(path), format="json", **options)
        document: Json = json.loads(path.read_bytes())
    return document


def _oblivious(tree: Json) -> Flat:
    """Split ``i`` sets bit ``i`` of the leaf's number, so the last split is the root."""
    splits = tree["splits"] or []
    n_leaves = 1 << len(splits)
    node = np.arange(2 * n_leaves - 1)
    value = np.reshape(tree["leaf_values"], (n_leaves, -1))
    return (
        np.where(node < n_leaves - 1, 2 * node + 1, -1),
        len(splits) - np.frexp(node + 1)[1].astype(np.intp),
        np.vstack([np.zeros_like(value[1:]), value]),
        np.concatenate([np.zeros(n_leaves - 1), tree["leaf_weights"]]),
        splits,
    )


def _nested(root: Json) -> Flat:
    nodes, left = [root], []
    for node in nodes:  # grows as it goes
        left.append(len(nodes) if "split" in node else -1)
        nodes += [node["left"], node["right"]] if "split" in node else []
    nothing = np.zeros(np.size(nodes[-1]["value"]))
    return (
        np.array(left),
        np.cumsum(np.array(left) >= 0) - 1,
        np.array([nothing + node.get("value", 0) for node in nodes]),
        np.array([node.get("weight", 0) for node in nodes]),
        [node["split"] for node in nodes if "split" in node],
    )


def _rules(
    splits: list[Json], document: Json, inputs: Inputs
) -> tuple[Inputs, dict[str, Array], Array]:
    """Per-split arrays, each with a last entry for leaves. A true test goes right."""
    info, features = document["features_info"], list(inputs.features)
    floats = {entry["feature_index"]: entry for entry in info.get("float_features", [])}
    categories = {entry["feature_index"]: entry for entry in info.get("categorical_features", [])}
    for entry in categories.values():
        hashes = tuple(value % 2**32 for value in entry.get("values", []))
        features[entry["flat_feature_index"]] = replace(
            features[entry["flat_feature_index"]],
            categorical=True,
            n_codes=len(hashes),
            hashes=hashes,
            hasher=hash_labels,
            accepts_missing=False,
        )
    rules = []
    for split in splits:
        if split["split_type"] == "FloatFeature":
            entry = floats[split["float_feature_index"]]
            goes_left = entry["nan_value_treatment"] != "AsTrue"
            rules.append((entry["flat_feature_index"], split["border"], goes_left, -1))
        elif split["split_type"] == "OneHotFeature":
            entry = categories[split["cat_feature_index"]]
            code = entry["values"].index(split["value"])
            rules.append((entry["flat_feature_index"], np.nan, True, code))
        elif split["split_type"] == "OnlineCtr":
            raise NotAdditiveError(
                "This CatBoost model splits on target statistics of its categories. "
                "A larger one_hot_max_size avoids them."
            )
        else:
            raise UnsupportedModelError(f"The CatBoost split {split['split_type']!r} is unknown.")
    feature, border, missing_left, code = map(
        np.array, zip(*rules, (-1, np.nan, False, -1), strict=True)
    )
    n_codes = max(feature.n_codes for feature in features)
    sets = ~pack_sets(n_codes, n_codes + 1, np.arange(n_codes), np.arange(n_codes))
    arrays = {
        "feature": feature,
        "threshold": rounded_input_bound(border),
        "missing_left": missing_left,
        "category_set": code,
    }
    return replace(inputs, features=tuple(features)), arrays, sets
