"""``where``: the user's description of a slice, as a mask."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from treeexplore.arrays import Array
from treeexplore.data.column import Column, ColumnType, is_gap, objects, read_column
from treeexplore.data.table import Table
from treeexplore.errors import InputError, InputTypeError

Where = Any  # None, a boolean mask, or a dict of conditions


def slice_mask(table: Table, where: Where) -> Array:
    """(rows,) the rows of the slice."""
    mask = np.ones(table.n_rows, dtype=bool)
    if isinstance(where, Mapping):
        for name, condition in where.items():
            mask &= condition_mask(table.column(table.position(name)), condition)
    elif where is not None:
        if np.asarray(where).ndim == 0:
            raise InputTypeError(
                'where must be a boolean mask or a dict such as {"age": (30, 50)}, '
                f"not {type(where).__name__}."
            )
        given = table.per_row(where, "The mask passed as where")
        if given.dtype != bool:
            raise InputTypeError(f"The mask passed as where must be boolean, not {given.dtype}.")
        mask &= given
    return mask


def condition_mask(column: Column, condition: Any) -> Array:
    """(rows,) the rows that meet one entry of a ``where``, compared in the column's own type."""
    if isinstance(condition, tuple):
        if column.type.kind == "label":
            _check_bounds(column.type, condition)
            by_label = read_column(column.type.name, objects([*column.labels, None]))
            by_label.numbers()  # names any text
            return condition_mask(by_label, condition).take(column.values)
        low, high = exact_interval(column.type, condition)
        if not column.type.is_whole:
            return np.asarray((column.values >= low) & (column.values <= high))
        ticks = column.ticks()
        return np.asarray((ticks >= low) & (ticks <= high) & ~column.gaps)
    values = named_values(condition, column.type)
    present = [value for value in values if not is_gap(value)]
    if column.type.kind == "label":
        wanted = set(present)
        mask = np.array([*(label in wanted for label in column.labels), False]).take(column.values)
    elif column.type.is_whole:
        ticks = column.ticks()
        limits = np.iinfo(ticks.dtype)
        named = {column.type.to_ticks(v, latest=late) for v in present for late in (False, True)}
        possible = [int(t) for t in named if limits.min <= t <= limits.max and t % 1 == 0]
        mask = np.isin(ticks, np.array(possible, ticks.dtype)) & ~column.gaps
    else:
        mask = np.isin(column.values, [column.type.to_number(value) for value in present])
    return mask | column.gaps if len(present) < len(values) else mask


def exact_interval(column: ColumnType, bounds: tuple[Any, ...]) -> tuple[Any, Any]:
    """The first and the last tick, or float, inside the bounds. Infinite at an open end."""
    _check_bounds(column, bounds)
    low = -np.inf if bounds[0] is None else column.to_ticks(bounds[0])
    high = np.inf if bounds[1] is None else column.to_ticks(bounds[1], latest=True)
    return (
        np.float64(low) if isinstance(low, float) else math.ceil(low),
        np.float64(high) if isinstance(high, float) else math.floor(high),
    )


def interval(column: ColumnType, bounds: tuple[Any, ...]) -> tuple[float, float]:
    """The same as plain numbers, which may be rounded. For drawing."""
    low, high = exact_interval(column, bounds)
    return low / column.ticks_per_number, high / column.ticks_per_number


def _check_bounds(column: ColumnType, bounds: tuple[Any, ...]) -> None:
    if len(bounds) != 2 or (column.kind == "label" and any(isinstance(b, str) for b in bounds)):
        raise InputError(
            f"For {column.name!r}, a tuple means (low, high), which {bounds!r} is not. "
            "To name values, use a list."
        )
    if any(bound is not None and is_gap(bound) for bound in bounds):
        raise InputError(
            f"A bound for {column.name!r} is missing: {bounds!r}. Use None for an open end."
        )


def named_values(condition: Any, column: ColumnType | None = None) -> list[Any]:
    """The values that a list, set or scalar names. Given the column, it refuses a mask."""
    if not isinstance(condition, Iterable) or isinstance(condition, str | bytes):
        return [condition]
    values = list(condition)
    if column is not None and _is_mask(values, column):
        raise InputTypeError(
            f"The entry for {column.name!r} in where is a mask, not values. Pass the mask itself "
            "as where, or give a (low, high) tuple or a list of values."
        )
    return values


def _is_mask(values: list[Any], column: ColumnType) -> bool:
    flags = [value for value in values if not is_gap(value)]
    if not flags or not all(isinstance(value, bool | np.bool_) for value in flags):
        return False
    return len(flags) > 2 or not (column.dtype.kind == "b" or column.kind == "label")
