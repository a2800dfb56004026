"""Does the model fit? The mean observed against the mean predicted, band by band."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from treeexplore import work
from treeexplore.analyses.dependence import SliceRows
from treeexplore.analyses.descriptions import describe_result
from treeexplore.analyses.results import _Result
from treeexplore.analyses.slicing import bands_of, empty_slice
from treeexplore.analyses.study import Study
from treeexplore.analyses.targets import targets
from treeexplore.arrays import Array
from treeexplore.charts import results as charts
from treeexplore.compute.evaluator import Evaluator, Part
from treeexplore.compute.moments import Moments
from treeexplore.data.column import objects, show
from treeexplore.data.groups import Bands, Groups
from treeexplore.data.profile import Profile
from treeexplore.data.slices import Where
from treeexplore.data.wording import describe_band
from treeexplore.errors import InputError
from treeexplore.plot.figures import draw

DEFAULT_BANDS = 10
# The two means are far apart when both of these are exceeded.
FAR_SHARE = 0.2  # of the mean observed, or of its spread where that is smaller or y can be negative
FAR_STANDARD_ERRORS = 4


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Observed(_Result):
    """Observed against predicted in each band of one feature, from ``Explorer.observed``.

    Attributes
    ----------
    bands : tuple of str
        The bands or categories that have rows, in words.
    grid : one array, shaped (bands,)
        A value for each band: its label, or its median in all of X.
    rows, weight : (bands,)
    observed, predicted : (outputs, bands)
        Weighted means over each band's own rows.
    dependence : (outputs, bands)
        The partial dependence of the whole slice at ``grid``. ``values`` is the same.
    warning : str
        A sentence if the slice's mean prediction is far from its mean observed, or else empty.

    Examples
    --------
    >>> ex.observed("town").bands
    ('town is Bath', 'town is Hull', 'town is Leeds', 'town is York')
    """

    bands: tuple[str, ...]
    rows: Array
    weight: Array
    observed: Array
    predicted: Array
    warning: str

    @property
    def dependence(self) -> Array:
        """(outputs, bands) the slice's partial dependence at each band's point."""
        return self.values

    def to_frame(self) -> pd.DataFrame:
        """One row for each output and band.

        Examples
        --------
        >>> list(ex.observed("age").to_frame())
        ['output', 'age', 'band', 'rows', 'weight', 'observed', 'predicted', 'dependence']
        """
        by_band = {"band": objects(self.bands), "rows": self.rows, "weight": self.weight}
        return self._long_frame(
            {},
            **{name: np.broadcast_to(array, self.values.shape) for name, array in by_band.items()},
            observed=self.observed,
            predicted=self.predicted,
            dependence=self.values,
        )

    def plot(self, ax: Any = None, *, output: Hashable | None = None, **style: Any) -> Any:
        """Draw the three lines over the rows' distribution.

        Parameters
        ----------
        ax, output, **style : as for ``Dependence.plot``

        Examples
        --------
        >>> ax = ex.observed("age").plot()
        """
        return draw(charts.observed_chart(self, output), ax, **style)


def observed(study: Study, feature: int, where: Where, bins: Any) -> Observed:
    """As ``Explorer.observed``."""
    if not study.has_y:
        raise InputError("observed() needs the observed target. Pass y= to the Explorer.")
    study.check_where(where)
    name = study.binding.names[feature]
    bands = _bands(study, feature, bins)
    with work.part(0.2):
        parts = study.source.run([_task], Groups(where, [(bands,)]))
        n_rows, means = next(parts)
        for more_rows, more in parts:
            n_rows += more_rows
            means.absorb(more)
    filled = np.flatnonzero(means.weight)
    if not len(filled):
        raise empty_slice(where, has_rows=n_rows.any())

    points = [_point(bands, band, study.profile(name)) for band in filled.tolist()]
    request = study.request([(feature,)], {name: points}, "response")
    with work.part(0.8):
        (dependence,) = study.tally(request, Groups(where)).summaries
    return Observed(
        values=dependence.mean[0],
        bands=tuple(describe_band(bands, band) for band in filled.tolist()),
        rows=n_rows[filled],
        weight=means.weight[filled],
        observed=means.mean[filled, 0].T,
        predicted=means.mean[filled, 1].T,
        warning=misfit_of(means.pooled(filled), int(n_rows.sum()), study.evaluator.outputs),
        n_rows=int(n_rows.sum()),
        _rows=SliceRows(study, (feature,), where, "response"),
        **describe_result(study.evaluator, request, (feature,), where, study.target),
    )


def misfit(observed: Array, predicted: Array, weights: Array | None) -> str:
    """A sentence if the means of these (outputs, rows) values are far apart, or else nothing."""
    n_rows = observed.shape[1]
    weights = np.ones(n_rows) if weights is None else weights
    if not weights.any():
        return ""
    return misfit_of(Moments.of(compared(observed, predicted), weights, spread=True), n_rows)


def compared(observed: Array, predicted: Array) -> Array:
    """(4, outputs, rows) what ``misfit_of`` needs the moments of."""
    return np.stack([observed, predicted, predicted - observed, observed < 0])


def misfit_of(whole: Moments, n_rows: int, outputs: tuple[Hashable, ...] = ()) -> str:
    """The same from one group's moments, with their spread, of what ``compared`` gives."""
    (seen, predicted, gap, negative), deviation = whole.mean[0], np.sqrt(whole.variance(0))
    scale = np.where(negative > 0, deviation[0], np.minimum(seen, deviation[0]))
    noise = np.maximum(deviation[0], deviation[2]) / np.sqrt(n_rows)
    is_far = np.abs(gap) > np.maximum(FAR_SHARE * scale, FAR_STANDARD_ERRORS * noise)
    is_far &= deviation[0] > 0  # a few rows that all saw the same tell nothing
    if not is_far.any():
        return ""
    worst = np.argmax(np.abs(gap) * is_far)
    which = f" for {outputs[worst]}" if len(outputs) > 1 else ""
    return (
        f"The mean prediction{which}, {show(predicted[worst], 3)}, is far from the mean observed, "
        f"{show(seen[worst], 3)}. Is an offset missing, or is y on another scale?"
    )


def _bands(study: Study, feature: int, bins: Any) -> Bands:
    """Categories that are stored as numbers get a band each, too."""
    name = study.binding.names[feature]
    if study.binding.features[feature].categorical and isinstance(bins, int):
        bins = max(bins, len(study.profile(name).values))
    return bands_of(study.source, [name], bins, default=DEFAULT_BANDS)[name]


def _point(bands: Bands, band: int, profile: Profile) -> Any:
    """The value that stands for a band."""
    if band == len(bands) - 1:
        return None
    if bands.edges is None:
        return bands.labels[band]
    low, high = bands.edges[band : band + 2]
    below_top = profile.values <= high if band == len(bands) - 2 else profile.values < high
    inside = np.flatnonzero((profile.values >= low) & below_top)
    if not len(inside):  # the profile has pooled the band's values with smaller ones
        return bands.column.to_value(low if np.isfinite(low) else high)
    below = np.cumsum(profile.weights[inside])
    middle = np.searchsorted((below / below[-1]).round(10), 0.5)
    return bands.column.to_value(profile.values[inside[middle]])


def _task(evaluator: Evaluator, part: Part, groups: Groups) -> tuple[Array, Moments]:
    """(bands,) the number of rows, and the moments of what ``compared`` gives."""
    (band,) = groups.assign(part.table)
    rows = np.flatnonzero(band >= 0)
    n_rows = np.bincount(band[rows], minlength=len(groups))
    if not len(rows):
        return n_rows, Moments.empty(len(groups), (4, len(evaluator.outputs)), spread=True)
    seen = targets(evaluator, part)
    assert seen is not None
    values = compared(seen[:, rows], evaluator.score_at(part, {}, rows, "response"))
    weights = np.ones(len(rows)) if part.weights is None else part.weights[rows]
    member_of = band[None, rows].astype(np.intp)
    return n_rows, Moments.by_group(values, member_of, len(groups), weights, spread=True)
