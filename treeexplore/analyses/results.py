"""What the API returns. Every result is immutable."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from treeexplore.arrays import Array
from treeexplore.compute.grids import GridAxis
from treeexplore.data.column import objects
from treeexplore.data.slices import Where
from treeexplore.data.wording import describe
from treeexplore.plot import results as plotting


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

    def plot(self, ax: Any = None, *, output: Hashable | None = None) -> Any:
        """Draw on matplotlib axes, and return them. ``output`` picks one of several outputs."""
        band = None if self.std is None else (self.values - self.std, self.values + self.std)
        series = plotting.Series("", self.values, band, "± 1 s.d. over rows")
        return plotting.draw(ax, _scene(self, output), [series])


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Ice(_Result):
    """One curve a row. ``values`` is (outputs, rows, g0); ``rows`` holds their positions in X."""

    rows: Array
    weights: Array | None = None
    centered: bool = False

    def to_frame(self) -> pd.DataFrame:
        """One row for each output, row of X and grid point."""
        return self._long_frame({"row": self.rows}, value=self.values)

    def plot(self, ax: Any = None, *, output: Hashable | None = None, lines: int = 100) -> Any:
        """Up to ``lines`` rows' curves, under the mean of them all."""
        shown = np.random.default_rng(0).permutation(self.n_rows)[:lines]
        mean = plotting.Series("mean", self.mean, lines=self.values[:, shown])
        return plotting.draw(ax, _scene(self, output, one_output=True), [mean])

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

    def plot(self, ax: Any = None, *, output: Hashable | None = None) -> Any:
        title = f"{self.level:.0%} of {len(self.curves)} models"
        series = plotting.Series("", self.values, (self.low, self.high), title)
        return plotting.draw(ax, _scene(self, output), [series])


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

    def plot(self, ax: Any = None, *, output: Hashable | None = None) -> Any:
        series = [plotting.Series(group, curve.values) for group, curve in self.items()]
        scene = _scene(next(iter(self.values())), output, one_output=True)
        return plotting.draw(ax, scene._replace(title=""), series)


def _scene(result: _Result, output: Hashable | None, *, one_output: bool = False) -> plotting.Scene:
    title = f"{describe(result.where)} ({result.n_rows:,})"
    if output is None and (one_output or len(result.axes) > 1):
        output = result.outputs[0]
    return plotting.Scene(result.axes, result.outputs, output, result.scale_title, title)
