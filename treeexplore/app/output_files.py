"""Writing what users will open elsewhere."""

import os
import secrets
import stat
from pathlib import Path
from typing import Any

import pandas as pd

from treeexplore.errors import InputError


def write_atomically(path: Path, text: str) -> None:
    """A reader, or a crash, finds either the old file or the whole new one.

    The new file is open to no more people than the old one was, even while it is a draft.
    """
    path = path.resolve()  # write through a link, not over it
    old = path.stat() if path.exists() else None
    draft = path.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        draft.touch(mode=0o600 if old else 0o666, exist_ok=False)
        with draft.open("w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        if old:
            _copy_access(old, draft)
        draft.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error
    finally:
        draft.unlink(missing_ok=True)


def _copy_access(old: os.stat_result, draft: Path) -> None:
    mode = stat.S_IMODE(old.st_mode)
    if draft.stat().st_gid != old.st_gid:
        try:
            os.chown(draft, -1, old.st_gid)
        except PermissionError:
            mode &= ~stat.S_IRWXG  # those rights were meant for another group
    draft.chmod(mode)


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
