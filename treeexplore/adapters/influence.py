"""Finds by trial which raw features feed the columns of steps that we cannot see into.

Each feature in turn takes its values from other rows, and the columns that change depend on it.
A trial can miss a dependence, so every request tries its own grid again (``compute/recoding.py``).
"""

from collections.abc import Collection

import numpy as np

from treeexplore.arrays import Array, blocks
from treeexplore.data.table import Table
from treeexplore.data.telling import extreme_rows, telling_rows
from treeexplore.errors import InputError
from treeexplore.model.binding import Binding
from treeexplore.model.steps import Numbers, Steps, joined

SCANNED_ROWS = 100_000  # for the rows at which a column is at its extremes
TRIED_VALUES = 1 << 25  # rows times features times columns, in all trials together
BATCH_ROWS = 1 << 15


def find_sources(
    steps: Steps, binding: Binding, table: Table, columns: list[int], features: Collection[int]
) -> tuple[dict[int, frozenset[int]], set[int]] | None:
    """For some model columns, which of ``features`` feed each, and the columns that depend on the
    index too. None if the steps reject the trials."""
    features = sorted(features)
    rows, rng = _trial_rows(steps, binding, table, columns, len(features)), np.random.default_rng(0)
    rows = np.tile(rows, 2)
    donors, n = rng.permutation(rows), len(rows)

    def run(on: Array, changes: dict[int, Array]) -> Numbers:
        return joined(steps.at_rows(binding, table, on, columns, changes))

    sources: dict[int, set[int]] = {column: set() for column in columns}
    try:
        before = run(rows, {})
        moved = run(donors, dict.fromkeys(range(len(binding.features)), rows))
        for batch in blocks(len(features), 1 + BATCH_ROWS // n):
            tried = features[batch]
            changes = {
                f: np.concatenate([donors if g == f else rows for g in tried]) for f in tried
            }
            for column, after in run(np.tile(rows, len(tried)), changes).items():
                changed = _differ(after.reshape(-1, n), before[column]).any(axis=1)
                sources[column].update(np.array(tried)[changed].tolist())
    except InputError:
        return None
    by_index = {column for column in columns if _differ(moved[column], before[column]).any()}
    return {column: frozenset(own) for column, own in sources.items()}, by_index


def _trial_rows(
    steps: Steps, binding: Binding, table: Table, columns: list[int], n_features: int
) -> Array:
    """A flag that is seldom set shows its sources only in the rows where it is."""
    scanned = np.arange(0, table.n_rows, 1 + table.n_rows // SCANNED_ROWS)
    rare = [
        scanned[run][extreme_rows(numbers)]
        for run, found in steps.at_rows(binding, table, scanned, columns)
        for numbers in found.values()
    ]
    telling = np.random.default_rng(0).permutation(telling_rows(table, binding.positions))
    rows = np.concatenate([np.unique(np.concatenate(rare)), telling])
    return rows[: np.clip(TRIED_VALUES // (2 * n_features * len(steps.source)), 32, 1000)]


def _differ(after: Array, before: Array) -> Array:
    return np.asarray(~np.isclose(after.astype(float), before.astype(float), 1e-13, 0, True))
