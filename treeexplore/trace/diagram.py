"""One tree as a conventional node-link diagram, cut down to what a screen can show."""

from typing import Any

import numpy as np

from treeexplore.arrays import Array
from treeexplore.data.column import show
from treeexplore.trace.rules import path_text, side_text
from treeexplore.trace.splits import Splits

MAX_OPEN_SPLITS = 12  # besides the path


def tree_diagram(splits: Splits, split: int, rows: Array) -> dict[str, Any]:
    """The path to a split, and the busiest branches off it. ``rows`` is (nodes,).

    Nodes come parents first. ``x`` counts end nodes from the left, and the left branch is "yes".
    """
    member, target = splits.locate(split)
    forest, model = member.forest, int(splits.model[split])
    path = {target, *(node for node, _ in forest.path(target))}
    opened = set(path)
    for _ in range(MAX_OPEN_SPLITS):
        closed = {
            int(c) for node in opened for c in forest.children[node] if forest.feature[c] >= 0
        }
        opened |= set(sorted(closed - opened, key=lambda node: (-rows[node], node))[:1])

    order, stack = [], [int(forest.starts[forest.tree[target]])]
    while stack:
        order.append(node := stack.pop())
        stack += forest.children[node, ::-1].tolist() if node in opened else []
    x = {node: float(i) for i, node in enumerate(node for node in order if node not in opened)}
    for node in reversed(order):
        x.setdefault(node, float(np.mean([x.get(child, 0) for child in forest.children[node]])))
    number = {node: i for i, node in enumerate(order)}

    def describe(node: int) -> dict[str, Any]:
        is_split = forest.feature[node] >= 0
        return {
            "x": x[node],
            "depth": int(forest.depth[node]),
            "parent": number.get(int(forest.parent[node]), -1),
            "text": side_text(member, node, True) if is_split else _leaf_text(member, node),
            "rows": float(rows[node]),
            "split": splits.number(model, node) if is_split else -1,
            "closed": bool(is_split and node not in opened),
            "marked": node in path,
        }

    owner = f" of model {member.name}" * (len(splits.members) > 1)
    title = f"Tree {forest.tree[target]}{owner}, node {forest.node_id[target]}: "
    title += path_text(member, target)
    return {"title": title, "nodes": list(map(describe, order))}


def _leaf_text(member: Any, node: int) -> str:
    forest = member.forest
    value = forest.value[node] * (1 if forest.is_boosted else forest.n_trees)
    if len(value) > 1 and forest.is_classifier:
        return show(forest.outputs[int(value.argmax())])
    return ", ".join(f"{v:+.3g}" if forest.is_boosted else f"{v:.4g}" for v in value)
