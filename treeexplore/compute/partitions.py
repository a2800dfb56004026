"""A Dask collection as partitions, and what goes with each: masks, weights, offsets, targets."""

from collections.abc import Hashable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from treeexplore.arrays import blocks
from treeexplore.compute.sources import is_dask
from treeexplore.data.table import Table, is_sparse
from treeexplore.data.telling import telling_rows
from treeexplore.errors import InputError, InputTypeError, import_extra

dask = import_extra("dask", "dask")

FAN_IN = 16  # samples that one task merges


class Hidden:
    """Hides a value from Dask, which would read a tuple or a key inside it as part of the graph."""

    def __init__(self, value: Any) -> None:
        self.value = value


class Partitions:
    def __init__(self, data: Any) -> None:
        self._has_index = hasattr(data, "columns")
        self._names = Hidden(list(data.columns) if self._has_index else None)
        self.delayed = [dask.delayed(_by_name)(rows, self._names) for rows in _pieces(data)]

    def sample(self) -> Any:
        """A table in memory with the telling rows of every partition. It takes a pass."""
        samples = [dask.delayed(_telling)([rows]) for rows in self.delayed]
        while len(samples) > 1:
            samples = [dask.delayed(_telling)(samples[run]) for run in blocks(len(samples), FAN_IN)]
        return samples[0].compute()

    def aligned(self, values: Any, what: str) -> list[Any]:
        """For each partition: its piece of one value a row, or else the whole argument."""
        if is_dask(values):
            pieces = _pieces(values)
            if len(pieces) == len(self.delayed):
                return [
                    dask.delayed(_beside)(piece, rows, Hidden(what))
                    for piece, rows in zip(pieces, self.delayed, strict=True)
                ]
            values = values.compute()  # Dask's optimiser has merged its partitions
        if isinstance(values, Mapping) or np.ndim(values) == 0:
            return [Hidden(values)] * len(self.delayed)
        if len(values) != sum(self._lengths):
            raise InputError(f"{what} needs one value for each of the {sum(self._lengths):,} rows.")
        if isinstance(values, pd.Series | pd.DataFrame) and self._has_index:
            values = _in_order(values, self._index, what)
        if isinstance(values, pd.Series) and pd.api.types.is_bool_dtype(values):
            values = values.fillna(False).astype(bool)
        return np.split(np.asarray(values), np.cumsum(self._lengths)[:-1])

    @cached_property
    def _lengths(self) -> tuple[int, ...]:
        return tuple(dask.compute(*(rows.shape[0] for rows in self.delayed)))

    @cached_property
    def _index(self) -> Any:
        first, *others = dask.compute(*(rows.index for rows in self.delayed))
        return first.append(others)


def _pieces(data: Any) -> list[Any]:
    """One delayed object for each run of whole rows."""
    if not hasattr(data, "to_delayed"):
        raise InputTypeError(f"X must be a Dask DataFrame or array, not {type(data).__name__}.")
    if not hasattr(data, "chunks"):
        return list(data.to_delayed())
    return list((data.rechunk({1: -1}) if data.ndim == 2 else data).to_delayed().ravel())


def _by_name(rows: Any, hidden: Hidden) -> Any:
    """Dask does not promise that every partition has its columns in one order."""
    names: list[Hashable] | None = hidden.value
    if names is None or list(rows.columns) == names:
        return rows
    if absent := [name for name in names if name not in rows.columns]:
        raise InputError(f"A partition of X lacks the column {absent[0]!r}.")
    return rows[names]


def _telling(parts: list[Any]) -> Any:
    parts = [rows for rows in parts if rows.shape[0]] or parts[:1]
    if isinstance(parts[0], pd.DataFrame):  # Dask's own keeps categories whose levels differ
        joined = import_extra("dask.dataframe.dispatch", "dask").concat(parts)
    elif is_sparse(parts[0]):
        joined = import_extra("scipy.sparse", "dask").vstack(parts)
    else:
        joined = np.concatenate(parts)
    table = Table(joined)
    return table.take(telling_rows(table, range(len(table.names))))


def _beside(piece: Any, rows: Any, what: Hidden) -> Any:
    if hasattr(piece, "iloc") and hasattr(rows, "iloc") and not piece.index.equals(rows.index):
        raise InputError(
            f"{what.value} is not divided into the same rows as X. Make it a column of X."
        )
    return piece


def _in_order(values: Any, index: Any, what: str) -> Any:
    """Dask sorts rows by their index, so pandas objects that have the same one go by it."""
    if values.index.equals(index) or not (
        index.isin(values.index).all() and values.index.isin(index).all()
    ):
        return values
    if not (index.is_unique and values.index.is_unique):
        raise InputError(
            f"{what} has the index of X in another order, and with repeats, so its rows cannot "
            "be matched. Make it a column of X."
        )
    return values.reindex(index)
