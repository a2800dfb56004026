"""A curve's own level, by which it is centred or made relative."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from treeexplore.arrays import Array
from treeexplore.compute.grids import GridAxis
from treeexplore.data.column import is_gap
from treeexplore.errors import InputError


class Rows(Protocol):
    """The slice behind a result, for what is computed only if it is asked for."""

    def weight_on(self, axes: Sequence[GridAxis]) -> Array:
        """(points...) the slice's weight at each point."""

    def value_at(self, point: Mapping[Hashable, Any]) -> Array:
        """The result's curves with each feature at one value: their shape less the grid's."""


def mean_over(values: Array, support: Array | None) -> Array:
    """Of (..., points...) values by the (points...) support, keeping the grid's axes."""
    if support is None:
        raise InputError("This curve does not know where its rows lie, so it cannot be centred.")
    if not support.any():
        raise InputError("No row of the slice lies on this grid, so the curve cannot be centred.")
    grid_axes = tuple(range(-support.ndim, 0))
    return np.asarray((values * (support / support.sum())).sum(axis=grid_axes, keepdims=True))


def base_values(
    values: Array, error: Array | None, axes: Sequence[GridAxis], to: Any, rows: Rows | None
) -> tuple[Array, Array | float]:
    """(..., points...) values and their error at one point, keeping the grid's axes."""
    point = to if len(axes) > 1 else (to,)
    if not isinstance(point, tuple | list) or len(point) != len(axes) or any(map(np.ndim, point)):
        raise InputError(f"to needs one value for each of the {len(axes)} feature(s), not {to!r}.")
    places = [_place(axis, value) for axis, value in zip(axes, point, strict=True)]
    keep = (..., *[None] * len(axes))
    base_error: Array | float = 0.0
    if None not in places:
        base = values[(..., *places)][keep]
        base_error = 0.0 if error is None else error[(..., *places)][keep]
    elif rows is not None:
        names = (axis.column.type.name for axis in axes)
        base = rows.value_at(dict(zip(names, point, strict=True)))[keep]
    else:
        raise InputError(f"{to!r} is not on this curve's grid. Ask for a grid that has it.")
    if (np.abs(base) <= base_error).any():
        raise InputError(f"The curve is 0 at {to!r}, or may be, so nothing is relative to that.")
    return base, base_error


def _place(axis: GridAxis, value: Any) -> int | None:
    """The grid point at which the curve is sure to be what it is at this value."""
    if is_gap(value):
        matches = axis.column.gaps
    elif axis.is_categorical:
        matches = np.array([point == value for point in axis.points.tolist()])
    else:
        number = axis.column.type.to_number(value)
        matches = axis.column.values == number
        if axis.cuts is not None:
            step = np.searchsorted(axis.cuts, axis.column.values)
            matches = (step == np.searchsorted(axis.cuts, number)) & ~axis.column.gaps
    return int(matches.argmax()) if matches.any() else None
