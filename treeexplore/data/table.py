"""One read-only view of pandas, polars, pyarrow, NumPy and SciPy tables."""

import sys
from collections import Counter
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from treeexplore.arrays import Array
from treeexplore.data.column import Column, read_column
from treeexplore.errors import InputError, InputTypeError, suggestion

ABSENT = -1  # the position of a column that the table lacks, which reads as gaps


class Table:
    """Columns are read when first used. Without names, a column is named by its position.

    ``absent`` is the value of an entry that a sparse matrix does not store.
    """

    def __init__(self, data: Any, *, absent: float = 0.0) -> None:
        self.absent = absent
        self._columns: dict[int, Column] = {}
        self.is_sparse = is_sparse(data)
        self.has_names = not (self.is_sparse or isinstance(data, np.ndarray | list))
        self.data: Any
        if self.is_sparse:
            self.data = data.tocsc(copy=True)
            self.data.sum_duplicates()
        elif not self.has_names:
            self.data = _matrix(data)
        elif isinstance(data, pd.DataFrame):
            self.data = data.copy(deep=False)
        else:
            self.data = nw.from_native(data, eager_only=True, pass_through=True)
            if not isinstance(self.data, nw.DataFrame):
                raise InputTypeError(
                    "X must be a pandas, polars, pyarrow, NumPy, SciPy sparse or Dask table, "
                    f"not {type(data).__name__}."
                    + (" Call .collect() first." if hasattr(data, "collect") else "")
                )
        self.n_rows = int(self.data.shape[0])
        self.names: tuple[Hashable, ...] = tuple(
            self.data.columns if self.has_names else range(self.data.shape[1])
        )
        if len(self._positions) < len(self.names):
            name = Counter(self.names).most_common(1)[0][0]
            raise InputError(f"X has more than one column named {name!r}.")

    @cached_property
    def _positions(self) -> dict[Hashable, int]:
        return {name: i for i, name in enumerate(self.names)}

    @cached_property
    def _series(self) -> list["pd.Series[Any]"]:
        return [series for _, series in self.data.items()]  # several times quicker than iloc

    @cached_property
    def _by_rows(self) -> Any:
        return self.data.tocsr()

    def find(self, name: Any) -> int | None:
        return self._positions.get(name) if isinstance(name, Hashable) else None

    def position(self, name: Any) -> int:
        position = self.find(name)
        if position is None:
            raise InputError(f"X has no column {name!r}. {suggestion(name, self.names)}")
        return position

    def column(self, position: int) -> Column:
        if position == ABSENT:
            return read_column(None, np.full(self.n_rows, np.nan))
        if position in self._columns:
            return self._columns[position]
        column = read_column(self.names[position], self.raw(position))
        if not self.is_sparse:  # keeping them all would make the matrix dense
            self._columns[position] = column
        return column

    def raw(self, position: int) -> Any:
        """A column as a pandas Series or a NumPy array, in the user's own dtype."""
        if self.is_sparse:
            entries = slice(*self.data.indptr[position : position + 2])
            dtype = np.result_type(self.data.dtype, np.float32)
            values = np.full(self.n_rows, self.absent, dtype=dtype)
            values[self.data.indices[entries]] = self.data.data[entries]
            return values
        if not self.has_names:
            return self.data[:, position]
        if isinstance(self.data, pd.DataFrame):
            return self._series[position]
        return _to_pandas(self.data.get_column(self.names[position]))

    def take(self, rows: Array) -> Any:
        """Some rows, as the kind of table that the user passed."""
        if isinstance(self.data, pd.DataFrame):
            return self.data.take(rows)
        if self.is_sparse:
            return self._by_rows[rows]
        return self.data[rows].to_native() if self.has_names else self.data[rows]

    def subset(self, rows: Array) -> "Table":
        return Table(self.take(rows), absent=self.absent)

    def per_row(self, values: Any, what: str) -> Array:
        """(rows,) a mask or weights that the user passed beside the table."""
        if isinstance(values, pd.Series) and isinstance(self.data, pd.DataFrame):
            ours, theirs = self.data.index, values.index
            if len(ours) == len(theirs) and not ours.equals(theirs) and ours.isin(theirs).all():
                raise InputError(
                    f"{what} has the index of X in another order. Reindex it like X, "
                    "or pass .to_numpy() to go by position."
                )
        if isinstance(values, pd.Series) and pd.api.types.is_bool_dtype(values):
            values = values.fillna(False).astype(bool)
        array = np.asarray(values)
        if array.shape != (self.n_rows,):
            raise InputError(
                f"{what} needs one value for each of the {self.n_rows:,} rows of X, "
                f"but its shape is {array.shape}."
            )
        return array

    def weights(self, sample_weight: Any) -> Array | None:
        """From None, a column's name or one number a row."""
        if sample_weight is None:
            return None
        if np.ndim(sample_weight) == 0:
            column = self.column(self.position(sample_weight))
        else:
            column = read_column("sample_weight", self.per_row(sample_weight, "sample_weight"))
        weights = column.numbers().astype(float)
        if not (np.isfinite(weights) & (weights >= 0)).all():
            raise InputError("sample_weight must be finite and not negative.")
        return weights


def is_sparse(data: Any) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(data))


def to_sparse(rows: Any) -> Any:
    """Only for rows that came as a sparse matrix, so SciPy is loaded."""
    return sys.modules["scipy.sparse"].csr_matrix(np.asarray(rows))


def to_frame(names: Sequence[Hashable], columns: Sequence[Any]) -> pd.DataFrame:
    """A frame of the given arrays. Text stays in ``object`` columns, with its gaps unchanged."""
    series = [
        pd.Series(c, dtype=c.dtype, copy=False) if c.dtype.kind == "O" else c for c in columns
    ]
    frame = pd.DataFrame(dict(enumerate(series)))  # a copy, since a step may work in place
    frame.columns = pd.Index(names)
    return frame


def _matrix(data: Any) -> Array:
    if isinstance(data, list):
        data = pd.DataFrame(data).to_numpy() if np.ndim(data[:1]) == 2 else np.array(data)
    if isinstance(data, np.ma.MaskedArray):
        data = np.ma.filled(data.astype(float), np.nan)
    if data.ndim != 2:
        raise InputError(f"X must have rows and columns, but its shape is {data.shape}.")
    return np.asarray(data)


def _to_pandas(series: "nw.Series[Any]") -> "pd.Series[Any]":
    """Works without pyarrow, which ``Series.to_pandas`` needs for polars."""
    dtype = series.dtype
    if dtype in (nw.Categorical, nw.Enum):
        values = series.cast(nw.String).to_numpy()
        # A polars Categorical has no order of its own; an Enum and an Arrow dictionary do.
        ordered = dtype == nw.Enum or not series.implementation.is_polars()
        levels = series.cat.get_categories().to_list() if ordered else None
        if levels and not isinstance(levels[0], str):
            values = np.array(series.to_list(), dtype=object)
        is_ordered = bool(nw.is_ordered_categorical(series))
        return pd.Series(pd.Categorical(values, levels, is_ordered and ordered))
    if isinstance(dtype, nw.Datetime) and dtype.time_zone:
        moments: Any = pd.Series(
            series.dt.convert_time_zone("UTC").dt.replace_time_zone(None).to_numpy()
        )
        return pd.Series(moments.dt.tz_localize("UTC").dt.tz_convert(dtype.time_zone))
    if (dtype.is_integer() or dtype == nw.Boolean) and series.null_count():
        values = series.fill_null(False if dtype == nw.Boolean else 0).to_numpy()
        return pd.Series(pd.array(values)).mask(series.is_null().to_numpy())
    values = series.to_numpy()
    return pd.Series(values, dtype=object if values.dtype == object else None)  # keeps None
