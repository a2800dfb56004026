"""Writing what users will open elsewhere."""

import os
import secrets
from pathlib import Path
from typing import Any

import pandas as pd

from treeexplore.errors import InputError


def write_atomically(path: Path, text: str) -> None:
    """A reader, or a crash, finds either the old file or the whole new one."""
    draft = path.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("x", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error
    finally:
        draft.unlink(missing_ok=True)


def spreadsheet_safe_csv(frame: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def inert(cell: Any) -> Any:
        is_formula = isinstance(cell, str) and cell.lstrip(" ").startswith(
            ("=", "+", "-", "@", "\t", "\r")
        )
        return f"'{cell}" if is_formula else cell

    safe: pd.DataFrame = frame.apply(
        lambda column: column if column.dtype.kind in "iufb" else column.map(inert)
    )
    return safe.rename(columns=inert).to_csv(index=False, lineterminator="\n")
