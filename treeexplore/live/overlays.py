"""ICE lines and groups' curves for the focused features."""

from collections.abc import Hashable, Iterator
from functools import lru_cache, partial

import numpy as np

from treeexplore.arrays import Array
from treeexplore.data.groups import Bands, Groups
from treeexplore.data.wording import describe_band
from treeexplore.live.curves import Scale
from treeexplore.live.jobs import Job
from treeexplore.live.session import Session, View

N_ICE_LINES = 30
MAX_GROUPS = 8


class Overlays:
    """Both are computed for one slice, so they wait for the brush to be released."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._bands = lru_cache(maxsize=1)(self._make_bands)

    def ice(self, feature: int) -> Array | None:
        """(outputs, lines, points)."""
        view = self._session.view
        return self._session.cache.get(_key("ice", feature, view)) if view.ice else None

    def groups(self, feature: int) -> Array | None:
        """(outputs, groups, points), NaN for a group with no rows."""
        view = self._session.view
        return (
            None
            if view.split_by is None
            else self._session.cache.get(_key("groups", feature, view))
        )

    def group_titles(self) -> list[str]:
        name = self._session.view.split_by
        if name is None:
            return []
        bands = self._bands(name)
        n_groups = len(bands) - (not self._session.study.profile(name).missing)
        return [describe_band(bands, band) for band in range(n_groups)]

    def jobs(self) -> Iterator[Job]:
        session, view = self._session, self._session.view
        if view.dragging is not None or not session.has_weight(view.selection):
            return
        kinds = [("ice", self._ice)] * view.ice + [("groups", self._groups)] * (
            view.split_by is not None
        )
        for kind, compute in kinds:
            for feature in dict.fromkeys(view.focused):
                if session.cache.get(key := _key(kind, feature, view)) is None:
                    yield Job("curves", (key,), partial(compute, feature, view))

    def _make_bands(self, name: Hashable) -> Bands:
        return Bands.of(self._session.study.profile(name), 4, most_labels=MAX_GROUPS)

    def _ice(self, feature: int, view: View) -> list[Array]:
        session = self._session
        rows = np.flatnonzero(session.slicer.mask(view.selection))
        rows = np.random.default_rng(0).choice(rows, min(len(rows), N_ICE_LINES), replace=False)
        request = session.curves.request([feature], view.scale)
        return [session.study.evaluator.ice(session.part, request, np.sort(rows))]

    def _groups(self, feature: int, view: View) -> list[Array]:
        session = self._session
        groups = Groups(session.slicer.mask(view.selection), [(self._bands(view.split_by),)])
        request = session.curves.request([feature], Scale(view.output, spread=False))
        (moments,) = session.study.evaluator.tally(session.part, groups, request).summaries
        return [np.where(moments.weight[:, None, None] > 0, moments.mean, np.nan).swapaxes(0, 1)]


def _key(kind: str, feature: int, view: View) -> Hashable:
    return kind, feature, view.selection, view.output, view.split_by if kind == "groups" else None
