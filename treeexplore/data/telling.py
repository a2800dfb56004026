"""The few rows of a table that show all the kinds of value in it, for checking a model on."""

from collections.abc import Collection, Iterable

import numpy as np

from treeexplore.arrays import Array
from treeexplore.data.column import Column
from treeexplore.data.table import Table

RANDOM_ROWS = 200
MAX_LABELS = 4096  # of a column, the rarest


def telling_rows(
    table: Table,
    positions: Iterable[int],
    *,
    as_labels: Collection[int] = (),
    extremes: bool = True,
) -> Array:
    """Ascending: some random rows, and for each column a row with each label and each kind of
    gap, and those with its ``extremes``. The columns in ``as_labels`` are labels even if numbers.
    """
    n = table.n_rows
    if n <= RANDOM_ROWS:
        return np.arange(n)
    found = [np.random.default_rng(0).choice(n, RANDOM_ROWS, replace=False)]
    for position in positions:
        column = table.column(position)
        gaps = np.flatnonzero(column.gaps)
        if column.type.has_two_gaps:
            is_none = np.equal(np.asarray(table.raw(position))[gaps], None)  # type: ignore[call-overload]
            gaps = gaps[[is_none.argmax(), is_none.argmin()]]
        found.append(gaps[:2])
        if column.type.kind == "label" or position in as_labels:
            found.append(_one_for_each_label(column.as_labels()))
        elif extremes:
            found.append(extreme_rows(column.values))
    return np.unique(np.concatenate(found))


def extreme_rows(numbers: Array) -> Array:
    """The rows of the smallest and the largest number, unless all are gaps."""
    if np.isnan(numbers).all():
        return np.zeros(0, dtype=np.intp)
    return np.array([np.nanargmin(numbers), np.nanargmax(numbers)])


def _one_for_each_label(column: Column) -> Array:
    codes = column.values.astype(np.intp) + 1
    row = np.zeros(len(column.labels) + 1, dtype=np.intp)
    row[codes] = np.arange(len(codes))
    counts = np.bincount(codes, minlength=len(row))
    present = np.flatnonzero(counts)
    return row[present[np.argsort(counts[present], kind="stable")[:MAX_LABELS]]]
