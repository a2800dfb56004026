"""Does any row's curve go the wrong way? The share of rows that rise, and that fall, anywhere."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from treeexplore import work
from treeexplore.analyses.slicing import Slice, counted_rows
from treeexplore.analyses.study import Study
from treeexplore.arrays import Array
from treeexplore.compute.evaluator import Evaluator, Part, Request
from treeexplore.compute.grids import GridSpec, n_cells
from treeexplore.data.column import objects
from treeexplore.data.groups import Groups
from treeexplore.data.slices import Where
from treeexplore.errors import LimitError
from treeexplore.model.node_table import Output

MAX_NAIVE_PREDICTIONS = 1e9
ROUNDING = 1e-12  # a step this small beside the values around it is the noise of a sum


def monotonicity(
    study: Study, features: Sequence[int], where: Where, grid: GridSpec, output: Output
) -> pd.DataFrame:
    """As ``Explorer.monotonicity``, which documents the columns."""
    n_rows = Slice(study.source, where).n_rows
    request = study.request([(feature,) for feature in features], grid, output)
    axes = request.axes
    ordered = [f for f in features if not axes[f].is_categorical or axes[f].column.type.is_ordered]
    cost = n_rows * n_cells([(feature,) for feature in ordered], axes)
    if study.evaluator.method == "naive" and cost > MAX_NAIVE_PREDICTIONS:
        raise LimitError(
            f"Without a node table, monotonicity() takes a prediction for every row and value: "
            f"{cost:,.0f} here, and the limit is {MAX_NAIVE_PREDICTIONS:,.0f}. Choose features, "
            "fewer rows with where=, or fewer values with grid=."
        )
    outputs = study.evaluator.outputs_on(output)
    shares = np.full((len(features), len(outputs), 2), np.nan)
    parts = study.source.run([partial(_task, request, ordered)], Groups(where))
    totals, weight = map(sum, zip(*parts, strict=True))
    shares[np.isin(features, ordered)] = np.minimum(np.divide(totals, weight), 1)
    frame = pd.DataFrame(
        {
            "feature": objects(study.binding.names)[list(features)].repeat(len(outputs)),
            "rises": shares[..., 0].ravel(),
            "falls": shares[..., 1].ravel(),
        }
    )
    if len(outputs) > 1:
        frame.insert(1, "output", np.tile(objects(outputs), len(features)))
    return frame


def _task(
    request: Request, features: Sequence[int], evaluator: Evaluator, part: Part, groups: Groups
) -> tuple[Array, float]:
    """(features, outputs, 2) the weight of the rows that rise and that fall, and that of all."""
    rows, weights = counted_rows(part, groups)
    totals = np.zeros((len(features), len(evaluator.outputs_on(request.output)), 2))
    # Leaves that cancel leave noise of their own size, even in a curve that is all zeros.
    forest = evaluator.forest
    is_sum = forest is not None and evaluator.is_linear(request.output)
    floor = float(np.abs(forest.value).mean()) if forest and is_sum else 0.0
    for i, feature in enumerate(features):
        points = request.axes[feature].column
        present = np.flatnonzero(~points.gaps)
        ascending = present[np.argsort(points.values[present])]

        def weigh(run: slice, curves: Array, ascending: Array = ascending) -> Array:
            curves = curves[:, ascending]
            steps = np.diff(curves, axis=1)
            noise = ROUNDING * np.maximum(curves.max(axis=1), -curves.min(axis=1)).clip(min=floor)
            moves = np.stack([steps.max(axis=1) > noise, steps.min(axis=1) < -noise], axis=1)
            return np.asarray((moves * weights[run]).sum(axis=-1))

        if len(ascending) > 1:
            with work.part(1 / len(features)):
                found = evaluator.score_blocks(part, request, (feature,), rows, weigh)
                totals[i] = sum(found)
    return totals, float(weights.sum())
