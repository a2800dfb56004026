"""Everything that an ``Accumulator`` knows."""

from dataclasses import dataclass, replace

import numpy as np

from treeexplore.arrays import Array
from treeexplore.data.column import Column, ColumnType
from treeexplore.engine import Summary
from treeexplore.model.binding import Binding, Labels
from treeexplore.model.node_table import NodeTable, Output


@dataclass(frozen=True, eq=False)
class Totals:
    """What adds over batches."""

    n_rows: int
    weight: float
    peak_weight: float  # the most that it has been, which sets the size of the rounding errors
    gaps: Array  # (features,) rows with a missing value
    counts: Array  # the weight at each leaf state, by node and then by freed features
    offsets: Array  # (outputs,) the weighted sum of what offsets add to the intercept
    responses: list[Array]  # where a link follows the sum: each summary's sums on every step

    def plus(self, other: "Totals", sign: int) -> "Totals":
        weight = self.weight + sign * other.weight
        return Totals(
            self.n_rows + sign * other.n_rows,
            weight,
            max(self.peak_weight, other.peak_weight, weight),
            self.gaps + sign * other.gaps,
            self.counts + sign * other.counts,
            self.offsets + sign * other.offsets,
            [a + sign * b for a, b in zip(self.responses, other.responses, strict=True)],
        )


@dataclass(frozen=True, eq=False)
class Contents:
    forest: NodeTable
    binding: Binding  # to the first batch
    summaries: tuple[Summary, ...]
    output: Output
    offset: float | str | None  # for batches that bring none
    steps: dict[int, Array]  # for the responses: a number or code on each step of each feature
    labels: dict[int, Labels]  # seen so far, of the features whose model keeps only hashes
    totals: Totals | None


def step_column(forest: NodeTable, feature: int, points: Array) -> Column:
    """Numbers or codes, for a binding that reads codes."""
    own = forest.features[feature]
    if own.labels is not None and forest.coder.is_derived(feature):  # the steps need the labels
        codes = np.nan_to_num(points, nan=-1).astype(np.intp)
        return Column(ColumnType(own.name, "label"), codes, own.labels)
    return Column(ColumnType(own.name, "number"), points)


def every_step(forest: NodeTable, binding: Binding, features: set[int]) -> dict[int, Array]:
    """A link acts on each row's total, so counts cannot give the response. But the model has only
    so many steps, and sums on all of them serve any grid. Format 1 did not store the steps, so
    for its forests this must go on finding the same ones, in the same order."""
    candidates = {}
    for f in features:
        feature, cuts, is_derived = (
            forest.features[f],
            forest.coder.cuts(f),
            forest.coder.is_derived(f),
        )
        if feature.categorical:
            points = np.arange(feature.n_codes + (not is_derived), dtype=float)
        elif is_derived:  # its cuts are good to the last few bits only
            margin = 1e-6 * (1 + np.abs(cuts))
            ends = np.r_[(cuts - margin)[:1], cuts, (cuts + margin)[-1:]]
            points = (ends[1:] + ends[:-1]) / 2 if len(cuts) else np.ones(1)
        else:
            points = np.r_[cuts, np.nextafter(cuts, np.inf), 0]
            points = points[np.abs(points) < 3e38] if not feature.accepts_huge else points
        if feature.accepts_missing or binding.divides_missing:
            points = np.append(points, np.nan)
        candidates[f] = points
    columns = {f: step_column(forest, f, points) for f, points in candidates.items()}
    return {
        f: candidates[f][np.unique(axis.inverse, return_index=True)[1]]
        for f, axis in forest.coder.axes(code_binding(forest, binding), columns).items()
    }


def code_binding(forest: NodeTable, binding: Binding) -> Binding:
    """Reads grid points as plain numbers and codes, whatever the tables were like."""
    plain = Binding.without_table(forest.inputs)
    return replace(plain, as_codes=True, divides_missing=binding.divides_missing)
