"""Subgroups that recur across trees, whatever the order of the splits that reach them."""

import numpy as np
import pandas as pd

from treeexplore.trace.rules import path_text
from treeexplore.trace.splits import Splits


def recurring_subgroups(splits: Splits, max_depth: int, top: int) -> pd.DataFrame:
    """With a table, two nodes are one subgroup if they hold the same rows. Without one, they must
    have the same conditions. ``splits`` lists the splits whose branches lead to the subgroup."""
    frames = []
    for model, member in enumerate(splits.members):
        forest = member.forest
        nodes = np.flatnonzero((forest.depth > 0) & (forest.depth <= max_depth))
        if member.part is None:
            key, rows = (
                np.array([path_text(member, node) for node in nodes.tolist()]),
                forest.cover[nodes],
            )
        else:
            # Sums of random whole numbers are exact, and all but never equal for other rows.
            n_rows = member.part.table.n_rows
            marks = np.random.default_rng(0).integers(1, 2**52 // n_rows, n_rows).astype(float)
            key, rows = member.rows_at_nodes(weights=marks)[nodes], member.rows_at_nodes()[nodes]
            divides = (rows > 0) & (rows < n_rows)
            nodes, key, rows = nodes[divides], key[divides], rows[divides]
        frame = {"key": key, "model": model, "node": nodes, "rows": rows}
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
        text = path_text(splits.members[places[0][0]], places[0][1])  # by the shortest path
        routes = {_route(splits, model, node) for model, node in places}
        above = [splits.number(m, splits.members[m].forest.parent[node]) for m, node in places]
        records.append((text, trees, len(routes), round(rows), above))
    return pd.DataFrame(records, columns=["subgroup", "trees", "routes", "rows", "splits"])


def _route(splits: Splits, model: int, node: int) -> tuple[int, ...]:
    """The features on the way to a node, in order."""
    path = splits.members[model].forest.path(node)
    return tuple(int(splits.feature[splits.number(model, split)]) for split, _ in path)
