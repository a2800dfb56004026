"""A model file and a data file, as the commands take them."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from treeexplore.adapters import open_model
from treeexplore.analyses.explorer import Explorer
from treeexplore.app.data_files import loose, read_table
from treeexplore.data.table import Table
from treeexplore.errors import InputError, NotAdditiveError
from treeexplore.model.forest import Forest


@dataclass(frozen=True)
class Files:
    model: str
    data: str
    allow_pickle: bool = False
    weight: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8"

    def open(self) -> Explorer:
        model = open_model(self.model, allow_pickle=self.allow_pickle)
        try:
            inputs = (model if isinstance(model, Forest) else model.forest()).inputs
        except NotAdditiveError:
            assert not isinstance(model, Forest)
            inputs = model.inputs()
        table = read_table(
            Path(self.data).expanduser(), inputs, decimal=self.decimal, encoding=self.encoding
        )
        return Explorer(model, table, self.weight and column_named(self.weight, table.columns))


def column_named(typed: str, names: Iterable[Hashable]) -> Hashable:
    """The column that a command's argument means, whatever its case or spacing."""
    names = list(names)
    matches = [name for name in names if loose(name) == loose(typed)]
    return matches[0] if len(matches) == 1 and typed not in names else typed


def typed_where(entries: Iterable[str], table: Table) -> dict[Hashable, Any]:
    """From arguments such as ``age=30..50`` and ``sex=Female,Male``."""
    where: dict[Hashable, Any] = {}
    for entry in entries:
        typed, equals, text = entry.partition("=")
        name = column_named(typed, table.names)
        if not equals or name in where:
            raise InputError(
                f"--where takes COLUMN=LOW..HIGH or COLUMN=A,B, once a column, not {entry!r}."
            )
        column = table.column(table.position(name))
        low, dots, high = text.partition("..")
        labels = {str(label): label for label in column.labels}
        if column.type.dtype.kind == "b":
            labels = {"true": True, "false": False}
        if text in labels or not dots:
            parts = [text] if text in labels else map(str.strip, text.split(","))
            where[name] = [
                labels.get(str(column_named(part, labels)), part or None) for part in parts
            ]
        else:
            where[name] = (low.strip() or None, high.strip() or None)
    return where
