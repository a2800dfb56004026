"""``where``: the user's description of a slice, as a mask and as text."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from treeexplore.arrays import Array
from treeexplore.data.column import Column, ColumnType, is_gap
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
    if isinstance(condition, tuple):
        low, high = interval(column.type, condition)
        numbers = column.numbers()
        inside: Array = (numbers >= np.float64(low)) & (numbers <= np.float64(high))
        return inside
    values = named_values(condition)
    present = [value for value in values if not is_gap(value)]
    if column.type.kind == "label":
        wanted = set(present)
        mask = np.array([*(label in wanted for label in column.labels), False]).take(column.values)
    else:
        mask = np.isin(column.values, [column.type.to_number(value) for value in present])
    return mask | column.gaps if len(present) < len(values) else mask


def interval(column: ColumnType, bounds: tuple[Any, ...]) -> tuple[float, float]:
    if len(bounds) != 2 or (column.kind == "label" and any(isinstance(b, str) for b in bounds)):
        raise InputError(
            f"For {column.name!r}, a tuple means (low, high), which {bounds!r} is not. "
            "To name values, use a list."
        )
    low, high = bounds
    return (
        -np.inf if low is None else column.to_number(low),
        np.inf if high is None else column.to_number(high),
    )


def named_values(condition: Any) -> list[Any]:
    if isinstance(condition, Iterable) and not isinstance(condition, str | bytes):
        return list(condition)
    return [condition]
