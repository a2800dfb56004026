"""How sure is the model? Uncertainty about the model itself, seen through several fits of it."""

import inspect
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from treeexplore import work
from treeexplore.analyses.explorer import Explorer
from treeexplore.analyses.results import Band, Dependence, band_fields
from treeexplore.arrays import Array, expand, offsets
from treeexplore.compute.grids import GridAxis, GridSpec, with_all_cuts
from treeexplore.compute.sources import is_dask, make_part
from treeexplore.data.column import read_column
from treeexplore.data.slices import Where
from treeexplore.data.table import Table
from treeexplore.errors import InputError, InputTypeError, import_extra
from treeexplore.model.binding import stored_spelling
from treeexplore.model.node_table import Output

OFFSET_ARGUMENTS = ("base_margin", "init_score", "baseline")  # XGBoost, LightGBM, CatBoost


def bootstrap(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    n: int = 100,
    seed: int = 0,
    sample_weight: Any = None,
    offset: Any = None,
    groups: Any = None,
) -> list[Any]:
    """Fit ``n`` copies of an estimator, each on a bootstrap sample of the rows.

    Parameters
    ----------
    estimator : a scikit-learn-style estimator or Pipeline
        It is copied, and never changed. If it is fitted, the copies get the columns that it got.
        If not, they get all but those that the arguments below name.
    X : a table in memory, shaped (rows, columns)
    y : (rows,), or a column's name
    n : int
    seed : int
    sample_weight, offset : (rows,), or a column's name
        Pass what the model was trained with: each copy's ``fit`` gets them for its own rows. An
        offset can also be one number, and goes to ``base_margin``, ``init_score`` or ``baseline``.
    groups : (rows,), or a column's name
        Resample whole groups, such as sites or customers, whose rows are not independent.

    Returns
    -------
    A list of ``n`` fitted estimators, for ``dependence_band`` or ``find_patterns(refits=...)``.

    Examples
    --------
    >>> len(te.bootstrap(model, X, y, n=3, groups="town"))
    3
    """
    clone = import_extra("sklearn.base", "sklearn").clone
    if not hasattr(estimator, "get_params") or is_dask(X):
        raise InputTypeError("bootstrap needs an estimator with fit(), and a table in memory.")
    part = make_part(X, sample_weight, 0.0, offset=offset)
    table, rng = part.table, np.random.default_rng(seed)
    target = _target(table, y)
    if len(target) != table.n_rows or not table.n_rows or n < 1:
        raise InputError("bootstrap needs n of at least 1, and a y for each of X's rows.")
    extras = _fit_arguments(estimator, table.n_rows, part.weights, part.offset)
    named = [given for given in (y, sample_weight, groups) if np.ndim(given) == 0]
    inputs = _inputs(estimator, table, [*named, *[offset] * isinstance(offset, str)])
    members, starts = _members(table, groups)

    models = []
    with work.progress_bar("Refitting"):
        for _ in range(n):
            drawn = rng.integers(len(starts) - 1, size=len(starts) - 1)
            rows = members[expand(starts[drawn], np.diff(starts)[drawn])[1]]
            arguments = {name: values[rows] for name, values in extras.items()}
            models.append(clone(estimator).fit(inputs.take(rows), target[rows], **arguments))
            work.advance(1 / n)
    return models


def _target(table: Table, y: Any) -> Array:
    if np.ndim(y) == 0:
        return np.asarray(table.raw(table.position(y)))
    return table.per_row(y, "y") if np.shape(y) == (table.n_rows,) else np.asarray(y)


def _members(table: Table, groups: Any) -> tuple[Array, Array]:
    """The rows, group after group, and (groups + 1,) where each group starts."""
    if groups is None:
        return np.arange(table.n_rows), np.arange(table.n_rows + 1)
    if np.ndim(groups) == 0:
        column = table.column(table.position(groups))
    else:
        column = read_column("groups", table.per_row(groups, "groups"))
    group, distinct = pd.factorize(column.values)
    if column.gaps.any() or len(distinct) < 2:
        raise InputError("groups must have two or more distinct values, and no missing one.")
    return np.argsort(group, kind="stable"), offsets(np.bincount(group))


def _inputs(estimator: Any, table: Table, named: list[Hashable]) -> Table:
    """The columns to fit on."""
    if not table.has_names:
        return table
    fitted = getattr(estimator, "feature_names_in_", getattr(estimator, "feature_names_", None))
    by_spelling = {stored_spelling(name): name for name in table.names}
    names = [by_spelling.get(stored_spelling(name)) for name in (() if fitted is None else fitted)]
    if not names or None in names:
        names = [name for name in table.names if name not in named]
    if tuple(names) == table.names:
        return table
    is_pandas = isinstance(table.data, pd.DataFrame)
    return Table(table.data[names] if is_pandas else table.data.select(names).to_native())


def _fit_arguments(estimator: Any, n_rows: int, weights: Any, offset: Any) -> dict[str, Array]:
    """Under the names by which they reach the innermost estimator."""
    routes = import_extra("sklearn", "sklearn").get_config()["enable_metadata_routing"]
    prefix, inner = "", estimator
    while True:
        accepted = inspect.signature(inner.fit).parameters
        wrapped = getattr(inner, "estimator", None) or getattr(inner, "regressor", None)
        if hasattr(inner, "steps"):
            step, inner = inner.steps[-1]
            prefix += "" if routes else f"{step}__"
        elif wrapped is not None and any(p.kind is p.VAR_KEYWORD for p in accepted.values()):
            inner = wrapped  # a search or a wrapper, which passes its keywords on
        else:
            break
    arguments = {}
    for option, values, names in (
        ("sample_weight", weights, ("sample_weight",)),
        ("offset", offset, OFFSET_ARGUMENTS),
    ):
        if values is not None:
            name = next((name for name in names if name in accepted), None)
            if name is None:
                raise InputError(f"{type(inner).__name__}.fit takes no {option}.")
            arguments[prefix + name] = values if np.ndim(values) else np.full(n_rows, values)
    return arguments


def dependence_band(
    models: Iterable[Any],
    X: Any,
    feature: Any,
    *,
    level: float = 0.9,
    sample_weight: Any = None,
    offset: Any = None,
    where: Where = None,
    grid: GridSpec = 100,
    output: Output = "response",
    n_jobs: int | None = None,
) -> Band:
    """Each model's curve on the same rows and grid, with the band that holds most of them.

    Parameters
    ----------
    models : two or more fitted models, such as ``bootstrap`` gives
    X, sample_weight, offset, n_jobs : as for ``Explorer``
    feature, where, grid, output : as for ``Explorer.dependence``
    level : float
        The share of the models that the band holds at each point.

    Returns
    -------
    Band, whose ``curves`` are (models, outputs, points).

    Examples
    --------
    >>> band = te.dependence_band(te.bootstrap(model, X, y, n=3), X, "age", grid=10)
    >>> band.curves.shape
    (3, 1, 10)
    """
    models = list(models.values() if isinstance(models, Mapping) else models)
    if len(models) < 2 or not 0 < level <= 1:
        raise InputError("dependence_band needs two or more models, and a level in (0, 1].")
    options = {"sample_weight": sample_weight, "offset": offset, "n_jobs": n_jobs}

    def each_curve(grid: GridSpec) -> Iterator[Dependence]:
        """One model at a time, since each keeps a coded copy of X. The first picks the points."""
        for model in models:
            with work.part(1 / len(models)):
                explorer = Explorer(model, X, **options)
                curve = explorer.dependence(feature, where=where, grid=grid, output=output)
            grid = dict(zip(curve.features, curve.grid, strict=True))
            yield curve

    with work.progress_bar("Models"):
        curves = each_curve(grid)
        first = next(curves)
        others = [replace(curve, _rows=None) for curve in curves]
    for other in others:
        if other.outputs != first.outputs:
            raise InputError(f"The models' outputs differ: {first.outputs} and {other.outputs}.")
    # A plot may join the points as steps only if that suits every model.
    axes = map(with_all_cuts, zip(*(curve.axes for curve in (first, *others)), strict=True))
    shared = ("features", "outputs", "output", "n_rows", "method", "where", "scale_title")
    return Band(
        **band_fields(np.stack([curve.values for curve in (first, *others)]), level),
        axes=tuple(axes),
        _rows=_BandRows(first._rows, each_curve),
        **{name: getattr(first, name) for name in shared},
    )


@dataclass(frozen=True)
class _BandRows:
    first: Any  # the first model's
    each_curve: Callable[[GridSpec], Iterator[Dependence]]

    def weight_on(self, axes: Sequence[GridAxis]) -> Array:
        return np.asarray(self.first.weight_on(axes))

    def value_at(self, point: Mapping[Hashable, Any]) -> Array:
        curves = self.each_curve({name: [value] for name, value in point.items()})
        return np.stack([curve.values.ravel() for curve in curves])
