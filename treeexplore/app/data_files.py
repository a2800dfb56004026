"""Reads a Parquet or CSV file as the table that a model expects.

What is here is what only the model can settle: which column is which, and which text is a label.
"""

from collections import Counter
from collections.abc import Hashable, Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from treeexplore.app.cell_values import Notation, Text, read_cells
from treeexplore.app.csv_cells import loose, read_csv
from treeexplore.errors import InputError, require_extra
from treeexplore.model.features import Feature, Inputs
from treeexplore.work import in_parallel


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() in (".parquet", ".pq")


def read_table(
    path: Path, inputs: Inputs, notation: Notation, encoding: str
) -> tuple[pd.DataFrame, Notation, dict[Hashable, Any]]:
    """The table, ``notation`` completed by what its cells show, and the text of its dates."""
    if not path.is_file():
        raise InputError(f"There is no data file {path}.")
    require_extra("pyarrow", "files")
    if is_parquet(path):
        try:
            frame = pd.read_parquet(path)
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot read {path} as Parquet: {error}") from error
        return frame.set_axis(_model_names(frame.columns, inputs), axis=1), notation, {}

    cells = read_csv(path, inputs, encoding).reset_index(drop=True)
    cells = cells.set_axis(_model_names(cells.columns, inputs), axis=1)
    cells = cells.loc[:, cells.columns != ""]  # an index has no name
    for name, count in Counter(cells.columns).items():
        if count > 1:
            raise InputError(f"{path} has more than one column named {name!r}.")
    features: dict[Hashable, Feature] = {feature.name: feature for feature in inputs.features}
    if not inputs.named:
        features = dict(zip(cells, inputs.features, strict=False))
    labels = {
        name: feature.labels or _unplaced_labels(cells[name], inputs)
        for name, feature in features.items()
        if name in cells
    }
    texts = dict(zip(cells, in_parallel(Text, [cells[name] for name in cells]), strict=True))
    notation = notation.completed_by([texts[name] for name in cells if not labels.get(name)])

    def read(name: Hashable) -> Any:
        values = read_cells(texts[name], labels.get(name, ()), notation, features.get(name))
        if name in features and (features[name].categorical or labels[name]):
            _check_labels(name, values, labels[name] or sum(inputs.label_lists, ()))
        return values

    columns = dict(zip(cells, in_parallel(read, list(cells)), strict=True))
    date_texts = {
        name: texts[name].cells.astype(object).mask(texts[name].is_gap)
        for name, values in columns.items()
        if values.dtype.kind == "M"
    }
    return pd.DataFrame(columns), notation, date_texts


def _check_labels(name: Hashable, values: Any, known: tuple[Hashable, ...]) -> None:
    """The model would treat every row as unseen, and its curves would look plausible."""
    present = values.dropna()
    if known and len(present) and set(known).isdisjoint(present.unique()):
        raise InputError(
            f"Column {name!r} has no label that the model knows: it holds "
            f"{present[:1].tolist()[0]!r}, and the model has {', '.join(map(repr, known[:5]))}"
            + (", ..." if known[5:] else ".")
        )


def _model_names(names: Iterable[Any], inputs: Inputs) -> list[Hashable]:
    """The file's names, spelled as the model spells them where they match loosely."""
    found, own = list(names), {feature.name for feature in inputs.features if inputs.named}
    spelling = {loose(name): name for name in own - set(found)}
    return [name if name in own else spelling.get(loose(name), name) for name in found]


def _unplaced_labels(cells: Any, inputs: Inputs) -> tuple[Hashable, ...]:
    """The list, of those that LightGBM keeps without their columns, that holds most of the text."""
    texts = set(map(loose, cells[:2000].unique())) - {""} if inputs.label_lists else set()
    lists = (
        own for own in inputs.label_lists if 2 * len(texts & set(map(loose, own))) > len(texts)
    )
    return next(lists, ())
