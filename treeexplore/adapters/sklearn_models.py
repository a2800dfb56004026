"""Picks the reader for a scikit-learn estimator."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from treeexplore.adapters import sklearn_trees
from treeexplore.adapters.base import Adapter, is_instance, not_fitted, parts
from treeexplore.adapters.sklearn_hist import read_hist_gradient_boosting
from treeexplore.adapters.voting import weighted_mean
from treeexplore.data.table import Table
from treeexplore.errors import NotAdditiveError, UnsupportedModelError
from treeexplore.model.features import Inputs
from treeexplore.model.forest import Forest, Output, output_labels

_READERS: dict[str, Callable[[Any], Forest]] = {
    f"{family}{task}": reader
    for family, reader in {
        "DecisionTree": sklearn_trees.read_averaged,
        "RandomForest": sklearn_trees.read_averaged,
        "ExtraTrees": sklearn_trees.read_averaged,
        "Bagging": sklearn_trees.read_averaged,
        "GradientBoosting": sklearn_trees.read_gradient_boosting,
        "HistGradientBoosting": read_hist_gradient_boosting,
    }.items()
    for task in ("Regressor", "Classifier")
} | {
    "AdaBoostClassifier": sklearn_trees.read_adaboost_classifier,
    "IsolationForest": sklearn_trees.read_isolation_forest,
}
_REASONS = {
    "AdaBoostRegressor": "takes a weighted median of its trees",
    "CalibratedClassifierCV": "passes its trees' output through a fitted calibration",
    "TransformedTargetRegressor": "passes its trees' output through a transformer",
}


class SklearnAdapter(Adapter):
    library = "sklearn"

    def inputs(self) -> Inputs:
        if not hasattr(self.model, "n_features_in_"):
            raise not_fitted(self.model)
        return sklearn_trees.sklearn_inputs(self.model)

    def forest(self, table: Table | None = None) -> Forest:
        model, name, inputs = self.model, type(self.model).__name__, self.inputs()
        if not _holds_trees(model):
            raise UnsupportedModelError(f"{name} is not a tree model, and holds none.")
        if reader := _reader(model):
            return reader(model)
        if getattr(model, "voting", None) == "hard":
            raise UnsupportedModelError(
                'A VotingClassifier with voting="hard" has no probabilities to average.'
            )
        if not is_instance(model, "sklearn.ensemble", "VotingRegressor", "VotingClassifier"):
            reason = _REASONS.get(name, "combines its trees in a way that is not a sum")
            raise NotAdditiveError(f"{name} {reason}.")
        if not all(map(_holds_trees, model.estimators_)):
            raise NotAdditiveError(f"A member of this {name} is not a tree model.")
        if table is not None and table.is_sparse and self.holds_xgboost:
            raise NotAdditiveError(f"The members of this {name} read a sparse matrix differently.")
        members = [self.adapt(member).forest() for member in model.estimators_]
        weights = np.ones(len(model.estimators)) if model.weights is None else model.weights
        voters = [not isinstance(member, str) for _, member in model.estimators]  # not "drop"
        forest = weighted_mean(members, np.array(weights, dtype=float)[voters], inputs)
        return replace(forest, outputs=output_labels(len(forest.outputs), self.classes))

    def _predict(self, rows: Any, output: Output) -> Any:
        model = self.model
        if is_instance(model, "sklearn.ensemble", "IsolationForest"):
            score = model.score_samples(rows)
            return score if output == "response" else -np.log2(-score)
        if output == "raw" and hasattr(model, "decision_function"):
            return model.decision_function(rows)
        if hasattr(model, "predict_proba"):
            return model.predict_proba(rows)
        prediction = model.predict(rows)
        if output == "raw" and hasattr(model, "_predictors"):
            return model._loss.link.link(prediction)
        return prediction


def _holds_trees(model: Any) -> bool:
    return any(
        hasattr(part, "tree_")
        or hasattr(part, "_predictors")
        or is_instance(part, "xgboost", "XGBModel")
        or is_instance(part, "lightgbm", "LGBMModel")
        or is_instance(part, "catboost", "CatBoost")
        for part in parts(model)
    )


def _reader(model: Any) -> Callable[[Any], Forest] | None:
    for name, reader in _READERS.items():
        if is_instance(model, "sklearn.tree" if "Decision" in name else "sklearn.ensemble", name):
            return reader
    return None
