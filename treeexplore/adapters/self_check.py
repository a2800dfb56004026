"""Compares a node table with the model that it was read from, before any curve is trusted.

The model is given rows of the user's own table: first untouched, and then with one value changed.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from treeexplore.adapters.base import Adapter
from treeexplore.arrays import Array
from treeexplore.data.column import Column
from treeexplore.data.editing import edited, fits
from treeexplore.data.table import ABSENT, Table
from treeexplore.data.telling import telling_rows
from treeexplore.errors import ModelError, quietly
from treeexplore.model.binding import Binding
from treeexplore.model.node_table import FAR, NodeTable, Output

N_THRESHOLDS = 40  # each is probed from both sides
N_SPECIAL = 20  # paths on which zeros and gaps are tried
N_PATH_TREES = 16


class DisagreementError(ModelError):
    """What was read from a model does not give what the model does."""


class Edit(NamedTuple):
    row: int  # of the sample
    feature: int
    value: float


def checked_rows(binding: Binding, table: Table, *, extremes: bool = True) -> Array:
    """Some random rows, and one with each label and each kind of gap."""
    coded = [p for p, f in zip(binding.positions, binding.features, strict=True) if f.categorical]
    return telling_rows(table, binding.positions, as_labels=set(coded), extremes=extremes)


def checked_sample(binding: Binding, table: Table, *, fills_gaps: bool) -> Table:
    sample = table.subset(checked_rows(binding, table))
    return _filled(sample, binding) if fills_gaps else sample


def own_prediction(adapter: Adapter, binding: Binding, rows: object, output: Output) -> Array:
    try:
        return adapter.predict(binding, rows, output)
    except Exception as error:
        reason = str(error).partition("\n")[0]
        raise ModelError(
            f"The model's own predict ({adapter.version}) fails on X: {reason}"
        ) from error


@quietly()  # about probes, which the user never passed
def self_check(adapter: Adapter, forest: NodeTable, binding: Binding, table: Table) -> Binding:
    """The binding comes back refusing gaps in any feature whose gaps were misread, if X has none:
    only a grid could ask for them."""
    rows = checked_rows(binding, table, extremes=forest.derived is not None)
    sample = _Sample(adapter, forest, binding, table.subset(rows), rows)
    sample.check(np.arange(len(rows)), [])
    sample.check_points()
    edits = sample.probes()
    sample.check(None, [edit for edit in edits if not np.isnan(edit.value)])
    features = list(binding.features)
    gaps = [edit for edit in edits if np.isnan(edit.value)]
    for i, problem in sample.problems(None, gaps):
        f = gaps[i].feature
        if binding.column(table, f).gaps.any():
            raise DisagreementError(problem)
        features[f] = replace(features[f], accepts_missing=False)
    return replace(binding, inputs=replace(binding.inputs, features=tuple(features)))


class _Sample:
    def __init__(
        self, adapter: Adapter, forest: NodeTable, binding: Binding, table: Table, rows: Array
    ) -> None:
        self._adapter, self._forest, self._binding, self._rows = adapter, forest, binding, rows
        # With gaps divided between the branches, the model itself may reject them.
        self._table = _filled(table, binding) if binding.divides_missing else table
        self._codes = forest.coder.code_table(binding, self._table)

    def check(self, rows: Array | None, edits: list[Edit]) -> None:
        for _, problem in self.problems(rows, edits):
            raise DisagreementError(problem)

    def check_points(self) -> None:
        """A grid point goes through a pipeline without the rest of its row. Tried on the rows'
        own values, that must change nothing."""
        coder, binding = self._forest.coder, self._binding
        columns = {
            f: binding.column(self._table, f)
            for f in range(len(binding.features))
            if coder.is_derived(f) and len(coder.channels(f))
        }
        for f, codes in coder.code_points(binding, columns).items():
            differs = (codes != self._codes[coder.channels(f)]).any(axis=0)
            if (differs & ~(columns[f].gaps & columns[f].type.has_two_gaps)).any():
                raise DisagreementError(
                    f"What the pipeline makes of {binding.names[f]!r} depends on more than its "
                    "value. Read the pipeline with its table: te.read_model(model, X)."
                )

    def probes(self) -> list[Edit]:
        """A threshold matters only to a row that reaches it, so take them from the rows' paths."""
        forest, binding, rng = self._forest, self._binding, np.random.default_rng(0)
        chosen = np.unique(rng.integers(forest.n_trees, size=N_PATH_TREES))
        leaves = forest.leaves_reached(self._codes[:, :N_THRESHOLDS], chosen)
        edits: list[Edit] = []
        for i in range(N_THRESHOLDS + N_SPECIAL):
            row = i % leaves.shape[1]
            path = [split for split, _ in forest.path(leaves[i % len(chosen), row])]
            path = [split for split in path if forest.feature[split] < len(binding.features)]
            # A gap matters wherever its feature is tested, so a few of each path's are tried.
            for split in rng.permutation(path)[: 1 if i < N_THRESHOLDS else 3]:
                values = self._values_for(split, is_special=i >= N_THRESHOLDS)
                edits += [Edit(row, int(forest.feature[split]), value) for value in values]
        return edits

    def problems(self, rows: Array | None, edits: list[Edit]) -> list[tuple[int, str]]:
        """For some rows, or else for edits: each that comes out wrong, with a message."""
        adapter, forest, binding, table = self._adapter, self._forest, self._binding, self._table
        rows = np.array([edit.row for edit in edits], dtype=np.intp) if rows is None else rows
        if not len(rows):
            return []
        values = self._edited_columns(rows, edits)
        output: Output = "raw" if forest.link.name == "step" else "response"  # a step loses it
        try:
            theirs = own_prediction(adapter, binding, binding.frame(table, rows, values), output)
        except ModelError:
            if edits:
                return []  # a probe that the model rejects says nothing about X
            raise
        codes = forest.coder.recode(self._codes, binding, table, rows, values)
        sums = forest.sums_and_sizes(codes, forest.sloped_numbers(binding, table, rows, values))
        ours, slack = _with_slack(forest, sums, output, adapter.holds_xgboost)
        if theirs.shape != ours.shape:
            raise DisagreementError(
                f"The model ({adapter.version}) gives {len(theirs)} outputs, not {len(ours)}."
            )
        with np.errstate(invalid="ignore"):
            agrees = (np.abs(ours - theirs) <= slack) | (ours == theirs)
        found = []
        for i, k in np.argwhere(~(agrees | np.isnan(ours) & np.isnan(theirs)).T)[:100].tolist():
            place = f"row {self._rows[rows[i]]} of X"
            if edits:
                place += f" with {binding.names[edits[i].feature]!r} set to {edits[i].value!r}"
            problem = (
                f"The trees read from this model disagree with its own prediction "
                f"({adapter.version}) on {place}: {ours[k, i]:.10g} against {theirs[k, i]:.10g}."
            )
            found.append((i, problem))
        return found

    def _values_for(self, split: int, *, is_special: bool) -> list[float]:
        """Only values that the column could hold, as those of X and of a default grid are."""
        index, threshold = int(self._forest.feature[split]), float(self._forest.threshold[split])
        feature, column = self._binding.features[index], self._binding.column(self._table, index)
        kind = column.type
        if kind.has_two_gaps or kind.is_time or column.exact is not None:
            return []
        is_numeric = kind.kind == "number" and feature.labels is None and not feature.categorical
        values = []
        if is_special:
            values = [np.nan] * (feature.accepts_missing and not self._binding.divides_missing)
            values += [0.0] * bool(is_numeric and (column.values <= 0).any())
        # A threshold is NaN where a pipeline has no simple rule. One next to zero stands for zero,
        # and LightGBM routes that very number in one way if it is dense and another if sparse.
        elif (
            is_numeric
            and abs(threshold) < FAR
            and not (self._table.is_sparse and abs(threshold) < 1 / FAR)
        ):
            above = kind.adjacent(threshold, 1)
            below = kind.adjacent(above, -1)
            values = [
                float(v)
                for v in (kind.adjacent(below, -1), below, above)[int(below <= threshold) :]
            ]
        held = fits(Column(kind, np.array(values)), kind.dtype)
        return [value for value, is_held in zip(values, held, strict=True) if is_held]

    def _edited_columns(self, rows: Array, edits: list[Edit]) -> dict[int, Column]:
        columns: dict[int, Column] = {}
        for i, (_, feature, value) in enumerate(edits):
            if feature not in columns:
                column = self._binding.column(self._table, feature).take(rows)
                is_label = column.type.kind == "label"
                columns[feature] = replace(
                    column, values=column.values.astype(int if is_label else float)
                )
            columns[feature].values[i] = -1 if columns[feature].type.kind == "label" else value
        return columns


def _with_slack(
    forest: NodeTable, sums: Array, output: Output, in_float32: bool
) -> tuple[Array, Array]:
    """Our (outputs, rows) results, and how far rounding could move each."""
    # Rounding error grows with the terms of a sum, however small the sum itself.
    raw, terms = forest.finish(sums[0], "raw"), sums[1] + np.abs(forest.intercept)[:, None]
    slack = 1e-12 * (1 + terms)
    if in_float32:
        slack = 2.0**-23 * (8 + np.sqrt(forest.n_trees)) * (terms + 0.1)
    if output == "raw" or forest.link.is_identity:
        return raw, slack
    ours, worst = forest.link(raw), slack.max(axis=0)
    with np.errstate(invalid="ignore"):
        moved = np.abs(forest.link(raw + worst) - forest.link(raw - worst))
    return ours, moved + np.abs(ours) * 4 * worst + (1e-7 if in_float32 else 1e-14)


def _filled(table: Table, binding: Binding) -> Table:
    rows, changes = np.arange(table.n_rows), dict[int, Column | Array]()
    for position in set(binding.positions) - {ABSENT}:
        column = table.column(position)
        if column.gaps.all() and column.type.kind == "number":
            changes[position] = replace(column, values=np.zeros(table.n_rows))
        elif column.gaps.any():
            changes[position] = np.where(column.gaps, column.gaps.argmin(), rows)
    return Table(edited(table, rows, changes), absent=table.absent)
