"""What the API returns. Every result is immutable."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from treeexplore.analyses.rescaling import Rows, base_values, mean_over
from treeexplore.arrays import Array, frozen
from treeexplore.charts import results as charts
from treeexplore.compute.grids import GridAxis
from treeexplore.data.column import objects, show
from treeexplore.data.slices import Where
from treeexplore.errors import InputError
from treeexplore.plot.figures import draw


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _Result:
    features: tuple[Hashable, ...]
    values: Array
    outputs: tuple[Hashable, ...]
    output: str  # "response" or "raw"
    n_rows: int
    method: str  # "shortcircuit" or "naive"
    where: Where = None
    axes: tuple[GridAxis, ...]
    scale_title: str  # what the values are, in words
    _rows: Rows | None = None
    _baseline: float | None = None  # 0 once it is centred, and 1 once it is relative

    def __post_init__(self) -> None:
        for entry in fields(self):
            array = getattr(self, entry.name)
            if isinstance(array, np.ndarray) and entry.name != "where":  # which is the caller's
                array.flags.writeable = False

    @cached_property
    def grid(self) -> tuple[Array, ...]:
        """One array a feature, in the user's units and labels."""
        return tuple(axis.points for axis in self.axes)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_rows": None}  # a pickle holds no rows

    def _weight_on(self, axes: Sequence[GridAxis]) -> Array | None:
        return None if self._rows is None else self._rows.weight_on(axes)

    def _long_frame(self, leading: dict[str, Array], **values: Array | None) -> pd.DataFrame:
        """One row a value. ``leading`` labels any axes between the outputs and the grid."""
        keys = [("output", objects(self.outputs)), *leading.items()]
        reserved = {name for name, _ in keys} | set(values)
        keys += [
            (f"{name}_feature" if name in reserved else name, points)  # type: ignore[misc]
            for name, points in zip(self.features, self.grid, strict=True)
        ]
        index: tuple[Array, ...] = np.indices(self.values.shape, sparse=True)
        columns: dict[Hashable, Array] = {
            name: labels[np.broadcast_to(place, self.values.shape).ravel()]
            for (name, labels), place in zip(keys, index, strict=True)
        }
        columns.update({name: array.ravel() for name, array in values.items() if array is not None})
        return pd.DataFrame(columns)

    def __repr__(self) -> str:
        names = " x ".join(map(repr, self.features))
        return (
            f"{type(self).__name__}({names}, {' x '.join(str(len(axis)) for axis in self.axes)} "
            f"points, {self.n_rows:,} rows, {self.output}, {self.method})"
        )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _Curve(_Result):
    """A result that can be centred or made relative."""

    _support: Array | None = None

    @cached_property
    def support(self) -> Array | None:
        """(g0[, g1, ...]) the slice's weight at each grid point: where its rows really lie.

        They are counted when this is first read. A curve from an ``Accumulator`` has None.
        """
        support = self._weight_on(self.axes) if self._support is None else self._support
        return None if support is None else frozen(support)

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_support": self.support}

    def _centered(self, **fields: Any) -> Self:
        title = self.scale_title.removesuffix(", centred") + ", centred"
        return replace(self, scale_title=title, _baseline=0.0, _support=self.support, **fields)

    def _base(self, values: Array, error: Array | None, to: Any) -> tuple[Array, Array | float]:
        if self._baseline is not None:
            raise InputError("This curve is already centred or relative. Use the original.")
        return base_values(values, error, self.axes, to, self._rows)

    def _relative(self, to: Any, **fields: Any) -> Self:
        point = ", ".join(map(show, to if len(self.axes) > 1 else [to]))
        title = f"{self.scale_title}, relative to {point}"
        return replace(self, scale_title=title, _baseline=1.0, **fields)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Dependence(_Curve):
    """A partial dependence, from ``Explorer.dependence``.

    Attributes
    ----------
    features, outputs : tuples of names and labels
    grid : one array for each feature, shaped (g0,), (g1,), ...
    values : (outputs, g0[, g1, ...])
    support : (g0[, g1, ...])
        The slice's weight at each grid point.
    std : like ``values``, or None
        With ``spread=True``, the standard deviation over the slice's rows.
    error : like ``values``, or None
        With ``tolerance=``, the half-width of a 95% band around the whole curve. None if exact.
    n_rows, n_sampled : int
        The rows in the slice, and how many of them were used.
    where, output, method : how it was computed

    Examples
    --------
    >>> curve = ex.dependence("town")
    >>> curve.grid[0].tolist(), curve.values.shape, int(curve.support.sum())
    (['Bath', 'Hull', 'Leeds', 'York'], (1, 4), 900)
    """

    n_sampled: int
    std: Array | None = None
    error: Array | None = None

    def centered(self) -> Self:
        """The curve less its mean over the slice's own values of the feature, by ``support``.

        Examples
        --------
        >>> centred = ex.dependence("age").centered()
        """
        values = self.values - mean_over(self.values, self.support)
        error = None if self.error is None else self.error + mean_over(self.error, self.support)
        return self._centered(values=values, error=error)

    def relative(self, to: Any) -> Self:
        """The curve divided by its value at one point: a relativity.

        Parameters
        ----------
        to : a value of the feature, or a tuple for several. It need not be on the grid.

        Examples
        --------
        >>> ratios = ex.dependence("age").relative(to=40)
        """
        base, base_error = self._base(self.values, self.error, to)
        values, size = self.values / base, np.abs(base)
        error = self.error
        if error is not None:  # the ratio's extremes while the curve stays within its band
            error = (error + np.abs(values) * base_error) / (size - base_error)
        std = None if self.std is None else self.std / size
        return self._relative(to, values=values, std=std, error=error)

    def to_frame(self) -> pd.DataFrame:
        """One row for each output and grid point, with any ``std`` or ``error`` too.

        Examples
        --------
        >>> frame = ex.dependence("age").to_frame()
        """
        return self._long_frame({}, value=self.values, std=self.std, error=self.error)

    def plot(self, ax: Any = None, *, output: Hashable | None = None, **style: Any) -> Any:
        """Draw the curve over the slice's distribution, or for two features a heatmap, whose
        ``style`` is that of ``pcolormesh``.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Curves that are already on it stay, and the new ones get new colours.
        output : label, optional
            Which of several outputs to draw.
        **style
            ``label``, ``color`` and any other keyword of a matplotlib line.

        Returns
        -------
        The matplotlib Axes.

        Examples
        --------
        >>> ax = ex.dependence("age").plot(label="everyone", color="black")
        """
        return draw(charts.dependence_chart(self, output), ax, **style)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Ice(_Result):
    """One curve a row, from ``Explorer.ice``.

    Attributes
    ----------
    grid : one array, shaped (points,)
    values : (outputs, rows, points)
    rows : (rows,) their positions in X
    weights : (rows,), or None
    mean : (outputs, points)

    Examples
    --------
    >>> ex.ice("town").values.shape
    (1, 900, 4)
    """

    rows: Array
    weights: Array | None = None
    centered: bool = False

    def to_frame(self) -> pd.DataFrame:
        """One row for each output, row of X and grid point.

        Examples
        --------
        >>> frame = ex.ice("town").to_frame()
        """
        return self._long_frame({"row": self.rows}, value=self.values)

    def plot(
        self, ax: Any = None, *, output: Hashable | None = None, lines: int = 100, **style: Any
    ) -> Any:
        """Draw some rows' curves, under the mean of them all.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Curves that are already on it stay, and the new ones get new colours.
        output : label, optional
            Which of several outputs to draw.
        lines : int
            How many rows' curves, picked at random.
        **style
            ``label``, ``color`` and any other keyword of a matplotlib line.

        Returns
        -------
        The matplotlib Axes.

        Examples
        --------
        >>> ax = ex.ice("age").plot(lines=50)
        """
        return draw(charts.ice_chart(self, output, lines), ax, **style)

    @cached_property
    def mean(self) -> Array:
        """(outputs, g0) the partial dependence."""
        mean: Array = np.average(self.values, axis=1, weights=self.weights)
        return mean


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Band(_Curve):
    """Several models' curves, from ``dependence_band``.

    Attributes
    ----------
    curves : (models, outputs, points)
    values : (outputs, points) their mean
    low, high : (outputs, points)
        They enclose the central ``level`` of the curves at each point.
    support : (points,) the slice's weight at each

    Examples
    --------
    >>> te.dependence_band([model, challenger], X, "town").curves.shape
    (2, 1, 4)
    """

    curves: Array
    low: Array
    high: Array
    level: float

    def centered(self) -> Self:
        """Each model's curve less its mean over the slice's own values of the feature.

        Examples
        --------
        >>> centred = te.dependence_band([model, challenger], X, "age").centered()
        """
        curves = self.curves - mean_over(self.curves, self.support)
        return self._centered(**band_fields(curves, self.level))

    def relative(self, to: Any) -> Self:
        """Each model's curve divided by its value at one point: a relativity.

        Parameters
        ----------
        to : a value of the feature, or a tuple for several. It need not be on the grid.

        Examples
        --------
        >>> ratios = te.dependence_band([model, challenger], X, "age").relative(to=40)
        """
        curves = self.curves / self._base(self.curves, None, to)[0]
        return self._relative(to, **band_fields(curves, self.level))

    def to_frame(self) -> pd.DataFrame:
        """One row for each output and grid point, with ``low`` and ``high`` too.

        Examples
        --------
        >>> frame = te.dependence_band([model, challenger], X, "age").to_frame()
        """
        return self._long_frame({}, value=self.values, low=self.low, high=self.high)

    def plot(self, ax: Any = None, *, output: Hashable | None = None, **style: Any) -> Any:
        """Draw the models' mean within their band.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Curves that are already on it stay, and the new ones get new colours.
        output : label, optional
            Which of several outputs to draw.
        **style
            ``label``, ``color`` and any other keyword of a matplotlib line.

        Returns
        -------
        The matplotlib Axes.

        Examples
        --------
        >>> ax = te.dependence_band(te.bootstrap(model, X, y, n=5), X, "age").plot()
        """
        return draw(charts.band_chart(self, output), ax, **style)


def band_fields(curves: Array, level: float) -> dict[str, Any]:
    """Those of a ``Band`` that follow from its (models, outputs, points...) curves."""
    low, high = np.quantile(curves, [(1 - level) / 2, (1 + level) / 2], axis=0)
    return {"curves": curves, "values": curves.mean(0), "low": low, "high": high, "level": level}


class Dice(Mapping[str, Dependence]):
    """A ``Dependence`` for each group that has rows, from ``Explorer.dice``.

    Parameters
    ----------
    groups : a dict of ``Dependence``, keyed by each group's description

    Examples
    --------
    >>> ex.dice("age", by="town")["town is York"].where
    {'town': ['York']}
    """

    def __init__(self, groups: dict[str, Dependence]) -> None:
        self._groups = groups

    def __getitem__(self, group: str) -> Dependence:
        return self._groups[group]

    def __iter__(self) -> Iterator[str]:
        return iter(self._groups)

    def __len__(self) -> int:
        return len(self._groups)

    def __repr__(self) -> str:
        return (
            f"Dice({' x '.join(map(repr, next(iter(self.values())).features))}, {len(self)} groups)"
        )

    def centered(self) -> Self:
        """Each curve less its mean over the slice's own values of the feature, by ``support``.

        Examples
        --------
        >>> centred = ex.dice("age", by="town").centered()
        """
        return type(self)({name: curve.centered() for name, curve in self.items()})

    def relative(self, to: Any) -> Self:
        """Each curve divided by its value at one point: a relativity.

        Parameters
        ----------
        to : a value of the feature, or a tuple for several. It need not be on the grid.

        Examples
        --------
        >>> ratios = ex.dice("age", by="town").relative(to=40)
        """
        return type(self)({name: curve.relative(to) for name, curve in self.items()})

    def to_frame(self) -> pd.DataFrame:
        """One row for each group, output and grid point.

        Examples
        --------
        >>> frame = ex.dice("age", by="town").to_frame()
        """
        frames = [curve.to_frame() for curve in self.values()]
        for frame, (group, curve) in zip(frames, self.items(), strict=True):
            frame.insert(0, "n_rows", curve.n_rows, allow_duplicates=True)
            frame.insert(0, "group", group, allow_duplicates=True)
        return pd.concat(frames, ignore_index=True)

    def plot(self, ax: Any = None, *, output: Hashable | None = None, **style: Any) -> Any:
        """Draw a curve for each group. ``color`` may list one for each.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Curves that are already on it stay, and the new ones get new colours.
        output : label, optional
            Which of several outputs to draw.
        **style
            ``label``, ``color`` and any other keyword of a matplotlib line.

        Returns
        -------
        The matplotlib Axes.

        Examples
        --------
        >>> ax = ex.dice("age", by="town").plot()
        """
        return draw(charts.groups_chart(self, output), ax, **style)
