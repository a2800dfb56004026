"""A slice as it is typed after ``--where``."""

from collections.abc import Hashable, Sequence
from typing import Any

import pandas as pd

from treeexplore.app import dates
from treeexplore.app.inputs import column_named, listed
from treeexplore.data.column import Column
from treeexplore.data.table import Table
from treeexplore.errors import InputError

_ASK_FOR_ORDER = "Write it as YYYY-MM-DD, or pass --date-order dmy or --date-order mdy."


def typed_where(
    entries: Sequence[str], table: Table, date_order: str | None
) -> dict[Hashable, Any]:
    """From arguments such as ``age=30..50`` and ``sex=Female,Male``."""
    where: dict[Hashable, Any] = {}
    for entry in entries:
        typed, equals, text = entry.partition("=")
        name = column_named(typed, table.names)
        if not equals or name in where:
            raise InputError(
                f"--where takes COLUMN=LOW..HIGH or COLUMN=A,B, once a column, not {entry!r}."
            )
        where[name] = _condition(text, table.column(table.position(name)), date_order)
    return where


def _condition(text: str, column: Column, date_order: str | None) -> Any:
    labels = {str(label): label for label in column.labels}
    if column.type.dtype.kind == "b":
        labels = {"true": True, "false": False}
    if text in labels:
        return [labels[text]]
    is_range = ".." in text
    parts = [part.strip() for part in text.split("..", 1)] if is_range else listed(text)
    if column.type.kind == "date":
        values = _dates(parts, date_order)
    elif not is_range:
        values = [labels.get(str(column_named(part, labels)), part or None) for part in parts]
    elif example := dates.first_ambiguous(pd.Series(list(labels)[:50], dtype="string")):
        raise InputError(
            f"Column {column.type.name!r} has {example!r}, where the day or the month may come "
            "first. Pass --date-order dmy or --date-order mdy."
        )
    else:
        values = [part or None for part in parts]
    return tuple(values) if is_range else values


def _dates(parts: list[str], order: str | None) -> list[Any]:
    """All in the file's order of day and month or, if it has none, in the one that fits them."""
    typed = pd.Series(parts, dtype="string")
    order = order or dates.order_of([typed])
    if order is None and (example := dates.first_ambiguous(typed)):
        raise InputError(f"In {example!r}, the day or the month may come first. {_ASK_FOR_ORDER}")
    try:
        return [
            dates.read_dates(typed[i : i + 1], order).iloc[0] if part else None
            for i, part in enumerate(parts)
        ]
    except ValueError as error:
        raise InputError(f"--where has a date that cannot be read: {error}") from error
