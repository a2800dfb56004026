"""Picks the reader for a scikit-learn estimator."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from treeexplore.adapters import sklearn_trees
from treeexplore.adapters.base import Adapter, Combination, is_instance, not_fitted
from treeexplore.adapters.lineage import AsArray
from treeexplore.adapters.pipelines import PipelineAdapter
from treeexplore.adapters.sklearn_hist import read_hist_gradient_boosting
from treeexplore.adapters.voting import weighted_mean
from treeexplore.adapters.wrappers import combination_of, raw_of, voting_weights
from treeexplore.arrays import Array
from treeexplore.data.table import Table
from treeexplore.errors import NotAdditiveError
from treeexplore.model.binding import Binding
from treeexplore.model.features import Feature, Inputs
from treeexplore.model.node_table import NodeTable, Output, output_labels

_READERS: dict[str, Callable[[Any], NodeTable]] = {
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
# The wrappers that hand their members the table as it comes, and why each is not one sum of trees.
_WRAPPERS = {
    ("calibration", "CalibratedClassifierCV"): "passes its trees through a fitted calibration",
    ("compose", "TransformedTargetRegressor"): "passes its trees' output through a transformer",
    ("multioutput", "MultiOutputRegressor", "MultiOutputClassifier"): "has a model for each target",
    ("multiclass", "OneVsRestClassifier"): "has a model for each class",
    ("ensemble", "StackingRegressor", "StackingClassifier"): "feeds its trees to a final model",
    ("ensemble", "VotingRegressor", "VotingClassifier"): "averages its members",
}


def is_known(model: Any) -> bool:
    is_median = is_instance(model, "sklearn.ensemble", "AdaBoostRegressor")
    is_hard = getattr(model, "voting", None) == "hard"
    return bool(_reader(model) or _wrapping(model) or is_median) and not is_hard


class SklearnAdapter(Adapter):
    library = "sklearn"

    def inputs(self, table: Table | None = None) -> Inputs:
        if not any(name.endswith("_") for name in vars(self.model)):
            raise not_fitted(self.model)
        if not _wrapping(self.model):
            return sklearn_trees.sklearn_inputs(self.model)
        # A wrapper copies its members' names only from some libraries.
        every = [self.adapt(member).inputs(table) for member in _fitted_members(self.model)]
        widest = max(every, key=lambda inputs: (len(inputs.features), inputs.is_strict))
        features = tuple(Feature(f.name, is_optional=f.is_optional) for f in widest.features)
        return Inputs(features, widest.named, is_strict=widest.is_strict)

    def forest(self, table: Table | None = None) -> NodeTable:
        model, inputs = self.model, self.inputs(table)
        if reader := _reader(model):
            return reader(model)
        if not is_instance(model, "sklearn.ensemble", "VotingRegressor", "VotingClassifier"):
            reason = _wrapping(model) or "takes a weighted median of its trees"
            raise NotAdditiveError(f"{self.name} {reason}.")
        if table is not None and table.is_sparse and self.holds_xgboost:
            raise NotAdditiveError(f"The members of this {self.name} read zeros differently.")
        members = [self.adapt(member).forest(table) for member in model.estimators_]
        forest = weighted_mean(members, voting_weights(model), inputs)
        return replace(forest, outputs=output_labels(len(forest.outputs), self.classes))

    def combination(self, table: Table | None = None) -> Combination | None:
        def on_columns(member: Any, columns: Array | None) -> Adapter:
            inputs = self.inputs()
            step = AsArray(np.arange(len(inputs.features)) if columns is None else columns)
            return PipelineAdapter(None, self.adapt, [step], self.adapt(member), inputs)

        return combination_of(self.model, self.adapt, on_columns)

    def converted(self, rows: Any, binding: Binding) -> Any:
        """An older HistGradientBoosting cannot pick its categories out of a pyarrow table."""
        is_stuck = hasattr(self.model, "_predictors") and is_instance(rows, "pyarrow", "Table")
        return binding.rebuilt(rows) if is_stuck else None

    def call(self, rows: Any, output: Output) -> Any:
        model = self.model
        if is_instance(model, "sklearn.ensemble", "IsolationForest"):
            score = model.score_samples(rows)
            return score if output == "response" else -np.log2(-score)
        if output == "raw":
            is_bag = hasattr(model, "estimators_features_")
            if not _reader(model) or (
                is_bag and not all(map(sklearn_trees.tree_in, model.estimators_))
            ):
                return raw_of(self, rows)
            if hasattr(model, "decision_function"):
                return model.decision_function(rows)
        if hasattr(model, "predict_proba"):
            return model.predict_proba(rows)
        prediction = model.predict(rows)
        if output == "raw" and hasattr(model, "_predictors"):
            return model._loss.link.link(prediction)
        return prediction


def _wrapping(model: Any) -> str:
    kinds = _WRAPPERS.items()
    return next(
        (why for (m, *names), why in kinds if is_instance(model, f"sklearn.{m}", *names)), ""
    )


def _fitted_members(model: Any) -> list[Any]:
    if hasattr(model, "calibrated_classifiers_"):
        return [fold.estimator for fold in model.calibrated_classifiers_]
    if hasattr(model, "regressor_"):
        return [model.regressor_]
    return [
        m for m in getattr(model, "estimators_", []) if type(m).__name__ != "_ConstantPredictor"
    ]


def _reader(model: Any) -> Callable[[Any], NodeTable] | None:
    for name, reader in _READERS.items():
        if is_instance(model, "sklearn.tree" if "Decision" in name else "sklearn.ensemble", name):
            return reader
    return None
