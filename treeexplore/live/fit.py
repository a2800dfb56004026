"""Observed against predicted along the large curves' features, for any slice."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from treeexplore.analyses.observed import DEFAULT_BANDS, misfit
from treeexplore.analyses.targets import targets
from treeexplore.arrays import Array
from treeexplore.charts.curves import Curves, Line
from treeexplore.charts.ruler import Ruler
from treeexplore.live import pictures
from treeexplore.live.jobs import Job
from treeexplore.live.models import Model
from treeexplore.live.session import Session

NOTE = (
    f"Observed and predicted are means over the rows in each category, or in up to {DEFAULT_BANDS} "
    "bands."
)


class Fit:
    """It keeps every row's observed and predicted value of one output, so it follows a brush."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self.warnings: dict[Model, str] = {}  # about all rows

    def jobs(self) -> Iterator[Job]:
        session, view = self._session, self._session.view
        if session.part.target is None:
            return
        for model in session.models:
            is_wanted = view.method == "observed" or model not in self.warnings
            if is_wanted and session.cache.get(key := self._key(model)) is None:
                run = partial(self._compare, model, view.label)
                yield Job("comparing with y", (key,), run, priority=int(view.method != "observed"))

    def chart(self, feature: int) -> Curves:
        session, view = self._session, self._session.view
        plain = pictures.dependence_chart(session, feature, centered=False)
        lines = [line for line in plain.lines if line.role != "reference"]
        lines = [replace(line, name=f"{line.name}, dependence") for line in lines]
        n_rows, n_models = session.slicer.n_rows(view.selection), len(session.models)
        for model in session.models:
            if session.cache.get(self._key(model)) is None or not n_rows:
                continue
            key = self._key(model), feature, view.selection
            observed, predicted = session.cache.keep(key, partial(self._means, model, plain.ruler))
            if model.place == 0:
                lines.append(Line("observed", observed, n_rows, role="other", colour=n_models))
            name = f"{model.name}: predicted" if n_models > 1 else "predicted"
            slot = n_models + 1 + model.place
            lines.append(Line(name, predicted, n_rows, role="other", colour=slot))
        return replace(plain, lines=lines)

    def _key(self, model: Model) -> Hashable:
        return "fit", model, self._session.view.label

    def _compare(self, model: Model, label: int) -> list[Array]:
        """(2, rows) observed and predicted."""
        part, observed = model.part, targets(model.evaluator, model.part)
        assert observed is not None
        predicted = model.evaluator.score_at(part, {}, np.arange(part.table.n_rows), "response")
        self.warnings[model] = misfit(observed, predicted, part.weights)
        return [np.stack([observed[label], predicted[label]])]

    def _means(self, model: Model, ruler: Ruler) -> Array:
        """(2, points) each point has the means of its band, or NaN where that has no rows."""
        session, selection = self._session, self._session.view.selection
        band_of_point = _bands(ruler)
        column = session.table.column(session.table.position(ruler.axis.column.type.name))
        n_bands = int(band_of_point.max()) + 2  # the last takes the rows that have no point
        band_of_row = session.cache.keep(
            ("band of row", ruler),
            lambda: np.append(band_of_point, n_bands - 1)[ruler.axis.locate(column)].astype(
                np.int32
            ),
        )
        rows = session.slicer.rows(selection)
        band, weights = band_of_row.take(rows), session.slicer.weights(selection, rows)
        compared = session.cache.get(self._key(model)).take(rows, axis=1)
        weight, *sums = (np.bincount(band, w, n_bands) for w in (weights, *compared * weights))
        return np.asarray((np.array(sums) / np.where(weight > 0, weight, np.nan))[:, band_of_point])


def _bands(ruler: Ruler) -> Array:
    """(points,) neighbouring points pooled into bands of about equal weight. Gaps are their own."""
    if ruler.kind == "categories":
        return np.arange(len(ruler.share))
    order = ruler.axis.ascending
    share = ruler.share[order] / (ruler.share[order].sum() or 1)
    band = np.full(len(ruler.share), DEFAULT_BANDS)
    band[order] = np.minimum(DEFAULT_BANDS * (np.cumsum(share) - share / 2), DEFAULT_BANDS - 1)
    return band
