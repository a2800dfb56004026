"""Numeric columns that pass through a pipeline's steps before the trees see them.

Inverting a step would put rows that lie on a threshold on the wrong side. So rows and grid points
go *forward* through the fitted steps, and thresholds in raw units serve only for display and for
choosing grids.
"""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from treeexplore.arrays import Array, blocks
from treeexplore.data.table import Table, to_frame
from treeexplore.errors import InputError, TreeExploreError
from treeexplore.model.binding import bind
from treeexplore.model.features import Inputs

BLOCK_VALUES = 1 << 23


@dataclass(frozen=True, eq=False)
class Steps:
    """Fitted steps in which each column that the trees use comes from one raw column."""

    transform: Callable[[pd.DataFrame, bool], Any]  # the rows, and whether they came sparse
    template: pd.DataFrame  # one valid row, which fills the columns that do not matter
    inputs: Inputs  # of the final model
    source: Array  # (model columns,) the raw feature of each

    def run(
        self,
        given: Mapping[int, Any],
        wanted: list[int],
        *,
        check: bool = True,
        sparse: bool = False,
        rejected: dict[int, InputError] | None = None,
    ) -> dict[int, Array]:
        """From raw columns of equal length, the numbers that the wanted model columns hold.

        If the final model rejects a column, the error is raised, or else put in ``rejected``
        under the raw feature.
        """
        n_rows = len(next(iter(given.values())))
        parts: dict[int, list[Array]] = {column: [] for column in wanted}
        for rows in blocks(n_rows, 1 + BLOCK_VALUES // len(self.source)):
            first = np.zeros(rows.stop - rows.start, dtype=np.intp)
            columns = [
                given[i][rows] if i in given else self.template.iloc[:, i].array.take(first)
                for i in range(self.template.shape[1])
            ]
            table = self.table(to_frame(list(self.template.columns), columns), sparse)
            binding = bind(self.inputs, table)
            for column, found in parts.items():
                name = self.template.columns[self.source[column]]  # for any error message
                values = binding.column(table, column).renamed(name)
                try:
                    found.append(binding.read(column, values, check=check))
                except InputError as error:
                    if rejected is None:
                        raise
                    rejected[int(self.source[column])] = error
        return {column: np.concatenate(found) for column, found in parts.items() if found}

    def table(self, frame: pd.DataFrame, sparse: bool) -> Table:
        try:
            with warnings.catch_warnings(), np.errstate(all="ignore"):
                warnings.simplefilter("ignore")  # about probe values, which the user never passed
                return Table(self.transform(frame, sparse), absent=self.inputs.absent)
        except TreeExploreError:
            raise
        except Exception as error:
            reason = str(error).partition("\n")[0]
            raise InputError(f"The pipeline's own steps reject these rows: {reason}") from error


@dataclass(frozen=True, eq=False)
class Derived:
    """The rules, in the final model's units, of the splits on such columns."""

    steps: Steps
    column: Array  # (nodes,) the model column that the node tests, or -1
    threshold: Array  # (nodes,)
    missing_left: Array  # (nodes,)
    cuts: Mapping[int, Array]  # for each raw feature, the values at which some split changes sides
