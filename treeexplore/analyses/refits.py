"""Uncertainty about the model itself, seen through several fits of it."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from treeexplore.analyses.explorer import Explorer
from treeexplore.analyses.results import Band
from treeexplore.compute.grids import GridSpec
from treeexplore.data.slices import Where
from treeexplore.data.table import Table
from treeexplore.errors import InputError, import_extra
from treeexplore.model.forest import Output
from treeexplore.work import advance, part, progress_bar


def bootstrap(estimator: Any, X: Any, y: Any, *, n: int = 100, seed: int = 0) -> list[Any]:
    """``n`` copies of a scikit-learn-style estimator, each fitted on a bootstrap sample."""
    clone = import_extra("sklearn.base", "sklearn").clone
    table, targets, rng = Table(X), np.asarray(y), np.random.default_rng(seed)
    if len(targets) != table.n_rows or not table.n_rows or n < 1:
        raise InputError("bootstrap needs n of at least 1, and a y for each of X's rows.")
    models = []
    with progress_bar("Refitting"):
        for _ in range(n):
            rows = rng.integers(table.n_rows, size=table.n_rows)
            models.append(clone(estimator).fit(table.take(rows), targets[rows]))
            advance(1 / n)
    return models


def dependence_band(
    models: Iterable[Any],
    X: Any,
    feature: Any,
    *,
    level: float = 0.9,
    sample_weight: Any = None,
    where: Where = None,
    grid: GridSpec = 100,
    output: Output = "response",
) -> Band:
    """Each model's curve on the same rows and grid, with the band that holds ``level`` of them."""
    models = list(models.values() if isinstance(models, Mapping) else models)
    if len(models) < 2 or not 0 < level <= 1:
        raise InputError("dependence_band needs two or more models, and a level in (0, 1].")
    curves = []
    with progress_bar("Models"), part(1 / len(models)):
        for model in models:
            explorer = Explorer(model, X, sample_weight)
            curves.append(explorer.dependence(feature, where=where, grid=grid, output=output))
            grid = dict(zip(curves[0].features, curves[0].grid, strict=True))
            if curves[-1].outputs != curves[0].outputs:
                raise InputError(
                    f"The models' outputs differ: {curves[0].outputs} and {curves[-1].outputs}."
                )
    values, first = np.stack([curve.values for curve in curves]), curves[0]
    low, high = np.quantile(values, [(1 - level) / 2, (1 + level) / 2], axis=0)
    shared = ("features", "outputs", "output", "n_rows", "method", "where", "axes", "scale_title")
    return Band(
        values=values.mean(axis=0),
        curves=values,
        low=low,
        high=high,
        level=level,
        **{name: getattr(first, name) for name in shared},
    )
