"""Splits and paths in words."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from treeexplore.arrays import Array
from treeexplore.data.column import is_number, show
from treeexplore.data.wording import describe_condition
from treeexplore.trace.members import Member


def category_labels(member: Member, feature: int) -> list[Hashable] | None:
    """The categories that a feature's splits divide, or None for a numeric feature."""
    forest, view = member.forest, member.binding.features[feature]
    if view.hashes is not None:
        labels = view.labels or [None] * len(view.hashes)
        return [f"#{h}" if x is None else x for x, h in zip(labels, view.hashes, strict=True)]
    if view.labels is not None:
        return list(view.labels)
    if not view.categorical:
        return None
    listed = forest.listed_codes(feature, view.n_codes).tolist()
    return list(range(view.n_codes)) if view.n_codes <= 2 * len(listed) + 8 else listed


def goes_left(member: Member, feature: int, nodes: Array, labels: list[Hashable]) -> Array:
    """(nodes, labels) for splits on one feature. The labels may come from other models too."""
    forest, view = member.forest, member.binding.features[feature]
    if view.labels is not None or view.hashes is not None:
        own = {label: code for code, label in enumerate(category_labels(member, feature) or ())}
        numbers = np.array([own.get(label, np.nan) for label in labels], dtype=float)
    else:
        numbers = np.array([x if is_number(x) else np.nan for x in labels], dtype=float)
    if not view.categorical:
        return np.asarray(numbers <= forest.threshold[nodes, None])
    codes = np.where((numbers >= 0) & (numbers < view.n_codes), numbers, view.n_codes)
    return forest.left_codes(nodes, view.n_codes)[:, codes.astype(np.intp)]


def side_text(member: Member, split: int, left: bool) -> str:
    """The condition for taking one branch of a split."""
    return " and ".join(_conditions(member, [(split, left)]).values())


def path_text(member: Member, node: int) -> str:
    """The conditions for reaching a node, one a feature, in no order that the path chose."""
    conditions = _conditions(member, list(member.forest.path(node)))
    return " and ".join(sorted(conditions.values())) or "all rows"


def _conditions(member: Member, path: list[tuple[int, bool]]) -> dict[int, str]:
    forest, by_feature = member.forest, dict[int, list[tuple[int, bool]]]()
    for split, left in path:
        by_feature.setdefault(int(forest.feature[split]), []).append((split, left))
    return {feature: _condition(member, feature, edges) for feature, edges in by_feature.items()}


def _condition(member: Member, feature: int, edges: list[tuple[int, bool]]) -> str:
    forest, name = member.forest, member.binding.title(feature)
    nodes, left = (np.array(part) for part in zip(*edges, strict=True))
    takes_gaps = bool((forest.missing_left[nodes] == left).all())
    gaps: list[Any] = [None] * (takes_gaps and member.has_gaps(feature))
    if (labels := category_labels(member, feature)) is not None:
        inside = (goes_left(member, feature, nodes, labels) == left[:, None]).all(axis=0)
        if inside.sum() > max(5, len(labels) / 2) or not inside.any():
            others = [labels[i] for i in np.flatnonzero(~inside)]
            return f"not ({describe_condition(name, others)})"
        return describe_condition(name, [labels[i] for i in np.flatnonzero(inside)] + gaps)
    threshold = forest.threshold[nodes]
    if np.isnan(threshold).any():
        return f"a function of {name} is {'low' if left[0] else 'high'}"
    low, high = threshold[~left].max(initial=-np.inf), threshold[left].min(initial=np.inf)
    if low >= 1e30 or high <= -1e30:
        return f"{name} is missing"
    text = f"{name} ≤ {show(high)}" if high < 1e30 else f"{name} is present"
    if low > -1e30:
        text = f"{show(low)} < {text}" if high < 1e30 else f"{name} > {show(low)}"
    return f"({text} or missing)" if gaps else text
