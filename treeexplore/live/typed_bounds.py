"""What a user types into a histogram's "from" and "to" boxes."""

import math
import re
from typing import Any

import pandas as pd

from treeexplore.data.column import ColumnType
from treeexplore.data.wording import bound_text, read_bound
from treeexplore.errors import InputError

# Year first, since 05/03 is in March for some readers and in May for others.
_DATE = re.compile(r"(?P<sign>[<>=≤≥ ]*)(?P<day>\d{4}(?:[-/]\d\d?){0,2})(?P<time>[ T]\d.*)?")


def parse_bound(column: ColumnType, text: str, *, is_upper: bool) -> Any:
    """A day, month or year with no time is taken whole: "to 2013-03" ends with 31 March."""
    text = text.strip()
    if column.kind != "date" or not text:
        return read_bound(column, text)
    if not (date := _DATE.fullmatch(text)):
        raise InputError(
            f"Type dates for {column.name!r} with the year first, as in 2013-03-31 or "
            f"2013-03-31 14:00, not {text!r}."
        )
    sign = date["sign"].strip()
    takes_end = sign == ">" or (is_upper and sign != "<")
    if not takes_end:
        return read_bound(column, text)
    if date["time"]:  # of a clock time that occurs twice, the later
        last = column.to_ticks(date["day"] + date["time"], latest=True)
        return column.from_ticks(math.floor(last) + (sign == ">"))
    column.to_ticks(date["day"])  # refuses 31 February
    following = (pd.Period(date["day"]) + 1).start_time
    return read_bound(column, f"{'<' * is_upper}{following}")


def box_text(column: ColumnType, bound: Any, *, is_upper: bool, has_times: bool) -> str:
    """The shortest text that ``parse_bound`` reads as the same bound. Unless the column
    ``has_times`` of day, any bound within a day is as good as the day."""
    if column.kind != "date" or bound is None:
        return bound_text(bound, is_upper=is_upper)
    moment = column.from_ticks(int(column.to_ticks(bound, latest=is_upper)))
    if is_upper and not has_times:
        return str(moment.date())
    for text in (str(moment.date()), f"{moment:%Y-%m-%d %H:%M}", str(moment.tz_localize(None))):
        if parse_bound(column, text, is_upper=is_upper) == moment:
            return text
    return str(moment)


def is_reversed(column: ColumnType, condition: Any) -> bool:
    if not isinstance(condition, tuple) or any(bound is None for bound in condition):
        return False
    return column.to_ticks(condition[0]) > column.to_ticks(condition[1], latest=True)
