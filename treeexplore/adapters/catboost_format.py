"""CatBoost's JSON export to a NodeTable."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from treeexplore.adapters.catboost_statistics import Json, label_hashes, read_statistics
from treeexplore.arrays import Array
from treeexplore.errors import UnsupportedModelError
from treeexplore.model.derived import Derived, Mixed
from treeexplore.model.features import Inputs, rounded_input_bound
from treeexplore.model.node_table import NodeTable, output_labels
from treeexplore.model.nodes import build_nodes, check_size, stack_sets
from treeexplore.model.statistics import Statistic, Statistics, signed
from treeexplore.model.steps import Steps

Flat = tuple[Array, Array, Array, Array, list[Json]]  # left, split, value, weight, the splits
Rule = tuple[int, float, bool, int]  # feature, border, whether a gap goes left, category set


def read_export(
    document: Json, inputs: Inputs, hasher: Callable[[Sequence[Hashable]], list[int]]
) -> NodeTable:
    """The raw score: the export does not say how it is linked to the response."""
    scale, bias = document["scale_and_bias"]
    trees = [_oblivious(tree) for tree in document.get("oblivious_trees", [])]
    trees += [_nested(tree) for tree in document.get("trees", [])]
    sizes = [len(tree[0]) for tree in trees]
    check_size(sum(sizes))
    left, split, value, weight = (np.concatenate([t[i] for t in trees]) for i in range(4))
    split += np.repeat(np.cumsum([0] + [len(tree[4]) for tree in trees[:-1]]), sizes)
    split[left < 0] = -1
    reader = _RuleReader(document, inputs, hasher)
    rules = [reader.rule(one) for tree in trees for one in tree[4]]
    feature, border, missing_left, category_set = (
        np.array(values)[split] for values in zip(*rules, (-1, np.nan, False, -1), strict=True)
    )
    inputs, n_raw = reader.inputs, len(inputs.features)
    nodes = build_nodes(
        sizes=sizes,
        left=left,
        right=left + 1,
        feature=feature,
        threshold=rounded_input_bound(border),
        value=scale * value,
        missing_left=missing_left,
        cover=weight,
        n_features=n_raw + len(reader.mixed),
        category_set=category_set,
        sets=stack_sets(np.zeros((0, 1), np.uint8), *reader.sets),
    )
    derived = None
    if members := tuple(reader.mixed):
        source = np.arange(n_raw + len(members))
        derived = Derived(
            Steps(None, None, inputs, source, Statistics(members)),
            column=np.where(nodes.feature >= n_raw, nodes.feature, -1),
            threshold=nodes.threshold,
            missing_left=nodes.missing_left,
            category_set=nodes.category_set,
            cuts={},
            mixed=tuple(Mixed(member.name, member.sources) for member in members),
            names=(*(str(f.name) for f in inputs.features), *(m.name for m in members)),
        )
    return NodeTable(
        **{**nodes.node_arrays(), "cover": nodes.sum_below(nodes.cover)},
        inputs=inputs,
        intercept=np.zeros(value.shape[1]) + bias,
        outputs=output_labels(value.shape[1]),
        derived=derived,
    )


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


class _RuleReader:
    """A true test goes right. A statistic of one category becomes a set of its labels, and a
    statistic of several features becomes a mixed column."""

    def __init__(self, document: Json, inputs: Inputs, hasher: Any) -> None:
        info = document["features_info"]
        self._floats = {entry["feature_index"]: entry for entry in info.get("float_features", [])}
        self._categories = {e["feature_index"]: e for e in info.get("categorical_features", [])}
        statistics = read_statistics(document, inputs)
        # Splits are numbered: every float border, every one-hot label, every statistic's border.
        self._first = sum(len(entry.get("borders") or ()) for entry in self._floats.values())
        self._first += sum(len(entry.get("values", ())) for entry in self._categories.values())
        self._statistics = [
            statistic
            for statistic, entry in zip(statistics, info.get("ctrs", []), strict=True)
            for _ in entry["borders"]
        ]
        features = list(inputs.features)
        for entry in self._categories.values():
            i = entry["flat_feature_index"]
            hashes = [value % 2**32 for value in entry.get("values", [])]
            for statistic in statistics:
                if len(statistic.elements) == 1 and statistic.sources == {i}:
                    hashes += label_hashes(statistic)
            known = tuple(dict.fromkeys(hashes))
            features[i] = replace(
                features[i],
                categorical=True,
                n_codes=len(known),
                hashes=known,
                hasher=hasher,
                accepts_missing=False,
            )
        self.inputs = replace(inputs, features=tuple(features))
        self.mixed: dict[Statistic, int] = {}
        self.sets: list[Array] = []
        self._rules: dict[tuple[Any, ...], Rule] = {}

    def rule(self, split: Json) -> Rule:
        key = tuple(split.items())
        if key not in self._rules:
            self._rules[key] = self._read(split)
        return self._rules[key]

    def _read(self, split: Json) -> Rule:
        if split["split_type"] == "FloatFeature":
            entry = self._floats[split["float_feature_index"]]
            goes_left = entry["nan_value_treatment"] != "AsTrue"
            return entry["flat_feature_index"], split["border"], goes_left, -1
        if split["split_type"] == "OneHotFeature":
            feature = self._categories[split["cat_feature_index"]]["flat_feature_index"]
            return self._set(feature, self._hashes(feature) != split["value"] % 2**32, True)
        if split["split_type"] != "OnlineCtr":
            raise UnsupportedModelError(f"The CatBoost split {split['split_type']!r} is unknown.")
        statistic, border = self._statistics[split["split_index"] - self._first], split["border"]
        if len(statistic.elements) > 1:
            column = self.mixed.setdefault(statistic, len(self.mixed))
            return len(self.inputs.features) + column, border, False, -1
        feature = statistic.elements[0].feature
        values = statistic.look_up([signed(self._hashes(feature))])
        return self._set(feature, values <= border, bool(statistic.values[-1] <= border))

    def _hashes(self, feature: int) -> Array:
        return np.array(self.inputs.features[feature].hashes, dtype=np.uint32)

    def _set(self, feature: int, goes_left: Array, others_go_left: bool) -> Rule:
        self.sets.append(np.packbits(np.append(goes_left, others_go_left), bitorder="little")[None])
        return feature, np.nan, True, len(self.sets) - 1
