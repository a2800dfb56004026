"""Rows of the user's table with some columns replaced, and all else as the user has it: the
library, the index, every dtype and each kind of gap. This is the only way that rows reach a model.
"""

import datetime
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from treeexplore.arrays import Array
from treeexplore.data.column import Column, fit_dtype, is_gap, is_number, objects, read_column
from treeexplore.data.table import Table

# For a column's position: its new values, or the rows of the table to take them from.
Changes = Mapping[int, Column | Array]

MANY_COLUMNS = 32


def edited(table: Table, rows: Array, changes: Changes, which: Array | None = None) -> Any:
    """A new table of ``rows``. A change has a value for each of them, or else ``which`` picks one
    for each. A column whose dtype cannot hold its new values gets a wider one, as it would if the
    user assigned them."""
    frame = table.take(rows)
    if isinstance(frame, pd.DataFrame):
        plain = {}
        for position, change in changes.items():
            own = table.raw(position)
            is_plain = isinstance(own.dtype, np.dtype) and own.dtype.kind in "iuf"
            if is_plain and isinstance(change, Column) and change.type.kind == "number":
                numbers = _array(change, own.to_numpy())
                plain[position] = numbers if which is None else numbers[which]
                continue
            new: Any = _series(change, own) if isinstance(change, Column) else own.iloc[change]
            new = new if which is None else new.iloc[which]
            frame.isetitem(position, new.set_axis(frame.index))
        return _with_numbers(frame, plain)
    if table.has_names:
        columns = []
        for position, change in changes.items():
            own = table.data.get_column(table.names[position])
            new = _foreign_series(change, own) if isinstance(change, Column) else own[change]
            columns.append(new if which is None else new[which])
        return nw.from_native(frame, eager_only=True).with_columns(columns).to_native()
    arrays = {}
    for position, change in changes.items():
        own = table.raw(position)
        new = _array(change, own) if isinstance(change, Column) else own[change]
        arrays[position] = new if which is None else new[which]
    if table.is_sparse:
        return _with_sparse_columns(frame, arrays, table.absent)
    frame = frame.astype(
        np.result_type(frame.dtype, *{a.dtype for a in arrays.values()}), copy=False
    )
    for position, new in arrays.items():
        frame[:, position] = new
    return frame


def _with_numbers(frame: pd.DataFrame, arrays: dict[int, Array]) -> pd.DataFrame:
    """Each assignment costs a pass over all the columns, so many are joined on at once. (Given a
    list of positions, ``isetitem`` can put the columns in the wrong places.)"""
    if len(arrays) < MANY_COLUMNS or type(frame) is not pd.DataFrame:
        for position, numbers in arrays.items():
            frame.isetitem(position, numbers)
        return frame
    order = np.arange(frame.shape[1])
    order[list(arrays)] = frame.shape[1] + np.arange(len(arrays))
    joined = pd.concat([frame, pd.DataFrame(arrays, index=frame.index)], axis=1).take(order, axis=1)
    joined.columns, joined.attrs = frame.columns, frame.attrs
    return joined


def fits(points: Column, dtype: np.dtype[Any]) -> Array:
    """(points,) whether a column of this dtype holds each. Those that widen it are best run
    apart, since a step may read a wider column otherwise."""
    if points.type.kind != "number" or points.exact is not None:
        return np.ones(len(points.values), dtype=bool)
    with np.errstate(invalid="ignore", over="ignore"):
        cast = points.values.astype(dtype)
    return np.asarray((cast == points.values) | (points.gaps & (dtype.kind == "f")))


def _objects(column: Column, gap: Any) -> Array:
    if column.type.kind == "label":
        return objects([*column.labels, gap]).take(column.values)
    distinct = column.as_labels()
    return objects([*distinct.labels, gap]).take(distinct.values)


def _array(column: Column, own: Array) -> Array:
    """For a column with a NumPy dtype."""
    if own.dtype == object:
        return _like_objects(column, own)
    if column.type.kind == "label":
        if not all(map(is_number, column.labels)):
            return _objects(column, np.nan)
        column = read_column(column.type.name, _objects(column, None))
    if column.type.is_time:
        return fit_dtype(np.asarray(column.to_times()), own.dtype)
    is_exact = column.exact is not None and not column.gaps.any()
    values = fit_dtype(column.ticks() if is_exact else column.values, own.dtype)
    return values if values.dtype == own.dtype else values.astype(float)


def _like_objects(column: Column, own: Array) -> Array:
    """With the gap that the column uses, and its class of dates or decimals."""
    values, gap = _objects(column, np.nan), column.gaps
    if gap.any():
        own_gaps = own[pd.isna(own)]
        values[gap] = own_gaps[0] if len(own_gaps) else column.type.gap
    example = next((value for value in own if not is_gap(value)), None)
    if type(example) is datetime.date and column.type.kind == "date":
        values[~gap] = [moment.date() for moment in values[~gap]]
    elif isinstance(example, Decimal) and column.type.kind == "number":
        values[~gap] = [Decimal(str(number)) for number in values[~gap]]
    return values


def _series(column: Column, own: "pd.Series[Any]") -> "pd.Series[Any]":
    dtype: Any = own.dtype
    if isinstance(dtype, np.dtype):
        values = _array(column, own.to_numpy())
        return pd.Series(values, dtype=values.dtype)
    if isinstance(dtype, pd.CategoricalDtype):
        column = column.as_labels()
        used = [column.labels[code] for code in np.unique(column.values) if code >= 0]
        if new := [label for label in used if label not in dtype.categories]:
            dtype = pd.CategoricalDtype(own.cat.add_categories(new).cat.categories, dtype.ordered)
        codes = dtype.categories.get_indexer(pd.Index(objects(column.labels), dtype=object))
        return pd.Series(
            pd.Categorical.from_codes(np.append(codes, -1)[column.values], dtype=dtype)
        )
    given = pd.Series(_objects(column, None), dtype=object)
    try:
        cast = given.astype(dtype)
        if _are_same(read_column(own.name, cast), column):
            return cast
    except (TypeError, ValueError, OverflowError):
        pass
    if column.type.is_time:
        return pd.Series(column.to_times())
    if column.type.kind == "label":
        return given
    return given.astype("float64[pyarrow]" if isinstance(dtype, pd.ArrowDtype) else "Float64")


def _foreign_series(column: Column, own: "nw.Series[Any]") -> "nw.Series[Any]":
    """For polars and pyarrow, where a gap is null unless the column marks its own with NaN."""
    uses_nan = own.dtype.is_float() and not own.null_count() and own.is_nan().any()
    values = _objects(column, np.nan if uses_nan else None).tolist()
    if own.dtype == nw.Date:
        values = [value and value.date() for value in values]
    elif own.dtype.is_float():
        values = [None if value is None else float(value) for value in values]
    elif own.dtype.is_integer():
        values = [int(v) if isinstance(v, float) and v.is_integer() else v for v in values]
    is_text = all(isinstance(value, str | None) for value in values)
    wider = nw.String() if is_text and column.type.kind == "label" else nw.Float64()
    try:
        new = nw.new_series(own.name, values, own.dtype, backend=own.implementation)
        if column.type.is_time or _are_same(Table(new.to_frame().to_native()).column(0), column):
            return new
    except Exception:  # each library has errors of its own for a value that does not fit
        pass
    if wider == nw.Float64:
        values = [None if value is None else float(value) for value in values]
    return nw.new_series(own.name, values, wider, backend=own.implementation)


def _are_same(ours: Column, theirs: Column) -> bool:
    return bool((_objects(ours, None) == _objects(theirs, None)).all())


def _with_sparse_columns(matrix: Any, columns: Mapping[int, Array], absent: float) -> Any:
    """A value is stored unless an absent entry means the same."""
    if not columns:
        return matrix
    entries, new = matrix.tocoo(), np.column_stack(list(columns.values()))
    kept = ~np.isin(entries.col, list(columns))
    row, place = np.nonzero(~np.isnan(new) if np.isnan(absent) else new != absent)
    values = np.concatenate([entries.data[kept], new[row, place]])
    rows = np.concatenate([entries.row[kept], row.astype(entries.row.dtype)])
    positions = np.array(list(columns), entries.col.dtype)[place]
    return type(matrix)((values, (rows, np.append(entries.col[kept], positions))), matrix.shape)
