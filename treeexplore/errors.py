"""The errors that treeexplore raises, and the wording that they share."""

import difflib
import importlib
import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from types import ModuleType


class TreeExploreError(Exception):
    """Base of every error that treeexplore raises on purpose."""


class InputError(TreeExploreError, ValueError):
    """A table, feature, slice or option that cannot be used."""


class InputTypeError(TreeExploreError, TypeError):
    """An argument of the wrong kind."""


class EmptySliceError(InputError):
    """A slice that holds no rows."""


class LimitError(InputError):
    """A model or request past one of the stated limits."""


class ModelError(TreeExploreError, ValueError):
    """A model that is unfitted, malformed or read wrongly."""


class UnsupportedModelError(ModelError, TypeError):
    """An object that is not a tree model, or that holds something unknown."""


class NotAdditiveError(UnsupportedModelError):
    """A tree model that a table of constant leaves cannot express."""


class MissingExtraError(TreeExploreError, ImportError):
    """An optional dependency that is not installed."""


def suggestion(name: object, known: Iterable[object], *, or_list: bool = True) -> str:
    """A sentence that offers the nearest known name, or lists the first few."""
    names = {str(candidate).casefold(): candidate for candidate in known}
    nearest = difflib.get_close_matches(str(name).casefold(), names, n=1, cutoff=0.5)
    if nearest:
        return f"Did you mean {names[nearest[0]]!r}?"
    if not or_list:
        return ""
    shown = ", ".join(map(repr, list(names.values())[:8]))
    return f"Choose from {shown}{', ...' if len(names) > 8 else ''}."


def check_choice(option: str, value: object, choices: tuple[object, ...]) -> None:
    if not isinstance(value, str | None) or value not in choices:
        raise InputError(f"{option} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def require_extra(module: str, extra: str) -> None:
    """Say how to install an optional dependency if it is absent, without importing it."""
    package = module.partition(".")[0]
    if find_spec(package) is None:
        raise MissingExtraError(
            f"This needs {package}, which is not installed. "
            f'In the treeexplore checkout, run: pip install ".[{extra}]"'
        )


def import_extra(module: str, extra: str) -> ModuleType:
    require_extra(module, extra)
    return importlib.import_module(module)


@contextmanager
def quietly() -> Iterator[None]:
    """Hide warnings that the user could not act on. The filters belong to the whole process, so
    only the main thread may touch them."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    with warnings.catch_warnings(action="ignore"):
        yield
