"""The report's observed against predicted. It uses the report's own bins, which are safe."""

from collections.abc import Hashable, Mapping
from functools import cached_property

import numpy as np

from treeexplore.analyses.observed import misfit_of
from treeexplore.analyses.study import Study
from treeexplore.app.report import sums
from treeexplore.app.report.bins import Bins
from treeexplore.app.report.plan import Plan
from treeexplore.arrays import Array
from treeexplore.charts.curves import Curves, Line
from treeexplore.charts.ruler import Ruler
from treeexplore.compute.grids import GridAxis
from treeexplore.data.column import Column, ColumnType
from treeexplore.data.profile import Profile


class Fit:
    """``curves`` are the (outputs, points) dependences to set beside the means, by feature."""

    def __init__(
        self, studies: Mapping[Hashable, Study], plan: Plan, curves: Mapping[Hashable, Array]
    ) -> None:
        self._first, self._plan = next(iter(studies.values())), plan
        groups = sums.groups_of(plan.for_fit)
        self._moments = {model: sums.fit(study, groups) for model, study in studies.items()}
        self._dependence = {
            bins: self._averaged(curves[name], plan.rulers[name], bins)
            for bins in plan.for_fit
            if (name := bins.bands.column.name) in curves
        }

    def means(self, groups: slice, output: int) -> dict[str, Array]:
        """The observed, and each model's predicted, by what to call them."""
        found = {}
        for model, moments in self._moments.items():
            name = "predicted" if len(self._moments) == 1 else f"predicted by {model}"
            found["observed"], found[name] = moments.mean[groups, :2, output].T
        return found

    def warnings(self, n_rows: int) -> list[str]:
        outputs, found = self._first.evaluator.outputs, []
        for model, moments in self._moments.items():
            if text := misfit_of(moments.groups(slice(-1, None)), n_rows, outputs):
                found.append(f"{model}: " * (len(self._moments) > 1) + text)
        return found

    @cached_property
    def charts(self) -> list[list[Curves]]:
        """For each output, one for each column."""
        binnings, outputs = self._plan.for_fit, self._first.evaluator.outputs
        weight = next(iter(self._moments.values())).weight
        bars_name = "rows" if self._first.source.is_unweighted else "weight"
        n_models = len(self._moments)
        colours = [n_models, *range(n_models), n_models + 1]  # a model keeps that of its curves
        charts: list[list[Curves]] = [[] for _ in outputs]
        for bins, run in zip(binnings, sums.runs(binnings), strict=True):
            ruler = _ruler(bins, weight[run])
            for index, own in enumerate(charts):
                means = self.means(run, index)
                if bins in self._dependence:
                    means["partial dependence"] = self._dependence[bins][:, index]
                lines = [
                    Line(name, values, role="other", colour=colour)
                    for (name, values), colour in zip(means.items(), colours, strict=False)
                ]
                title = f"mean {self._first.target or 'target'}"
                title += f": {outputs[index]}" * (len(outputs) > 1)
                own.append(Curves(ruler, lines, title, bars_name=bars_name))
        return charts

    def _averaged(self, curve: Array, ruler: Ruler, bins: Bins) -> Array:
        """(bins, outputs) over each bin's own values of the feature."""
        shares = sums.shares_of_points(self._first.source, ruler, bins)
        with np.errstate(invalid="ignore"):  # a bin may hold only labels that are left out
            means = (shares / shares.sum(axis=1, keepdims=True)) @ curve.T
        # All the digits would let a reader solve for the exact number of rows on each step.
        step = np.ptp(curve) / 1000 or 1
        rounded = curve.min() + step * np.round((means - curve.min()) / step)
        is_mixed = np.count_nonzero(shares, axis=1)[:, None] > 1
        return np.asarray(np.where(is_mixed, rounded, means))


def _ruler(bins: Bins, weights: Array) -> Ruler:
    """With each bin as a category."""
    column, captions = bins.bands.column, tuple(bins.captions())
    kind = ColumnType(column.name, "label", is_ordered=bins.has_ranges or column.is_ordered)
    profile = Profile(kind, np.zeros(0), weights, captions)
    points = Column(kind, np.arange(len(bins)), captions)
    return Ruler.of(GridAxis(bins.title, points, is_categorical=True, profile=profile))
