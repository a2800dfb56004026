"""A feature's effect: how much its dependence varies over the rows' own values of it."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from treeexplore.analyses.own_values import OwnValues, own_values
from treeexplore.analyses.slicing import Slice
from treeexplore.arrays import Array
from treeexplore.compute.evaluator import Request
from treeexplore.compute.shortcircuit import Shortcircuit
from treeexplore.data.groups import Groups
from treeexplore.data.slices import Where
from treeexplore.model.node_table import Output

if TYPE_CHECKING:
    from treeexplore.analyses.study import Study

# Every view waits for the order, so it is measured on a sample of at most so many rows.
COUNTED_ROWS = 200_000  # a plain sum of trees
SCORED_ROWS = 20_000  # a link after the sum; several outputs share them
PAIRED_ROWS = 2_000  # unknown steps, so the work grows with the square
NAIVE_ROWS = 200


def order_by_effect(study: "Study") -> list[int]:
    """The features as ``importance()`` sorts them, from a fixed sample if the table is large."""
    evaluator = study.evaluator
    if is_counted(study, "response"):
        size = COUNTED_ROWS
    elif isinstance(evaluator, Shortcircuit):
        size = max(PAIRED_ROWS, SCORED_ROWS // len(evaluator.outputs))
    else:
        size = NAIVE_ROWS if evaluator.method == "naive" else PAIRED_ROWS
    sample = Slice(study.source, None).sample(size)
    found = effects(study, range(len(study.binding.features)), sample, "response")
    return [int(feature) for feature in largest_first(found)]


def largest_first(effect: Array) -> Array:
    """Effects that differ by rounding alone keep the model's order."""
    return np.argsort(-(effect / (effect.max(initial=0) or 1)).round(10), kind="stable")


def is_counted(study: "Study", output: Output) -> bool:
    """Whether a curve costs the same however many points it has."""
    return isinstance(study.evaluator, Shortcircuit) and study.evaluator.is_linear(output)


def effects(study: "Study", features: Sequence[int], where: Where, output: Output) -> Array:
    """(features,) exactly. Where the steps are unknown, the slice must be small."""
    own = {f: v for f, v in own_values(study.source, features, where).items() if len(v) > 1}
    found = {}
    if own:
        tally = study.tally(request_at(study, own, output), Groups(where))
        for (feature, values), moments in zip(own.items(), tally.summaries, strict=True):
            found[feature] = np.sqrt(variance(moments.mean[0], values.shares))
    return np.array([found.get(feature, 0.0) for feature in features])


def request_at(study: "Study", own: Mapping[int, OwnValues], output: Output) -> Request:
    """Each feature's curve at its own values."""
    grid = {study.binding.names[feature]: values.points for feature, values in own.items()}
    return study.request([(feature,) for feature in own], grid, output)


def centered(curve: Array, shares: Array) -> Array:
    """(outputs, points) less each output's weighted mean. A flat curve becomes exactly zero."""
    shifted: Array = curve - curve[:, :1]
    shifted -= (shifted * shares).sum(axis=1, keepdims=True)
    return shifted


def variance(curve: Array, shares: Array) -> float:
    """Of an (outputs, points) curve, with the outputs' variances added."""
    return float((centered(curve, shares) ** 2 * shares).sum())
