"""One grid for several models' curves. Their features are matched by the columns of X."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from treeexplore.analyses.dependence import curve_of, mean_prediction
from treeexplore.analyses.results import Dependence
from treeexplore.analyses.study import Study
from treeexplore.analyses.support import Grid
from treeexplore.compute.evaluator import Request
from treeexplore.compute.grids import GridAxis, GridSpec, given_values, shared_axis
from treeexplore.data.groups import Groups
from treeexplore.data.slices import Where
from treeexplore.errors import InputError, suggestion
from treeexplore.model.node_table import Output, check_output


def shared_order(studies: Iterable[Study]) -> list[Hashable]:
    """The names of the features in the first model's order, then those that only others have."""
    names = (study.binding.names[f] for study in studies for f in study.feature_order)
    return list(dict.fromkeys(names))


def shared_grid(studies: Sequence[Study], names: Sequence[Any], grid: GridSpec = None) -> Grid:
    """An axis for each of one summary's features, with the steps or categories of every model."""
    if not names or len(set(names)) < len(names):
        raise InputError(f"A joint dependence needs distinct features, not {names!r}.")
    if isinstance(grid, Mapping):
        for name in grid:
            _holders(studies, name)
    elif len(names) > 1:  # refuses a plain list of values
        given_values(grid, studies[0].binding, range(len(names)))

    def axis(name: Any) -> GridAxis:
        own = grid.get(name) if isinstance(grid, Mapping) else grid
        own = {name: own} if isinstance(grid, Mapping) and name in grid else own
        axes = [
            study.request([(feature,)], own, "response").axes[feature]
            for study, feature in _holders(studies, name)
        ]
        return shared_axis(axes, own)

    return [axis(name) for name in names]


def _holders(studies: Sequence[Study], name: Any) -> list[tuple[Study, int]]:
    found = [(study, study.binding.find(name)) for study in studies]
    holders = [(study, feature) for study, feature in found if feature is not None]
    if not holders:
        known = [name for study in studies for name in study.binding.names]
        raise InputError(f"No model has the feature {name!r}. {suggestion(name, known)}")
    return holders


def curves_on(
    study: Study, grids: Sequence[Grid], where: Where, output: Output
) -> list[Dependence]:
    """One for each grid. It is flat along any axis whose feature the model lacks."""
    check_output(output)
    features = [[study.binding.find(axis.column.type.name) for axis in grid] for grid in grids]
    summaries = [tuple(f for f in own if f is not None) for own in features]
    axes = {
        feature: axis
        for own, grid in zip(features, grids, strict=True)
        for feature, axis in zip(own, grid, strict=True)
        if feature is not None
    }
    request = Request(tuple(dict.fromkeys(filter(None, summaries))), axes, output)
    tallies = [(request, study.tally(request, Groups(where)))] if request.summaries else []
    if () in summaries:
        tallies.append((Request(((),), {}, output), mean_prediction(study, where, output)))
    curves = {
        summary: curve_of(study, asked, tally, i, where)
        for asked, tally in tallies
        for i, summary in enumerate(asked.summaries)
    }
    found = []
    for summary, own, grid in zip(summaries, features, grids, strict=True):
        spread = (slice(None) if feature is not None else None for feature in own)
        values = curves[summary].values[(slice(None), *spread)]
        found.append(
            replace(
                curves[summary],
                values=np.broadcast_to(values, (len(values), *map(len, grid))).copy(),
                features=tuple(axis.column.type.name for axis in grid),
                axes=tuple(grid),
            )
        )
    return found
