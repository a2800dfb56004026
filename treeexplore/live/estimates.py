"""One model's curves from samples, with a 95% band, while the exact ones are on their way.

A small fixed sample's own curves give a band for any slice at once, even under a moving brush.
Once the slice holds still, ever larger samples of it narrow the band.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from treeexplore.arrays import Array
from treeexplore.compute import bands, sampling
from treeexplore.compute.evaluator import Part
from treeexplore.data.groups import Groups
from treeexplore.live.jobs import Cache, Job
from treeexplore.live.models import Model
from treeexplore.live.selection import Selection, Slicer
from treeexplore.model.node_table import Output

SAMPLE_ROWS = 1000
SAMPLE_SHARE = 1 / 12  # of the model's budget
QUICK_ROWS = 30_000  # a slice this small is computed at once; on the naive path, none is


class Estimate(NamedTuple):
    values: Array  # (outputs, points)
    error: Array  # like values: half the band's width
    n_sampled: int


@dataclass
class _Narrowing:
    selection: Selection
    output: Output
    features: list[int]
    stages: Iterator[Any]
    latest: dict[int, Estimate] = field(default_factory=dict)
    is_done: bool = False


class Estimates:
    def __init__(self, model: Model, slicer: Slicer, cache: Cache) -> None:
        self._model, self._slicer, self._cache = model, slicer, cache
        self._narrowing: _Narrowing | None = None
        self._sample = lru_cache(maxsize=1)(self._draw_sample)

    def look_up(self, feature: int, selection: Selection, output: Output) -> Estimate | None:
        """The narrowest that is ready."""
        run = self._narrowing
        if run and (run.selection, run.output) == (selection, output) and feature in run.latest:
            return run.latest[feature]
        if (sampled := self._cache.get(("sample", self._model, feature, output))) is None:
            return None
        key = "estimate", self._model, feature, output, selection
        found = self._cache.keep(key, partial(self._from_sample, sampled, selection, output))
        return found if found.n_sampled > 1 else None

    def sample_jobs(
        self, features: Sequence[int], on_screen: Sequence[int], output: Output
    ) -> Iterator[Job]:
        """The fixed sample's curves of ``features``. All those ``on_screen`` share the budget."""
        model = self._model
        room = SAMPLE_SHARE * model.budget // max(model.curve_bytes(on_screen), 1)
        size = int(min(SAMPLE_ROWS, room))
        if 1 < size < model.part.table.n_rows / 2:
            for feature in features:
                if self._cache.get(key := ("sample", model, feature, output)) is None:
                    yield Job(
                        "sampling", (key,), partial(self._score_sample, size, feature, output)
                    )

    def stage_jobs(
        self, features: list[int], selection: Selection, output: Output
    ) -> Iterator[Job]:
        """The next stage for these features, unless the exact curves are as good as at hand."""
        model, run = self._model, self._narrowing
        if not features or self._slicer.n_rows(selection) <= self._quick_rows(output):
            return
        is_same = run and (run.selection, run.output) == (selection, output)
        if not (run and is_same and set(features) <= set(run.features)):
            request, groups = model.request(features, output), Groups(self._slicer.mask(selection))
            stages = sampling.narrowing(model.study.source, request, groups)
            run = self._narrowing = _Narrowing(selection, output, features, stages)
        if not run.is_done:
            yield Job(
                "sampling", (("stage", model, output, selection),), partial(self._narrow, run)
            )

    def clear(self) -> None:
        self._narrowing = None
        self._sample.cache_clear()

    def _quick_rows(self, output: Output) -> int:
        evaluator = self._model.evaluator
        if evaluator.method == "naive":
            return 2 * SAMPLE_ROWS
        # In deep trees, planning a sample's curves takes as long as counting many rows.
        return QUICK_ROWS * (
            10 if evaluator.is_slow_to_plan() and evaluator.is_linear(output) else 1
        )

    def _narrow(self, run: _Narrowing) -> list[None]:
        """A stage that is cancelled ends the iterator, and the next call finds it done."""
        stage = next(run.stages, None)
        if stage is None:
            run.is_done = True
            return [None]
        n_sampled = int(stage.n_sampled[0])
        found = [
            Estimate(moments.mean[0].copy(), error[0], n_sampled)
            for moments, error in zip(stage.tally.summaries, stage.errors, strict=True)
        ]
        if all(np.isfinite(estimate.error).all() for estimate in found):
            run.latest = dict(zip(run.features, found, strict=True))
        return [None]

    def _draw_sample(self, size: int) -> tuple[Array, Part]:
        part = self._model.part
        rows = np.sort(np.random.default_rng(0).choice(part.table.n_rows, size, replace=False))
        return rows, part.take(rows)

    def _score_sample(self, size: int, feature: int, output: Output) -> list[tuple[Array, Array]]:
        rows, part = self._sample(size)
        return [(rows, self._model.row_curves(part, feature, output)[0])]

    def _from_sample(
        self, sampled: tuple[Array, Array], selection: Selection, output: Output
    ) -> Estimate:
        rows, curves = sampled
        inside, weights = (
            np.flatnonzero(self._slicer.weights(selection, rows)),
            self._model.part.weights,
        )
        if len(inside) < 2:
            return Estimate(np.zeros(0), np.zeros(0), len(inside))
        values, error = bands.band(
            curves.take(inside, axis=-1),
            None if weights is None else weights[rows[inside]],
            self._slicer.n_rows(selection),
            reach=1.0 if self._model.evaluator.is_classifier and output == "response" else None,
        )
        return Estimate(values, error, len(inside))
