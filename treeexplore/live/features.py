"""The features of a dashboard's models, each with one grid that they all share."""

from collections.abc import Hashable, Sequence
from functools import cache

from treeexplore.analyses.shared_grids import shared_grid, shared_order
from treeexplore.analyses.study import Study
from treeexplore.charts.ruler import Ruler


class Features:
    """Numbered as in the first model. Those that only other models have come after."""

    def __init__(self, studies: Sequence[Study]) -> None:
        self._studies = studies
        bindings = [study.binding for study in studies]
        titles = {b.names[f]: b.title(f) for b in bindings for f in range(len(b.features))}
        self.names, self.titles = list(titles), list(titles.values())
        self._number = {name: feature for feature, name in enumerate(self.names)}
        self.order = [self._number[name] for name in shared_order(studies)]
        self.ruler = cache(self._ruler)

    def number(self, name: Hashable) -> int:
        """Raises if no model has this feature."""
        bindings = [study.binding for study in self._studies]
        binding = next((b for b in bindings if b.find(name) is not None), bindings[0])
        return self._number[binding.names[binding.feature(name)]]

    def _ruler(self, feature: int) -> Ruler:
        """On the default grid, which has every step and category of every model."""
        (axis,) = shared_grid(self._studies, [self.names[feature]])
        return Ruler.of(axis)
