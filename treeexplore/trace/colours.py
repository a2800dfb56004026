"""What an edge's colour can stand for."""

import itertools
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from treeexplore.arrays import Array
from treeexplore.charts.palettes import CATEGORICAL, SEQUENTIAL
from treeexplore.data.column import show
from treeexplore.trace.members import Member
from treeexplore.trace.splits import Splits


class Colouring(NamedTuple):
    title: str
    entry: Array  # (n,) each drawn split's entry in the legend
    names: list[str]
    colours: list[str]


def colourings(splits: Splits) -> list[str]:
    options = ["none"]
    options += ["class"] * all(member.forest.is_classifier for member in splits.members)
    options += ["value", "round"]
    return options + ["model"] * (len(splits.members) > 1)


def usual_colouring(splits: Splits) -> str:
    """A single score's trees favour either class in turn, so that colour would only be noise."""
    if 1 < len(splits.members) <= 6:
        return "model"
    forests = [member.forest for member in splits.members]
    tells = all(f.is_classifier and (len(f.outputs) > 1 or not f.is_boosted) for f in forests)
    return "class" if tells else "none"


def classes(splits: Splits) -> list[Hashable]:
    return list(dict.fromkeys(label for m in splits.members for label in _own_classes(m)))


def majority_class(splits: Splits) -> Array:
    """(splits,) positions in ``classes``: the commonest class below each split or, for a booster,
    the class that its tree, or that part of it, argues for."""
    number, found = {label: i for i, label in enumerate(classes(splits))}, []
    for member in splits.members:
        forest, means = member.forest, member.means
        if len(forest.outputs) == 1 and forest.is_classifier:
            own = (means[:, 0] > (0 if forest.is_boosted else 0.5 / forest.n_trees)).astype(int)
        else:
            own = forest.tree_output[forest.tree] + means.argmax(axis=1)
        found.append(np.array([number[label] for label in _own_classes(member)])[own])
    return splits.gather(found)


def colour(splits: Splits, drawn: Array, by: str, output: Hashable | None) -> Colouring:
    members = splits.members
    if by == "class":
        is_boosted = any(member.forest.is_boosted for member in members)
        title = "class favoured" if is_boosted else "majority class"
        return _named(title, majority_class(splits)[drawn], classes(splits))
    if by == "model":
        return _named("model", splits.model[drawn], [member.name for member in members])
    if by == "round":
        rounds = splits.gather([_rounds(member) for member in members])[drawn]
        edges = np.linspace(0, rounds.max(initial=0) + 1, len(SEQUENTIAL) + 1)
        return _ranged("round", rounds, np.unique(edges.round()))
    if by == "value":
        values = splits.gather([_values(member, output) for member in members])[drawn]
        edges = np.quantile(values if len(values) else 0, np.linspace(0, 1, len(SEQUENTIAL) + 1))
        title = "added to the score" if members[0].forest.is_boosted else "predicted value"
        return _ranged(title, values, np.unique([float(f"{edge:.3g}") for edge in edges]))
    return Colouring("", np.zeros(len(drawn), dtype=int), [], [])


def plain_number(value: float, *, signed: bool = False) -> str:
    """About three digits, with no exponent unless the number is tiny."""
    sign = "+" * signed
    if abs(value) >= 100:
        return f"{value:{sign},.0f}"
    if 0 < abs(value) < 1e-9:
        return f"{value:{sign}.3g}"
    return np.format_float_positional(value, 3, fractional=False, trim="-", sign=signed)


def _own_classes(member: Member) -> list[Hashable]:
    outputs = list(member.forest.outputs)
    if len(outputs) == 1 and member.forest.is_classifier:
        return [False if outputs[0] is True else f"not {outputs[0]}", outputs[0]]
    return outputs


def _rounds(member: Member) -> Array:
    forest = member.forest
    rounds = np.zeros(forest.n_trees, dtype=int)
    for output in np.unique(forest.tree_output):
        rounds[forest.tree_output == output] = np.arange(np.sum(forest.tree_output == output))
    return rounds.take(forest.tree)


def _values(member: Member, output: Hashable | None) -> Array:
    forest, means = member.forest, member.means
    column = forest.outputs.index(output) if output in forest.outputs and means.shape[1] > 1 else 0
    return means[:, column] * (1 if forest.is_boosted else forest.n_trees)


def _named(title: str, entry: Array, names: list[Hashable]) -> Colouring:
    """Past the palette's size, the last colour stands for all the rest."""
    last = len(CATEGORICAL) - 1
    shown = list(map(show, names))
    if len(names) > len(CATEGORICAL):
        shown[last:] = [f"{len(names) - last} others"]
    return Colouring(title, np.minimum(entry, last), shown, list(CATEGORICAL[: len(shown)]))


def _ranged(title: str, values: Array, edges: Array) -> Colouring:
    edges = edges if len(edges) > 1 else np.repeat(edges, 2)
    names = [
        f"{plain_number(low)} to {plain_number(high)}" for low, high in itertools.pairwise(edges)
    ]
    stops = np.linspace(0, len(SEQUENTIAL) - 1, len(names)).round().astype(int)
    entry = np.searchsorted(edges[1:-1], values, "right")
    return Colouring(title, entry, names, [SEQUENTIAL[stop] for stop in stops])
