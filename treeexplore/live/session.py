"""The state that a dashboard's panels share, and the order in which its gaps are filled."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, wraps
from typing import Any, Protocol

import numpy as np

from treeexplore.analyses.results import Dependence
from treeexplore.analyses.study import Study, empty_slice, scale_title, to_dependence
from treeexplore.arrays import Array
from treeexplore.compute.shortcircuit import Shortcircuit
from treeexplore.compute.sources import LocalSource
from treeexplore.data.slices import Where
from treeexplore.errors import InputError, TreeExploreError
from treeexplore.live.curves import Curve, Curves, Scale, at_priority
from treeexplore.live.geometry import geometry
from treeexplore.live.histograms import Histogram
from treeexplore.live.jobs import Cache, Job, Worker
from treeexplore.live.selection import EVERYTHING, Selection, Slicer
from treeexplore.model.forest import Output
from treeexplore.trace.members import Member

N_FOCUSED = 4
N_IN_OVERVIEW = 24


@dataclass(frozen=True)
class View:
    """Everything that the user has chosen."""

    selection: Selection = EVERYTHING
    dragging: Hashable = None  # the column whose brush is held
    pinned: Selection | None = None
    split_by: Hashable = None
    focused: tuple[int, ...] = ()
    listed: tuple[int, ...] = ()  # the overview's current page
    highlighted: int | None = None
    output: Output = "response"
    label: int = 0  # which of the model's outputs
    centered: bool = False
    spread: bool = False
    ice: bool = False
    shared_y: bool = True

    @property
    def scale(self) -> Scale:
        return Scale(self.output, self.spread)

    @property
    def on_screen(self) -> list[int]:
        return list(dict.fromkeys(self.focused + self.listed))


class Panel(Protocol):
    def refresh(self) -> None:
        """Show the current view with whatever is ready. Must be quick."""

    def jobs(self) -> Iterable[Job]:
        """What it needs besides the curves."""


class Session:
    def __init__(self, study: Study, **view: Any) -> None:
        if not isinstance(study.source, LocalSource):
            raise InputError(
                "The dashboard needs its rows in memory. Pass X.compute(), or a sample of X."
            )
        self.study, self.part = study, study.source.head
        self.table, self.cache = self.part.table, Cache()
        self.slicer = Slicer(self.table)
        self.curves = Curves(study, self.slicer, self.cache)
        self.panels: list[Panel] = []
        self.status: Panel | None = None  # refreshed last, since it vouches for the others
        self.error = ""
        self.worker = Worker(self.cache, self._wanted, self._refresh, self._show_status)
        self.geometry = cache(lambda feature: geometry(self.curves.axis(feature)))

        evaluator = study.evaluator
        self.member = (
            Member(0, evaluator, study.source) if isinstance(evaluator, Shortcircuit) else None
        )
        self.members = [] if self.member is None else [self.member]
        self.by_importance = study.feature_order
        top = tuple(self.by_importance)
        self.view = View(**{"focused": top[:N_FOCUSED], "listed": top[:N_IN_OVERVIEW], **view})

    def update(self, **changes: Any) -> None:
        with self.worker.lock:
            self.view, self.error = replace(self.view, **changes), ""
            self.worker.failures.clear()
            self._refresh()
            self.worker.poke()

    def select(self, where: Where) -> None:
        self.study.check_where(where)
        self.update(selection=Selection.of(self.table, where), dragging=None)

    def focus(self, feature: int) -> None:
        others = (f for f in self.view.focused if f != feature)
        focused = self.view.focused if feature in self.view.focused else (feature, *others)
        self.update(focused=focused[: max(len(self.view.focused), 1)], highlighted=feature)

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

    def histogram(self, name: Hashable) -> Histogram:
        return Histogram(self.table, self.study.profile(name))

    @property
    def rows(self) -> Array:
        """(rows,) the mask of the current slice."""
        return self.slicer.mask(self.view.selection)

    def has_weight(self, selection: Selection) -> bool:
        mask = self.slicer.mask(selection)
        return bool(mask.any() and (self.part.weights is None or self.part.weights[mask].any()))

    @property
    def is_exact(self) -> bool:
        """Whether every curve on screen is the exact one for the current slice."""
        view = self.view
        return not self.has_weight(view.selection) or all(
            self.curves.is_exact(feature, view.selection, view.scale) for feature in view.on_screen
        )

    @property
    def y_title(self) -> str:
        evaluator = self.study.evaluator
        title = scale_title(evaluator, self.view.output)
        if len(evaluator.outputs) > 1:
            title += f": {evaluator.outputs[self.view.label]}"
        return title + ", centred" * self.view.centered

    def curve(self, feature: int, selection: Selection) -> Curve | None:
        """Only the current slice may be a preview, since only that is labelled as one."""
        curve = self.curves.look_up(feature, selection, self.view.scale)
        return curve if curve and (curve.is_exact or selection == self.view.selection) else None

    def displayed(self, feature: int, values: Array) -> Array:
        """(..., points) from (outputs, ..., points): the chosen output, centred if asked."""
        values = values[self.view.label]
        return self.geometry(feature).centered(values) if self.view.centered else values

    def dependences(self) -> dict[Hashable, Dependence]:
        """The curves on screen, once they are exact."""
        with self.worker.lock:
            self.view = replace(self.view, dragging=None)
            self.worker.poke()
            while not self.is_exact and any(job.priority == 0 for job in self.worker.pending()):
                self.worker.lock.wait(0.2)
            view, where = self.view, self.slicer.where(self.view.selection)
            n_rows = np.array([np.count_nonzero(self.rows)])
            if not self.has_weight(view.selection):
                raise empty_slice(where, has_rows=n_rows[0])
            if not self.is_exact:
                raise next(
                    reversed(self.worker.failures.values()), InputError("The dashboard is closed.")
                )
            request, found = self.curves.request(view.on_screen, view.scale), {}
            for feature in view.on_screen:
                curve = self.curve(feature, view.selection)
                assert curve is not None
                found[self.study.binding.types[feature].name] = to_dependence(
                    self.study.evaluator, request, (feature,), curve.moments, n_rows, where
                )
            return found

    def close(self) -> None:
        self.worker.close()
        self.panels, self.status = [], None
        self.part.codes.clear()
        self.curves.histograms.clear()
        self.cache.clear()
        self.slicer.clear()

    def _refresh(self) -> None:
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
        view, curves = self.view, self.curves
        features, selection, scale = view.on_screen, view.selection, view.scale
        waiting = [f for f in features if not curves.is_exact(f, selection, scale)]
        if view.dragging is not None:  # a direct pass would be stale before it ended
            yield from curves.preview_jobs(waiting, scale)
            yield from curves.brush_jobs(waiting, selection, scale, view.dragging)
        elif self.has_weight(selection):
            if curves.is_worth_a_preview(int(np.count_nonzero(self.rows)), scale):
                yield from curves.preview_jobs(waiting, scale)
            yield from curves.exact_jobs(features, selection, scale)
        if view.pinned is not None and self.has_weight(view.pinned):
            yield from curves.exact_jobs(list(view.focused), view.pinned, scale)
        yield from at_priority(1, curves.exact_jobs(features, EVERYTHING, scale))
        for panel in self.panels:
            yield from panel.jobs()
        yield from at_priority(2, curves.preview_jobs(features, scale))
        if self.member is not None:  # too dear without a node table, until a brush asks
            yield from at_priority(2, curves.brush_jobs(features, selection, scale))


def error_text(error: Exception) -> str:
    return str(error) if isinstance(error, TreeExploreError) else f"{type(error).__name__}: {error}"
