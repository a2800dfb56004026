"""Calls into the user's own objects, which may come from any of our threads or Dask's."""

import copy
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from typing import TypeVar

import numpy as np

Value = TypeVar("Value")

# scikit-learn saves and restores the process's warning filters in every check of its input, so
# two calls at once can leave them changed for good. Users' steps need not be thread-safe either.
_ONE_AT_A_TIME = threading.RLock()


def current_container() -> str | None:
    """scikit-learn's ``transform_output`` setting, which holds for one thread only."""
    sklearn = sys.modules.get("sklearn")
    return None if sklearn is None else str(sklearn.get_config()["transform_output"])


@contextmanager
def calling_out(container: str | None = None) -> Iterator[None]:
    """``container`` is the setting under which the model was read."""
    sklearn = sys.modules.get("sklearn")
    settings = sklearn.config_context(transform_output=container) if sklearn else nullcontext()
    with _ONE_AT_A_TIME, settings, np.errstate(all="ignore"):
        yield


def snapshot(value: Value, shared: Iterable[object] = ()) -> Value:
    """A copy that a later refit does not reach, apart from the ``shared`` objects in it."""
    try:
        return copy.deepcopy(value, {id(part): part for part in shared})
    except TypeError:  # it holds a lock or a connection, so there can be only the one
        return value
