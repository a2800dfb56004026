"""What if this row were different? Each row's own curve."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from treeexplore import work
from treeexplore.analyses.dependence import SliceRows
from treeexplore.analyses.descriptions import describe_result
from treeexplore.analyses.results import Ice
from treeexplore.analyses.slicing import empty_slice, memberships
from treeexplore.analyses.study import Study
from treeexplore.arrays import Array
from treeexplore.charts import results as charts
from treeexplore.compute.evaluator import Evaluator, Part, Request
from treeexplore.compute.grids import check_result_size, n_cells
from treeexplore.data.groups import Groups
from treeexplore.data.slices import Where, slice_mask
from treeexplore.errors import InputError, InputTypeError
from treeexplore.plot.figures import draw


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class WhatIf(Ice):
    """The curves of chosen rows, from ``Explorer.ice(feature, rows=...)``.

    Attributes
    ----------
    values : (outputs, rows, points)
    rows : (rows,) their positions in X
    own_values : (rows,) each row's own value of the feature
    predictions : (outputs, rows) what the model predicts for each row as it is

    Examples
    --------
    >>> ex.ice("age", rows=[17]).own_values.tolist() == [X["age"][17]]
    True
    """

    own_values: Array
    predictions: Array

    def plot(self, ax: Any = None, *, output: Hashable | None = None, **style: Any) -> Any:
        """Draw each row's curve, with a ring at its own value and prediction.

        Parameters
        ----------
        ax, output, **style : as for ``Dependence.plot``

        Examples
        --------
        >>> ax = ex.ice("age", rows=[17, 3]).plot()
        """
        return draw(charts.what_if_chart(self, output), ax, **style)


def ice(study: Study, request: Request, where: Where, rows: Any, centered: bool) -> Ice:
    """Of the request's one feature, for the slice's rows or for those at the positions ``rows``."""
    study.check_where(where)
    inside = memberships(study.source, Groups(where))[0] >= 0
    positions = np.flatnonzero(inside) if rows is None else _positions(rows, inside)
    if not len(positions):
        raise empty_slice(where)
    size = n_cells(request.summaries, request.axes) * len(positions) * len(study.evaluator.outputs)
    check_result_size(size, "the grid, or the rows with where=")

    order: Array | slice = slice(None)
    if rows is not None:  # each is computed once, in the order of X
        distinct, order = np.unique(positions, return_inverse=True)
        inside = np.zeros_like(inside)
        inside[distinct] = True
    task = partial(_task, request, with_own=rows is not None)
    parts = [part for part in study.source.run([task], Groups(inside)) if part]
    found: dict[str, Any] = {
        name: _joined([part[name] for part in parts], order) for name in parts[0]
    }

    fields = describe_result(study.evaluator, request, request.summaries[0], where, study.target)
    if centered:
        start = found["values"][:, :, 0].copy()
        found["values"] -= start[..., None]
        fields["_baseline"] = 0.0
        if rows is not None:
            found["predictions"] -= start
        fields["scale_title"] = f"change in {fields['scale_title']}"
    fields["_rows"] = SliceRows(study, request.summaries[0], where, request.output)
    kind = Ice if rows is None else WhatIf
    return kind(n_rows=len(positions), rows=positions, centered=centered, **found, **fields)


def _positions(rows: Any, inside: Array) -> Array:
    positions = np.atleast_1d(np.array(rows))
    if positions.ndim != 1 or positions.dtype.kind not in "iu":
        raise InputTypeError(
            "rows must be one or more positions in X, such as [17]. For a mask, use where=."
        )
    beyond = positions[(positions >= len(inside)) | (positions < -len(inside))]
    if len(beyond):
        raise InputError(f"X has {len(inside):,} rows, and so no position {beyond[0]}.")
    positions = positions.astype(np.intp) % len(inside)
    if not inside[positions].all():
        raise InputError(f"Row {positions[~inside[positions]][0]} is not in the slice.")
    return positions


def _joined(pieces: list[Array], order: Array | slice) -> Array:
    """Rows are the only axis of an array, or else its second."""
    if pieces[0].ndim == 1:
        return np.concatenate(pieces)[order]
    return (pieces[0] if len(pieces) == 1 else np.concatenate(pieces, axis=1))[:, order]


def _task(
    request: Request, evaluator: Evaluator, part: Part, groups: Groups, *, with_own: bool
) -> dict[str, Array]:
    """The fields of an ``Ice`` that have one entry a row."""
    rows = np.flatnonzero(slice_mask(part.table, groups.within))
    if not len(rows):
        return {}
    found = {"values": evaluator.ice(part, request, rows)}
    if part.weights is not None:
        found["weights"] = part.weights[rows]
    if with_own:
        column = evaluator.binding.column(part.table, request.summaries[0][0])
        found["own_values"] = column.take(rows).to_array()
        with work.part(0):
            found["predictions"] = evaluator.score_at(part, {}, rows, request.output)
    return found
