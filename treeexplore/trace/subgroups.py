"""Subgroups that recur across trees, whatever the order of the splits that reach them."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from treeexplore.arrays import Array
from treeexplore.trace.rules import Rules
from treeexplore.trace.splits import Splits


class Branches(list[int]):
    """Positions in ``splits`` that each stand for one branch of the split, not for all its rows."""

    def __init__(self, splits: Iterable[int] = (), is_left: Iterable[bool] = ()) -> None:
        super().__init__(splits)
        self.is_left = list(is_left)

    def __eq__(self, other: object) -> bool:
        """The two branches of the same splits are different selections."""
        return super().__eq__(other) is True and self.is_left == getattr(
            other, "is_left", self.is_left
        )

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = None


def recurring_subgroups(
    splits: Splits, rules: Rules, node_rows: list[Array], max_depth: int, top: int
) -> pd.DataFrame:
    """With a table, two nodes are one subgroup if they hold the same rows. Without one, they must
    have the same conditions. ``node_rows`` has the (nodes,) counts to report for each model."""
    frames = []
    for model, member in enumerate(splits.members):
        forest = member.forest
        nodes = np.flatnonzero((forest.depth > 0) & (forest.depth <= max_depth))
        if member.part is None:
            key = np.array([rules.path_text(model, node) for node in nodes.tolist()])
        else:
            # Sums of random whole numbers are exact, and all but never equal for other rows.
            n_rows = member.part.table.n_rows
            marks = np.random.default_rng(0).integers(1, 2**52 // n_rows, n_rows).astype(float)
            key = member.rows_at_nodes(weights=marks)[nodes]
            divides = (key > 0) & (key < marks.sum())
            nodes, key = nodes[divides], key[divides]
        frame = {"key": key, "model": model, "node": nodes, "rows": node_rows[model][nodes]}
        frames.append(
            pd.DataFrame({**frame, "tree": forest.tree[nodes], "depth": forest.depth[nodes]})
        )
    found = (
        pd.concat(frames)
        .sort_values("depth", kind="stable")
        .drop_duplicates(["key", "model", "tree"])
    )
    groups = found.groupby("key", sort=False)
    ranked = groups.agg(trees=("tree", "size"), rows=("rows", "mean")).query("trees > 1")
    ranked = ranked.sort_values(["trees", "rows"], ascending=False).head(top)
    records = []
    for key, trees, rows in ranked.itertuples():
        places = groups.get_group(key)[["model", "node"]].to_numpy().tolist()
        text = rules.path_text(*places[0])  # by the shortest path
        routes = {_route(splits, model, node) for model, node in places}
        branches = Branches()
        for model, node in places:
            above, is_left = next(splits.members[model].forest.path(node))
            branches.append(splits.number(model, above))
            branches.is_left.append(is_left)
        records.append((text, trees, len(routes), round(rows), branches))
    return pd.DataFrame(records, columns=["subgroup", "trees", "routes", "rows", "splits"])


def _route(splits: Splits, model: int, node: int) -> tuple[int, ...]:
    """The features on the way to a node, in order."""
    path = splits.members[model].forest.path(node)
    return tuple(int(splits.feature[splits.number(model, split)]) for split, _ in path)
