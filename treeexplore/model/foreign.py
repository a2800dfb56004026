"""Calls into the user's own objects, which may come from any of our threads or Dask's."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import numpy as np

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
