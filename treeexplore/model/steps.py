"""What lies between the user's columns and those that the trees test.

Inverting a step would put rows that lie on a threshold on the wrong side. So rows and grid points
go *forward* through the fitted steps, and thresholds in raw units serve only for display and for
choosing grids.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from treeexplore.arrays import Array, blocks
from treeexplore.data.column import Column, fit_dtype
from treeexplore.data.editing import Changes, edited
from treeexplore.data.table import Table, to_sparse
from treeexplore.errors import InputError, TreeExploreError
from treeexplore.model.binding import Binding, bind
from treeexplore.model.features import Feature, Inputs
from treeexplore.model.foreign import calling_out
from treeexplore.model.statistics import Statistics

BLOCK_VALUES = 1 << 23
Numbers = dict[int, Array]  # for some model columns, the (rows,) numbers that the splits see


@dataclass(frozen=True, eq=False)
class Transform:
    """Fitted steps, run one after another."""

    steps: tuple[Any, ...]
    container: str | None = None  # scikit-learn's transform_output when they were read

    def __call__(self, rows: Any) -> Any:
        with calling_out(self.container):
            for step in self.steps:
                rows = step.transform(rows)
        return rows


@dataclass(frozen=True, eq=False)
class Steps:
    """The *model columns* are the final model's features, followed by its ``statistics``."""

    transform: Transform | None
    template: Any  # one valid row, as `transform` takes it, to fill the columns that do not matter
    inputs: Inputs  # of the final model
    source: Array  # (model columns,) the raw feature of each, or past those its mixed column
    statistics: Statistics | None = None

    @cached_property
    def features(self) -> tuple[Feature, ...]:
        computed = () if self.statistics is None else self.statistics.features
        return self.inputs.features + computed

    def at_rows(
        self,
        binding: Binding,
        table: Table,
        rows: Array,
        wanted: Sequence[int],
        changes: Changes | None = None,
        which: Array | None = None,
    ) -> Iterator[tuple[slice, Numbers]]:
        """For each run of the user's own ``rows``, with ``changes`` as in ``Binding.frame``."""
        changes = changes or {}
        for run in self._blocks(len(rows)):
            own = {f: _piece(new, run) for f, new in changes.items()} if which is None else changes
            frame = binding.frame(table, rows[run], own, None if which is None else which[run])
            yield run, self._read(frame, wanted, binding)

    def at_points(
        self,
        binding: Binding,
        points: Mapping[int, Column],
        wanted: Sequence[int],
        *,
        check: bool = True,
        rejected: dict[int, InputError] | None = None,
    ) -> Numbers:
        """For model columns that each come from one raw feature, given equally many points of
        each. If the final model rejects a column, the error is raised, or else put in
        ``rejected`` under the raw feature."""
        parts = []
        for run in self._blocks(len(next(iter(points.values())).values)):
            frame = self._frame_of(binding, {f: column.take(run) for f, column in points.items()})
            parts.append(self._read(frame, wanted, binding, check, rejected))
        whole = [column for column in wanted if all(column in part for part in parts)]
        return {column: np.concatenate([part[column] for part in parts]) for column in whole}

    def are_statistics(self, wanted: Sequence[int], n_raw: int) -> bool:
        """Whether some model columns are all statistics of columns with one raw feature each."""
        members = [column - len(self.inputs.features) for column in wanted]
        if self.statistics is None or min(members) < 0:
            return False
        keyed = {column for k in members for column in self.statistics.members[k].sources}
        return bool((self.source[list(keyed)] < n_raw).all())

    def statistics_at_grid(
        self,
        binding: Binding,
        table: Table,
        rows: Array,
        points: Mapping[int, Column],
        wanted: Sequence[int],
    ) -> Iterator[tuple[Array, Array]]:
        """``Statistics.at_grid`` for rows of the user's table and points of its raw features."""
        assert self.statistics is not None
        if self.transform is None:
            column_of = cache(lambda column: binding.column(table, column).take(rows))
        else:
            own = self.table(binding.frame(table, rows))
            varied, inner = self.table(self._frame_of(binding, points)), bind(self.inputs, own)
            column_of = cache(partial(inner.column, own))
            sources = enumerate(self.source[: len(inner.features)].tolist())
            points = {c: inner.column(varied, c) for c, source in sources if source in points}
        members = [column - len(self.inputs.features) for column in wanted]
        found = self.statistics.at_grid(self.inputs, column_of, members, points)
        return ((values, kind) for _, values, kind in found)

    def _frame_of(self, binding: Binding, points: Mapping[int, Column]) -> Any:
        template, n = Table(self._template_like(binding)), len(next(iter(points.values())).values)
        frame = edited(template, np.zeros(n, dtype=np.intp), points)
        if binding.inputs.needs_unique_index and isinstance(frame, pd.DataFrame):
            return frame.reset_index(drop=True)
        minds_zeros = binding.is_sparse and self.inputs.absent_is_missing
        return to_sparse(frame) if minds_zeros and not template.is_sparse else frame

    def table(self, frame: Any) -> Table:
        """What the final model is given."""
        with _blaming_the_steps():
            rows = frame if self.transform is None else self.transform(frame)
            return Table(rows, absent=self.inputs.absent)

    def _read(
        self,
        frame: Any,
        wanted: Sequence[int],
        raw: Binding,
        check: bool = True,
        rejected: dict[int, InputError] | None = None,
    ) -> Numbers:
        table, n_own = self.table(frame), len(self.inputs.features)
        if table.n_rows != frame.shape[0]:
            raise InputError("The pipeline's own steps change the number of rows.")
        binding, found = bind(self.inputs, table), {}
        for column in wanted:
            if column >= n_own:
                continue
            source, values = int(self.source[column]), binding.column(table, column)
            if source < len(raw.types):  # for any error message
                values = values.renamed(raw.types[source].name)
            try:
                found[column] = binding.read(
                    column, values, check=check and not raw.divides_missing
                )
            except InputError as error:
                if rejected is None:
                    raise
                rejected[source] = error
        if self.statistics is not None:
            computed = [column - n_own for column in wanted if column >= n_own]
            values_of: Callable[[int], Column] = partial(binding.column, table)
            for k, numbers in self.statistics.at_rows(self.inputs, values_of, computed).items():
                found[n_own + k] = numbers
        return found

    def _template_like(self, binding: Binding) -> Any:
        """Steps compute in float32 only if all their columns have it, so a template that was made
        without the table takes the table's dtypes."""
        template = self.template
        dtypes = [kind.dtype if kind.kind == "number" else None for kind in binding.types]
        if (
            isinstance(template, np.ndarray)
            and template.dtype != object
            and all(d is not None for d in dtypes)
        ):
            return fit_dtype(template, np.result_type(*set(dtypes)))
        if isinstance(template, pd.DataFrame):
            for i, (own, dtype) in enumerate(zip(template.dtypes, dtypes, strict=True)):
                if dtype is not None and own == np.float64 and dtype != own:
                    template = template.copy() if template is self.template else template
                    template.isetitem(i, fit_dtype(template.iloc[:, i].to_numpy(), dtype))
        return template

    def _blocks(self, n_rows: int) -> list[slice]:
        return blocks(n_rows, 1 + BLOCK_VALUES // len(self.source))


def joined(runs: Iterable[tuple[slice, Numbers]]) -> Numbers:
    parts = [numbers for _, numbers in runs]
    return {column: np.concatenate([part[column] for part in parts]) for column in parts[0]}


def _piece(change: Column | Array, run: slice) -> Column | Array:
    return change.take(run) if isinstance(change, Column) else change[run]


@contextmanager
def _blaming_the_steps() -> Iterator[None]:
    try:
        yield
    except TreeExploreError:
        raise
    except Exception as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"The pipeline's own steps reject these rows: {reason}") from error
