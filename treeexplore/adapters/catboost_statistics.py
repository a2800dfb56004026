"""The target statistics in CatBoost's JSON export, as tables to look up."""

from collections import Counter
from typing import Any

import numpy as np

from treeexplore.arrays import Array
from treeexplore.errors import NotAdditiveError
from treeexplore.model.features import Inputs, rounded_input_bound
from treeexplore.model.statistics import MULTIPLIER, Element, Statistic

Json = dict[str, Any]

_EMPTY = 2**64 - 1  # the key of an unused place in an exported hash table
_FREQUENCIES = ("Counter", "FeatureFreq")


def read_statistics(document: Json, inputs: Inputs) -> list[Statistic]:
    info, statistics, times_named = document["features_info"], [], Counter[str]()
    tables = {name: _table(data) for name, data in document.get("ctr_data", {}).items()}
    for entry in info.get("ctrs", []):
        if entry["identifier"] not in tables:
            raise NotAdditiveError("This CatBoost model does not export its target statistics.")
        keys, counts, denominator = tables[entry["identifier"]]
        elements = tuple(_element(element, info) for element in entry["elements"])
        names = dict.fromkeys(str(inputs.features[element.feature].name) for element in elements)
        kind = "frequency" if entry["ctr_type"] in _FREQUENCIES else "target rate"
        times_named[name := f"{kind} of {' × '.join(names)}"] += 1
        name += f" ({times_named[name]})" * (times_named[name] > 1)
        statistics.append(Statistic(name, elements, keys, _values(entry, counts, denominator)))
    return statistics


def label_hashes(statistic: Statistic) -> list[int]:
    """The labels that a statistic of one category knows. Its keys are their hashes times an odd
    number, which can be undone."""
    undone = statistic.keys * np.uint64(pow(MULTIPLIER**2, -1, 2**64))
    return sorted(undone.astype(np.uint32).tolist())


def _table(data: Json) -> tuple[Array, Array, int]:
    """Ascending keys, their (keys + 1, classes) counts that end in zeros, and the rows in all."""
    stride, flat = data["hash_stride"], data["hash_map"]
    keys = np.array(list(map(int, flat[::stride])), dtype=np.uint64)
    counts = np.array([flat[i::stride] for i in range(1, stride)], dtype=float).T
    order = np.argsort(keys)[: np.count_nonzero(keys != _EMPTY)]
    return (
        keys[order],
        np.vstack([counts[order], np.zeros(stride - 1)]),
        data["counter_denominator"],
    )


def _element(element: Json, info: Json) -> Element:
    if element["combination_element"] == "float_feature":
        index = element["float_feature_index"]
        entry = next(e for e in info["float_features"] if e["feature_index"] == index)
        bound = float(rounded_input_bound(np.array(element["border"])))
        gap_is_above = entry["nan_value_treatment"] == "AsTrue"
        return Element(entry["flat_feature_index"], bound, gap_is_above=gap_is_above)
    index = element["cat_feature_index"]
    entry = next(e for e in info["categorical_features"] if e["feature_index"] == index)
    label_hash = element["value"] % 2**32 if "value" in element else None
    return Element(entry["flat_feature_index"], label_hash=label_hash)


def _values(entry: Json, counts: Array, denominator: int) -> Array:
    """In float32, as CatBoost computes them."""
    kind, border = entry["ctr_type"], entry["target_border_idx"]
    total = counts.sum(axis=1)
    if kind in _FREQUENCIES:
        good, total = total, np.full(len(counts), denominator)
    elif kind == "Borders":
        good = counts[:, border + 1 :].sum(axis=1)
    elif kind == "Buckets":
        good = counts[:, border]
    elif kind in ("BinarizedTargetMeanValue", "FloatTargetMeanValue"):
        good, total = counts.T
    else:
        raise NotAdditiveError(f"This CatBoost model has the unknown statistic {kind!r}.")
    above, below, shift, scale = (
        np.float32(entry[name])
        for name in ("prior_numerator", "prior_denomerator", "shift", "scale")
    )
    with np.errstate(all="ignore"):
        rate = (good.astype(np.float32) + above) / (total.astype(np.float32) + below)
    return np.asarray(np.nan_to_num((rate + shift) * scale, nan=np.inf), dtype=float)
