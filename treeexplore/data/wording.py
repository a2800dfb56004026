"""The one place that puts a condition into words.

The words are a result: applied to the table, they select the rows that the condition does. So a
number is never rounded here. Whoever is free to move a bound first picks a short one, with
``shortest_between``. A gap meets a condition only where the words say "missing".
"""

import json
import math
import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from treeexplore.arrays import Array
from treeexplore.data.column import is_gap
from treeexplore.data.column_type import ColumnType
from treeexplore.data.slices import Where, named_values

MAX_NAMED_VALUES = 12  # in the title of a slice, which then says how many more there are
_NEEDS_QUOTES = re.compile(r'^$|^\s|\s$|[,"]| and | or |^missing$|^present$|^not\b')

_POWERS = 10.0 ** np.arange(302)  # the small ones are exact, where their inverses would not be


class Bound(NamedTuple):
    value: Any
    included: bool = True


Range = tuple[Bound | None, Bound | None]


def describe(where: Where) -> str:
    if isinstance(where, Mapping) and where:
        return all_of(describe_condition(*entry) for entry in where.items())
    return "all rows" if where is None or isinstance(where, Mapping) else "the rows of a mask"


def describe_condition(name: Hashable, condition: Any) -> str:
    """One entry of a ``where``."""
    if isinstance(condition, tuple):
        low, high = condition
        ends = (None if low is None else Bound(low), None if high is None else _upper_bound(high))
        return describe_ranges(name, [ends])
    values = named_values(condition)
    present = [value for value in values if not is_gap(value)]
    return describe_labels(name, present, gaps=len(present) < len(values), most=MAX_NAMED_VALUES)


def describe_band(bands: Any, band: int) -> str:
    """One band of a ``Bands``, in the words of the slice that selects it."""
    return describe_condition(bands.column.name, bands.condition(band))


def describe_ranges(name: Hashable, ranges: Sequence[Range], *, gaps: bool = False) -> str:
    """The values in any of these ranges. None is an open end."""
    if not ranges:
        return describe_labels(name, [], gaps=gaps)
    return " or ".join([_range_text(name, *ends) for ends in ranges] + ["missing"] * gaps)


def describe_labels(
    name: Hashable,
    labels: Sequence[Any],
    *,
    gaps: bool = False,
    negated: bool = False,
    most: int | None = None,
) -> str:
    """These labels or, if ``negated``, every other one."""
    if not labels and not negated:
        return f"{name} is missing" if gaps else f"{name} is none of its values"
    if len(labels) > 1:
        more = f" and {len(labels) - most:,} more" if most and len(labels) > most else ""
        listed = ", ".join(map(_label_text, labels[:most]))
        text = f"{name} {'not in' if negated else 'in'} {listed}{more}"
    elif labels:
        text = f"{name} {'is not' if negated else 'is'} {_label_text(labels[0])}"
    else:
        text = f"{name} is present"
    return text + " or missing" * gaps


def all_of(conditions: Iterable[str]) -> str:
    texts = list(conditions)
    if len(texts) > 1:
        texts = [f"({text})" if " or " in text else text for text in texts]
    return " and ".join(texts) or "all rows"


def value_text(value: Any) -> str:
    """The shortest text that reads back as exactly this value."""
    if isinstance(value, pd.Timestamp | pd.Timedelta):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, float | np.floating):
        return str(value + 0).removesuffix(".0")  # adding turns -0 into 0
    return str(value)


def bound_text(bound: Any, *, is_upper: bool) -> str:
    """One end of a ``(low, high)`` condition as a user would type it, such as "3" or "< 0.02"."""
    if bound is None:
        return ""
    value, included = _upper_bound(bound) if is_upper else Bound(bound)
    return "< " * (not included) + value_text(value)


def read_bound(column: ColumnType, text: str) -> Any:
    """The reverse of ``bound_text``. A leading "<" or ">" leaves the value itself out."""
    text = text.strip()
    if not text:
        return None
    ticks = column.to_ticks(text.lstrip("<>=≤≥ "))
    step = 0 if "=" in text else {"<": -1, ">": 1}.get(text[0], 0)
    if column.is_whole and math.isfinite(ticks) and (step or ticks == int(ticks)):
        return column.from_ticks((math.ceil if step < 0 else math.floor)(ticks) + step)
    return bound_beside(column, float(ticks), step) if step else column.to_value(float(ticks))


def bound_beside(column: ColumnType, number: float, direction: int) -> Any:
    """The inclusive bound that stops just below (-1) or starts just above (+1) a number."""
    value = column.to_value(column.adjacent(number, direction).item())
    # Its type then tells `_upper_bound` which number comes next.
    return column.dtype.type(value) if column.dtype in (np.float16, np.float32) else value


def shortest_between(column: ColumnType, low: Array, high: Array) -> Array:
    """(n,) the roundest number, or moment, in each finite range from ``low`` to ``high``.

    All three are in the column's own numbers, and both ends are included.
    """
    if column.is_time:
        ends = zip(low.tolist(), high.tolist(), strict=True)
        return np.array([_roundest_moment(column, *pair) for pair in ends], dtype=float)
    found, width = low, high - low
    middle = low + 0.499 * width  # of two equally short ends, the lower
    with np.errstate(all="ignore"):
        # The range holds a multiple of 10 ** exponent, and at most one of the next power of ten.
        exponent = np.floor(np.log10(0.999 * width))
        exponent = np.nan_to_num(exponent).clip(-300, 300).astype(np.intp)
        for power in (exponent, exponent + 1):
            times, over = _POWERS.take(power, mode="clip"), _POWERS.take(-power, mode="clip")
            steps = np.round(middle * over / times)
            steps += column.held(steps * times / over) < low
            trial = column.held(steps * times / over)
            found = np.where((low <= trial) & (trial <= high), trial, found)
    return np.asarray(found + 0.0)


def short_edges(column: ColumnType, values: Array, edges: Array) -> Array:
    """Edges of bands [edge, next), taken from a column's ascending ``values`` but for the first,
    each moved down to the shortest number that has the same values below it."""
    if column.kind == "number" and (edges == np.round(edges)).all():
        return edges
    below = values[np.searchsorted(values, edges) - 1]
    return shortest_between(column, column.adjacent(below, 1), edges)


def _roundest_moment(column: ColumnType, low: float, high: float) -> float:
    last = column.to_value(high)
    if isinstance(last, pd.Timestamp):
        clock = last.tz_localize(None)
        starts: list[Any] = [
            clock.normalize().replace(month=1, day=1),
            clock.normalize().replace(day=1),
        ]
        starts += [clock.floor(unit) for unit in ("D", "h", "min", "s", "ms")]
        starts = [s.tz_localize(last.tz, ambiguous="NaT", nonexistent="NaT") for s in starts]
    else:
        starts = [last.floor(unit) for unit in ("D", "h", "min", "s", "ms")]
    numbers = (column.to_number(start) for start in starts if not is_gap(start))
    return next((number for number in numbers if low <= number <= high), high)


def _upper_bound(high: Any) -> Bound:
    """``≤ 0.019999999999999997`` is ``< 0.02``, since no value lies between the two."""
    following: Any
    if isinstance(high, pd.Timestamp | pd.Timedelta):
        following = high + pd.Timedelta(1, "ns" if high.unit == "ns" else "us")
    elif isinstance(high, float | np.floating) and np.isfinite(high):
        following = np.nextafter(high, np.inf)
    else:
        return Bound(high)
    is_shorter = len(value_text(following)) + 1 < len(value_text(high))
    return Bound(following, included=False) if is_shorter else Bound(high)


def _range_text(name: Hashable, low: Bound | None, high: Bound | None) -> str:
    if high is None:
        if low is None:
            return f"{name} is present"
        return f"{name} {'≥' if low.included else '>'} {value_text(low.value)}"
    if low == high and high.included:
        return f"{name} = {value_text(high.value)}"
    text = f"{name} {'≤' if high.included else '<'} {value_text(high.value)}"
    return text if low is None else f"{value_text(low.value)} {'≤' if low.included else '<'} {text}"


def _label_text(label: Any) -> str:
    text = value_text(label)
    return json.dumps(text, ensure_ascii=False) if _NEEDS_QUOTES.search(text) else text
