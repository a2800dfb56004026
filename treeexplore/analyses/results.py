"""What the API returns. Every result is immutable."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from treeexplore.arrays import Array
from treeexplore.charts import results as charts
from treeexplore.compute.grids import GridAxis
from treeexplore.data.column import objects
from treeexplore.data.slices import Where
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

    def __post_init__(self) -> None:
        for entry in fields(self):
            array = getattr(self, entry.name)
            if isinstance(array, np.ndarray) and entry.name != "where":  # which is the caller's
                array.flags.writeable = False

    @cached_property
    def grid(self) -> tuple[Array, ...]:
        """One array a feature, in the user's units and labels."""
        return tuple(axis.points for axis in self.axes)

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
class Dependence(_Result):
    """A partial dependence. ``values`` is (outputs, g0[, g1, ...]). So is ``std``, the standard
    deviation over the slice's rows, if ``spread=True`` asked for it."""

    std: Array | None = None

    def to_frame(self) -> pd.DataFrame:
        """One row for each output and grid point."""
        return self._long_frame({}, value=self.values, std=self.std)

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
    """One curve a row. ``values`` is (outputs, rows, g0); ``rows`` holds their positions in X."""

    rows: Array
    weights: Array | None = None
    centered: bool = False

    def to_frame(self) -> pd.DataFrame:
        """One row for each output, row of X and grid point."""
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
class Band(_Result):
    """Several models' curves. ``curves`` is (models, outputs, g0), ``values`` is their mean, and
    ``low`` and ``high`` enclose the central ``level`` of them at each point."""

    curves: Array
    low: Array
    high: Array
    level: float

    def to_frame(self) -> pd.DataFrame:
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


class Dice(Mapping[str, Dependence]):
    """A ``Dependence`` for each group that has rows, keyed by the group's description."""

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

    def to_frame(self) -> pd.DataFrame:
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
