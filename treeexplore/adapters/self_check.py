"""Compares a node table with the model that it was read from, before any curve is trusted."""

from dataclasses import replace

import numpy as np

from treeexplore.adapters.base import Adapter
from treeexplore.arrays import Array
from treeexplore.data.column import Column
from treeexplore.data.table import Table
from treeexplore.errors import ModelError
from treeexplore.model.binding import Binding
from treeexplore.model.forest import Forest, Output

N_ROWS = 200
N_THRESHOLDS = 40  # each is probed from both sides
N_SPECIAL = 20  # zeros, and as many gaps
N_PATH_TREES = 16

Edit = tuple[int, int, float]  # row of the sample, feature, new value


def self_check(adapter: Adapter, forest: Forest, binding: Binding, table: Table) -> None:
    rng = np.random.default_rng(0)
    rows = np.sort(rng.choice(table.n_rows, min(N_ROWS, table.n_rows), replace=False))
    sample = table.subset(rows) if table.is_sparse else None
    columns = [
        binding.column(sample, i) if sample else binding.column(table, i).take(rows)
        for i in range(len(binding.features))
    ]
    if binding.divides_missing:  # the model itself may reject the gaps
        columns = list(map(_filled, columns))
    codes = forest.coder.code_columns(binding, columns.__getitem__, len(rows))
    edits = _probes(forest, binding, codes, rng)
    columns = _with_edits(columns, edits)
    codes = forest.coder.code_columns(binding, columns.__getitem__, len(rows) + len(edits))
    sums, sizes = forest.sums_and_sizes(codes)
    raw = forest.finish(sums, "raw")

    # Rounding error grows with the terms of a sum, however small the sum itself.
    terms = sizes + np.abs(forest.intercept)[:, None]
    slack = 1e-12 * (1 + terms)
    if adapter.holds_xgboost:
        slack = 2.0**-23 * (8 + np.sqrt(forest.n_trees)) * (terms + 0.1)
    output: Output = "response"  # it covers the raw score too, unless the link loses it
    ours = forest.link(raw)
    if not forest.link.is_identity:
        worst = slack.max(axis=0)
        moved = np.abs(forest.link(raw + worst) - forest.link(raw - worst))
        slack = moved + np.abs(ours) * 4 * worst + (1e-7 if adapter.holds_xgboost else 1e-14)
    if forest.link.name == "step":
        output, ours, slack = "raw", raw, 1e-5 * (1 + terms)
    try:
        theirs = adapter.predict(binding, columns, output)
    except Exception as error:
        reason = str(error).partition("\n")[0]
        raise ModelError(
            f"The model's own predict ({adapter.version}) fails on X: {reason}"
        ) from error
    if theirs.shape != ours.shape:
        raise ModelError(
            f"The model ({adapter.version}) gives {len(theirs)} outputs, not the {len(ours)} read."
        )
    with np.errstate(invalid="ignore"):
        wrong = np.argwhere(~((np.abs(ours - theirs) <= slack) | (ours == theirs)).T)
    if len(wrong):
        i, k = wrong[0]
        place = (
            f"row {rows[i]} of X"
            if i < len(rows)
            else _describe(edits[i - len(rows)], rows, binding)
        )
        raise ModelError(
            f"The trees read from this model disagree with its own prediction ({adapter.version}) "
            f"on {place}: {ours[k, i]:.10g} against {theirs[k, i]:.10g}. No result would be exact."
        )


def _probes(forest: Forest, binding: Binding, codes: Array, rng: np.random.Generator) -> list[Edit]:
    """A threshold matters only to a row that reaches it, so take them from the rows' own paths."""
    chosen = np.unique(rng.integers(forest.n_trees, size=N_PATH_TREES))
    leaves = forest.leaves_reached(codes[:, :N_THRESHOLDS], chosen)
    edits: list[Edit] = []
    for i in range(N_THRESHOLDS + N_SPECIAL):
        row = i % leaves.shape[1]
        path = [split for split, _ in forest.path(leaves[i % len(chosen), row])]
        if not path:
            continue
        split = path[rng.integers(len(path))]
        index, threshold = int(forest.feature[split]), float(forest.threshold[split])
        feature = binding.features[index]
        numeric = binding.types[index].kind == "number" and feature.labels is None
        numeric &= not feature.categorical
        if i >= N_THRESHOLDS:
            if feature.accepts_missing:
                edits.append((row, index, np.nan))
            if numeric and not forest.coder.is_derived(index):  # a step may not take zero
                edits.append((row, index, 0.0))
        elif numeric and abs(threshold) < 1e30:  # NaN where a pipeline has no simple rule
            edits += [(row, index, threshold), (row, index, np.nextafter(threshold, np.inf))]
    return edits


def _with_edits(columns: list[Column], edits: list[Edit]) -> list[Column]:
    """The sample, followed by one changed copy of a row for each edit."""
    n_rows = len(columns[0].values)
    source = np.array([*range(n_rows), *(row for row, _, _ in edits)])
    columns = [column.take(source) for column in columns]
    for i, (_, feature, value) in enumerate(edits):
        column = columns[feature]
        if column.type.kind == "label":
            column.values[n_rows + i] = -1
        else:
            columns[feature] = replace(column, values=column.values.astype(float, copy=False))
            columns[feature].values[n_rows + i] = value
    return columns


def _filled(column: Column) -> Column:
    present = column.values[~column.gaps]
    return replace(
        column, values=np.where(column.gaps, present[0] if len(present) else 0, column.values)
    )


def _describe(edit: Edit, rows: Array, binding: Binding) -> str:
    row, feature, value = edit
    return f"row {rows[row]} of X with {binding.names[feature]!r} set to {float(value)!r}"
