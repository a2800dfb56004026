"""Where the rows are. Every computation is a task on each part, whose results then merge."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from operator import add
from typing import Any, TypeVar

import numpy as np

from treeexplore import work
from treeexplore.arrays import Array
from treeexplore.compute.evaluator import Evaluator, Part, Request
from treeexplore.compute.moments import Tally
from treeexplore.data.column import is_number, read_column
from treeexplore.data.groups import Groups
from treeexplore.data.profile import Profile
from treeexplore.data.table import Table
from treeexplore.errors import InputError

Result = TypeVar("Result")
Task = Callable[[Any, Part, Groups], Result]  # the first argument is the evaluator

ALL_ROWS = Groups()


class Source(ABC):
    head: Part  # rows to learn the columns from, and to check the model on

    def __init__(self, evaluator: Evaluator, *, is_unweighted: bool) -> None:
        self.evaluator, self.is_unweighted = evaluator, is_unweighted
        self._profiles: dict[int, Profile] = {}

    @abstractmethod
    def run(self, tasks: Sequence[Task[Result]], groups: Groups = ALL_ROWS) -> Iterator[Result]:
        """For each part in order, the result of each task."""

    def tally(self, request: Request, groups: Groups) -> Tally:
        return reduce(Tally.absorb, self.run([partial(tally_task, request)], groups))

    def profiles(self, positions: Sequence[int]) -> list[Profile]:
        """Of the columns at these positions. New ones are found in one pass."""
        new = sorted(set(positions) - set(self._profiles))
        if new:
            with work.part(0):
                parts = self.run([partial(_profile_task, new)])
                merged = reduce(lambda ours, theirs: list(map(add, ours, theirs)), parts)
            self._profiles.update(zip(new, merged, strict=True))
        return [self._profiles[position] for position in positions]


class LocalSource(Source):
    def __init__(self, evaluator: Evaluator, part: Part) -> None:
        super().__init__(evaluator, is_unweighted=part.weights is None)
        self.head = part

    def run(self, tasks: Sequence[Task[Result]], groups: Groups = ALL_ROWS) -> Iterator[Result]:
        return (task(self.evaluator, self.head, groups) for task in tasks)


def make_part(
    data: Any, sample_weight: Any, absent: float, *, offset: Any = None, target: Any = None
) -> Part:
    """The extras are each None, a column's name or one value a row. An offset can also be one
    number for all rows. For several outputs, an offset or target can have a column for each."""
    table = Table(data, absent=absent)
    target = None if target is None else _row_values(table, target, "y")
    return Part(table, table.weights(sample_weight), _read_offset(table, offset), target)


def _row_values(table: Table, given: Any, what: str) -> Array:
    """(rows,) or (rows, several): numbers, or labels as objects."""
    if np.ndim(given) == 2:
        by_position = given.iloc if hasattr(given, "iloc") else np.asarray(given)
        columns = [_row_values(table, by_position[:, i], what) for i in range(np.shape(given)[1])]
        return columns[0] if len(columns) == 1 else np.stack(columns, axis=1)
    if np.ndim(given) == 0:
        return np.array(table.column(table.position(given)).to_array())
    return np.array(read_column(what, table.per_row(given, what)).to_array())


def _read_offset(table: Table, given: Any) -> Array | float | None:
    if given is None:
        return None
    values = np.asarray(given) if is_number(given) else _row_values(table, given, "offset")
    if values.dtype.kind not in "iubf" and not all(map(is_number, values.flat)):
        raise InputError("offset must hold numbers.")
    values = values.astype(float)
    if not np.isfinite(values).all():
        raise InputError(
            "offset must be finite, with no gaps. For a log of exposure, leave out the rows "
            "whose exposure is 0."
        )
    return values if values.ndim else float(values)


def check_not_empty(part: Part) -> None:
    if not part.table.n_rows:
        raise InputError("X is empty: it has no rows.")


def is_dask(data: Any) -> bool:
    return "dask" in sys.modules and hasattr(data, "__dask_graph__")


def tally_task(request: Request, evaluator: Evaluator, part: Part, groups: Groups) -> Tally:
    return evaluator.tally(part, groups, request)


def _profile_task(positions: list[int], _: Evaluator, part: Part, __: Groups) -> list[Profile]:
    def profile(position: int) -> Profile:
        return Profile.of(part.table.column(position), part.weights)

    return list(work.in_parallel(profile, positions, threaded=part.table.n_rows > 4096))
