"""What a column holds, and the conversion between the user's values and plain numbers."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from datetime import tzinfo
from decimal import Decimal
from fractions import Fraction
from typing import Any, Literal

import numpy as np
import pandas as pd

from treeexplore.arrays import Array
from treeexplore.errors import InputError

Kind = Literal["number", "date", "duration", "label"]
Exact = int | Fraction | float  # a float only if it is infinite, or the column holds floats

_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 1000, "ns": 1}


@dataclass(frozen=True)
class ColumnType:
    """As a *number*, a duration is whole microseconds, and so is a date, counted from 1970: in
    UTC if the column has a zone. A float64 cannot hold every large integer or nanosecond, so
    comparisons use *ticks*: the column's smallest unit, as exact integers.
    """

    name: Hashable
    kind: Kind
    dtype: np.dtype[Any] = field(default_factory=lambda: np.dtype(float))  # of a value, gaps aside
    zone: tzinfo | None = None
    is_category: bool = False  # it has the category dtype, and so lists its own levels
    is_ordered: bool = False  # the order of those levels means something
    gap: float | None = np.nan  # among text, scikit-learn tells None from NaN
    has_two_gaps: bool = False  # both of those
    ticks_per_number: int = 1  # 1000 for times in nanoseconds

    @property
    def is_whole(self) -> bool:
        return self.dtype.kind in "iub"

    @property
    def is_time(self) -> bool:
        return self.kind in ("date", "duration")

    def to_ticks(self, value: Any, *, latest: bool = False) -> Exact:
        """A bound or value that the user typed. A float is rounded as the column would hold it.
        Of a clock time that occurs twice, the first is taken, or else the ``latest``."""
        try:
            if self.is_time:
                return Fraction(self._nanoseconds(value, latest) * self.ticks_per_number, 1000)
            if not self.is_whole:
                return float(self.held(np.array(float(value))))
            if isinstance(value, int | np.integer | np.bool_):
                return int(value)
            if not np.isfinite(float(value)):
                return float(value)
            return Fraction(Decimal(value) if isinstance(value, str | Decimal) else float(value))
        except (TypeError, ValueError, OverflowError):
            raise InputError(
                f"Column {self.name!r} holds {self.kind}s, and {value!r} is not a {self.kind}."
            ) from None
        except _ZoneError:
            raise InputError(
                f"Column {self.name!r} has no time zone, so it cannot be compared with {value}."
            ) from None

    def from_ticks(self, ticks: int) -> Any:
        """For a column of whole numbers or times."""
        unit = "ns" if self.ticks_per_number > 1 and abs(ticks) < 2**63 else "us"
        count = ticks if unit == "ns" else ticks // self.ticks_per_number
        if self.kind == "duration":
            return pd.Timedelta(np.timedelta64(count, unit))  # type: ignore[call-overload]
        if self.kind == "date":
            moment: Any = pd.Timestamp(np.datetime64(count, unit))  # type: ignore[call-overload]
            return moment if self.zone is None else moment.tz_localize("UTC").tz_convert(self.zone)
        return bool(ticks) if self.dtype.kind == "b" and ticks in (0, 1) else ticks

    def to_number(self, value: Any, *, latest: bool = False) -> float:
        return float(self.to_ticks(value, latest=latest) / self.ticks_per_number)

    def to_value(self, number: float) -> Any:
        if self.is_time or (self.is_whole and float(number).is_integer()):
            return self.from_ticks(int(number) * self.ticks_per_number)
        return float(str(self._width(number)))  # 0.1, and not 0.10000000149

    def held(self, numbers: Array) -> Array:
        """The numbers as the column would round them."""
        with np.errstate(over="ignore"):
            return numbers.astype(self._width).astype(float)

    def adjacent(self, numbers: Any, direction: int) -> Array:
        """The nearest numbers below (-1) or above (+1) that the column could hold."""
        beyond = self._width(direction * np.inf)
        with np.errstate(over="ignore"):
            nearest = np.asarray(np.nextafter(self._width(numbers), beyond), dtype=float)
        if self.is_whole:
            return np.asarray(np.ceil(nearest) if direction > 0 else np.floor(nearest))
        return nearest

    def on_clock(self, numbers: Any) -> Array:
        """Dates as the column's own clock shows them, as numbers. For axes and round bins."""
        if self.zone is None:
            return np.asarray(numbers, dtype=float)
        return _microseconds(_moments(numbers).tz_localize("UTC").tz_convert(self.zone), numbers)

    def from_clock(self, numbers: Any) -> Array:
        """The inverse. A time that occurs twice is the first, and a skipped one moves forward."""
        if self.zone is None:
            return np.asarray(numbers, dtype=float)
        first = np.ones(np.size(numbers), dtype=bool)
        zoned = _moments(numbers).tz_localize(self.zone, first, "shift_forward")
        return _microseconds(zoned.tz_convert("UTC"), numbers)

    @property
    def _width(self) -> Any:
        return self.dtype.type if self.dtype in (np.float16, np.float32) else np.float64

    def _nanoseconds(self, value: Any, latest: bool) -> int:
        if isinstance(value, int | float | np.number) and not isinstance(value, np.timedelta64):
            raise TypeError  # it has no unit
        time: Any = pd.Timestamp(value) if self.kind == "date" else pd.Timedelta(value)
        if time is pd.NaT:
            raise ValueError
        if self.kind == "date" and time.tzinfo is None and self.zone is not None:
            before_change = time.tz_localize(self.zone, True, "shift_forward")
            after_change = time.tz_localize(self.zone, False, "shift_forward")
            time = (max if latest else min)(before_change, after_change)
        elif self.kind == "date" and time.tzinfo is not None and self.zone is None:
            raise _ZoneError
        return int(time.to_numpy().view(np.int64)) * _NANOSECONDS[time.unit]


class _ZoneError(Exception):
    pass


def _moments(numbers: Any) -> pd.DatetimeIndex:
    finite = np.where(np.isfinite(numbers), numbers, 0)
    return pd.DatetimeIndex(np.ravel(finite).astype(np.int64).view("M8[us]"))


def _microseconds(moments: pd.DatetimeIndex, like: Any) -> Array:
    """Of the moments' own clock, shaped ``like`` some numbers and keeping their gaps."""
    counts = moments.tz_localize(None).as_unit("us").to_numpy().view(np.int64)
    return np.where(np.isfinite(like), counts.reshape(np.shape(like)), like).astype(float)
