"""Reads a Parquet or CSV file as the table that a model expects.

DuckDB splits a CSV into cells. What is left here is what only the model can settle: which line is
the header, which column is which, and which text is a label.
"""

import glob
import re
from collections import Counter
from collections.abc import Hashable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from treeexplore.app.cell_values import Notation, Text, read_cells
from treeexplore.errors import InputError, import_extra, require_extra
from treeexplore.model.features import Inputs
from treeexplore.work import in_parallel

HEADER_LINES = 50  # how far down a header is looked for


def read_table(
    path: Path, inputs: Inputs, *, decimal: str | None = None, encoding: str = "utf-8"
) -> pd.DataFrame:
    if not path.is_file():
        raise InputError(f"There is no data file {path}.")
    require_extra("pyarrow", "files")
    if path.suffix.lower() in (".parquet", ".pq"):
        try:
            frame = pd.read_parquet(path)
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot read {path} as Parquet: {error}") from error
        return frame.set_axis(_model_names(frame.columns, inputs), axis=1)

    cells = _cells(path, encoding)
    header = _header_line(cells, inputs)
    names = _model_names(cells.iloc[header], inputs)
    cells = cells.iloc[header + 1 :].set_axis(names, axis=1)
    is_named = np.array([name != "" for name in names])  # not an index, or a trailing separator
    last = np.flatnonzero(is_named)[-1]
    surplus = (cells.iloc[:, last + 1 :] != "").any(axis=1)
    if surplus.any():
        line = ", ".join(cells[surplus].iloc[0])[:80]
        raise InputError(f"{path} has a row with more cells than the header: {line}")
    cells = cells.loc[:, is_named]
    for name, count in Counter(cells.columns).items():
        if count > 1:
            raise InputError(f"{path} has more than one column named {name!r}.")
    labels = {feature.name: feature.labels or () for feature in inputs.features}
    known = {
        name: labels.get(name) or _unplaced_labels(cells[name], inputs) * (name in labels)
        for name in cells
    }
    texts = dict(zip(cells, in_parallel(Text, [cells[name] for name in cells]), strict=True))
    notation = Notation.of((texts[name] for name in cells if not labels.get(name)), decimal)

    def read(name: Hashable) -> Any:
        return read_cells(texts[name], known[name], notation, is_needed=name in labels)

    # Other columns may hold dates, whose reading changes the process's warning filters.
    numeric = [name for name in cells if texts[name].marks]
    columns = dict(zip(numeric, in_parallel(read, numeric), strict=True))
    columns = {name: columns[name] if name in columns else read(name) for name in cells}
    return pd.DataFrame(columns).reset_index(drop=True)


def loose(name: Any) -> str:
    """A name without the differences that typing and LightGBM make."""
    return re.sub(r"[\s_]+", "_", str(name).strip().casefold())


def _cells(path: Path, encoding: str) -> pd.DataFrame:
    """Every line that is not empty, as stripped text."""
    duckdb = import_extra("duckdb", "files")
    query = """SELECT * FROM read_csv(?, header = false, all_varchar = true, null_padding = true,
               strict_mode = false, comment = '',
               encoding = ?, hive_partitioning = false, parallel = false)"""
    try:
        with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
            found = connection.sql(query, params=[glob.escape(str(path.resolve())), encoding])
            cells = found.to_arrow_table().to_pandas(
                types_mapper=lambda _: pd.StringDtype("pyarrow")
            )
    except duckdb.Error as error:
        hint = " If it is not UTF-8, pass --encoding latin-1 or utf-16." * (
            "encod" in str(error).lower()
        )
        reason = " ".join(str(error).split("Possible")[0].split())[:300]
        raise InputError(f"Cannot read {path} as CSV: {reason}{hint}") from error
    cells = cells.apply(lambda column: column.str.strip().fillna(""))
    cells = cells[~cells.isin(["", "-"]).all(axis=1)]
    if len(cells) < 2:
        raise InputError(f"{path} needs a header and at least one row.")
    return pd.DataFrame(cells)


def _header_line(cells: pd.DataFrame, inputs: Inputs) -> int:
    """The line that names most of the model's features or, failing that, the first fullest one."""
    wanted = {loose(feature.name) for feature in inputs.features} if inputs.named else set()
    lines = cells.head(HEADER_LINES).to_numpy()
    named = [len(wanted.intersection(map(loose, line))) for line in lines]
    if max(named):
        return named.index(max(named))
    filled = (lines != "").sum(axis=1)
    header = int((filled >= min(filled.max(), len(inputs.features))).argmax())
    numbers = pd.to_numeric(pd.Series(lines[header]), errors="coerce").dropna()
    if len(numbers) == filled[header] and numbers.tolist() != list(range(len(numbers))):
        raise InputError("The CSV has no header: its first line holds only numbers. Add one.")
    return header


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
