"""The models of a trace plot, each with its own view of the table if there is one."""

from collections.abc import Hashable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from treeexplore.adapters import open_model
from treeexplore.adapters.base import Adapter
from treeexplore.analyses.shared_grids import shared_order
from treeexplore.analyses.study import Study
from treeexplore.arrays import Array
from treeexplore.compute.evaluator import Part
from treeexplore.compute.opening import make_evaluator
from treeexplore.compute.shortcircuit import Shortcircuit
from treeexplore.compute.sources import LocalSource, Source
from treeexplore.data.table import Table
from treeexplore.errors import InputError, NotAdditiveError
from treeexplore.model.binding import Binding
from treeexplore.model.gain import node_means
from treeexplore.model.node_table import NodeTable
from treeexplore.trace.columns import SplitColumns


class Member:
    """One node table. Most models are one; a calibrated or stacked ``model`` has several."""

    def __init__(
        self, name: Hashable, evaluator: Shortcircuit, source: Source | None, model: Hashable = None
    ) -> None:
        self.name, self.model = name, name if model is None else model
        self.evaluator, self.source = evaluator, source  # the source is the whole model's
        self.part = None if source is None else source.head
        self.forest, self.binding = evaluator.forest, evaluator.binding

    @cached_property
    def columns(self) -> SplitColumns:
        return SplitColumns(self.forest, self.binding, self.part.table if self.part else None)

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
        """The same forest without the rows whose weight is zero."""
        if self.part is None or self.part.weights is None or self.part.weights.all():
            return self
        member = Member(self.name, self.evaluator, self.source, self.model)
        member.part = self.part.take(np.flatnonzero(self.part.weights))
        return member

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


def members_of(sources: Mapping[Hashable, Source]) -> list[Member]:
    """Of models that are open on their rows. One on the naive path has none."""
    return [
        Member(name, evaluator, source, model)
        for model, source in sources.items()
        for name, evaluator in _named(model, source.evaluator.members(), len(sources))
    ]


def read_members(models: Any, X: Any, *, allow_pickle: bool = False) -> list[Member]:
    """From one model, or a list or dict of them."""
    if not isinstance(models, Mapping):
        models = dict(enumerate(models if isinstance(models, list | tuple) else [models]))
    if not models:
        raise InputError("A trace plot needs at least one model.")
    opened = {name: open_model(model, allow_pickle=allow_pickle) for name, model in models.items()}
    if X is None:
        return [
            Member(name, Shortcircuit(forest, Binding.without_table(forest.inputs)), None, model)
            for model, one in opened.items()
            for name, forest in _named(model, _forests(one), len(opened))
        ]
    sources, tables = dict[Hashable, Source](), dict[bool, Table]()
    for name, one in opened.items():
        if (one.absent == 0) not in tables:
            tables[one.absent == 0] = Table(X, absent=one.absent)
        part = Part(tables[one.absent == 0], None)
        sources[name] = LocalSource(make_evaluator(one, part, or_naive=False), part)
    return members_of(sources)


def importance_order(members: list[Member]) -> list[Hashable]:
    """The features' names in the order of every other view. Empty without a table."""
    studies, known = [], set[Hashable]()
    for member in members:  # of a hundred refits, only the first has anything to add
        if member.source is not None and not known.issuperset(member.binding.names):
            studies.append(Study(member.source))
            known.update(member.binding.names)
    return shared_order(studies)


def _forests(opened: NodeTable | Adapter) -> dict[Hashable, NodeTable]:
    if isinstance(opened, NodeTable):
        return {0: opened}
    try:
        return {0: opened.forest()}
    except NotAdditiveError:
        if (combination := opened.combination()) is None:
            raise
    found = [(m.adapter.name, f) for m in combination.members for f in _forests(m.adapter).values()]
    return {f"{name} {i}": forest for i, (name, forest) in enumerate(found, 1)}


def _named(
    model: Hashable, parts: Mapping[Hashable, Any], n_models: int
) -> list[tuple[Hashable, Any]]:
    """A model's only forest has the model's name, and an only model's forests have their own."""
    return [
        (model if len(parts) == 1 else name if n_models == 1 else f"{model}: {name}", part)
        for name, part in parts.items()
    ]
