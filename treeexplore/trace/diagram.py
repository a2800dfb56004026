"""One tree as a conventional node-link diagram, cut down to what a screen can show."""

from typing import Any

import numpy as np

from treeexplore.arrays import Array
from treeexplore.data.column import show
from treeexplore.trace.colours import plain_number
from treeexplore.trace.members import Member
from treeexplore.trace.rules import Rules
from treeexplore.trace.splits import Splits

MAX_OPEN_SPLITS = 12  # besides the path


def tree_diagram(
    splits: Splits, rules: Rules, model: int, target: int, rows: Array
) -> dict[str, Any]:
    """The path to a node, and the busiest branches off it. ``rows`` is (nodes,).

    Nodes come parents first. ``x`` counts end nodes from the left, and the left branch is "yes".
    """
    member = splits.members[model]
    forest = member.forest
    path = {target, *(node for node, _ in forest.path(target))}
    opened = {node for node in path if forest.feature[node] >= 0}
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
        split = splits.number(model, node) if is_split else -1
        return {
            "x": x[node],
            "depth": int(forest.depth[node]),
            "parent": number.get(int(forest.parent[node]), -1),
            "text": rules.text(rules.of_split[split], rules.side(split, True))
            if is_split
            else _leaf_text(member, node),
            "rows": float(rows[node]),
            "split": split,
            "closed": bool(is_split and node not in opened),
            "marked": node in path,
        }

    owner = f" of model {member.name}" * (len(splits.members) > 1)
    title = f"Tree {forest.tree[target]}{owner}, node {forest.node_id[target]}: "
    title += rules.path_text(model, target)
    return {"title": title, "nodes": list(map(describe, order))}


def _leaf_text(member: Member, node: int) -> str:
    forest = member.forest
    if (slopes := forest.slopes) is not None and not np.isnan(slopes.slope[node]).all():
        return _linear_text(member, node)
    value = forest.value[node] * (1 if forest.is_boosted else forest.n_trees)
    if len(value) > 1 and forest.is_classifier:
        return show(forest.outputs[int(value.argmax())])
    return ", ".join(plain_number(v, signed=forest.is_boosted) for v in value)


def _linear_text(member: Member, node: int) -> str:
    forest, slopes = member.forest, member.forest.slopes
    assert slopes is not None
    terms = [plain_number(slopes.constant[node], signed=True)]
    for column, slope in zip(slopes.columns.tolist(), slopes.slope[node].tolist(), strict=True):
        if not np.isnan(slope):
            name = forest.derived.names[column] if forest.derived else member.binding.title(column)
            terms.append(f"{'−' if slope < 0 else '+'} {plain_number(abs(slope))} × {name}")
    fallback = plain_number(forest.value[node, 0], signed=True)
    return f"{' '.join(terms)}, or {fallback} with a gap"
