"""Reads a model, matches it to a table, checks both and picks the evaluator."""

from dataclasses import replace
from typing import Any

import numpy as np

from treeexplore import work
from treeexplore.adapters import open_model
from treeexplore.adapters.base import Adapter, Combination
from treeexplore.adapters.pipelines import PipelineAdapter
from treeexplore.adapters.self_check import (
    DisagreementError,
    checked_sample,
    own_prediction,
    self_check,
)
from treeexplore.compute.combined import Combined
from treeexplore.compute.evaluator import Evaluator, Part, TreeEvaluator
from treeexplore.compute.naive import Naive, has_raw_score
from treeexplore.compute.recoding import Recoding
from treeexplore.compute.shortcircuit import Shortcircuit
from treeexplore.compute.sloped import InfiniteInputError, Sloped
from treeexplore.compute.sources import LocalSource, Source, check_not_empty, is_dask, make_part
from treeexplore.errors import (
    InputError,
    NotAdditiveError,
    check_choice,
)
from treeexplore.model.binding import Binding, bind
from treeexplore.model.foreign import calling_out
from treeexplore.model.node_table import NodeTable, output_labels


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
    opened: NodeTable | Adapter,
    part: Part,
    missing: str = "model",
    check: bool = True,
    *,
    or_naive: bool = True,
) -> Evaluator:
    """On the engine if the model can be read, and otherwise through its own predict."""
    check_not_empty(part)
    if isinstance(opened, NodeTable):
        return _on_forest(opened, part, missing, None)
    try:
        return _on_engine(opened, part, missing, check)
    except (NotAdditiveError, DisagreementError, InfiniteInputError) as error:
        # A library's own model that we misread is a fault to report, and not one to work around.
        is_fault = isinstance(error, DisagreementError) and not isinstance(opened, PipelineAdapter)
        if is_fault or not or_naive:
            raise
        if missing == "weighted":
            raise InputError(f'missing="weighted" needs a node table. {error}') from error
        reason = str(error)
    evaluator = Naive(opened, bind(opened.inputs(part.table), part.table), part, reason)
    evaluator.check(part)
    return evaluator


def _on_engine(adapter: Adapter, part: Part, missing: str, check: bool) -> TreeEvaluator:
    try:
        forest = adapter.forest(part.table)
    except NotAdditiveError:
        is_ambiguous = part.table.is_sparse and adapter.holds_xgboost  # about absent entries
        combination = None if is_ambiguous else adapter.combination(part.table)
        if combination is None:
            raise
        return _on_members(adapter, combination, part, missing, check)
    binding = bind(forest.inputs, part.table)
    if forest.derived is None and _takes_times(adapter, binding, part):
        raise NotAdditiveError("The model turns dates or durations into numbers in its own way.")
    evaluator = _on_forest(forest, part, missing, adapter if check else None)
    evaluator.model_name = adapter.name
    return evaluator


def _on_forest(
    forest: NodeTable, part: Part, missing: str, checked_against: Adapter | None
) -> TreeEvaluator:
    kind: type[Shortcircuit | Sloped | Recoding] = Shortcircuit
    if forest.slopes is not None:
        kind = Sloped
    elif forest.derived is not None and (forest.derived.mixed or forest.derived.guessed):
        kind = Recoding
    binding = replace(bind(forest.inputs, part.table), divides_missing=missing == "weighted")
    evaluator = kind(forest, binding)
    evaluator.check(part)
    if checked_against is None:
        return evaluator
    return kind(forest, self_check(checked_against, forest, binding, part.table))


def _on_members(
    adapter: Adapter, combination: Combination, part: Part, missing: str, check: bool
) -> Combined:
    """Each member is checked against its own predict, and the function that joins them against
    the whole model's."""
    binding, members = bind(adapter.inputs(part.table), part.table), combination.members
    try:
        with work.part(0):
            evaluators = [_on_engine(m.adapter, part, missing, check) for m in members]
    except DisagreementError as error:
        raise NotAdditiveError(str(error)) from error
    if any(evaluator.binding.positions != binding.positions for evaluator in evaluators):
        raise NotAdditiveError(f"The members of this {adapter.name} read different columns.")
    if any(m.output == "raw" and not e.has_raw for m, e in zip(members, evaluators, strict=True)):
        raise NotAdditiveError(f"This {adapter.name} reads a score that is not a sum of trees.")
    table = checked_sample(binding, part.table, fills_gaps=missing == "weighted")
    rows = np.arange(table.n_rows)
    theirs = own_prediction(adapter, binding, binding.frame(table, rows), "response")
    if check:
        ours = combination.combine(
            [
                own_prediction(m.adapter, e.binding, e.binding.frame(table, rows), m.output)
                for m, e in zip(members, evaluators, strict=True)
            ]
        )
        slack = 1e-5 if adapter.holds_xgboost else 1e-9
        if ours.shape != theirs.shape or not np.allclose(ours, theirs, slack, slack, True):
            raise NotAdditiveError(f"This {adapter.name} joins its members in an unknown way.")
    combined = Combined(
        evaluators,
        combination,
        output_labels(len(theirs), adapter.classes),
        is_classifier=adapter.classes is not None,
        has_raw=has_raw_score(adapter, binding, binding.frame(table, rows), len(theirs)),
    )
    combined.model_name = adapter.name
    combined.check(part)
    return combined


def _takes_times(adapter: Adapter, binding: Binding, part: Part) -> bool:
    """Most models reject them, and coding the table then names the column."""
    if not any(kind.is_time for kind in binding.types):
        return False
    try:
        with calling_out():
            adapter.answer(binding.frame(part.table, np.arange(1)), "response")
    except Exception:
        return False
    return True
