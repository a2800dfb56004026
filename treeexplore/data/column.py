"""One column of any table, reduced to numbers, dates or labels."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from datetime import tzinfo
from typing import Any, Literal

import numpy as np
import pandas as pd

from treeexplore.arrays import Array
from treeexplore.errors import InputError

Kind = Literal["number", "date", "label"]
_NUMERIC_OBJECTS = {"integer", "floating", "mixed-integer-float", "boolean", "decimal", "empty"}


@dataclass(frozen=True)
class ColumnType:
    """What a column holds, and the conversion between the user's values and plain floats.

    A date is a whole number of microseconds on its own zone's clock.
    """

    name: Hashable
    kind: Kind
    dtype: np.dtype[Any] = field(default_factory=lambda: np.dtype(float))  # of a value, gaps aside
    zone: tzinfo | None = None
    is_category: bool = False  # the user gave the labels an order of their own
    gap: float | None = np.nan  # among text, scikit-learn tells None from NaN

    @property
    def is_whole(self) -> bool:
        return self.dtype.kind in "iub"

    def to_number(self, value: Any) -> float:
        """A bound or value that the user typed, rounded as pandas would to compare it."""
        try:
            if self.kind != "date":
                with np.errstate(over="ignore"):
                    return float(np.float32(value) if self.dtype == np.float32 else value)
            if isinstance(value, int | float | np.number):
                raise TypeError
            moment = pd.Timestamp(value)
            if moment.tzinfo is not None:
                moment = moment.tz_convert(self.zone).tz_localize(None)
            return float(moment.as_unit("us").to_datetime64().astype(np.int64))
        except (TypeError, ValueError):
            raise InputError(
                f"Column {self.name!r} holds {self.kind}s, and {value!r} is not a {self.kind}."
            ) from None

    def to_value(self, number: float) -> Any:
        if self.kind == "date":
            return pd.Timestamp(np.datetime64(int(number), "us"))
        if self.is_whole and float(number).is_integer():
            return bool(number) if self.dtype.kind == "b" and 0 <= number <= 1 else int(number)
        return float(str(np.float32(number))) if self.dtype == np.float32 else float(number)

    def held(self, numbers: Array) -> Array:
        """The numbers as the column would round them."""
        return numbers.astype(np.float32 if self.dtype == np.float32 else float).astype(float)

    def adjacent(self, numbers: Any, direction: int) -> Array:
        """The nearest values below (-1) or above (+1) that the column could hold."""
        if self.is_whole:
            return np.asarray(np.floor(numbers) + 1 if direction > 0 else np.ceil(numbers) - 1)
        width = np.float32 if self.dtype == np.float32 else np.float64
        return np.asarray(np.nextafter(width(numbers), width(direction * np.inf)), dtype=float)


@dataclass(frozen=True, eq=False)
class Column:
    type: ColumnType
    values: Array  # (rows,) numbers with NaN for gaps, or positions in `labels` with -1 for gaps
    labels: tuple[Hashable, ...] = ()

    @property
    def gaps(self) -> Array:
        gaps: Array = self.values < 0 if self.type.kind == "label" else np.isnan(self.values)
        return gaps

    def take(self, rows: Array | slice) -> "Column":
        return replace(self, values=self.values[rows])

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
        codes, distinct = pd.factorize(self.values, sort=True)
        plain = replace(self.type, dtype=np.dtype(float)) if not self.type.is_whole else self.type
        labels = tuple(plain.to_value(value) for value in distinct.tolist())
        return Column(ColumnType(self.type.name, "label"), codes, labels)

    def to_array(self) -> Array:
        """(rows,) the values as a user would hold them, with NaN for gaps."""
        if self.type.kind == "label":
            return objects([*self.labels, np.nan]).take(self.values)
        if self.type.kind == "date":
            return np.asarray(pd.to_datetime(self.values, unit="us"))
        return fit_dtype(self.values, self.type.dtype)

    def to_pandas(self) -> Any:
        """(rows,) the values in a form that a model reads as it would the user's own column."""
        if self.type.is_category:
            return pd.Categorical.from_codes(self.values, pd.Index(list(self.labels)))
        if self.type.kind == "label":
            return objects([*self.labels, self.type.gap]).take(self.values)
        if self.type.zone is not None:
            in_summer = np.zeros(len(self.values), dtype=bool)  # for the hour that occurs twice
            return pd.DatetimeIndex(self.to_array()).tz_localize(self.type.zone, in_summer).array
        return self.to_array()


def read_column(name: Hashable, values: Any) -> Column:
    """From a pandas Series or a one-dimensional array."""
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "iubf":
        return Column(ColumnType(name, "number", values.dtype), np.asarray(values))
    series = pd.Series(values, dtype=values.dtype, copy=False)
    if isinstance(series.dtype, pd.CategoricalDtype):
        labels = tuple(series.cat.categories.tolist())
        kind = ColumnType(name, "label", is_category=True)
        return Column(kind, series.cat.codes.to_numpy(), labels)
    code = series.dtype.kind
    inferred = pd.api.types.infer_dtype(series) if series.dtype == object else ""
    if code == "M" or inferred in ("date", "datetime"):
        dates = pd.DatetimeIndex(series)
        ticks = dates.tz_localize(None).as_unit("us").to_numpy().astype(np.int64)
        kind = ColumnType(name, "date", np.dtype(np.int64), dates.tz)
        return Column(kind, np.where(dates.isna(), np.nan, ticks))
    if code == "m":
        return read_column(name, pd.TimedeltaIndex(series).total_seconds().to_numpy())
    if code == "c":
        raise InputError(f"Column {name!r} holds complex numbers, which no tree model reads.")
    if code in "iubf" or inferred in _NUMERIC_OBJECTS or "decimal" in str(series.dtype):
        plain = {"integer": np.int64, "boolean": bool}.get(inferred, float)
        dtype = np.dtype(getattr(series.dtype, "numpy_dtype", plain) if code in "iubf" else plain)
        return Column(ColumnType(name, "number", dtype), series.to_numpy(float, na_value=np.nan))
    try:
        codes, distinct = pd.factorize(series, sort=True)
    except TypeError:  # lists and the like can still be told apart by how they print
        codes, distinct = pd.factorize(series.map(str, na_action="ignore"), sort=True)
    uses_none = series.dtype == object and (codes < 0).any() and series.iloc[codes.argmin()] is None
    kind = ColumnType(name, "label", gap=None if uses_none else np.nan)
    return Column(kind, codes, tuple(distinct.tolist()))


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
    """A value as short text."""
    if is_gap(value):
        return "missing"
    if isinstance(value, pd.Timestamp):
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
