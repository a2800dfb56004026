"""The state that a dashboard's panels share, and the order in which its gaps are filled."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import wraps
from typing import Any, Protocol

import numpy as np

from treeexplore.analyses.dependence import curve_of
from treeexplore.analyses.results import Dependence
from treeexplore.analyses.slicing import empty_slice
from treeexplore.analyses.study import Study
from treeexplore.arrays import Array
from treeexplore.compute.moments import Tally
from treeexplore.compute.sources import LocalSource
from treeexplore.data.column import is_number
from treeexplore.data.slices import Where
from treeexplore.errors import InputError, TreeExploreError
from treeexplore.live.brushes import Brushes
from treeexplore.live.curves import ExactCurves
from treeexplore.live.distributions import Distributions
from treeexplore.live.estimates import Estimates
from treeexplore.live.features import Features
from treeexplore.live.jobs import Cache, Job, Worker, at_priority
from treeexplore.live.models import Model
from treeexplore.live.selection import EVERYTHING, Selection, Slicer
from treeexplore.live.view import View
from treeexplore.trace.members import members_of

N_FOCUSED = 4
N_IN_OVERVIEW = 24


class Panel(Protocol):
    def refresh(self) -> None:
        """Show the current view with whatever is ready. Must be quick."""

    def jobs(self) -> Iterable[Job]:
        """What it needs besides the curves."""


class Session:
    """Where there are several models, whatever is not a curve of the slice is about the first."""

    def __init__(self, studies: Mapping[Any, Study]) -> None:
        self.study = next(iter(studies.values()))
        if not isinstance(self.study.source, LocalSource):
            raise InputError(
                "The dashboard needs its rows in memory. Pass X.compute(), or a sample of X."
            )
        self.part = self.study.source.head
        self.table, self.cache, self.brushes = self.part.table, Cache(), Brushes()
        self.slicer = Slicer(self.table, self.part.weights)
        self.bars_name = "rows" if self.part.weights is None else "weight"
        self.distributions = Distributions(self.slicer, self.brushes, self.cache)
        self.features = Features(list(studies.values()))
        self.models = [
            Model(name, study, place, self.features, self.cache.budget // len(studies))
            for place, (name, study) in enumerate(studies.items())
        ]
        self.exact = {m: ExactCurves(m, self.slicer, self.brushes, self.cache) for m in self.models}
        self.estimates = {m: Estimates(m, self.slicer, self.cache) for m in self.models}
        self.members = members_of({name: study.source for name, study in studies.items()})
        self.by_importance = self.study.feature_order
        top = tuple(self.features.order)
        self.view = View(focused=top[:N_FOCUSED], listed=top[:N_IN_OVERVIEW])

        self.panels: list[Panel] = []
        self.status: Panel | None = None  # refreshed last, since it vouches for the others
        self.as_one_message: Callable[[], AbstractContextManager[Any]] = nullcontext
        self.error = ""
        self.worker = Worker(
            self.cache, self._wanted, self._refresh, self._show_status, self.study.n_jobs
        )

    def update(self, **changes: Any) -> None:
        with self.worker.lock:
            self.view, self.error = replace(self.view, **changes), ""
            self.worker.failures.clear()
            self._refresh()
            self.worker.poke()

    def selection_of(self, where: Where) -> Selection:
        self.study.check_where(where)
        return Selection.of(self.table, where)

    def focus(self, feature: int, **changes: Any) -> None:
        """Make it the first large curve, which is always in view."""
        others = (other for other in self.view.focused if other != feature)
        focused = (feature, *others)[: len(self.view.focused)]
        self.update(focused=focused, highlighted=feature, **changes)

    def guard(self, callback: Callable[..., Any]) -> Callable[..., None]:
        """A callback whose errors appear in the widget, since nobody would see them raised."""

        @wraps(callback)
        def guarded(*arguments: Any) -> None:
            with self.worker.lock:
                try:
                    callback(*arguments)
                except Exception as error:
                    self.error = error_text(error)
                    self._show_status()

        return guarded

    @property
    def rows(self) -> Array:
        """(rows,) the mask of the current slice."""
        return self.slicer.mask(self.view.selection)

    @property
    def is_exact(self) -> bool:
        """Whether every dependence on screen is the exact one for the current slice."""
        view = self.view
        return not self.slicer.has_weight(view.selection) or not any(
            exact.missing(view.on_screen, view.selection, view.output)
            for exact in self.exact.values()
        )

    @property
    def y_title(self) -> str:
        evaluator, title = self.study.evaluator, self.study.scale_title(self.view.output)
        outputs = evaluator.outputs_on(self.view.output)
        if len(outputs) == 1:
            return title
        label, kind = outputs[self.view.label], "class " if evaluator.is_classifier else "output "
        return f"{title} of {kind * is_number(label)}{label}"

    def wait_until_exact(self, seconds: float | None = None) -> None:
        """Or until no work is left that could make it so."""
        with self.worker.lock:
            self.worker.poke()
            self.worker.lock.wait_for(
                lambda: self.is_exact or all(job.priority for job in self.worker.pending()), seconds
            )

    def dependences(self) -> dict[Hashable, dict[Hashable, Dependence]]:
        """The curves on screen, once they are exact: by feature, then by model."""
        with self.worker.lock:
            self.view = replace(self.view, dragging=None)
            self.wait_until_exact()
            view, where = self.view, self.slicer.where(self.view.selection)
            n_rows = np.array([self.slicer.n_rows(view.selection)])
            if not self.slicer.has_weight(view.selection):
                raise empty_slice(where, has_rows=n_rows[0])
            if not self.is_exact:
                raise next(
                    reversed(self.worker.failures.values()), InputError("The dashboard is closed.")
                )

            def result(model: Model, feature: int) -> Dependence:
                moments = self.exact[model].look_up(feature, view.selection, view.output)
                assert moments is not None
                request = model.request([feature], view.output)
                return curve_of(model.study, request, Tally(n_rows, [moments]), 0, where)

            return {
                self.features.names[f]: {m.name: result(m, f) for m in self.models if f in m.own}
                for f in view.on_screen
            }

    def rest(self) -> None:
        """Stop the work and free the caches. The next update starts afresh."""
        self.worker.rest()
        with self.worker.lock:
            self.cache.clear()
            self.slicer.clear()
            for model in self.models:
                model.part.codes.clear()
                self.estimates[model].clear()

    def close(self) -> None:
        self.worker.close()
        self.panels, self.status = [], None
        self.brushes.histograms.clear()
        self.rest()

    def _refresh(self) -> None:
        with self.as_one_message():
            for panel in self.panels:
                self.guard(panel.refresh)()
            self._show_status()

    def _show_status(self) -> None:
        if self.status is not None:
            self.status.refresh()

    def _wanted(self) -> list[Job]:
        return sorted(self._jobs(), key=lambda job: job.priority)

    def _jobs(self) -> Iterator[Job]:
        """Most pressing first."""
        view = self.view
        features, selection, output = view.on_screen, view.selection, view.output
        waiting = {m: self.exact[m].missing(features, selection, output) for m in self.models}
        first = self.exact[self.models[0]]
        rulers = list(map(self.features.ruler, features))
        if view.dragging is not None:  # any other work would be stale before it ended
            for model in self.models:
                yield from self.estimates[model].sample_jobs(waiting[model], features, output)
            yield from self.distributions.jobs(rulers, selection, only=view.dragging)
            for model in filter(waiting.get, self.models):
                yield from self.exact[model].brush_jobs(
                    features, selection, output, among=waiting[model], only=view.dragging
                )
        elif self.slicer.has_weight(selection):
            stages = (
                self.estimates[m].stage_jobs(waiting[m], selection, output) for m in self.models
            )
            yield from (job for jobs in stages for job in jobs)
            for exact in self.exact.values():
                yield from exact.jobs(features, selection, output)
        if view.pinned is not None and self.slicer.has_weight(view.pinned):
            yield from at_priority(1, first.jobs(view.focused, view.pinned, output))
        yield from at_priority(1, first.jobs(features, EVERYTHING, output))
        for panel in self.panels:
            yield from panel.jobs()
        if view.dragging is None:
            yield from at_priority(2, self._preparations(features, selection))
            yield from at_priority(2, self.distributions.jobs(rulers, selection))

    def _preparations(self, features: list[int], selection: Selection) -> Iterator[Job]:
        output = self.view.output
        for model, exact in self.exact.items():
            unkept = [f for f in model.among(features) if exact.of_every_row(f, output) is None]
            yield from self.estimates[model].sample_jobs(unkept, features, output)
            if model.evaluator.method != "naive":  # otherwise too dear, until a brush asks
                yield from exact.brush_jobs(features, selection, output)


def error_text(error: Exception) -> str:
    return str(error) if isinstance(error, TreeExploreError) else f"{type(error).__name__}: {error}"
