"""Reads the plain arrays that ``Forest.from_arrays`` is given."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from treeexplore.arrays import Array, runs
from treeexplore.errors import ModelError, suggestion
from treeexplore.model.features import Feature, Inputs
from treeexplore.model.nodes import Nodes, build_nodes, check_size, pack_sets
from treeexplore.model.slopes import Slopes


def nodes_from_arrays(
    whole: Mapping[str, Any],
    other: Mapping[str, Any],
    value: Any,
    names: int | Sequence[Hashable],
    categories: Mapping[Hashable, Sequence[Hashable]],
    left_labels: Mapping[int, Sequence[Hashable]],
) -> tuple[Nodes, Inputs]:
    """``whole`` and ``other`` hold the per-node arguments that are and are not integers."""
    n = np.size(whole["tree"])
    check_size(n)
    arrays = {name: _per_node(name, given, n) for name, given in {**whole, **other}.items()}
    for name in whole:
        numbers = np.nan_to_num(arrays[name], nan=-1).clip(-1, 2**62)
        if (numbers % 1).any():
            raise ModelError(f"{name} must hold whole numbers.")
        arrays[name] = numbers.astype(np.intp)
    tree = arrays.pop("tree")
    first, sizes = runs(tree)
    if len(np.unique(tree[first])) < len(first):
        raise ModelError("The nodes of each tree must be listed together, root first.")

    named = not isinstance(names, int)
    names = list(range(names) if isinstance(names, int) else names)
    if len(set(names)) < len(names):
        raise ModelError("The names in features must be distinct.")
    if unknown := [name for name in categories if name not in names]:
        hint = suggestion(unknown[0], names)
        raise ModelError(f"categories has the unknown feature {unknown[0]!r}. {hint}")
    features = tuple(
        Feature(name, True, len(categories[name]), tuple(categories[name]))
        if name in categories
        else Feature(name)
        for name in names
    )

    category_set, members = np.full(n, -1), []
    for row, (node, labels) in enumerate(left_labels.items()):
        if not (0 <= node < n and 0 <= arrays["feature"][node] < len(features)):
            raise ModelError(f"left_labels has the entry {node}, which is not a split.")
        codes = features[arrays["feature"][node]].label_codes(list(labels))
        if (codes < 0).any():
            raise ModelError(f"left_labels[{node}] has a label that categories does not list.")
        category_set[node] = row
        members += [(row, code) for code in codes]
    n_bits = 1 + max((feature.n_codes for feature in features), default=0)
    owner, code = np.array(members, dtype=np.intp).reshape(-1, 2).T
    nodes = build_nodes(
        sizes=sizes,
        value=_per_node("value", value, n, np.shape(value)[1:2]),
        n_features=len(features),
        category_set=category_set,
        sets=pack_sets(len(left_labels), n_bits, owner, code),
        **arrays,
    )
    return nodes, Inputs(features, named)


def slopes_from_arrays(given: Any, tree: Any, nodes: Nodes, inputs: Inputs) -> Slopes | None:
    """``given`` is (nodes, features), for the nodes as ``tree`` lists them."""
    slope = _per_node("slopes", given, np.size(tree), (len(inputs.features),))
    slope = slope[runs(np.asarray(tree))[0][nodes.tree] + nodes.node_id]
    slope = np.where(nodes.feature[:, None] < 0, slope, 0)
    columns = np.flatnonzero(slope.any(axis=0))
    if not np.isfinite(slope).all() or nodes.value.shape[1] > 1:
        raise ModelError("slopes must be finite, and each leaf must have a single value.")
    if labelled := [inputs.features[c].name for c in columns if inputs.features[c].categorical]:
        raise ModelError(f"The categorical feature {labelled[0]!r} cannot have a slope.")
    slope = np.where(slope == 0, np.nan, slope)[:, columns]
    return Slopes(columns, nodes.value[:, 0], slope) if len(columns) else None


def _per_node(name: str, given: Any, n: int, rest: tuple[int, ...] = ()) -> Array:
    try:
        array = np.asarray(given, dtype=float)
    except (TypeError, ValueError) as error:
        raise ModelError(f"{name} must hold numbers.") from error
    if array.ndim and array.shape != (n, *rest):
        raise ModelError(f"{name} has shape {array.shape}, but tree lists {n} nodes.")
    return np.broadcast_to(array, (n, *rest))
