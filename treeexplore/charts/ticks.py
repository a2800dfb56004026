"""Round numbers and dates for axes and bins."""

import math

import numpy as np
import pandas as pd

from treeexplore.arrays import Array
from treeexplore.data.column import ColumnType, show

DAY = 86_400e6  # times are microseconds
_DATE_STEPS = [s * 1e6 for s in (1, 5, 15, 60, 300, 900, 3600, 10_800, 21_600)]
_DATE_STEPS += [days * DAY for days in (1, 2, 7, 14, 28, 91, 364)]
_TIME_UNITS = ((DAY, "days"), (3600e6, "hours"), (60e6, "minutes"), (1e6, "seconds"), (1e3, "ms"))
_STRIDES = {
    "us": (1, 10, 100), "ms": (1, 10, 100, 500), "s": (1, 5, 15, 30), "m": (1, 5, 15, 30),
    "h": (1, 3, 6, 12), "D": (1, 2, 7, 14), "M": (1, 2, 3, 6),
    "Y": (1, 2, 5, 10, 20, 50, 100, 1000),
}  # fmt: skip
_CALENDAR = [(unit, stride) for unit, strides in _STRIDES.items() for stride in strides]


def round_step(least: float, *, is_date: bool = False) -> float:
    """The smallest round step that is at least this long."""
    if is_date and 1e6 <= least <= _DATE_STEPS[-1]:
        return next(step for step in _DATE_STEPS if step >= least)
    unit = 10.0 ** math.floor(math.log10(least))
    return next(m * unit for m in (1, 2, 5, 10) if m * unit >= least * (1 - 1e-12))


def multiples(step: float, first: int, last: int) -> Array:
    """From ``first * step`` to ``last * step``, each as its decimal would be read."""
    decimals = max(0, -math.floor(math.log10(step)))
    return np.array([round(i * step, decimals) + 0.0 for i in range(first, last + 1)])


def round_ticks(low: float, high: float, n: int, *, least_step: float = 0) -> Array:
    """Up to about ``n`` round numbers in the range."""
    step = round_step(max((high - low) / (n + 0.9), least_step, 1e-300))
    return multiples(step, math.ceil(low / step), math.floor(high / step))


def time_unit(kind: ColumnType, low: float, high: float) -> tuple[float, str]:
    """For a range of durations, a handy unit in the column's own numbers, and its name."""
    if kind.kind != "duration":
        return 1.0, ""
    return next((unit for unit in _TIME_UNITS if max(-low, high) >= 3 * unit[0]), _TIME_UNITS[-1])


def axis_ticks(
    kind: ColumnType, low: float, high: float, n: int, unit: float | None = None
) -> list[tuple[float, str]]:
    """Up to about ``n`` values of a column, with their text. Durations count in ``unit``, which
    the axis's title names; without one, each tick names its own."""
    if kind.kind == "date":
        return _date_ticks(kind, low, high, n)
    unit, name = (unit, "") if unit else time_unit(kind, low, high)
    ticks = round_ticks(low / unit, high / unit, n, least_step=kind.is_whole / unit)
    return [(x * unit, f"{short(x)} {name}".rstrip()) for x in ticks.tolist()]


def _date_ticks(kind: ColumnType, low: float, high: float, n: int) -> list[tuple[float, str]]:
    """On the calendar and the clock of the column's own zone."""
    first, last = kind.on_clock([low, high]).astype(np.int64).view("M8[us]")
    for unit, stride in _CALENDAR:
        begin, end = (int(t.astype(f"M8[{unit}]").astype(np.int64)) for t in (first, last))
        if (end - begin) / stride <= n:
            break
    origin = 1970 * (unit == "Y")
    counts = np.arange(-(-(begin + origin) // stride) * stride - origin, end + 1, stride)
    moments = pd.DatetimeIndex(counts.astype(f"M8[{unit}]").astype("M8[us]"))
    numbers = kind.from_clock(moments.to_numpy().view(np.int64)).tolist()
    # An hour that a change of the clocks skips falls on the next one, and gives way to it.
    ticks = {x: _date_text(moment, unit) for x, moment in zip(numbers, moments, strict=True)}
    return [(x, text) for x, text in ticks.items() if low <= x <= high]


def _date_text(moment: pd.Timestamp, unit: str) -> str:
    if unit in "YM":
        return moment.strftime("%Y" if unit == "Y" else "%b %Y")
    if moment == moment.normalize():
        return f"{moment.day} {moment:%b %Y}"
    if unit in ("ms", "us"):
        return moment.strftime("%M:%S.%f").removesuffix("000")
    return moment.strftime("%H:%M:%S" if unit == "s" else "%H:%M")


def amount(weight: float) -> str:
    """A number of rows, or their weight."""
    return f"{weight:,.0f}" if weight >= 100 or weight % 1 == 0 else f"{weight:.3g}"


def short(number: float) -> str:
    for unit, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if abs(number) >= max(unit, 1e4) and number % (unit / 10) == 0:
            return f"{number / unit:g}{suffix}"
    return show(float(number), 12)
