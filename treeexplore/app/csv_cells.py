"""Splits a CSV file into its header and its cells, with the quoting of RFC 4180.

The standard library's reader is used because it is strict and counts lines. The lenient modes of
faster readers, which titles and mixed line ends need, drop surplus cells and pass over open quotes.
"""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pandas as pd

from treeexplore.errors import InputError, import_extra
from treeexplore.model.features import Inputs

HEADER_LINES = 50  # how far down a header is looked for
SEPARATORS = ",;\t|"
MAX_CELL = 1 << 21  # characters
_BATCH_ROWS = 10_000  # held as Python strings at once


def read_csv(path: Path, inputs: Inputs, encoding: str) -> pd.DataFrame:
    """The rows that are not empty, as stripped text, under the header's own names."""
    arrow = import_extra("pyarrow", "files")
    csv.field_size_limit(MAX_CELL)
    codec = "utf-8-sig" if encoding == "utf-8" else encoding
    try:
        with io.TextIOWrapper(arrow.input_stream(path), codec, newline="") as file:
            head = list(islice(file, HEADER_LINES))
            separator, skipped = _find_header(head, inputs)
            rows = _rows(chain(head[skipped:], file), separator, skipped, path)
            names = [name.strip() for name in next(rows, [])]
            batches = []
            while batch := list(islice(rows, _BATCH_ROWS)):
                batches.append(arrow.array(list(chain.from_iterable(batch)), arrow.large_string()))
    except UnicodeError as error:
        raise InputError(
            f"{path} is not {encoding} text. Pass --encoding, such as cp1252 or utf-16."
        ) from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error}") from error
    flat = pd.Series(arrow.chunked_array(batches, arrow.large_string()), dtype="string[pyarrow]")
    columns = [flat[i :: len(names)].str.strip().array for i in range(len(names))]
    cells = pd.DataFrame(dict(enumerate(columns)))
    cells = cells[~cells.isin(["", "-"]).all(axis=1)]
    if cells.empty:
        raise InputError(f"{path} needs a header and at least one row.")
    return cells.set_axis(names, axis=1)


def folded(text: str) -> str:
    """Without differences of case, of outer spaces, or of how an accent is encoded."""
    return unicodedata.normalize("NFC", text.strip().casefold())


def loose(name: Any) -> str:
    """A name without the differences that typing and LightGBM make."""
    return re.sub(r"[\s_]+", "_", folded(str(name)))


def _rows(lines: Iterable[str], separator: str, skipped: int, path: Path) -> Iterator[list[str]]:
    """The header, then the rows, all cut to the header's last name."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    width, line = 0, skipped + 1
    try:
        for row in reader:
            width = width or _length(row)
            if len(row) == width:
                yield row
            elif len(row) > width >= _length(row):  # only separators follow
                yield row[:width]
            elif any(cell.strip(" -") for cell in row):
                raise InputError(
                    f"Line {line} of {path} has {'more' if len(row) > width else 'fewer'} cells "
                    f"than the header ({len(row)}, not {width}): {separator.join(row)[:80]}"
                )
            line = skipped + reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"Line {line} of {path} has a quoted cell that does not end properly ({error}). "
            "Put a cell that holds quotes inside quotes, and double its own."
        ) from error


def _length(row: list[str]) -> int:
    """Without the empty cells at the end."""
    return max((i + 1 for i, cell in enumerate(row) if cell.strip()), default=0)


def _find_header(lines: list[str], inputs: Inputs) -> tuple[str, int]:
    """The separator, and the number of lines above the header.

    The header is the first line that names most of the model's features or, failing that, the
    first that has a cell for each.
    """
    wanted = {loose(feature.name) for feature in inputs.features} if inputs.named else set()
    found = {
        (separator, number): [
            cell
            for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            if cell.strip()
        ]
        for number, line in enumerate(lines)
        for separator in SEPARATORS
    }

    def fitness(place: tuple[str, int]) -> tuple[int, int, int, int]:
        cells = found[place]
        named = len(wanted.intersection(map(loose, cells)))
        return named, min(len(cells), len(inputs.features) or 2), -place[1], len(cells)

    best = max(found, key=fitness, default=(",", 0))
    names = pd.Series(found.get(best, []), dtype=str)
    numbers = pd.to_numeric(names.str.replace(",", "."), errors="coerce")
    if (
        numbers.notna().all()
        and numbers.tolist() != list(range(len(names)))
        and not fitness(best)[0]
    ):
        raise InputError("The CSV has no header: its first line holds only numbers. Add one.")
    return best
