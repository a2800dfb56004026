"""One model's curves for any slice, from the quickest source that has them.

    curves of every row   if they fit in memory, they give any slice exactly
    cubes                 a brush move adds up the bands of its column (see brushes.py)
    a direct pass         for one slice
    an estimate           from a sample, while none of the above is ready (see estimates.py)

Looking up never computes for long. Whatever is missing is offered as jobs.
"""

from collections.abc import Hashable, Iterator, Sequence
from functools import partial

import numpy as np

from treeexplore.arrays import Array
from treeexplore.compute.moments import Moments
from treeexplore.data.groups import Groups
from treeexplore.live.brushes import Brushes, Cover
from treeexplore.live.histograms import Histogram
from treeexplore.live.jobs import Cache, Job
from treeexplore.live.models import Model
from treeexplore.live.selection import Selection, Slicer
from treeexplore.model.node_table import Output

ROW_CURVES_SHARE = 1 / 4  # of the model's budget
CUBES_SHARE = 1 / 2


class ExactCurves:
    def __init__(self, model: Model, slicer: Slicer, brushes: Brushes, cache: Cache) -> None:
        self._model, self._slicer, self._brushes, self._cache = model, slicer, brushes, cache
        self._evaluator, self._part = model.evaluator, model.part

    def look_up(self, feature: int, selection: Selection, output: Output) -> Moments | None:
        """Of one group, with means shaped (1, outputs, points). None if it is not ready."""
        key = self._key("curve", feature, output, selection)
        moments: Moments | None = self._cache.get(key)
        if moments is None and (source := self._source(feature, selection, output)):
            self._cache.put(key, moments := source())
        return moments

    def missing(self, features: Sequence[int], selection: Selection, output: Output) -> list[int]:
        return [
            feature
            for feature in self._model.among(features)
            if self._cache.get(self._key("curve", feature, output, selection)) is None
            and self._source(feature, selection, output) is None
        ]

    def of_every_row(self, feature: int, output: Output) -> Array | None:
        """(outputs, points, rows), if they are kept."""
        curves: Array | None = self._cache.get(self._key("rows", feature, output))
        return curves

    def jobs(self, features: Sequence[int], selection: Selection, output: Output) -> Iterator[Job]:
        missing = self.missing(features, selection, output)
        is_counted = self._evaluator.is_linear(output)
        if missing and not is_counted and not selection:  # the same pass can serve brushes too
            yield from self.brush_jobs(features, selection, output, among=missing)
        for batch in _batches(missing, together=is_counted):
            keys = tuple(self._key("curve", feature, output, selection) for feature in batch)
            head_start = self._head_start(batch, selection, output)
            run = partial(self._direct, batch, selection, output, *head_start)
            yield Job("computing curves", keys, run)

    def brush_jobs(
        self,
        features: Sequence[int],
        selection: Selection,
        output: Output,
        *,
        among: Sequence[int] | None = None,
        only: Hashable = None,
    ) -> Iterator[Job]:
        """What makes the next move of any brush, or ``only`` of this column's, instant.

        ``features`` share the budget, and jobs are offered for those ``among`` them.
        """
        model = self._model
        size, wanted = model.curve_bytes(features), model.among(among or features)
        if size * self._part.table.n_rows <= ROW_CURVES_SHARE * model.budget:
            for feature in wanted:
                if self.of_every_row(feature, output) is None:
                    run = partial(model.row_curves, self._part, feature, output)
                    yield Job("computing curves", (self._key("rows", feature, output),), run)
            return
        # Columns under the same other conditions can share a pass that goes row by row.
        is_counted = self._counts_cubes(wanted, output)
        passes: dict[Hashable, list[Cover]] = {}
        room = CUBES_SHARE * model.budget
        for cover in self._brushes.covers(selection):
            if only is None or cover.histogram.name == only:
                room -= size * len(cover.histogram.bands)
                if room >= 0:
                    passes.setdefault(cover.histogram if is_counted else cover.others, []).append(
                        cover
                    )
        for covers in passes.values():
            keys = {f: [self._cube_key(f, output, cover) for cover in covers] for f in wanted}
            missing = [f for f in wanted if not all(map(self._cache.get, keys[f]))]
            for batch in _batches(missing, together=is_counted):
                histograms = [cover.histogram for cover in covers]
                yield Job(
                    "preparing the brushes",
                    tuple(key for feature in batch for key in keys[feature]),
                    partial(self._cubes, batch, histograms, covers[0].others, output),
                )

    def _key(self, kind: str, *details: Hashable) -> Hashable:
        return kind, self._model, *details

    def _cube_key(self, feature: int, output: Output, cover: Cover) -> Hashable:
        return self._key("cube", feature, output, cover.histogram, cover.others)

    def _counts_cubes(self, features: list[int], output: Output) -> bool:
        if not (features and self._evaluator.is_linear(output)):
            return False
        histograms, n_rows = self._brushes.histograms, self._part.table.n_rows
        return self._evaluator.prefers_counting(
            self._model.request(features, output),
            n_rows,
            n_rows * len(histograms),
            sum(histogram.n_filled_bands for histogram in histograms),
        )

    def _source(
        self, feature: int, selection: Selection, output: Output
    ) -> partial[Moments] | None:
        for cover in self._brushes.covers(selection):
            if cover.is_whole and (cube := self._cache.get(self._cube_key(feature, output, cover))):
                return partial(cube.pooled, cover.bands)
        if (curves := self.of_every_row(feature, output)) is not None:
            return partial(self._average, curves, selection)
        return None

    def _average(self, curves: Array, selection: Selection) -> Moments:
        return Moments.of(curves, self._slicer.weights(selection), spread=False)

    def _head_start(
        self, features: list[int], selection: Selection, output: Output
    ) -> tuple[list[Moments], Cover | None]:
        """Cubes that hold most of a slice whose bounds lie between the snaps."""
        for cover in self._brushes.covers(selection):
            cubes = [self._cache.get(self._cube_key(f, output, cover)) for f in features]
            if all(cubes):
                return cubes, cover
        return [], None

    def _direct(
        self,
        features: list[int],
        selection: Selection,
        output: Output,
        cubes: list[Moments],
        cover: Cover | None,
    ) -> list[Moments]:
        rows = self._slicer.mask(selection)
        if cover is not None:
            rows = rows & ~np.append(cover.inside, False).take(cover.histogram.band_of_row)
        request = self._model.request(features, output)
        found = self._evaluator.tally(self._part, Groups(rows), request).summaries
        if cover is not None:
            for moments, cube in zip(found, cubes, strict=True):
                moments.absorb(cube.pooled(cover.bands))
        return found

    def _cubes(
        self, features: list[int], histograms: list[Histogram], others: Selection, output: Output
    ) -> list[Moments]:
        groups = Groups(self._slicer.mask(others), [(h.bands,) for h in histograms])
        tally = self._evaluator.tally(self._part, groups, self._model.request(features, output))
        ends = np.cumsum([len(histogram.bands) for histogram in histograms])
        runs = [slice(end - len(h.bands), end) for h, end in zip(histograms, ends, strict=True)]
        return [moments.groups(run) for moments in tally.summaries for run in runs]


def _batches(features: list[int], *, together: bool) -> list[list[int]]:
    """Counting serves many features in a pass; otherwise each can be shown as it is done."""
    return [features] if together and features else [[feature] for feature in features]
