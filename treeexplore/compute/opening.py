"""Reads a model, matches it to a table, checks both and picks the evaluator."""

from dataclasses import replace
from typing import Any

import numpy as np

from treeexplore.adapters import open_model
from treeexplore.adapters.self_check import self_check
from treeexplore.compute.evaluator import Evaluator, Part
from treeexplore.compute.naive import Naive
from treeexplore.compute.shortcircuit import Shortcircuit
from treeexplore.compute.sources import LocalSource, Source, check_not_empty, is_dask, make_part
from treeexplore.errors import (
    InputError,
    NotAdditiveError,
    check_choice,
)
from treeexplore.model.binding import bind
from treeexplore.model.forest import Forest


def open_source(
    model: Any,
    X: Any,
    *,
    sample_weight: Any = None,
    offset: Any = None,
    y: Any = None,
    missing: str = "model",
    split: str = "rows",
    check: bool = True,
    allow_pickle: bool = False,
) -> Source:
    """Read the model, match it to the table and check both."""
    check_choice("missing", missing, ("model", "weighted"))
    check_choice("split", split, ("rows", "summaries", "trees"))
    opened = open_model(model, allow_pickle=allow_pickle)
    absent = opened.absent
    if is_dask(X):
        from treeexplore.compute import cluster, partitions  # noqa: PLC0415 - they import Dask

        pieces = partitions.Partitions(X)
        extras = {"sample_weight": sample_weight, "offset": offset, "y": y}
        weight, shift, target = (v if np.isscalar(v) else None for v in extras.values())
        head = make_part(pieces.sample(), weight, absent, offset=shift, target=target)
        evaluator = make_evaluator(opened, head, missing, check)
        return cluster.DaskSource(evaluator, head, pieces, split, extras)
    if split != "rows":
        raise InputError(f"split={split!r} shares out the work on a Dask collection; X is not one.")
    part = make_part(X, sample_weight, absent, offset=offset, target=y)
    evaluator = make_evaluator(opened, part, missing, check)
    if part.weights is not None and not part.weights.any():
        raise InputError("sample_weight is zero for every row.")
    return LocalSource(evaluator, part)


def make_evaluator(
    opened: Any, part: Part, missing: str = "model", check: bool = True, *, or_naive: bool = True
) -> Evaluator:
    """``opened`` is a Forest or an Adapter."""
    evaluator: Evaluator
    check_not_empty(part)
    try:
        forest = opened if isinstance(opened, Forest) else opened.forest(part.table)
    except NotAdditiveError as error:
        if not or_naive:
            raise
        if missing == "weighted":
            raise InputError(f'missing="weighted" needs a node table. {error}') from error
        evaluator = Naive(opened, bind(opened.inputs(), part.table), part)
        evaluator.check(part)
        return evaluator
    binding = replace(bind(forest.inputs, part.table), divides_missing=missing == "weighted")
    evaluator = Shortcircuit(forest, binding)
    evaluator.check(part)
    if check and forest is not opened:
        self_check(opened, forest, binding, part.table)
    return evaluator
