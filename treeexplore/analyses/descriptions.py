"""What a result says about itself: its features, rows and scale."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from treeexplore.analyses.results import Dependence
from treeexplore.arrays import Array
from treeexplore.compute.evaluator import Evaluator, Request
from treeexplore.compute.moments import Moments
from treeexplore.data.column import is_number
from treeexplore.data.slices import Where
from treeexplore.engine import Summary
from treeexplore.model.node_table import Output


def describe_result(
    evaluator: Evaluator,
    request: Request,
    summary: Summary,
    where: Where,
    target: Hashable | None = None,
) -> dict[str, Any]:
    """The fields that every kind of result has, but for its values and its number of rows."""
    if isinstance(where, Mapping):
        where = {name: c.copy() if isinstance(c, list | set) else c for name, c in where.items()}
    return {
        "features": tuple(evaluator.binding.types[feature].name for feature in summary),
        "outputs": evaluator.outputs_on(request.output),
        "output": request.output,
        "method": evaluator.method,
        "where": where,
        "axes": tuple(request.axes[feature] for feature in summary),
        "scale_title": scale_title(evaluator, request.output, target),
    }


def to_dependence(
    evaluator: Evaluator,
    request: Request,
    summary: Summary,
    moments: Moments,
    n_rows: Array,
    where: Where,
    group: int = 0,
    target: Hashable | None = None,
) -> Dependence:
    """One group's curve. ``moments`` and ``n_rows`` hold every group."""
    return Dependence(
        values=np.ascontiguousarray(moments.mean[group]),
        std=np.sqrt(moments.variance(group)) if request.spread else None,
        n_rows=int(n_rows[group]),
        n_sampled=int(n_rows[group]),
        **describe_result(evaluator, request, summary, where, target),
    )


def scale_title(evaluator: Evaluator, output: Output, target: Hashable | None = None) -> str:
    """What the values are, in words. ``target`` is the name of what the model predicts."""
    forest = evaluator.forest
    has_link = not (forest.link.is_identity if forest else evaluator.is_linear("response"))
    if output == "raw" and has_link:
        names = {"sigmoid": " (log-odds)", "exp": " (log scale)"}
        return "raw score" + (
            names.get(forest.link.name, "") if forest and forest.link.scale == 1 else ""
        )
    if not evaluator.is_classifier:
        if forest and forest.link.name == "anomaly":
            return "anomaly score"
        return "prediction" if target is None else f"predicted {target}"
    label, *others = evaluator.outputs
    if others:
        return "probability"
    if target is not None:
        return f"probability of {target}" if label == 1 else f"probability that {target} is {label}"
    return f"probability of {'class ' * is_number(label)}{label}"
