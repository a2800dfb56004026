"""Round numbers and dates for axes and bins."""

import math

import numpy as np

from treeexplore.arrays import Array
from treeexplore.data.column import ColumnType, show

DAY = 86_400e6  # dates are microseconds
_DATE_STEPS = [s * 1e6 for s in (1, 5, 15, 60, 300, 900, 3600, 10_800, 21_600)]
_DATE_STEPS += [days * DAY for days in (1, 2, 7, 14, 28, 91, 364)]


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


def axis_ticks(kind: ColumnType, low: float, high: float, n: int) -> list[tuple[float, str]]:
    """Up to about ``n`` values of a column, with their text."""
    if kind.kind != "date":
        return [(x, short(x)) for x in round_ticks(low, high, n, least_step=kind.is_whole)]
    first, last = (np.datetime64(int(x), "us") for x in (low, high))
    for unit in ("Y", "M", "D", "m", "s", "ms", "us"):
        moments = np.arange(first.astype(f"M8[{unit}]") + 1, last.astype(f"M8[{unit}]") + 1)
        if len(moments) >= 2:
            break
    moments = moments[:: 1 + len(moments) // n]
    return [
        (float(m.astype("M8[us]").astype(np.int64)), str(m).rpartition("T")[2]) for m in moments
    ]


def short(number: float) -> str:
    for unit, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if abs(number) >= max(unit, 1e4) and number % (unit / 10) == 0:
            return f"{number / unit:g}{suffix}"
    return show(float(number))
