"""From a CSV column's text to numbers, dates or the model's own labels."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from treeexplore.app import dates
from treeexplore.app.csv_cells import folded
from treeexplore.errors import InputError
from treeexplore.model.features import Feature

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
        self.is_dated = not self.marks and dates.look_like_dates(self.present)


@dataclass(frozen=True)
class Notation:
    """A file's decimal mark and its order of day and month: each None if no cell tells."""

    point: str | None = None
    date_order: str | None = None

    def completed_by(self, columns: Sequence[Text]) -> "Notation":
        marks = {text.marks[0] for text in columns if len(text.marks) == 1}
        dated = (text.present.drop_duplicates() for text in columns if text.is_dated)
        return Notation(
            self.point or (marks.pop() if len(marks) == 1 else None),
            self.date_order or dates.order_of(dated),
        )


def read_cells(
    text: Text, labels: Sequence[Hashable], notation: Notation, feature: Feature | None
) -> Any:
    """``labels`` are those that the model may know this column by. ``feature`` is None for a
    column that the model does not read."""
    texts = [label for label in labels if isinstance(label, str)]
    if not texts and text.marks:
        return _numbers(text, notation)
    cells = text.cells
    spelled = {folded(label): label for label in texts} | {label: label for label in texts}
    distinct = pd.Series(cells.unique(), dtype="string")
    label = distinct.map(spelled).astype(object).fillna(distinct.map(folded).map(spelled))
    present = Text(distinct[label.isna()]).present
    if label.isna().all():
        if text.marks:
            return _numbers(text, notation)
        if present.str.casefold().isin(["true", "false"]).all():
            return cells.str.casefold().map({"true": True, "false": False}).astype("boolean")
        if text.is_dated and not (feature and (feature.categorical or labels)):
            try:
                return _dates(text, notation)
            except InputError:
                if feature:  # any other column can still be sliced as labels
                    raise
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


def _dates(text: Text, notation: Notation) -> Any:
    distinct, name = text.present.drop_duplicates(), text.cells.name
    order = notation.date_order or dates.order_of([distinct])
    if order is None and (example := dates.first_ambiguous(distinct)):
        raise InputError(
            f"Column {name!r} has {example!r}, where the day or the month may come first. "
            "Pass --date-order dmy or --date-order mdy."
        )
    try:
        found = dates.read_dates(distinct, order)
    except ValueError as error:
        raise InputError(f"Column {name!r} cannot be read as dates: {error}") from error
    return found.set_axis(distinct).reindex(text.cells).set_axis(text.cells.index)
