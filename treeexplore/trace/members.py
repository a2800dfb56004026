"""The models of a trace plot, each with its own view of the table if there is one."""

from collections.abc import Hashable, Mapping
from functools import cached_property
from typing import Any

from treeexplore.adapters import open_model
from treeexplore.arrays import Array
from treeexplore.compute.evaluator import Part
from treeexplore.compute.opening import make_evaluator
from treeexplore.compute.shortcircuit import Shortcircuit
from treeexplore.compute.sources import LocalSource, Source
from treeexplore.data.profile import Profile
from treeexplore.data.table import Table
from treeexplore.errors import InputError
from treeexplore.model.binding import Binding
from treeexplore.model.forest import Forest
from treeexplore.model.gain import node_means, split_gain


class Member:
    def __init__(self, name: Hashable, evaluator: Shortcircuit, source: Source | None) -> None:
        self.name, self.evaluator, self.source = name, evaluator, source
        self.part = None if source is None else source.head
        self.forest, self.binding = evaluator.forest, evaluator.binding

    @cached_property
    def means(self) -> Array:
        return node_means(self.forest)

    @cached_property
    def importance(self) -> Array:
        return split_gain(self.forest, len(self.forest.features))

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
