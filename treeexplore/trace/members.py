"""The models of a trace plot, each with its own view of the table if there is one."""

from collections.abc import Hashable, Mapping
from copy import copy
from functools import cached_property
from typing import Any

import numpy as np

from treeexplore.adapters import open_model
from treeexplore.analyses.shared_grids import shared_order
from treeexplore.analyses.study import Study
from treeexplore.arrays import Array
from treeexplore.compute.evaluator import Part
from treeexplore.compute.opening import make_evaluator
from treeexplore.compute.shortcircuit import Shortcircuit
from treeexplore.compute.sources import LocalSource, Source
from treeexplore.data.column import Column
from treeexplore.data.table import Table
from treeexplore.errors import InputError
from treeexplore.model.binding import Binding
from treeexplore.model.forest import Forest
from treeexplore.model.gain import node_means


class Member:
    def __init__(self, name: Hashable, evaluator: Shortcircuit, source: Source | None) -> None:
        self.name, self.evaluator, self.source = name, evaluator, source
        self.part = None if source is None else source.head
        self.forest, self.binding = evaluator.forest, evaluator.binding

    @cached_property
    def means(self) -> Array:
        return node_means(self.forest)

    @property
    def rows_title(self) -> str:
        """What ``rows_at_nodes`` counts, as it reads after a number."""
        if self.part is None:
            return "training weight"
        if not isinstance(self.source, LocalSource):
            return f"rows among the first {self.part.table.n_rows:,}"
        return "rows" + " (gaps divided between branches)" * self.binding.divides_missing

    def on_weighted_rows(self) -> "Member":
        """The same model without the rows whose weight is zero."""
        if self.part is None or self.part.weights is None or self.part.weights.all():
            return self
        member = copy(self)
        member.part = self.part.take(np.flatnonzero(self.part.weights))
        return member

    def column(self, feature: int) -> Column | None:
        return None if self.part is None else self.binding.column(self.part.table, feature)

    def compares_raw_values(self, feature: int) -> bool:
        """Whether ``x <= threshold`` is exactly what a split does with the column's values."""
        return self.forest.derived is None and not self.binding.rounds

    def missing_range(self, feature: int) -> tuple[float, float] | None:
        """Numbers that the model reads as missing. A sparse matrix's zeros may be such."""
        drops_zeros = self.binding.is_sparse and np.isnan(self.forest.absent)
        return self.binding.features[feature].missing_range or ((0, 0) if drops_zeros else None)

    def cuts(self, feature: int) -> Array:
        """The values of a numeric feature at about which some split changes sides."""
        return self.forest.coder.cuts(feature)

    def goes_left(self, nodes: Array, rows: Array) -> Array:
        """Where rows of the table go at splits, whether or not they get there. Broadcasts."""
        assert self.part is not None
        return np.asarray(self.evaluator.goes_left(self.part, nodes, rows) > 0.5)

    def rows_at_nodes(self, rows: Array | None = None, weights: Array | None = None) -> Array:
        """(nodes,) how many of the table's rows, or how much of these weights, reach each node.
        Without a table, the training weight."""
        if self.part is None:
            return self.forest.cover
        return self.evaluator.rows_at_nodes(self.part, rows, weights)

    def reaching(self, node: int) -> Array:
        """(rows,) the mask of the table's rows that reach a node."""
        if self.part is None:
            raise InputError("This trace plot has no table. Pass X to get a split's rows.")
        return self.evaluator.reaching(self.part, node)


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


def importance_order(members: list[Member]) -> list[Hashable]:
    """The features' names in the order of every other view. Empty without a table."""
    studies, known = [], set[Hashable]()
    for member in members:  # of a hundred refits, only the first has anything to add
        if member.source is not None and not known.issuperset(member.binding.names):
            studies.append(Study(member.source))
            known.update(member.binding.names)
    return shared_order(studies)
