"""One of a dashboard's models, addressed by the dashboard's own numbering of the features."""

from collections.abc import Hashable, Sequence

import numpy as np

from treeexplore.analyses.study import Study
from treeexplore.arrays import Array
from treeexplore.compute.evaluator import Part, Request
from treeexplore.compute.grids import GridAxis
from treeexplore.live.features import Features
from treeexplore.model.node_table import Output


class Model:
    def __init__(
        self, name: Hashable, study: Study, place: int, features: Features, budget: int
    ) -> None:
        """``place`` counts the models, and ``budget`` is this one's share of the cache in bytes."""
        self.name, self.study, self.place, self.budget = name, study, place, budget
        self.evaluator, self.part, self._features = study.evaluator, study.source.head, features
        number = {name: own for own, name in enumerate(study.binding.names)}
        self.own = {f: number[name] for f, name in enumerate(features.names) if name in number}

    def among(self, features: Sequence[int]) -> list[int]:
        """Those that this model has."""
        return [feature for feature in features if feature in self.own]

    def axis(self, feature: int) -> GridAxis:
        return self._features.ruler(feature).axis

    def request(self, features: Sequence[int], output: Output) -> Request:
        axes = {self.own[feature]: self.axis(feature) for feature in features}
        return Request(tuple((own,) for own in axes), axes, output)

    def curve_bytes(self, features: Sequence[int]) -> int:
        """The size of one set of these features' curves."""
        n_points = sum(len(self.axis(feature)) for feature in self.among(features))
        return 8 * len(self.evaluator.outputs) * n_points

    def row_curves(self, part: Part, feature: int, output: Output) -> list[Array]:
        """A job's one value: (outputs, points, rows)."""
        rows = np.arange(part.table.n_rows)
        curves = self.evaluator.ice(part, self.request([feature], output), rows)
        return [np.ascontiguousarray(curves.transpose(0, 2, 1))]
