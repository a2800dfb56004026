"""From a CSV column's text to numbers, dates or the model's own labels."""

import contextlib
import warnings
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from treeexplore.errors import InputError

Cells = Any  # a pandas Series of stripped text

_GAPS = ["", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-", "<na>"]


def _number(point: str, group: str) -> str:
    group += " '\u00a0\u202f"
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+)"
    size = rf"(?:(?:{whole}(?:[{point}]\d*)?|[{point}]\d+)(?:[eE][+-]?\d+)?|[iI]nf(?:inity)?)"
    return rf"(?:[+−-]?{size}|\({size}\)|{size}-)"  # the last two are accountants' negatives


_PATTERNS = {".": _number(".", ","), ",": _number(",", ".")}


class Text:
    """A column's cells, with what every reading of them asks first."""

    def __init__(self, cells: Cells) -> None:
        self.cells, self.is_gap = cells, cells.str.lower().isin(_GAPS)
        self.present = cells[~self.is_gap]
        # The decimal marks with which every cell is a number. A few cells rule most columns out.
        self.marks = [
            point
            for point, pattern in _PATTERNS.items()
            if all(part.str.fullmatch(pattern).all() for part in (self.present[:50], self.present))
        ]


@dataclass(frozen=True)
class Notation:
    """A file's decimal mark: None if no cell tells."""

    point: str | None

    @classmethod
    def of(cls, columns: Iterable[Text], given: str | None) -> "Notation":
        marks = {text.marks[0] for text in columns if len(text.marks) == 1}
        return cls(given or (marks.pop() if len(marks) == 1 else None))


def read_cells(
    text: Text, labels: Sequence[Hashable], notation: Notation, *, is_needed: bool
) -> Any:
    """``labels`` are those that the model may know this column by."""
    texts = [label for label in labels if isinstance(label, str)]
    if not texts and text.marks:
        return _numbers(text, notation)
    cells = text.cells
    spelled = {label.strip().casefold(): label for label in texts} | {
        label: label for label in texts
    }
    distinct = pd.Series(cells.unique(), dtype="string")
    label = distinct.map(spelled).astype(object).fillna(distinct.str.casefold().map(spelled))
    present = Text(distinct[label.isna()]).present
    if label.isna().all():
        if text.marks:
            return _numbers(text, notation)
        if present.str.casefold().isin(["true", "false"]).all():
            return cells.str.casefold().map({"true": True, "false": False}).astype("boolean")
        if not is_needed and (dates := _dates(present)) is not None:
            return cells.map(dict(zip(present, dates, strict=True))).astype(dates.dtype)
    values = {
        **dict(zip(present, present, strict=True)),
        **dict(zip(distinct[label.notna()], label.dropna(), strict=True)),
    }
    return cells.astype(object).map(values).astype(object)


def _numbers(text: Text, notation: Notation) -> Any:
    cells, present, point = text.cells, text.present, text.marks[0]
    if len(text.marks) == 2 and len(marked := present[present.str.contains("[.,]")]):
        # 1.234 on its own is read as most files mean it; 1,234 is not guessed at.
        point = notation.point or ("." if not marked.str.contains(",").any() else "")
        if not point:
            raise InputError(
                f"Column {cells.name!r} has {marked.iloc[0]!r}, where the comma may mark decimals "
                "or thousands. Pass --decimal , or --decimal ."
            )
    plain = cells.mask(text.is_gap).str.replace("−", "-").str.replace("(", "-")
    is_negated = plain.str.endswith("-").to_numpy(bool, na_value=False)
    plain = plain.str.removesuffix("-")
    plain = plain.str.replace(f"[^0-9a-zA-Z+{point}-]", "", regex=True).str.replace(",", ".")
    numbers = plain.astype("float64[pyarrow]").to_numpy(float, na_value=float("nan"))
    numbers = np.where(is_negated, -numbers, numbers)
    is_whole = ((numbers % 1 == 0) & (abs(numbers) < 2**53)).all() and not present.str.contains(
        f"[{point}]"
    ).any()
    return pd.Series(numbers.astype(int) if is_whole else numbers, cells.index)


def _dates(present: Cells) -> Any:
    """The dates, if the text reads as dates in only one way."""
    if not present[:50].str.contains(r"\d{4}|\d[./-]\d+[./-]\d").all():
        return None
    readings: list[Any] = []
    for options in ({"format": "ISO8601"}, {"dayfirst": False}, {"dayfirst": True}):
        with warnings.catch_warnings(), contextlib.suppress(ValueError):
            warnings.simplefilter("ignore")
            readings.append(pd.to_datetime(present, **options))
        if readings and "format" in options:
            break
    return readings[0] if readings and readings[0].equals(readings[-1]) else None
