"""The models of a trace plot, each with its own view of the table if there is one."""

from collections.abc import Hashable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from treeexplore.adapters import open_model
from treeexplore.arrays import Array
from treeexplore.data.profile import Profile
from treeexplore.data.table import Table
from treeexplore.engine.rows import Rows
from treeexplore.engine.totals import Counter
from treeexplore.errors import InputError
from treeexplore.model.binding import Binding
from treeexplore.model.forest import Forest
from treeexplore.summaries.evaluator import Part
from treeexplore.summaries.shortcircuit import Shortcircuit
from treeexplore.summaries.sources import LocalSource, Source
from treeexplore.summaries.study import make_evaluator


class Member:
    def __init__(self, name: Hashable, evaluator: Shortcircuit, source: Source | None) -> None:
        self.name, self.evaluator, self.source = name, evaluator, source
        self.part = None if source is None else source.head
        self.forest, self.binding = evaluator.forest, evaluator.binding

    @cached_property
    def means(self) -> Array:
        """(nodes, width) the mean of the leaves below each node, by training weight."""
        totals = self.forest.sum_below(self.forest.value * self._weight[:, None])
        means: Array = totals / self._weight_below[:, None]
        return means

    @cached_property
    def importance(self) -> Array:
        """(features,) the share of the variance between leaves that each feature's splits make."""
        forest = self.forest
        splits = np.flatnonzero(forest.feature >= 0)
        left, right = forest.children.take(splits, axis=0).T
        weight = self._weight_below
        gain = ((self.means[left] - self.means[right]) ** 2).sum(axis=1)
        gain *= (
            weight[left]
            * weight[right]
            / weight[splits]
            / weight[forest.starts[forest.tree[splits]]]
        )
        totals = np.bincount(forest.feature[splits], gain, len(forest.features))
        return totals / (float(totals.sum()) or 1.0)

    @property
    def by_importance(self) -> list[int]:
        return np.argsort(-self.importance, kind="stable").tolist()  # type: ignore[no-any-return]

    def profile(self, feature: int) -> Profile | None:
        if self.source is None:
            return None
        return self.source.profiles([self.binding.positions[feature]])[0]

    def has_gaps(self, feature: int) -> bool:
        profile = self.profile(feature)
        return profile is not None and profile.missing > 0

    def rows_at_nodes(self, rows: Array | None = None, weights: Array | None = None) -> Array:
        """(nodes,) how many of the table's rows, or how much of these weights, reach each node."""
        assert self.part is not None
        coded = self.evaluator.coded(self.part)
        if rows is not None or weights is not None or coded.weights is not None:
            coded = Rows(
                coded.ensemble, coded.codes if rows is None else coded.codes[:, rows], weights
            )
        counter, at_leaves = Counter(coded.ensemble, [()], None), np.zeros(self.forest.n_nodes)
        for nodes, counts in counter.counts_by_node(coded):
            at_leaves[nodes] += counts
        return self.forest.sum_below(at_leaves)

    def reaching(self, node: int) -> Array:
        """(rows,) the mask of the table's rows that reach a node."""
        if self.part is None:
            raise InputError("This trace plot has no table. Pass X to get a split's rows.")
        coded = self.evaluator.coded(self.part)
        return coded.ensemble.trees.reaches(node, coded.codes)

    @cached_property
    def _weight(self) -> Array:
        return np.where(self.forest.cover > 0, self.forest.cover, 1e-6)

    @cached_property
    def _weight_below(self) -> Array:
        return self.forest.sum_below(self._weight)


def read_members(models: Any, X: Any, *, allow_pickle: bool = False) -> list[Member]:
    """From one model, or a list or dict of them."""
    if not isinstance(models, Mapping):
        models = dict(enumerate(models if isinstance(models, list | tuple) else [models]))
    if not models:
        raise InputError("A trace plot needs at least one model.")
    members, tables = [], dict[bool, Table]()
    for name, model in models.items():
        opened = open_model(model, allow_pickle=allow_pickle)
        if X is None:
            forest = opened if isinstance(opened, Forest) else opened.forest()
            members.append(
                Member(name, Shortcircuit(forest, Binding.without_table(forest.inputs)), None)
            )
            continue
        absent = opened.absent
        if (absent == 0) not in tables:
            tables[absent == 0] = Table(X, absent=absent)
        part = Part(tables[absent == 0], None)
        evaluator = make_evaluator(opened, part, or_naive=False)
        assert isinstance(evaluator, Shortcircuit)
        members.append(Member(name, evaluator, LocalSource(evaluator, part)))
    return members
