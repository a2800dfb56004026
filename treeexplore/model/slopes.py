"""Leaves that hold a linear function of some columns."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from treeexplore.arrays import Array


@dataclass(frozen=True, eq=False)
class Slopes:
    """A leaf adds ``constant`` plus each of its slopes times its column. Where one of those
    columns is missing it adds the node table's ``value`` instead, as in LightGBM."""

    columns: Array  # (k,) features, or in a pipeline the final model's
    constant: Array  # (nodes,)
    slope: Array  # (nodes, k) NaN where the leaf does not read the column

    def terms(self, leaves: Array, fallback: Array, numbers: Mapping[int, Array]) -> Array:
        """(2, trees, rows) what (trees, rows) leaves add, and the size of its terms, given the
        (rows,) numbers of each column."""
        total = self.constant.take(leaves)
        size, is_missing = np.abs(total), np.zeros(leaves.shape, dtype=bool)
        for slopes, column in zip(self.slope.T, self.columns.tolist(), strict=True):
            slope = slopes.take(leaves)
            is_read, x = ~np.isnan(slope), numbers[column]
            with np.errstate(invalid="ignore", over="ignore"):
                term = np.where(is_read, slope * x, 0)
                total, size = total + term, size + np.abs(term)
            is_missing |= is_read & np.isnan(x)
        plain = fallback.take(leaves)
        return np.where(is_missing, [plain, np.abs(plain)], [total, size])
