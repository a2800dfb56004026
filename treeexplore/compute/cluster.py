"""Rows in a Dask collection: Section VI of the paper, with Dask in the place of MapReduce."""

import pickle
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial, reduce
from itertools import islice
from typing import Any
from uuid import uuid4

import numpy as np

from treeexplore import work
from treeexplore.compute.evaluator import Evaluator, Part, Request
from treeexplore.compute.moments import Tally
from treeexplore.compute.sources import (
    ALL_ROWS,
    Result,
    Source,
    Task,
    is_dask,
    make_part,
    tally_task,
)
from treeexplore.data.groups import Groups
from treeexplore.errors import InputError, InputTypeError, import_extra

dask = import_extra("dask", "dask")

HEAD_ROWS = 2000


def partitions(data: Any) -> list[Any]:
    """One delayed object for each run of whole rows."""
    if not hasattr(data, "to_delayed"):
        raise InputTypeError(f"X must be a Dask DataFrame or array, not {type(data).__name__}.")
    if not hasattr(data, "chunks"):
        return list(data.to_delayed())
    return list((data.rechunk({1: -1}) if data.ndim == 2 else data).to_delayed().ravel())


def first_rows(data: Any, absent: float) -> Part:
    for partition in partitions(data):
        part = make_part(dask.delayed(_first)(partition).compute(), None, absent)
        if part.table.n_rows:
            break
    return part


class DaskSource(Source):
    """Runs on the active ``distributed.Client``, or on Dask's local scheduler."""

    def __init__(
        self, evaluator: Evaluator, head: Part, data: Any, sample_weight: Any, split: str
    ) -> None:
        super().__init__(evaluator, is_unweighted=sample_weight is None)
        self.head, self._split = head, split
        self._partitions = partitions(data)
        self._sent: tuple[Any, Any] = (None, None)
        if isinstance(sample_weight, str | int):
            head.table.weights(sample_weight)
        self._weights = self._aligned(sample_weight, "sample_weight")

    def run(self, tasks: Sequence[Task[Result]], groups: Groups = ALL_ROWS) -> Iterator[Result]:
        client = _active_client()
        evaluator = self._evaluator_on(client)
        wheres = [self._aligned(where, "A mask") for where in (groups.within, *groups.slices)]
        # Wrapped, so that Dask neither looks inside them nor sends a copy with every call.
        shared = [
            dask.delayed(item, traverse=False, name=f"treeexplore-{uuid4().hex}")
            for item in map(_Opaque, (replace(groups, within=None, slices=()), *tasks))
        ]
        calls = [
            dask.delayed(_call, pure=False)(task, evaluator, rows, weights, shared[0], *own)
            for rows, weights, *own in zip(self._partitions, self._weights, *wheres, strict=True)
            for task in shared[1:]
        ]
        return _on_cluster(client, calls) if client else _locally(calls)

    def tally(self, request: Request, groups: Groups) -> Tally:
        client = _active_client()
        n = max(1, sum(client.nthreads().values()) if client else work.CORES)
        if self._split == "summaries":
            runs = np.array_split(np.arange(len(request.summaries)), min(n, len(request.summaries)))
            shares = [replace(request, summaries=request.summaries[r[0] : r[-1] + 1]) for r in runs]
            return self._tally_shares(shares, groups, _side_by_side)
        if self._split == "trees":
            forest = self.evaluator.forest
            if forest is None or request.spread or not self.evaluator.is_linear(request.output):
                raise InputError(
                    'split="trees" needs a plain sum over trees: output="raw" and no spread.'
                )
            n = min(n, forest.n_trees)
            shares = [replace(request, tree_share=(i, n)) for i in range(n)]
            return self._tally_shares(shares, groups, _summed)
        return super().tally(request, groups)

    def _tally_shares(self, shares: list[Request], groups: Groups, join: Any) -> Tally:
        results = self.run([partial(tally_task, share) for share in shares], groups)
        parts = (reduce(join, islice(results, len(shares))) for _ in self._partitions)
        return reduce(Tally.absorb, parts)

    def _evaluator_on(self, client: Any) -> Any:
        """One key that stays on the cluster, so each worker fetches the model once. Unlike
        scattered data, it is made again if the workers that hold it die."""
        name = f"treeexplore-model-{uuid4().hex}"
        if client is None:
            return dask.delayed(self.evaluator, name=name, traverse=False)
        if self._sent[0] is not client:
            import cloudpickle  # noqa: PLC0415 - comes with Dask

            data = cloudpickle.dumps(self.evaluator)
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")  # once, on purpose
                self._sent = client, client.submit(pickle.loads, data, key=name)
        return self._sent[1]

    def _aligned(self, values: Any, what: str) -> list[Any]:
        """For each partition: its piece of one value a row, or else the whole argument."""
        if is_dask(values):
            pieces = partitions(values)
            if len(pieces) == len(self._partitions):
                return pieces
            values = values.compute()  # Dask's optimiser has merged its partitions
        if isinstance(values, Mapping) or np.ndim(values) == 0:
            return [_Opaque(values)] * len(self._partitions)
        if np.shape(values) != (sum(self._lengths),):
            raise InputError(f"{what} needs one value for each of the {sum(self._lengths):,} rows.")
        return np.split(np.asarray(values), np.cumsum(self._lengths)[:-1])

    @cached_property
    def _lengths(self) -> tuple[int, ...]:
        return tuple(dask.compute(*(partition.shape[0] for partition in self._partitions)))


class _Opaque:
    """Hides a value from Dask, which would read a tuple or a key inside it as part of the graph."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _call(task: Any, evaluator: Evaluator, rows: Any, *arguments: Any) -> Any:
    weights, groups, within, *slices = (a.value if isinstance(a, _Opaque) else a for a in arguments)
    with work.single_threaded():
        part = make_part(rows, weights, evaluator.binding.inputs.absent)
        return task.value(evaluator, part, replace(groups, within=within, slices=slices))


def _first(partition: Any) -> Any:
    return getattr(partition, "iloc", partition)[:HEAD_ROWS]


def _active_client() -> Any:
    try:
        return sys.modules["distributed"].get_client()
    except (KeyError, ValueError):
        return None


def _on_cluster(client: Any, calls: list[Any]) -> Iterator[Any]:
    futures = client.compute(calls)[::-1]
    try:
        while futures:
            result = futures[-1].result()
            futures.pop()
            work.advance(1 / len(calls))
            yield result
    finally:
        client.cancel(futures)


def _locally(calls: list[Any]) -> Iterator[Any]:
    keys = {call.key for call in calls}

    def after_task(key: Any, *_: Any) -> None:
        work.advance((key in keys) / len(calls))

    with import_extra("dask.callbacks", "dask").Callback(posttask=after_task):
        return iter(list(dask.compute(*calls)))


def _side_by_side(first: Tally, second: Tally) -> Tally:
    return Tally(first.n_rows, first.summaries + second.summaries, first.support + second.support)


def _summed(first: Tally, second: Tally) -> Tally:
    for ours, theirs in zip(first.summaries, second.summaries, strict=True):
        ours.mean += theirs.mean
    return first
