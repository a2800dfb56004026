"""Weighted means of whole models, as one NodeTable."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from treeexplore.arrays import Array, offsets
from treeexplore.errors import NotAdditiveError
from treeexplore.model.features import Feature, Inputs
from treeexplore.model.node_table import NodeTable
from treeexplore.model.nodes import build_nodes, stack_sets


def weighted_mean(members: Sequence[NodeTable], weights: Array, names: Inputs) -> NodeTable:
    if not all(member.link.is_identity for member in members):
        raise NotAdditiveError(
            "This model averages members after each has applied a link of its own, "
            "such as a booster's sigmoid."
        )
    if any(member.derived or member.slopes or member.inputs.label_lists for member in members):
        raise NotAdditiveError("A member of this model prepares its columns in its own way.")
    shares = weights / weights.sum()
    features = tuple(
        replace(_merge([member.features[i] for member in members]), name=feature.name)
        for i, feature in enumerate(names.features)
    )
    width = max(member.value.shape[1] for member in members)
    first_set = offsets([len(member.sets) for member in members])
    local = [np.where(m.children < 0, -1, m.children - m.starts[m.tree][:, None]) for m in members]
    if any(member.value.shape[1] != width for member in members):
        raise NotAdditiveError("The members of this model have leaves of different widths.")
    left, right = np.concatenate(local).T
    nodes = build_nodes(
        sizes=np.concatenate([np.diff(member.starts) for member in members]),
        left=left,
        right=right,
        value=np.concatenate([m.value * s for m, s in zip(members, shares, strict=True)]),
        n_features=len(features),
        category_set=np.concatenate(
            [
                np.where(member.category_set < 0, -1, member.category_set + first)
                for member, first in zip(members, first_set, strict=False)
            ]
        ),
        sets=stack_sets(*(member.sets for member in members)),
        **{
            name: np.concatenate([getattr(member, name) for member in members])
            for name in ("feature", "threshold", "missing_left", "cover", "tree_output")
        },
    )
    return NodeTable(
        **nodes.node_arrays(),
        inputs=replace(names, features=features),
        intercept=shares @ np.array([member.intercept for member in members]),
        outputs=members[0].outputs,
        is_classifier=members[0].is_classifier,
        is_boosted=any(member.is_boosted for member in members),
    )


def _merge(views: Sequence[Feature]) -> Feature:
    """One feature as all the members read it; it accepts only what they all accept."""
    merged = [
        replace(
            view,
            name=None,
            accepts_missing=all(view.accepts_missing for view in views),
            accepts_huge=all(view.accepts_huge for view in views),
        )
        for view in views
    ]
    if any(view != merged[0] for view in merged):
        raise NotAdditiveError(f"The members of this model read {views[0].name!r} differently.")
    return merged[0]
