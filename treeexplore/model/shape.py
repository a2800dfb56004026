"""What a grid needs to know about a model."""

from typing import Protocol

from treeexplore.arrays import Array
from treeexplore.model.binding import Binding


class KnownSteps(Protocol):
    """A ``NodeTable``, or several together."""

    def step_cuts(self, binding: Binding, feature: int) -> Array | None: ...

    def listed_codes(self, feature: int, n_codes: int) -> Array: ...
