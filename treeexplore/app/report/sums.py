"""What a report needs from the rows, bin by bin."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import cast

import numpy as np

from treeexplore.analyses.observed import compared
from treeexplore.analyses.slicing import counted_rows
from treeexplore.analyses.study import Study
from treeexplore.analyses.targets import targets
from treeexplore.app.report.bins import Bins
from treeexplore.app.report.privacy import blurred
from treeexplore.arrays import Array
from treeexplore.charts.ruler import Ruler
from treeexplore.compute.evaluator import Evaluator, Part, Request, group_totals
from treeexplore.compute.moments import Moments
from treeexplore.compute.sources import Source
from treeexplore.data.groups import Bands, Groups
from treeexplore.model.node_table import Output

Rulers = Mapping[Hashable, Ruler]  # by the feature's name


def groups_of(binnings: Sequence[Bins]) -> Groups:
    """Each column's bins in turn, and last all rows. Every array below follows this order."""
    return Groups(dicings=[(cast(Bands, bins),) for bins in binnings], slices=[None])


def runs(binnings: Sequence[Bins]) -> list[slice]:
    """Where each column's bins lie among those groups."""
    ends = np.cumsum([len(bins) for bins in binnings], dtype=int)
    return [slice(end - len(bins), end) for bins, end in zip(binnings, ends, strict=True)]


def effective_rows(source: Source) -> float:
    """Kish's: the number of rows, or fewer if some weigh much more than the rest."""
    totals, norms = zip(*source.run([_weights_task]), strict=True)
    return float((sum(totals) / np.hypot.reduce(norms)) ** 2)


def curves(study: Study, rulers: Rulers, groups: Groups, output: Output) -> dict[Hashable, Array]:
    """(groups, outputs, points) for each of these features that the model has."""
    names = [name for name in rulers if name in study.binding.names]
    axes = {study.binding.feature(name): rulers[name].axis for name in names}
    if not axes:
        return {}
    tally = study.tally(Request(tuple((feature,) for feature in axes), axes, output), groups)
    return {name: found.mean for name, found in zip(names, tally.summaries, strict=True)}


@dataclass(frozen=True)
class Counts:
    rows: Array  # (groups,) of those that weigh something
    weight: Array  # (groups,)
    bars: dict[Hashable, Array]  # for each feature, (groups, bars) rows

    def __add__(self, other: "Counts") -> "Counts":
        bars = {name: own + other.bars[name] for name, own in self.bars.items()}
        return Counts(self.rows + other.rows, self.weight + other.weight, bars)


def counts(source: Source, rulers: Rulers, groups: Groups) -> Counts:
    """The bars are blurred, and so can be published."""
    found = reduce(Counts.__add__, source.run([partial(_counts_task, rulers)], groups))
    for name, bars in found.bars.items():
        ruler, public = rulers[name], blurred(bars, is_ordered=False)
        if ruler.kind == "categories":
            public[:, -1] = 0  # the labels that are left out
        else:  # the tails are wider than the rest, and the last bar is of the gaps
            public[:, 1:-2] = blurred(bars[:, 1:-2], is_ordered=True)
        found.bars[name] = public
    return found


def fit(study: Study, groups: Groups) -> Moments:
    """With means (groups, 4, outputs): the observed, the predicted, and what a warning needs."""
    parts = study.source.run([_fit_task], groups)
    total = next(parts)
    for more in parts:
        total.absorb(more)
    return total


def shares_of_points(source: Source, ruler: Ruler, bins: Bins) -> Array:
    """(bins, points) the weight of a feature's own bins at its points. Not for publishing."""
    return np.asarray(sum(source.run([partial(_shares_task, ruler, bins)])))


def _weights_task(_: Evaluator, part: Part, groups: Groups) -> tuple[float, float]:
    weights = counted_rows(part, groups)[1]
    return weights.sum(), np.hypot.reduce(weights)  # which no scale of the weights overflows


def _counts_task(rulers: Rulers, _: Evaluator, part: Part, groups: Groups) -> Counts:
    rows, weights = counted_rows(part, groups)
    member_of, n_groups = groups.assign(part.table)[:, rows], len(groups)
    bars = {}
    for name, ruler in rulers.items():
        bar = ruler.bar_of(part.table.column(part.table.position(name)).take(rows))
        bars[name] = group_totals(member_of, None, n_groups, bar, ruler.n_bars)
    n_rows, weight = (group_totals(member_of, w, n_groups)[:, 0] for w in (None, weights))
    return Counts(n_rows, weight, bars)


def _fit_task(evaluator: Evaluator, part: Part, groups: Groups) -> Moments:
    rows, weights = counted_rows(part, groups)
    total = Moments.empty(len(groups), (4, len(evaluator.outputs)), spread=True)
    observed = targets(evaluator, part)
    if observed is not None and len(rows):
        values = compared(observed[:, rows], evaluator.score_at(part, {}, rows, "response"))
        for family in groups.assign(part.table)[:, None, rows].astype(np.intp):
            total.absorb(Moments.by_group(values, family, len(groups), weights, spread=True))
    return total


def _shares_task(ruler: Ruler, bins: Bins, _: Evaluator, part: Part, groups: Groups) -> Array:
    column = part.table.column(part.table.position(bins.bands.column.name))
    point = ruler.axis.locate(column) + 1
    member_of = bins.assign(part.table)[None]
    return group_totals(member_of, part.weights, len(bins), point, len(ruler.axis) + 1)[:, 1:]
