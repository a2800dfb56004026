"""What would the model predict, on average? Partial dependence on a slice, or on each group."""

from collections.abc import Hashable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from treeexplore import work
from treeexplore.analyses.descriptions import to_dependence
from treeexplore.analyses.results import Dependence, Dice
from treeexplore.analyses.slicing import (
    bands_of,
    counted_rows,
    crossed_columns,
    empty_slice,
    narrowed,
)
from treeexplore.analyses.study import Study
from treeexplore.analyses.support import supports
from treeexplore.arrays import Array
from treeexplore.compute.evaluator import Evaluator, Part, Request
from treeexplore.compute.grids import GridAxis
from treeexplore.compute.moments import Moments, Tally
from treeexplore.compute.sampling import Estimate
from treeexplore.data.groups import Bands, Groups
from treeexplore.data.slices import Where, slice_mask
from treeexplore.data.wording import all_of, describe_band
from treeexplore.engine import Summary
from treeexplore.model.node_table import Output


def dependences(
    study: Study, request: Request, where: Where, tolerance: float | None = None, seed: Any = 0
) -> list[Dependence]:
    """One for each of the request's summaries."""
    found = study.estimate(request, Groups(where), tolerance, seed)
    return [_estimated(study, request, found, i, where) for i in range(len(request.summaries))]


def dice(
    study: Study,
    request: Request,
    where: Where,
    by: Any,
    bins: Any,
    tolerance: float | None,
    seed: Any,
) -> Dice:
    """Of the request's one summary."""
    columns = crossed_columns(study.source, by)
    dicing = tuple(bands_of(study.source, columns, bins).values())
    found = study.estimate(request, Groups(where, [dicing]), tolerance, seed)
    filled = np.flatnonzero(found.tally.weight).tolist()
    titles, conditions = zip(*(describe_cell(dicing, group) for group in filled), strict=True)
    curves: dict[str, Dependence] = {}
    wheres = narrowed(study.source, where, conditions)
    for group, title, own in zip(filled, titles, wheres, strict=True):
        key = title if title not in curves else f"{title} ({group})"
        curves[key] = _estimated(study, request, found, 0, own, group)
    return Dice(curves)


def _estimated(
    study: Study, request: Request, found: Estimate, summary: int, where: Where, group: int = 0
) -> Dependence:
    curve = curve_of(study, request, found.tally, summary, where, group)
    n_sampled = int(found.n_sampled[group])
    if found.errors is None or n_sampled == curve.n_rows:
        return curve
    return replace(curve, error=found.errors[summary][group], n_sampled=n_sampled)


def curve_of(
    study: Study, request: Request, tally: Tally, summary: int, where: Where, group: int = 0
) -> Dependence:
    """One of a tally's summaries in one of its groups, whose rows ``where`` selects."""
    features, moments = request.summaries[summary], tally.summaries[summary]
    curve = to_dependence(
        study.evaluator, request, features, moments, tally.n_rows, where, group, study.target
    )
    return replace(curve, _rows=SliceRows(study, features, where, request.output))


def describe_cell(dicing: Sequence[Bands], cell: int) -> tuple[str, Where]:
    """One group of some crossed bands, in words and as a ``where``."""
    places = np.unravel_index(cell, [len(bands) for bands in dicing])
    own = list(zip(dicing, map(int, places), strict=True))
    title = all_of([describe_band(bands, band) for bands, band in own])
    return title, {bands.column.name: bands.condition(band) for bands, band in own}


def mean_prediction(study: Study, where: Where, output: Output) -> Tally:
    """The dependence on no feature."""
    study.check_where(where)
    with work.part(0):
        tally, *others = study.source.run([partial(_mean_task, output)], Groups(where))
    for other in others:
        tally.absorb(other)
    if not tally.weight.any():
        raise empty_slice(where, has_rows=tally.n_rows.any())
    return tally


def _mean_task(output: Output, evaluator: Evaluator, part: Part, groups: Groups) -> Tally:
    rows, weights = counted_rows(part, groups)
    mean = Moments.empty(1, (len(evaluator.outputs_on(output)),), spread=False)
    if len(rows):
        mean = Moments.of(evaluator.score_at(part, {}, rows, output), weights, spread=False)
    return Tally(slice_mask(part.table, groups.within).sum(keepdims=True), [mean])


class SliceRows:
    """The slice behind a result, which it goes back to for its support or for another point."""

    def __init__(self, study: Study, summary: Summary, where: Where, output: Output) -> None:
        self._study, self._summary, self._output = study, summary, output
        # The caller may change its own mask or lists in the meantime.
        is_dict = isinstance(where, Mapping)
        self._where = {name: copy(c) for name, c in where.items()} if is_dict else copy(where)

    def weight_on(self, axes: Sequence[GridAxis]) -> Array:
        with work.limited_to(self._study.n_jobs):
            return np.asarray(supports(self._study.source, [axes], Groups(self._where))[0][0])

    def value_at(self, point: Mapping[Hashable, Any]) -> Array:
        with self._study.working("Dependence") as study:
            if self._summary:
                names = (study.binding.names[feature] for feature in self._summary)
                grid = {name: [point[name]] for name in names}
                request = study.request([self._summary], grid, self._output)
                tally = study.tally(request, Groups(self._where))
            else:
                tally = mean_prediction(study, self._where, self._output)
        return tally.summaries[0].mean.ravel()
