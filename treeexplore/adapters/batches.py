"""Checks that a model treats each row on its own, whatever other rows come with it.

Partial dependence has no meaning otherwise, and every evaluator batches rows as it likes.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from treeexplore.arrays import Array
from treeexplore.data.column import Column
from treeexplore.data.table import Table
from treeexplore.data.telling import telling_rows
from treeexplore.errors import InputError, TreeExploreError, UnsupportedModelError
from treeexplore.model.binding import Binding

MAX_ROWS = 20_000  # in the large batch that the small ones are compared with


def rows_apart(run: Callable[[Any], Any], binding: Binding, table: Table, name: str) -> Binding:
    """``run`` takes rows to a table. The binding comes back saying whether rows that are repeated
    need a new index. ``name`` is the culprit's, for the error."""
    telling = telling_rows(table, binding.positions)
    rows = np.union1d(np.arange(min(table.n_rows, MAX_ROWS)), telling)
    whole = Table(_or_input_error(run, binding.frame(table, rows), name))

    def agrees(
        binding: Binding, some: Array, changes: Any = None, n_kept: int | None = None
    ) -> bool:
        try:
            found = Table(run(binding.frame(table, some, changes)))
        except Exception:
            return changes is not None  # made-up values may be rejected, but no row of X
        kept = np.arange(len(some))[:n_kept]
        return found.n_rows == len(some) and _are_close(
            found.subset(kept), whole.subset(rows.searchsorted(some[kept]))
        )

    shuffled = np.random.default_rng(0).permutation(telling)
    gaps = sum(table.column(position).gaps[telling] for position in binding.positions)
    few = np.unique(telling[[int(np.argmax(gaps)), int(np.argmin(gaps)), -1]])
    is_apart = agrees(binding, shuffled) and agrees(binding, few)
    if is_apart and not agrees(binding, np.tile(few, 2)):
        binding = replace(binding, inputs=replace(binding.inputs, needs_unique_index=True))
        is_apart = agrees(binding, np.tile(few, 2))
    # A table of a few like rows shows nothing, unless a row is made up to go with them.
    twice = np.repeat(few[:1], 2)
    if not (is_apart and agrees(binding, twice, _second_moved(binding, table, twice), 1)):
        raise UnsupportedModelError(
            f"For {name}, a row's result depends on the other rows in the call, or on chance, so "
            "partial dependence is not defined. Make it use only what it learned in fit."
        )
    return binding


def _or_input_error(run: Callable[[Any], Any], rows: Any, name: str) -> Any:
    try:
        return run(rows)
    except TreeExploreError:
        raise
    except Exception as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"X is rejected by {name}: {reason}") from error


def _second_moved(binding: Binding, table: Table, twice: Array) -> dict[int, Column]:
    columns = {f: binding.column(table, f).take(twice) for f in range(len(binding.features))}
    return {
        f: replace(column, values=column.values * np.array([1, 2], column.values.dtype))
        for f, column in columns.items()
        if column.type.kind == "number" and not column.type.is_whole
    }


def _are_close(ours: Table, theirs: Table) -> bool:
    """Matrix products round otherwise in a batch of another size."""
    if ours.names != theirs.names:
        return False
    if ours.is_sparse and theirs.is_sparse:
        return bool(np.nanmax(abs(ours.data - theirs.data).data, initial=0) < 1e-5)
    for position in range(len(ours.names)):
        a, b = (table.column(position) for table in (ours, theirs))
        if a.type.kind == b.type.kind != "label":
            x, y = a.values.astype(float), b.values.astype(float)
            size = np.abs(y[np.isfinite(y)]).max(initial=0)
            precision = 1e-9 if a.type.is_whole else 1e-5
            if not np.allclose(x, y, rtol=0, atol=precision * (1 + size), equal_nan=True):
                return False
        elif not pd.Index(a.to_array(), dtype=object).equals(pd.Index(b.to_array(), dtype=object)):
            return False
    return True
