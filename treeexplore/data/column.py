"""One column of any table, reduced to numbers, times or labels."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from treeexplore.arrays import Array
from treeexplore.data.column_type import ColumnType as ColumnType  # noqa: PLC0414
from treeexplore.errors import InputError

_NUMERIC_OBJECTS = {"integer", "floating", "mixed-integer-float", "boolean", "decimal", "empty"}


@dataclass(frozen=True, eq=False)
class Column:
    type: ColumnType
    values: Array  # (rows,) numbers with NaN for gaps, or positions in `labels` with -1 for gaps
    labels: tuple[Hashable, ...] = ()
    exact: Array | None = None  # (rows,) ticks, where a float64 would round some

    @property
    def gaps(self) -> Array:
        gaps: Array = self.values < 0 if self.type.kind == "label" else np.isnan(self.values)
        return gaps

    def take(self, rows: Array | slice) -> "Column":
        exact = None if self.exact is None else self.exact[rows]
        return Column(self.type, self.values[rows], self.labels, exact)

    def ticks(self) -> Array:
        """(rows,) whole numbers or times as exact integers, with any value for a gap."""
        if self.exact is not None or self.values.dtype.kind in "iu":
            return self.values if self.exact is None else self.exact
        return np.nan_to_num(self.values).astype(np.int64) * self.type.ticks_per_number

    def renamed(self, name: Hashable) -> "Column":
        return replace(self, type=replace(self.type, name=name))

    def numbers(self) -> Array:
        """(rows,) the values of a column of numbers or dates, or of labels that are numbers."""
        if self.type.kind != "label":
            return self.values
        text = [label for label in self.labels if not is_number(label)]
        if text:
            example = next((label for label in text if not _parses(label)), text[0])
            raise InputError(
                f"Column {self.type.name!r} must hold numbers, but it has the text {example!r}."
            )
        return np.array([*self.labels, np.nan], dtype=float).take(self.values)

    def as_labels(self) -> "Column":
        """The same rows, with each distinct value as a label."""
        if self.type.kind == "label":
            return self
        if self.exact is not None:
            whole: Any = pd.arrays.IntegerArray(self.exact, self.gaps)
            codes, distinct = pd.factorize(whole, sort=True)
            labels = tuple(map(self.type.from_ticks, distinct.tolist()))
            return Column(ColumnType(self.type.name, "label"), codes, labels)
        values = self.values.astype(float) if self.values.dtype == np.float16 else self.values
        codes, distinct = pd.factorize(values, sort=True)
        plain = replace(self.type, dtype=np.dtype(float)) if not self.type.is_whole else self.type
        labels = tuple(plain.to_value(value) for value in distinct.tolist())
        return Column(ColumnType(self.type.name, "label"), codes, labels)

    def to_array(self) -> Array:
        """(rows,) the values as a user would hold them, with NaN for gaps."""
        if self.type.kind == "label":
            return objects([*self.labels, np.nan]).take(self.values)
        if self.type.is_time:
            times = self.to_times()
            return np.asarray(times if self.type.zone is None else times.astype(object))
        if self.exact is not None and self.type.is_whole:
            return (
                np.where(self.gaps, np.nan, self.exact.astype(object))
                if self.gaps.any()
                else self.exact
            )
        return fit_dtype(self.values, self.type.dtype)

    def to_times(self) -> Any:
        """(rows,) dates or durations, as a pandas index."""
        unit = "ns" if self.type.ticks_per_number > 1 else "us"
        ticks = np.where(self.gaps, np.iinfo(np.int64).min, self.ticks().astype(np.int64))  # NaT
        if self.type.kind == "duration":
            return pd.TimedeltaIndex(ticks.view(f"m8[{unit}]"))
        dates = pd.DatetimeIndex(ticks.view(f"M8[{unit}]"))
        zone = self.type.zone
        return dates if zone is None else dates.tz_localize("UTC").tz_convert(zone)

    def to_pandas(self) -> Any:
        """(rows,) the values in a form that a model reads as it would the user's own column."""
        if self.type.is_category:
            return pd.Categorical.from_codes(self.values, pd.Index(list(self.labels)))
        if self.type.kind == "label":
            return objects([*self.labels, self.type.gap]).take(self.values)
        return self.to_times().array if self.type.is_time else self.to_array()


def read_column(name: Hashable, values: Any) -> Column:
    """From a pandas Series or a one-dimensional array."""
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "iubf":
        values = np.asarray(values)
        return Column(ColumnType(name, "number", values.dtype), values, exact=_if_large(values))
    series = pd.Series(values, dtype=values.dtype, copy=False)
    if isinstance(series.dtype, pd.CategoricalDtype):
        labels = tuple(series.cat.categories.tolist())
        kind = ColumnType(name, "label", is_category=True, is_ordered=bool(series.cat.ordered))
        return Column(kind, series.cat.codes.to_numpy(), labels)
    code = series.dtype.kind
    inferred = pd.api.types.infer_dtype(series) if series.dtype == object else ""
    if code == "M" or inferred in ("date", "datetime"):
        zones = {getattr(moment, "tzinfo", None) for moment in series.dropna()} if inferred else ()
        return _read_times(name, pd.DatetimeIndex(pd.to_datetime(series, utc=len(zones) > 1)))
    if code == "m" or inferred == "timedelta":
        return _read_times(name, pd.TimedeltaIndex(series))
    if code == "c":
        raise InputError(f"Column {name!r} holds complex numbers, which no tree model reads.")
    if code in "iubf" or inferred in _NUMERIC_OBJECTS or "decimal" in str(series.dtype):
        plain = {"integer": np.int64, "boolean": bool}.get(inferred, float)
        dtype = np.dtype(getattr(series.dtype, "numpy_dtype", plain) if code in "iubf" else plain)
        numbers, exact = series.to_numpy(float, na_value=np.nan), None
        if dtype.kind in "iu" and 2**53 <= np.nanmax(np.abs(numbers), initial=0) < 2.0**64:
            exact = series.to_numpy(np.uint64 if np.nanmin(numbers) >= 0 else np.int64, na_value=0)
        return Column(ColumnType(name, "number", dtype), numbers, exact=exact)
    try:
        codes, distinct = pd.factorize(series, sort=True)
    except TypeError:  # lists and the like can still be told apart by how they print
        codes, distinct = pd.factorize(series.map(str, na_action="ignore"), sort=True)
    kind = ColumnType(name, "label")
    if series.dtype == object and (codes < 0).any():
        is_none = [gap is None for gap in series.to_numpy()[codes < 0]]
        kind = replace(kind, gap=None if is_none[0] else np.nan, has_two_gaps=len(set(is_none)) > 1)
    return Column(kind, codes, tuple(distinct.tolist()))


def _read_times(name: Hashable, times: Any) -> Column:
    """From a DatetimeIndex or a TimedeltaIndex."""
    kind = ColumnType(
        name,
        "date" if isinstance(times, pd.DatetimeIndex) else "duration",
        np.dtype(np.int64),
        getattr(times, "tz", None),
        ticks_per_number=1000 if times.unit == "ns" else 1,
    )
    gaps = times.isna()
    ticks = np.where(gaps, 0, (times if times.unit == "ns" else times.as_unit("us")).asi8)
    numbers, rest = np.divmod(ticks, kind.ticks_per_number)
    exact = ticks if rest.any() or _if_large(numbers) is not None else None
    return Column(kind, np.where(gaps, np.nan, numbers), exact=exact)


def _if_large(values: Array) -> Array | None:
    """The values, if they are integers that a float64 may round."""
    if values.dtype.kind not in "iu" or values.itemsize < 8 or not len(values):
        return None
    return values if max(int(values.max()), -int(values.min())) >= 2**53 else None


def fit_dtype(numbers: Array, dtype: np.dtype[Any]) -> Array:
    """The numbers in ``dtype`` if that changes none of them, and otherwise as they are."""
    if numbers.dtype == dtype:
        return numbers
    with np.errstate(invalid="ignore", over="ignore"):
        cast = numbers.astype(dtype)
    return cast if np.array_equal(cast, numbers, equal_nan=True) else numbers


def objects(values: Iterable[Any]) -> Array:
    return np.fromiter(values, dtype=object)


def is_number(value: object) -> bool:
    return isinstance(value, int | float | np.number | np.bool_)


def is_gap(value: Any) -> bool:
    return bool(pd.api.types.is_scalar(value) and pd.isna(value))


def show(value: Any, digits: int = 6) -> str:
    """A value as short text. A date is on its own clock."""
    if is_gap(value):
        return "missing"
    if isinstance(value, pd.Timestamp | pd.Timedelta):
        if getattr(value, "tzinfo", None) is not None:
            value = value.tz_localize(None)  # type: ignore[union-attr]
        return str(value.floor("s")).removesuffix(" 00:00:00")
    if isinstance(value, float | np.floating):
        return (
            f"{value:.0f}"
            if 10 ** (digits - 1) <= abs(float(value)) < 1e15
            else f"{value:.{digits}g}"
        )
    return str(value)


def _parses(text: Any) -> bool:
    try:
        float(text)
    except (TypeError, ValueError):
        return False
    return True
