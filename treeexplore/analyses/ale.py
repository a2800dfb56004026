"""Is a curve an artefact of correlation? Apley and Zhu's accumulated local effects.

Each row moves only across the interval that it lies in, so no row is taken far from the data.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from treeexplore import work
from treeexplore.analyses.descriptions import describe_result
from treeexplore.analyses.results import _Result
from treeexplore.analyses.slicing import empty_slice
from treeexplore.analyses.study import Study
from treeexplore.arrays import Array
from treeexplore.charts import results as charts
from treeexplore.compute.evaluator import Evaluator, Part, Request
from treeexplore.compute.grids import GridAxis, GridSpec
from treeexplore.data.column import Column
from treeexplore.data.groups import Groups
from treeexplore.data.slices import Where, slice_mask
from treeexplore.errors import InputError
from treeexplore.model.node_table import Output
from treeexplore.plot.figures import draw

DEFAULT_EDGES = 32


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Ale(_Result):
    """Accumulated local effects of one feature, from ``Explorer.ale``.

    Attributes
    ----------
    grid : one array, shaped (edges,)
    values : (outputs, edges)
        The effect at each edge. Its mean over the rows is zero.
    support : (edges,)
        The weight of the rows in the interval that ends at each edge. Where it is 0, nothing is
        known and the curve stays level.
    n_rows : int
        The slice's rows that lie between the edges. ``n_left_out`` counts its others.

    Examples
    --------
    >>> ex.ale("age", grid=[20, 40, 60]).values.shape
    (1, 3)
    """

    support: Array
    n_left_out: int

    def to_frame(self) -> pd.DataFrame:
        """One row for each output and edge, with the columns ``value`` and ``weight``.

        Examples
        --------
        >>> list(ex.ale("age").to_frame())
        ['output', 'age', 'value', 'weight']
        """
        weight = np.broadcast_to(self.support, self.values.shape)
        return self._long_frame({}, value=self.values, weight=weight)

    def plot(self, ax: Any = None, *, output: Hashable | None = None, **style: Any) -> Any:
        """Draw the curve over the weight of each interval.

        Parameters
        ----------
        ax, output, **style : as for ``Dependence.plot``

        Examples
        --------
        >>> ax = ex.ale("age").plot()
        """
        return draw(charts.ale_chart(self, output), ax, **style)


def ale(study: Study, feature: int, where: Where, grid: GridSpec, output: Output) -> Ale:
    """As ``Explorer.ale``."""
    study.check_where(where)
    axis = edges_of(study, feature, grid, output)
    parts = study.source.run([partial(_task, feature, axis, output)], Groups(where))
    sums, support, (n_inside, n_rows) = (np.sum(each, axis=0) for each in zip(*parts, strict=True))
    if n_inside and not n_rows:
        raise InputError(f"No row of the slice lies between the edges given for {axis.title!r}.")
    if not support.any():
        raise empty_slice(where, has_rows=n_rows)
    request = Request(((feature,),), {feature: axis}, output)
    fields = describe_result(study.evaluator, request, (feature,), where, study.target)
    fields["scale_title"] = f"local effect on {fields['scale_title']}"
    return Ale(
        values=_accumulated(sums, support),
        support=np.r_[0, support],
        n_rows=int(n_rows),
        n_left_out=int(n_inside - n_rows),
        **fields,
    )


def has_ale(study: Study, feature: int) -> bool:
    """Whether the feature has an order, and two values to move between."""
    axis = study.request([(feature,)], 3, "response").axes[feature]
    return not axis.is_categorical and int(np.count_nonzero(~axis.column.gaps)) > 1


def edges_of(
    study: Study, feature: int, grid: GridSpec = None, output: Output = "response"
) -> GridAxis:
    """The grid's points without the gap, ascending. By default, quantiles of all of X."""
    grid = DEFAULT_EDGES if grid is None else grid
    axis = study.request([(feature,)], grid, output).axes[feature]
    if axis.is_categorical:
        raise InputError(
            f"ALE moves rows between neighbouring values, and the categories of {axis.title!r} "
            "have no order. Use dependence() on a slice, or observed()."
        )
    present = np.flatnonzero(~axis.column.gaps)
    edges = axis.column.take(present[np.unique(axis.column.values[present], return_index=True)[1]])
    if not axis.is_given and axis.profile is not None and len(edges.values):
        # A step's point is its smallest value, which would leave out the rest of the last step.
        edges = Column(edges.type, np.union1d(edges.values, axis.profile.maximum))
    if len(edges.values) < 2:
        raise InputError(f"ALE needs two or more distinct edges for {axis.title!r}.")
    return GridAxis(axis.title, edges, False, axis.profile, is_given=axis.is_given)


def local_effects(
    evaluator: Evaluator, part: Part, feature: int, axis: GridAxis, rows: Array, output: Output
) -> tuple[Array, Array]:
    """(rows,) each row's interval, or -1 if it has none, and (outputs, rows) its change in
    prediction from the interval's lower edge to its upper."""
    edges, values = axis.column.values, evaluator.binding.column(part.table, feature).values[rows]
    interval = np.maximum(np.searchsorted(edges, values) - 1, 0)
    interval[~((values >= edges[0]) & (values <= edges[-1]))] = -1
    effect = np.zeros((len(evaluator.outputs_on(output)), len(rows)))
    if (between := interval >= 0).any():
        with work.part(0.5):
            ends = ({feature: axis.column.take(interval[between] + end)} for end in (0, 1))
            low, high = (evaluator.score_at(part, end, rows[between], output) for end in ends)
        effect[:, between] = high - low
    return interval, effect


def accumulate(interval: Array, effect: Array, weights: Array | None, axis: GridAxis) -> Array:
    """(outputs, edges) the centred curve of the rows whose ``local_effects`` are given."""
    return _accumulated(*_totals(interval, effect, weights, len(axis)))


def _totals(
    interval: Array, effect: Array, weights: Array | None, n_edges: int
) -> tuple[Array, Array]:
    """(outputs, intervals) the weighted sum of the effects, and (intervals,) the weight."""
    weights = np.ones(len(interval)) if weights is None else weights
    totals = [np.bincount(interval + 1, line, n_edges)[1:] for line in (weights, *effect * weights)]
    return np.array(totals[1:]), totals[0]


def _accumulated(sums: Array, support: Array) -> Array:
    curve = np.zeros((len(sums), len(support) + 1))
    np.cumsum(sums / np.where(support > 0, support, 1), axis=1, out=curve[:, 1:])
    # An interval's rows count at the mean of its two ends, as in the authors' ALEPlot.
    middles = (curve[:, :-1] + curve[:, 1:]) / 2
    curve -= (middles * (support / (support.sum() or 1))).sum(axis=1, keepdims=True)
    return curve


def _task(
    feature: int, axis: GridAxis, output: Output, evaluator: Evaluator, part: Part, groups: Groups
) -> tuple[Array, Array, tuple[int, int]]:
    rows = np.flatnonzero(slice_mask(part.table, groups.within))
    interval, effect = local_effects(evaluator, part, feature, axis, rows, output)
    weights = None if part.weights is None else part.weights[rows]
    counts = len(rows), int(np.count_nonzero(interval >= 0))
    return *_totals(interval, effect, weights, len(axis)), counts
