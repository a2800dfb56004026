"""Curves for any slice, from the quickest source that has them.

    curves of every row   if they fit in memory, they give any slice exactly
    cubes                 sums for each fine bin of one column, under the other conditions: a
                          brush move adds up bins, whatever the rows or the model
    a direct pass         for one slice
    curves of a sample    a preview, while none of the above is ready

Looking up never computes for long. Whatever is missing is offered as jobs.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from treeexplore.analyses.study import Study
from treeexplore.arrays import Array
from treeexplore.compute.evaluator import Part, Request
from treeexplore.compute.grids import GridAxis
from treeexplore.compute.moments import Moments
from treeexplore.data.groups import Groups
from treeexplore.live.histograms import Histogram
from treeexplore.live.jobs import Cache, Job
from treeexplore.live.selection import Selection, Slicer
from treeexplore.model.forest import Output

GRID_POINTS = 64
MAX_ON_SCREEN = 28
PREVIEW_ROWS = 2000
QUICK_ROWS = 30_000  # a slice this small is computed before any preview
ROW_CURVES_SHARE = 1 / 3  # of the cache
CUBES_SHARE = 1 / 2


class Scale(NamedTuple):
    output: Output
    spread: bool


class Curve(NamedTuple):
    moments: Moments  # of one group
    is_exact: bool

    @property
    def values(self) -> Array:
        """(outputs, points)."""
        values: Array = self.moments.mean[0]
        return values


class Curves:
    def __init__(self, study: Study, slicer: Slicer, cache: Cache) -> None:
        self.study, self._slicer, self._cache = study, slicer, cache
        self._evaluator, self._part = study.evaluator, study.source.head
        self._axes: dict[int, GridAxis] = {}
        self._covers: dict[tuple[Histogram, Selection], tuple[Selection, Array, bool]] = {}
        self.histograms: list[Histogram] = []
        n_features, n_rows = len(study.binding.features), self._part.table.n_rows
        self._bytes = (
            8 * GRID_POINTS * len(self._evaluator.outputs) * min(n_features, MAX_ON_SCREEN)
        )
        room = max(1, int(ROW_CURVES_SHARE * cache.budget / self._bytes))
        self.holds_every_row = n_rows <= room
        self._n_sampled = min(n_rows, PREVIEW_ROWS, max(1, room // 4))

    def axis(self, feature: int) -> GridAxis:
        if feature not in self._axes:
            self._axes.update(self.study.request([(feature,)], GRID_POINTS, "raw").axes)
        return self._axes[feature]

    def request(self, features: Sequence[int], scale: Scale) -> Request:
        axes = {feature: self.axis(feature) for feature in features}
        return Request(tuple((feature,) for feature in features), axes, *scale)

    def look_up(self, feature: int, selection: Selection, scale: Scale) -> Curve | None:
        """None if nothing is ready, or if the slice is empty."""
        key = ("curve", feature, selection, scale)
        moments = self._cache.get(key)
        if moments is None and (source := self._exact_source(feature, selection, scale)):
            self._cache.put(key, moments := source())
        is_exact = moments is not None
        sampled = self._cache.get(("sample", feature, scale.output))
        if moments is None and sampled is not None:
            moments = self._average(sampled, self._sample, selection, scale)
        return Curve(moments, is_exact) if moments is not None and moments.weight[0] else None

    def is_exact(self, feature: int, selection: Selection, scale: Scale) -> bool:
        return bool(
            self._cache.get(("curve", feature, selection, scale))
            or self._exact_source(feature, selection, scale)
        )

    def is_worth_a_preview(self, n_rows: int, scale: Scale) -> bool:
        """In deep trees, planning a sample's curves takes as long as counting many rows."""
        forest = self._evaluator.forest
        is_deep = forest is not None and not forest.ensemble.is_shallow
        return n_rows > QUICK_ROWS * (10 if is_deep and self._is_counted(scale) else 1)

    def n_sampled(self, selection: Selection) -> int:
        return int(np.count_nonzero(self._slicer.mask(selection)[self._sample]))

    def exact_jobs(self, features: list[int], selection: Selection, scale: Scale) -> Iterator[Job]:
        missing = [f for f in features if not self.is_exact(f, selection, scale)]
        if not self._is_counted(scale) and not selection:  # the same pass can serve brushes too
            yield from self.brush_jobs(missing, selection, scale)
        yield from self.direct_jobs(missing, selection, scale)

    def direct_jobs(self, features: list[int], selection: Selection, scale: Scale) -> Iterator[Job]:
        missing = [f for f in features if not self.is_exact(f, selection, scale)]
        for batch in _batches(missing, together=self._is_counted(scale)):
            keys = tuple(("curve", feature, selection, scale) for feature in batch)
            yield Job(
                "curves",
                keys,
                partial(
                    self._direct,
                    batch,
                    selection,
                    scale,
                    *self._head_start(batch, selection, scale),
                ),
            )

    def preview_jobs(self, features: list[int], scale: Scale) -> Iterator[Job]:
        if self._n_sampled < self._part.table.n_rows:
            for feature in features:
                if self._cache.get(("rows", feature, scale.output)) is None:
                    yield from self._row_jobs("sample", feature, scale)

    def brush_jobs(
        self, features: list[int], selection: Selection, scale: Scale, only: Hashable = None
    ) -> Iterator[Job]:
        """What makes the next move of any brush, or ``only`` of this column's, instant."""
        if self.holds_every_row:
            for feature in features:
                yield from self._row_jobs("rows", feature, scale)
            return
        # Columns under the same other conditions can share a pass that goes row by row.
        shares = not scale.spread and not self._counts_cubes(features, scale)
        passes: dict[Hashable, list[Histogram]] = {}
        room = CUBES_SHARE * self._cache.budget / (1 + scale.spread)
        for histogram in (
            self.histograms if only is None else [h for h in self.histograms if h.name == only]
        ):
            room -= self._bytes * len(histogram.bands)
            if room >= 0:
                others = selection.set(histogram.name, None)
                passes.setdefault(others if shares else histogram, []).append(histogram)
        for histograms in passes.values():
            others = selection.set(histograms[0].name, None)
            keys = {f: [("cube", h.name, others, f, scale) for h in histograms] for f in features}
            missing = [f for f in features if not all(map(self._cache.get, keys[f]))]
            for batch in _batches(missing, together=not shares and self._is_counted(scale)):
                run = partial(self._cubes, batch, histograms, others, scale)
                yield Job("brushing", tuple(key for f in batch for key in keys[f]), run)

    def _is_counted(self, scale: Scale) -> bool:
        return self._evaluator.is_linear(scale.output) and not scale.spread

    def _counts_cubes(self, features: list[int], scale: Scale) -> bool:
        if not (features and self._is_counted(scale)):
            return False
        n_rows, n_bands = self._part.table.n_rows, sum(h.n_filled_bands for h in self.histograms)
        return self._evaluator.prefers_counting(
            self.request(features, scale), n_rows, n_rows * len(self.histograms), n_bands
        )

    @cached_property
    def _sample(self) -> Array:
        rng = np.random.default_rng(0)
        return np.sort(rng.choice(self._part.table.n_rows, self._n_sampled, replace=False))

    @cached_property
    def _sample_part(self) -> Part:
        return self._part.take(self._sample)

    def _row_jobs(self, kind: str, feature: int, scale: Scale) -> Iterator[Job]:
        def run() -> list[Array]:
            part = self._part if kind == "rows" else self._sample_part
            curves = self._evaluator.ice(
                part, self.request([feature], scale), np.arange(part.table.n_rows)
            )
            return [np.ascontiguousarray(curves.transpose(0, 2, 1))]

        if self._cache.get(key := (kind, feature, scale.output)) is None:
            yield Job("curves" if kind == "rows" else "preview", (key,), run)

    def _average(
        self, curves: Array, rows: Array | slice, selection: Selection, scale: Scale
    ) -> Moments:
        weights = self._slicer.mask(selection)[rows].astype(float)
        if self._part.weights is not None:
            weights *= self._part.weights[rows]
        return Moments.of(curves, weights, scale.spread)

    def _cover(self, histogram: Histogram, selection: Selection) -> tuple[Selection, Array, bool]:
        """The other conditions, the column's bands inside its own, and whether they fill it."""
        if (histogram, selection) not in self._covers:
            if len(self._covers) > 100:
                self._covers.clear()
            own = histogram.cover(selection.conditions.get(histogram.name))
            self._covers[histogram, selection] = selection.set(histogram.name, None), *own
        return self._covers[histogram, selection]

    def _exact_source(
        self, feature: int, selection: Selection, scale: Scale
    ) -> partial[Moments] | None:
        for histogram in self.histograms:
            others, inside, is_whole = self._cover(histogram, selection)
            if is_whole and (
                cube := self._cache.get(("cube", histogram.name, others, feature, scale))
            ):
                return partial(cube.pooled, inside)
        if (curves := self._cache.get(("rows", feature, scale.output))) is not None:
            return partial(self._average, curves, slice(None), selection, scale)
        return None

    def _head_start(
        self, features: list[int], selection: Selection, scale: Scale
    ) -> tuple[list[Moments], Histogram | None, Array | None]:
        """Cubes that hold most of a slice whose bounds lie between the snaps, and which bands."""
        for histogram in self.histograms:
            others, inside, _ = self._cover(histogram, selection)
            cubes = [self._cache.get(("cube", histogram.name, others, f, scale)) for f in features]
            if all(cubes):
                return cubes, histogram, inside
        return [], None, None

    def _direct(
        self,
        features: list[int],
        selection: Selection,
        scale: Scale,
        cubes: list[Moments],
        histogram: Histogram | None,
        inside: Array | None,
    ) -> list[Moments]:
        rows = self._slicer.mask(selection)
        if histogram is not None and inside is not None:
            rows = rows & ~np.append(inside, False).take(histogram.band_of_row)
        found = self._evaluator.tally(
            self._part, Groups(rows), self.request(features, scale)
        ).summaries
        for moments, cube in zip(found, cubes, strict=False):
            moments.absorb(cube.pooled(inside))
        return found

    def _cubes(
        self, features: list[int], histograms: list[Histogram], others: Selection, scale: Scale
    ) -> list[Moments]:
        groups = Groups(self._slicer.mask(others), [(h.bands,) for h in histograms])
        tally = self._evaluator.tally(self._part, groups, self.request(features, scale))
        ends = np.cumsum([len(histogram.bands) for histogram in histograms])
        runs = [slice(end - len(h.bands), end) for h, end in zip(histograms, ends, strict=True)]
        return [moments.groups(run) for moments in tally.summaries for run in runs]


def _batches(features: list[int], *, together: bool) -> list[list[int]]:
    """Counting serves many features in a pass; otherwise each can be shown as it is done."""
    return [features] if together and features else [[feature] for feature in features]


def at_priority(priority: int, jobs: Iterator[Job]) -> Iterator[Job]:
    return (replace(job, priority=priority) for job in jobs)
