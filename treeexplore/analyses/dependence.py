"""What would the model predict, on average? Partial dependence on a slice, or on each group."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from treeexplore.analyses.descriptions import to_dependence
from treeexplore.analyses.results import Dependence, Dice
from treeexplore.analyses.slicing import bands_of, crossed_columns, narrowed
from treeexplore.analyses.study import Study
from treeexplore.compute.evaluator import Request
from treeexplore.compute.moments import Tally
from treeexplore.data.groups import Bands, Groups
from treeexplore.data.slices import Where
from treeexplore.data.wording import all_of, describe_band


def dependences(study: Study, request: Request, where: Where) -> list[Dependence]:
    """One for each of the request's summaries."""
    tally = study.tally(request, Groups(where))
    return [curve_of(study, request, tally, i, where) for i in range(len(request.summaries))]


def dice(study: Study, request: Request, where: Where, by: Any, bins: Any) -> Dice:
    """Of the request's one summary."""
    columns = crossed_columns(study.source, by)
    dicing = tuple(bands_of(study.source, columns, bins).values())
    tally = study.tally(request, Groups(where, [dicing]))
    filled = np.flatnonzero(tally.weight).tolist()
    titles, conditions = zip(*(describe_cell(dicing, group) for group in filled), strict=True)
    curves: dict[str, Dependence] = {}
    wheres = narrowed(study.source, where, conditions)
    for group, title, own in zip(filled, titles, wheres, strict=True):
        key = title if title not in curves else f"{title} ({group})"
        curves[key] = curve_of(study, request, tally, 0, own, group)
    return Dice(curves)


def curve_of(
    study: Study, request: Request, tally: Tally, summary: int, where: Where, group: int = 0
) -> Dependence:
    """One of a tally's summaries in one of its groups, whose rows ``where`` selects."""
    features, moments = request.summaries[summary], tally.summaries[summary]
    return to_dependence(
        study.evaluator, request, features, moments, tally.n_rows, where, group, study.target
    )


def describe_cell(dicing: Sequence[Bands], cell: int) -> tuple[str, Where]:
    """One group of some crossed bands, in words and as a ``where``."""
    places = np.unravel_index(cell, [len(bands) for bands in dicing])
    own = list(zip(dicing, map(int, places), strict=True))
    title = all_of([describe_band(bands, band) for bands, band in own])
    return title, {bands.column.name: bands.condition(band) for bands, band in own}
