"""scikit-learn's wrappers as a function of their members' results, row by row.

Each function takes the members' (outputs, n) arrays, with one output for two classes, and holds
copies of whatever was fitted.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from treeexplore.adapters.base import Adapter, Combination, Member, NoRawScoreError, is_instance
from treeexplore.arrays import Array
from treeexplore.errors import ModelError, NotAdditiveError
from treeexplore.model.foreign import calling_out, current_container, snapshot

Adapt = Callable[[Any], Adapter]
OnColumns = Callable[[Any, Array | None], Adapter]  # a member fitted on an array of some columns


def raw_of(adapter: Adapter, rows: Any) -> Array:
    """(rows, outputs) the raw score, from the members' own predict."""
    try:
        combination = adapter.combination()
    except ModelError:
        combination = None
    if combination is not None and combination.raw != "none":
        raws = [member.adapter.answer(rows, "raw") for member in combination.members]
        if combination.raw == "members":
            return np.concatenate(raws).T
        responses = (member.adapter.answer(rows, "response") for member in combination.members)
        if all(map(np.array_equal, raws, responses)):
            return combination.combine(raws).T
    raise NoRawScoreError(adapter.name)


def combination_of(model: Any, adapt: Adapt, on_columns: OnColumns) -> Combination | None:
    def kind(module: str, *names: str) -> bool:
        return is_instance(model, f"sklearn.{module}", *names)

    def responses(models: Sequence[Any]) -> list[Member]:
        return [Member(adapt(member), "response") for member in models]

    if kind("compose", "TransformedTargetRegressor"):
        undo = _Inverse(snapshot(model.transformer_), current_container())
        return Combination(responses([model.regressor_]), undo, "members", shares_offset=True)
    if kind("calibration", "CalibratedClassifierCV"):
        return _calibrated(model, adapt)
    if kind("multioutput", "MultiOutputRegressor", "MultiOutputClassifier"):
        return Combination(responses(model.estimators_), np.concatenate, "members", is_linear=True)
    if kind("multiclass", "OneVsRestClassifier"):
        are_apart = model.multilabel_ or len(model.estimators_) == 1
        combine: Any = np.concatenate if are_apart else _as_shares
        return Combination(responses(model.estimators_), combine, "members", is_linear=are_apart)
    if kind("ensemble", "VotingRegressor", "VotingClassifier"):
        return Combination(
            responses(model.estimators_), Mean(voting_weights(model)), "average", is_linear=True
        )
    if kind("ensemble", "StackingRegressor", "StackingClassifier"):
        return _stacked(model, adapt)
    if kind("ensemble", "AdaBoostRegressor"):
        members = [Member(on_columns(member, None), "response") for member in model.estimators_]
        return Combination(
            members, _Median(model.estimator_weights_[: len(members)].copy()), "none"
        )
    if kind("ensemble", "BaggingRegressor", "BaggingClassifier"):
        bags = zip(model.estimators_, model.estimators_features_, strict=True)
        members = [Member(on_columns(*bag), "response") for bag in bags]
        if hasattr(model, "classes_") and any(
            len(member.classes_) != len(model.classes_) for member in model.estimators_
        ):
            raise NotAdditiveError("One of this ensemble's bags has missed a class.")
        return Combination(members, Mean(np.ones(len(members))), "average", is_linear=True)
    return None


def voting_weights(model: Any) -> Array:
    weights = np.ones(len(model.estimators)) if model.weights is None else model.weights
    voters = [not isinstance(member, str) for _, member in model.estimators]  # not "drop"
    return np.array(weights, dtype=float)[voters]


@dataclass(frozen=True, eq=False)
class Mean:
    weights: Array

    def __call__(self, members: Sequence[Array]) -> Array:
        shares = self.weights / self.weights.sum()
        total: Array = members[0] * shares[0]
        for values, share in zip(members[1:], shares[1:], strict=True):
            total += values * share
        return total


def _as_shares(members: Sequence[Array]) -> Array:
    values = np.concatenate(members)
    total = values.sum(axis=0)
    return np.asarray(np.divide(values, total, out=values, where=total != 0))


@dataclass(frozen=True, eq=False)
class _Median:
    weights: Array

    def __call__(self, members: Sequence[Array]) -> Array:
        values = np.ascontiguousarray(np.concatenate(members).T)
        order = np.argsort(values, axis=1)
        below = np.cumsum(self.weights.take(order), axis=1)
        middle, row = (below >= 0.5 * below[:, -1:]).argmax(axis=1), np.arange(len(values))
        return np.asarray(values[row, order[row, middle]][None])


@dataclass(frozen=True, eq=False)
class _Inverse:
    transformer: Any
    container: str | None

    def __call__(self, members: Sequence[Array]) -> Array:
        function = getattr(self.transformer, "inverse_func", None)
        if isinstance(function, np.ufunc) and not self.transformer.inv_kw_args:
            with np.errstate(all="ignore"):
                return np.asarray(function(members[0]))
        with calling_out(self.container):
            answer = self.transformer.inverse_transform(members[0].T)
        return np.asarray(answer, dtype=float).reshape(members[0].shape[1], -1).T


def _calibrated(model: Any, adapt: Adapt) -> Combination:
    folds = model.calibrated_classifiers_
    if any(len(fold.estimator.classes_) != len(model.classes_) for fold in folds):
        raise NotAdditiveError("One of this calibration's folds has missed a class.")
    members = [
        Member(adapt(m), "raw" if hasattr(m, "decision_function") else "response")
        for m in (fold.estimator for fold in folds)
    ]
    combine = _Calibration([snapshot(fold.calibrators) for fold in folds], model.method)
    is_single = len(members) == 1
    return Combination(members, combine, "members" if is_single else "none", is_single)


@dataclass(frozen=True, eq=False)
class _Calibration:
    calibrators: Sequence[Sequence[Any]]  # for each fold, one for each output
    method: str

    def __call__(self, members: Sequence[Array]) -> Array:
        folds = [self._fold(*pair) for pair in zip(members, self.calibrators, strict=True)]
        return Mean(np.ones(len(folds)))(folds)

    def _fold(self, scores: Array, calibrators: Sequence[Any]) -> Array:
        if self.method == "temperature":
            with calling_out():
                return np.asarray(calibrators[0].predict(scores.T).T[-len(scores) :])
        shares = np.empty(scores.shape)
        for score, own, out in zip(scores, calibrators, shares, strict=True):
            if self.method == "isotonic":
                out[:] = np.interp(score, own.X_thresholds_, own.y_thresholds_)
                continue
            np.add(np.multiply(score, own.a_, out=out), own.b_, out=out)
            with np.errstate(over="ignore"):
                np.reciprocal(np.add(np.exp(out, out=out), 1, out=out), out=out)
        if len(shares) == 1:
            return shares
        total = shares.sum(axis=0)
        evenly = np.full_like(shares, 1 / len(shares))
        return np.asarray(np.divide(shares, total, out=evenly, where=total != 0))


def _stacked(model: Any, adapt: Adapt) -> Combination:
    is_classifier = hasattr(model, "classes_")
    if model.passthrough or (is_classifier and "predict" in model.stack_method_):
        raise NotAdditiveError("The final model of this stack reads more than its members' scores.")
    members = [
        Member(adapt(member), "raw" if method == "decision_function" else "response")
        for member, method in zip(model.estimators_, model.stack_method_, strict=True)
    ]
    final = adapt(model.final_estimator_).frozen()
    return Combination(members, _Final(final), "none")


@dataclass(frozen=True, eq=False)
class _Final:
    adapter: Adapter

    def __call__(self, members: Sequence[Array]) -> Array:
        with calling_out(self.adapter.container):
            return self.adapter.answer(np.concatenate(members).T, "response")
