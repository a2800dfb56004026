"""A feature's own values in a slice, with those merged that the model cannot tell apart.

A mean over every row's own value is then a weighted sum over a few points, and still exact.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from treeexplore import work
from treeexplore.analyses.slicing import counted_rows
from treeexplore.arrays import Array
from treeexplore.compute.evaluator import Evaluator, Part
from treeexplore.compute.shortcircuit import Shortcircuit
from treeexplore.compute.sources import Source
from treeexplore.data.column import Column
from treeexplore.data.groups import Groups
from treeexplore.data.slices import Where
from treeexplore.model.node_table import FAR

MAX_DISTINCT = 1 << 16  # kept of a feature whose steps are unknown


@dataclass(frozen=True, eq=False)
class OwnValues:
    """Each array is (points,)."""

    steps: Array  # as ``steps_of`` names them
    points: Array  # a value of X on each step, as the user holds it
    weights: Array

    def __len__(self) -> int:
        return len(self.steps)

    @property
    def shares(self) -> Array:
        shares: Array = self.weights / self.weights.sum()
        return shares

    def locate(self, evaluator: Evaluator, part: Part, feature: int, rows: Array) -> Array:
        """(rows,) the point that stands for each of some rows of the slice."""
        return pd.Index(self.steps).get_indexer(pd.Index(steps_of(evaluator, part, feature, rows)))


def own_values(source: Source, features: Sequence[int], where: Where) -> dict[int, OwnValues]:
    """Of the features that have few enough to list, for a slice that has rows."""
    with work.part(0):
        parts = [p for p in source.run([partial(_task, features)], Groups(where)) if p is not None]
    found = {}
    for feature in features:
        if all(feature in part for part in parts):
            pieces = [part[feature] for part in parts]
            found[feature] = _merged(
                np.concatenate([piece.steps for piece in pieces]),
                np.concatenate([piece.points for piece in pieces]),
                np.concatenate([piece.weights for piece in pieces]),
            )
    return found


def _task(
    features: Sequence[int], evaluator: Evaluator, part: Part, groups: Groups
) -> Mapping[int, OwnValues] | None:
    rows, weights = counted_rows(part, groups)
    if not len(rows):
        return None
    if isinstance(evaluator, Shortcircuit):
        evaluator.coded(part)  # once, before the threads ask for it

    def find(feature: int) -> OwnValues:
        own = _merged(steps_of(evaluator, part, feature, rows), rows, weights)
        points = evaluator.binding.column(part.table, feature).take(own.points).to_array()
        return OwnValues(own.steps, points, own.weights)

    found = zip(features, work.in_parallel(find, features, threaded=len(rows) > 4096), strict=True)
    is_bounded = isinstance(evaluator, Shortcircuit)  # by the size of the model
    return {feature: own for feature, own in found if is_bounded or len(own) <= MAX_DISTINCT}


def _merged(steps: Array, points: Array, weights: Array) -> OwnValues:
    step, distinct = pd.factorize(steps, use_na_sentinel=False)
    member = np.empty(len(distinct), dtype=np.intp)
    member[step] = np.arange(len(step))
    return OwnValues(steps[member], points[member], np.bincount(step, weights))


def steps_of(evaluator: Evaluator, part: Part, feature: int, rows: Array) -> Array:
    """(rows,) names that are equal only where the model treats the values alike, in any part."""
    if not isinstance(evaluator, Shortcircuit):
        return _steps_by_value(
            evaluator, evaluator.binding.column(part.table, feature).take(rows), feature
        )
    codes: Any = evaluator.coded(part).codes[evaluator.forest.coder.channels(feature)][:, rows]
    if len(codes) <= 1:
        return np.asarray(codes.sum(axis=0, dtype=np.intp))
    as_bytes = np.ascontiguousarray(codes.T).view(f"S{len(codes) * codes.itemsize}")
    return as_bytes[:, 0].astype(object)


def _steps_by_value(evaluator: Evaluator, column: Column, feature: int) -> Array:
    """Between the model's cuts if those are known, and otherwise each value on its own."""
    known, own = evaluator.steps, evaluator.binding.features[feature]
    is_numeric = column.type.kind == "number" and not own.categorical and own.labels is None
    cuts = known.step_cuts(evaluator.binding, feature) if known and is_numeric else None
    if cuts is None:
        values = column.to_array()
        return values.astype(float) if values.dtype == bool else values
    # The cuts leave out those that only tell gaps and huge values apart.
    numbers = column.values.astype(float)
    return np.where(np.abs(numbers) < FAR, np.searchsorted(cuts, numbers), numbers)
