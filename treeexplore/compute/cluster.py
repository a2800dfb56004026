"""Rows in a Dask collection: Section VI of the paper, with Dask in the place of MapReduce."""

import pickle
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from itertools import islice
from typing import Any
from uuid import uuid4

import cloudpickle
import numpy as np

from treeexplore import work
from treeexplore.compute.evaluator import Evaluator, Part, Request
from treeexplore.compute.moments import Tally
from treeexplore.compute.partitions import Hidden, Partitions
from treeexplore.compute.shortcircuit import Shortcircuit
from treeexplore.compute.sources import (
    ALL_ROWS,
    Result,
    Source,
    Task,
    make_part,
    tally_task,
)
from treeexplore.data.groups import Groups
from treeexplore.errors import InputError, import_extra, quietly

dask = import_extra("dask", "dask")


class DaskSource(Source):
    """Runs on the active ``distributed.Client``, or on Dask's local scheduler."""

    def __init__(
        self,
        evaluator: Evaluator,
        head: Part,
        partitions: Partitions,
        split: str,
        extras: Mapping[str, Any],
    ) -> None:
        """``extras`` are what the user passed as ``sample_weight``, ``offset`` and ``y``."""
        super().__init__(evaluator, is_unweighted=extras["sample_weight"] is None)
        self.head, self._partitions, self._split = head, partitions, split
        self._extras = [partitions.aligned(values, name) for name, values in extras.items()]
        self._sent: tuple[Any, Any] = (None, None)

    def run(self, tasks: Sequence[Task[Result]], groups: Groups = ALL_ROWS) -> Iterator[Result]:
        client, partitions = _active_client(), self._partitions
        evaluator = self._evaluator_on(client)
        wheres = [partitions.aligned(where, "A mask") for where in (groups.within, *groups.slices)]
        # Wrapped, so that Dask neither looks inside them nor sends a copy with every call.
        shared = [
            dask.delayed(item, traverse=False, name=f"treeexplore-{uuid4().hex}")
            for item in map(Hidden, (replace(groups, within=None, slices=()), *tasks))
        ]
        calls = [
            dask.delayed(_call, pure=False)(task, evaluator, number, rows, shared[0], *own)
            for number, (rows, *own) in enumerate(
                zip(partitions.delayed, *self._extras, *wheres, strict=True)
            )
            for task in shared[1:]
        ]
        return _on_cluster(client, calls) if client else _locally(calls)

    def tally(self, request: Request, groups: Groups) -> Tally:
        client = _active_client()
        n = max(1, sum(client.nthreads().values()) if client else work.count_threads())
        if self._split == "summaries":
            runs = np.array_split(np.arange(len(request.summaries)), min(n, len(request.summaries)))
            shares = [replace(request, summaries=request.summaries[r[0] : r[-1] + 1]) for r in runs]
            return self._tally_shares(shares, groups, _side_by_side)
        if self._split == "trees":
            evaluator = self.evaluator
            if (
                not isinstance(evaluator, Shortcircuit)
                or request.spread
                or not evaluator.is_linear(request.output)
            ):
                raise InputError(
                    'split="trees" needs a plain sum over trees: output="raw" and no spread.'
                )
            n = min(n, evaluator.forest.n_trees)
            shares = [replace(request, tree_share=(i, n)) for i in range(n)]
            return self._tally_shares(shares, groups, _summed)
        return super().tally(request, groups)

    def _tally_shares(self, shares: list[Request], groups: Groups, join: Any) -> Tally:
        results = self.run([partial(tally_task, share) for share in shares], groups)
        parts = (reduce(join, islice(results, len(shares))) for _ in self._partitions.delayed)
        return reduce(Tally.absorb, parts)

    def _evaluator_on(self, client: Any) -> Any:
        """One key that stays on the cluster, so each worker fetches the model once. Unlike
        scattered data, it is made again if the workers that hold it die. A restart cancels it."""
        name = f"treeexplore-model-{uuid4().hex}"
        if client is None:
            return dask.delayed(self.evaluator, name=name, traverse=False)
        if self._sent[0] is not client or self._sent[1].status not in ("pending", "finished"):
            data = cloudpickle.dumps(self.evaluator)
            with quietly():  # Dask warns of a large graph, which is sent once, on purpose
                self._sent = client, client.submit(pickle.loads, data, key=name)
        return self._sent[1]


def _call(task: Hidden, evaluator: Evaluator, number: int, rows: Any, *arguments: Any) -> Any:
    groups, weights, offset, target, within, *slices = (
        given.value if isinstance(given, Hidden) else given for given in arguments
    )
    with work.single_threaded():
        absent = evaluator.binding.inputs.absent
        part = make_part(rows, weights, absent, offset=offset, target=target)
        part.is_transient, part.number = True, number
        return task.value(evaluator, part, replace(groups, within=within, slices=slices))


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
    return Tally(first.n_rows, first.summaries + second.summaries)


def _summed(first: Tally, second: Tally) -> Tally:
    for ours, theirs in zip(first.summaries, second.summaries, strict=True):
        ours.mean += theirs.mean
    return first
