"""The splits of a forest that test a column derived from the user's, and not one of their own."""

from collections.abc import Mapping
from dataclasses import dataclass

from treeexplore.arrays import Array
from treeexplore.model.steps import Steps


@dataclass(frozen=True)
class Mixed:
    """A derived column that is not a function of one raw feature. In the node table it counts as
    a feature of its own, numbered after the raw ones."""

    name: str
    sources: frozenset[int]  # raw features


@dataclass(frozen=True, eq=False)
class Derived:
    """Their rules, in the final model's units."""

    steps: Steps
    column: Array  # (nodes,) the model column that the node tests, or -1
    threshold: Array  # (nodes,)
    missing_left: Array  # (nodes,)
    category_set: Array  # (nodes,)
    # For each raw feature that goes through the steps, the values at which a split changes sides.
    cuts: Mapping[int, Array]
    irregular: frozenset[int] = frozenset()  # raw features that may have other cuts too
    mixed: tuple[Mixed, ...] = ()
    guessed: frozenset[int] = frozenset()  # raw features whose columns were found by trial
    names: tuple[str, ...] = ()  # of the model columns
