"""A model file and a data file, as the commands take them."""

import csv
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from treeexplore.adapters import open_model
from treeexplore.adapters.base import Adapter, parts
from treeexplore.app.cell_values import Notation
from treeexplore.app.csv_cells import loose
from treeexplore.app.data_files import is_parquet, read_table
from treeexplore.app.date_forms import settle_date_forms
from treeexplore.errors import InputError, NotAdditiveError, suggestion
from treeexplore.model.features import Feature, Inputs
from treeexplore.model.node_table import NodeTable


@dataclass(frozen=True)
class Loaded:
    models: dict[Hashable, NodeTable | Adapter]  # by their files' names
    table: pd.DataFrame
    notation: Notation
    options: dict[str, Any]  # for the Explorer


@dataclass(frozen=True)
class Files:
    """The fields are the commands' arguments, as typed."""

    model: str
    data: str
    compare: Sequence[str] = ()  # more models
    allow_pickle: bool = False
    weight: str | None = None
    target: str | None = None
    offset: str | None = None
    levels: Sequence[str] = ()
    decimal: str | None = None
    date_order: str | None = None
    encoding: str = "utf-8"

    def absolute(self) -> "Files":
        """For a process that starts in another folder."""
        model, data, *compare = (
            str(Path(path).expanduser().absolute())
            for path in (self.model, self.data, *self.compare)
        )
        return replace(self, model=model, data=data, compare=compare)

    def load(self) -> Loaded:
        paths = [self.model, *self.compare]
        names = [Path(path).name for path in paths]
        models: dict[Hashable, NodeTable | Adapter] = {
            name: open_model(path, allow_pickle=self.allow_pickle)
            for name, path in zip(
                names if len(set(names)) == len(names) else paths, paths, strict=True
            )
        }
        data = Path(self.data).expanduser()
        inputs = [_inputs(model, with_labels=not is_parquet(data)) for model in models.values()]
        given = Notation(self.decimal, self.date_order)
        table, notation, date_texts = read_table(data, _merged(inputs), given, self.encoding)
        for entry in self.levels:
            _set_levels(table, entry)
        for model, own in zip(models.values(), inputs, strict=True):
            if isinstance(model, Adapter):
                features = [f.name for f in own.features if f.name in table or not f.is_optional]
                features = features if own.named else list(table)
                settle_date_forms(table, date_texts, model.model, features)
        typed = {"sample_weight": self.weight, "y": self.target, "offset": self.offset}
        options: dict[str, Any] = {
            key: column_named(name, table.columns) for key, name in typed.items() if name
        }
        if self.offset and options["offset"] not in table:
            with suppress(ValueError):
                options["offset"] = float(self.offset)
        return Loaded(models, table, notation, options)


def column_named(typed: str, names: Iterable[Hashable]) -> Hashable:
    """The column that a command's argument means, whatever its case or spacing."""
    names = list(names)
    matches = [name for name in names if loose(name) == loose(typed)]
    return matches[0] if len(matches) == 1 and typed not in names else typed


def listed(text: str) -> list[str]:
    """The values of ``A,B,C``. One that holds a comma is quoted, as in a CSV."""
    return [part.strip() for part in next(csv.reader([text], skipinitialspace=True))] or [""]


def _inputs(model: NodeTable | Adapter, *, with_labels: bool) -> Inputs:
    """The node table is built here only if it alone can say which labels an encoder knows."""
    if isinstance(model, NodeTable):
        return model.inputs
    encodes = any(
        hasattr(part, "steps") or getattr(part, "is_categorical_", None) is not None
        for part in parts(model.model)
    )
    try:
        with suppress(NotAdditiveError):
            if with_labels and encodes:
                return model.forest().inputs
        return model.inputs()
    except InputError:  # it does not record its columns, and has to be tried on the table
        return Inputs((), named=False)


def _merged(inputs: list[Inputs]) -> Inputs:
    """What several models ask of one table. Of a feature that they share, the first with labels."""
    if len(inputs) == 1 or not all(own.named for own in inputs):
        return inputs[0]
    features: dict[Hashable, Feature] = {}
    for feature in (feature for own in inputs for feature in own.features):
        if feature.name not in features or not features[feature.name].labels:
            features[feature.name] = feature
    label_lists = sum((own.label_lists for own in inputs), ())
    return replace(inputs[0], features=tuple(features.values()), label_lists=label_lists)


def _set_levels(table: pd.DataFrame, entry: str) -> None:
    """Makes a category column, from an argument such as ``size=10,20,30``."""
    typed, equals, text = entry.partition("=")
    name, wanted = column_named(typed, table.columns), listed(text)
    if not equals or len(set(wanted)) < len(wanted):
        raise InputError(f"--levels takes COLUMN=A,B,C with each level once, not {entry!r}.")
    if name not in table:
        raise InputError(f"--levels: there is no column {name!r}. {suggestion(name, table)}")
    values = table[name].astype(object)
    held = values.dropna().unique().tolist()
    try:
        if any(isinstance(value, str | bool) for value in held):
            spelled = {str(value): value for value in held}
            levels = [spelled.get(str(column_named(one, spelled)), one) for one in wanted]
        else:
            levels = pd.to_numeric(pd.Series(wanted)).tolist()
        if absent := [value for value in held if value not in levels]:
            raise ValueError(f"it holds {absent[0]!r}, which is not listed")
        table[name] = pd.Categorical(values, levels)
    except ValueError as error:
        raise InputError(f"--levels does not fit column {name!r}: {error}.") from error
