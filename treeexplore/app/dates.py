"""From the text of dates, in a file or an argument, to dates. Nothing here warns, since catching a
warning would change the filters of every thread."""

import zoneinfo
from collections.abc import Iterable
from typing import Any

import pandas as pd

Cells = Any  # a pandas Series of stripped text, without gaps

_SHORT = r"^(\d{1,2})[./-](\d{1,2})[./-](\d{4}|\d{2})((?:[ T,].*)?)$"  # 31/12/2023 and any time
_YEAR_FIRST = r"\d{4}[./-]\d{1,2}(?:[./-]\d{1,2}(?:[ T].*)?)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_SPELLED = (
    rf"(?i)(?:[a-z]+,? )?(?:\d{{1,2}}[ -]{_MONTH}|{_MONTH} \d{{1,2}}),?[ -]\d{{2,4}}(?:,? .*)?"
)
_OFFSET = r"^(.*:\d\d(?:\.\d+)?) ?(Z|UTC|[+-]\d\d(?::?\d\d)?)$"


def look_like_dates(cells: Cells) -> bool:
    pattern = f"{_SHORT}|{_YEAR_FIRST}"
    return len(cells) > 0 and all(
        (part.str.fullmatch(pattern) | part.str.fullmatch(_SPELLED)).all()
        for part in (cells[:50], cells)
    )


def order_of(columns: Iterable[Cells]) -> str | None:
    """ "dmy" or "mdy", if the dates that end in a year allow only one of them."""
    orders = set()
    for cells in columns:
        fields = cells.str.extract(_SHORT).dropna()
        orders |= {
            order for i, order in enumerate(["dmy", "mdy"]) if (fields[i].map(int) > 12).any()
        }
    return orders.pop() if len(orders) == 1 else None


def first_ambiguous(cells: Cells) -> str | None:
    """The first date that needs an order: its day and its month differ, and its year is last."""
    fields = cells.str.extract(_SHORT).dropna()
    return next(iter(cells[fields.index[fields[0].map(int) != fields[1].map(int)]]), None)


def read_dates(cells: Cells, order: str | None) -> Any:
    """A Series of dates, or ``ValueError``. Times with offsets keep their instant and clock."""
    fields = cells.str.extract(_SHORT).dropna()
    if len(fields):
        day, month = (fields[1], fields[0]) if order == "mdy" else (fields[0], fields[1])
        if (month.map(int) > 12).any():
            raise ValueError(f"{cells[month.map(int).idxmax()]!r} is not in {order} order")
        year = fields[2].map(
            lambda text: text if text[2:] else ("19" if text >= "69" else "20") + text
        )
        cells = cells.copy()
        cells[fields.index] = year + "-" + month + "-" + day + fields[3].str.lstrip(",")
    zoned = cells.str.extract(_OFFSET)
    if zoned[0].isna().all():
        return _parsed(cells)
    if zoned[0].isna().any():
        raise ValueError(f"{cells[zoned[0].isna()].iloc[0]!r} has no time zone, but others have")
    if zoned[1].nunique() == 1:
        return _parsed(cells)
    return _in_their_zone(_parsed(cells, utc=True), _parsed(zoned[0]))


def _parsed(cells: Cells, *, utc: bool = False) -> Any:
    try:
        return pd.to_datetime(cells, format="ISO8601", utc=utc)
    except ValueError:  # month names and AM or PM need the slow reader
        return pd.to_datetime(cells, format="mixed", utc=utc)


def _in_their_zone(instants: Any, clocks: Any) -> Any:
    """A column has one zone, and a file has only offsets. A step that takes the hour needs the
    file's own clock, so find a zone that shows it in every row. Failing that, stay in UTC."""
    some = slice(None, None, len(instants) // 50 + 1)
    for name in sorted(zoneinfo.available_timezones()):
        if all(
            (instants[rows].dt.tz_convert(name).dt.tz_localize(None) == clocks[rows]).all()
            for rows in (some, slice(None))
        ):
            return instants.dt.tz_convert(name)
    return instants
