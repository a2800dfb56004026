"""The columns that one forest's splits go in: its raw features, and then its derived columns."""

from collections.abc import Hashable
from functools import cached_property

import numpy as np

from treeexplore.arrays import Array
from treeexplore.data.column import Column
from treeexplore.data.column_type import ColumnType
from treeexplore.data.table import Table
from treeexplore.model.binding import Binding
from treeexplore.model.features import Feature
from treeexplore.model.node_table import NodeTable
from treeexplore.model.steps import Numbers, joined

COMPUTED_TOGETHER = 16  # derived columns, in one run of a pipeline's steps
FINGERPRINT_ROWS = 200


class SplitColumns:
    """A split stays with its raw feature wherever it can be said in that feature's values. A
    ratio, a principal component or the hour of a date cannot, and gets a column of its own."""

    def __init__(self, forest: NodeTable, binding: Binding, table: Table | None) -> None:
        self._forest, self._binding, self._table = forest, binding, table
        self.n_raw = len(binding.features)
        self.feature, self.threshold = forest.feature, forest.threshold  # (nodes,) each
        self.missing_left = forest.missing_left
        self.names: list[Hashable] = binding.names
        self.views: list[Feature] = list(binding.features)  # how the model reads each column
        self._model_columns: list[int] = []  # of the derived ones
        self._computed: Numbers = {}
        if (derived := forest.derived) is None:
            return
        has_no_cut = np.isnan(forest.threshold) & (forest.category_set < 0) & (derived.column >= 0)
        intricate = [
            feature
            for feature, kind in enumerate(binding.types)
            if table is None or kind.is_time or feature in derived.irregular
        ]
        moved = (forest.feature >= self.n_raw) | (has_no_cut & np.isin(forest.feature, intricate))
        self._model_columns = np.unique(derived.column[moved]).tolist()
        place = self.n_raw + np.searchsorted(self._model_columns, derived.column)
        self.feature = np.where(moved, place, forest.feature)
        self.threshold = np.where(moved, derived.threshold, forest.threshold)
        self.missing_left = np.where(moved, derived.missing_left, forest.missing_left)
        self.names = [*self.names, *(derived.names[c] for c in self._model_columns)]
        self.views += [derived.steps.features[c] for c in self._model_columns]

    def title(self, feature: int) -> str:
        return self._binding.title(feature) if feature < self.n_raw else str(self.names[feature])

    def values(self, feature: int) -> Column | None:
        """None without a table."""
        if self._table is None:
            return None
        if feature < self.n_raw:
            return self._binding.column(self._table, feature)
        column, *following = self._model_columns[feature - self.n_raw :][:COMPUTED_TOGETHER]
        if column not in self._computed:
            self._computed = self._compute(np.arange(self._table.n_rows), [column, *following])
        numbers, name, view = self._computed[column], self.names[feature], self.views[feature]
        if view.labels is None:
            return Column(ColumnType(name, "number", numbers.dtype), numbers)
        codes = np.where(np.isnan(numbers), -1, numbers).astype(np.intp)
        return Column(ColumnType(name, "label"), codes, (*view.labels, "any other"))

    def fingerprint(self, feature: int) -> bytes:
        """Tells apart derived columns of one name that two models compute differently."""
        numbers = self._first_rows.get(self._model_columns[feature - self.n_raw], np.zeros(0))
        return bytes(np.nan_to_num(numbers.astype(float), nan=np.inf).data)

    def compares_raw_values(self) -> bool:
        """Whether ``x <= threshold`` is exactly what a split does with a column's values."""
        return self._forest.derived is None and not self._binding.rounds

    def missing_range(self, feature: int) -> tuple[float, float] | None:
        """Numbers that the model reads as missing. A sparse matrix's zeros may be such."""
        if feature >= self.n_raw:
            return None  # its values are those that the splits see
        drops_zeros = self._binding.is_sparse and np.isnan(self._forest.absent)
        return self.views[feature].missing_range or ((0, 0) if drops_zeros else None)

    def cuts(self, feature: int) -> Array:
        """The values of a numeric column at about which some split changes sides."""
        if feature < self.n_raw:
            return self._forest.coder.cuts(feature)
        return np.unique(self.threshold[self.feature == feature])

    @cached_property
    def _first_rows(self) -> Numbers:
        if self._table is None:
            return {}
        rows = np.arange(min(self._table.n_rows, FINGERPRINT_ROWS))
        return self._compute(rows, self._model_columns)

    def _compute(self, rows: Array, columns: list[int]) -> Numbers:
        assert self._forest.derived is not None
        assert self._table is not None
        return joined(self._forest.derived.steps.at_rows(self._binding, self._table, rows, columns))
