"""Every split of every model, on one shared set of features."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from treeexplore.arrays import Array, offsets
from treeexplore.data.column import objects
from treeexplore.model.binding import stored_spelling
from treeexplore.model.gain import node_gain
from treeexplore.trace.members import Member


@dataclass(eq=False)
class SharedFeature:
    name: Hashable
    title: str
    views: dict[int, int]  # for each model that has the feature, its number there


class Splits:
    """Parallel (splits,) arrays, by model, tree and node."""

    def __init__(self, members: list[Member]) -> None:
        self.members = members
        self.features, shared_number = _share_features(members)
        nodes = [np.flatnonzero(member.forest.feature >= 0) for member in members]
        self.first = offsets([len(own) for own in nodes])  # (models + 1,)
        self.node = np.concatenate(nodes)  # a row of its model's node table
        self.model = np.repeat(np.arange(len(members), dtype=np.int32), np.diff(self.first))
        first_tree = offsets([member.forest.n_trees for member in members])
        self.depth = self.gather([member.forest.depth for member in members])
        self.tree = self.gather([member.forest.tree for member in members])  # within its model
        self.any_tree = self.tree + first_tree[self.model]  # among all models
        self.feature = self.gather(
            [number[m.columns.feature] for m, number in zip(members, shared_number, strict=True)]
        )
        parents, sides = [], []
        for member, own, first in zip(members, nodes, self.first, strict=False):
            above = member.forest.parent[own]
            number = np.cumsum(member.forest.feature >= 0) - 1 + first
            parents.append(np.where(above < 0, -1, number[above]))
            sides.append(member.forest.children[above, 0] == own)
        self.parent, self.is_left = np.concatenate(parents), np.concatenate(sides)

    def __len__(self) -> int:
        return len(self.node)

    def gather(self, per_node: list[Array]) -> Array:
        """From one (nodes, ...) array a model."""
        runs = map(slice, self.first[:-1], self.first[1:])
        return np.concatenate([a[self.node[run]] for a, run in zip(per_node, runs, strict=True)])

    def with_ancestors(self, chosen: Array) -> Array:
        """(splits,) a mask widened to the paths that lead to it."""
        kept, new = chosen.copy(), np.flatnonzero(chosen)
        while len(new):
            new = np.unique(self.parent[new])
            new = new[(new >= 0) & ~kept[new]]
            kept[new] = True
        return kept

    def locate(self, split: int) -> tuple[Member, int]:
        return self.members[self.model[split]], int(self.node[split])

    def number(self, model: int, node: int) -> int:
        run = slice(self.first[model], self.first[model + 1])
        return int(run.start + np.searchsorted(self.node[run], node))

    @cached_property
    def gain(self) -> Array:
        """(splits,) each one's share of the variance between leaves. Models count equally."""
        gains = [node_gain(member.forest, member.means) for member in self.members]
        shares = self.gather([gain / (len(gains) * gain.sum() or 1) for gain in gains])
        return shares.clip(min=1e-20)  # a split that weighs nothing would not be drawn

    def in_order(self, names: Sequence[Hashable]) -> list[int]:
        """The features that have splits. Those that are named keep that order; any other, such
        as a derived column, takes the place that its gain would give it."""
        rank = {name: i for i, name in enumerate(names)}
        gain = np.bincount(self.feature, self.gain)
        by_gain = sorted(np.flatnonzero(gain).tolist(), key=lambda f: -gain[f])
        named = [f for f in by_gain if self.features[f].name in rank]
        ranked = iter(sorted(named, key=lambda f: rank[self.features[f].name]))
        return [next(ranked) if self.features[f].name in rank else f for f in by_gain]

    def to_frame(self) -> pd.DataFrame:
        node = self.gather([member.forest.node_id for member in self.members])
        return pd.DataFrame(
            {
                "model": objects(member.name for member in self.members)[self.model],
                "tree": self.tree,
                "node": node,
                "parent": np.where(self.parent < 0, -1, node[self.parent]),
                "depth": self.depth,
                "feature": objects(feature.name for feature in self.features)[self.feature],
                "threshold": self.gather([member.columns.threshold for member in self.members]),
            }
        ).infer_objects()


def _share_features(members: list[Member]) -> tuple[list[SharedFeature], list[Array]]:
    """Raw features match by name, however each library spells it. Derived ones must also have the
    same values, and are otherwise told apart by their model's name."""
    features, number_of, numbers = list[SharedFeature](), dict[Hashable, int](), []
    taken = {name for member in members for name in member.binding.names}
    for model, member in enumerate(members):
        columns, names = member.columns, member.binding.names
        keys: list[Hashable] = list(map(stored_spelling, names))
        keys = keys if len(set(keys)) == len(keys) and member.part is None else list(names)
        derived = range(columns.n_raw, len(columns.names))
        keys += [(columns.names[own], columns.fingerprint(own)) for own in derived]
        for own, key in enumerate(keys):
            if key not in number_of:
                name, title = columns.names[own], columns.title(own)
                if own in derived and name in taken:
                    name = title = f"{title} ({member.name if len(members) > 1 else 'derived'})"
                taken.add(name)
                number_of[key] = len(features)
                features.append(SharedFeature(name, title, {}))
            features[number_of[key]].views[model] = own
        numbers.append(np.array([number_of[key] for key in keys], dtype=np.int32))
    return features, numbers
