"""Turns fitted models and model files into a NodeTable. This package reads the model libraries.

It finds each library through ``sys.modules``, so importing treeexplore loads none of them.
"""

import os
from pathlib import Path
from typing import Any

from treeexplore.adapters.any_model import AnyModelAdapter
from treeexplore.adapters.base import Adapter, has_own_predict, is_instance, not_fitted
from treeexplore.adapters.catboost_models import CatBoostAdapter
from treeexplore.adapters.files import load
from treeexplore.adapters.lightgbm_models import FoldsAdapter, LightGBMAdapter
from treeexplore.adapters.pipelines import adapt_pipeline
from treeexplore.adapters.sklearn_models import SklearnAdapter, is_known
from treeexplore.adapters.xgboost_models import XGBoostAdapter, local_xgboost
from treeexplore.data.table import Table
from treeexplore.errors import ModelError, UnsupportedModelError
from treeexplore.model.forest import Forest, node_table_of
from treeexplore.model.node_table import NodeTable

_THRESHOLDS = ("FixedThresholdClassifier", "TunedThresholdClassifierCV")


def read_model(model: Any, X: Any = None, *, allow_pickle: bool = False) -> Forest:
    """The node table of a tree model.

    Parameters
    ----------
    model
        A fitted estimator, a Booster, a Pipeline, or the path of a saved model.
    X : table, optional
        Matters only to a pipeline, whose steps may not record their columns, dtypes or labels.
    allow_pickle : bool
        Lets ``model`` be the path of a pickle. Loading one runs its code.

    Returns
    -------
    Forest
        A model that is not one sum of trees raises ``NotAdditiveError`` with the reason.

    Examples
    --------
    >>> forest = te.read_model(model)
    >>> nodes = forest.to_frame()
    """
    opened = open_model(model, allow_pickle=allow_pickle)
    if isinstance(opened, NodeTable):
        return Forest(opened)
    return Forest(opened.forest(None if X is None else Table(X)))


def open_model(model: Any, *, allow_pickle: bool = False) -> NodeTable | Adapter:
    if isinstance(model, str | os.PathLike):
        model = load(Path(model).expanduser(), allow_pickle=allow_pickle)
    if isinstance(model, Forest):
        return node_table_of(model)
    return model if isinstance(model, NodeTable | Adapter) else adapt(model)


def adapt(model: Any) -> Adapter:
    name = type(model).__name__
    if isinstance(model, type):
        raise UnsupportedModelError(f"Pass a fitted {model.__name__}, not the class itself.")
    if is_instance(model, "lightgbm", "CVBooster"):
        return FoldsAdapter(model, adapt)
    if not (hasattr(model, "predict") or hasattr(model, "predict_proba")):
        if is_instance(model, "sklearn.model_selection._search", "BaseSearchCV"):
            raise ModelError("This search has refit=False, so it holds no fitted model.")
        raise UnsupportedModelError(
            f"Cannot read a {name}, which has no predict. Pass a fitted XGBoost, LightGBM, "
            "CatBoost or scikit-learn tree model, the path of a saved one, or a Forest."
        )
    if has_own_predict(model):
        return AnyModelAdapter(model, adapt, f"This {name} has a predict that we cannot see into.")
    if is_instance(model, "xgboost", "XGBModel", "Booster"):
        return XGBoostAdapter(local_xgboost(model), adapt)
    if is_instance(model, "lightgbm", "LGBMModel", "Booster"):
        return LightGBMAdapter(model.to_local() if hasattr(model, "to_local") else model, adapt)
    if is_instance(model, "catboost", "CatBoost"):
        return CatBoostAdapter(model, adapt)
    if is_instance(model, "sklearn.pipeline", "Pipeline"):
        return adapt_pipeline(model, adapt)
    if is_instance(model, "sklearn.frozen", "FrozenEstimator"):
        return adapt(model.estimator)
    if is_instance(model, "sklearn.model_selection._search", "BaseSearchCV"):
        if not hasattr(model, "best_estimator_"):
            raise not_fitted(model)
        return adapt(model.best_estimator_)
    if is_instance(model, "sklearn.model_selection", *_THRESHOLDS):  # the probabilities are kept
        return adapt(getattr(model, "estimator_", model.estimator))
    if is_known(model):
        return SklearnAdapter(model, adapt)
    return AnyModelAdapter(model, adapt, f"This {name} is not a model whose trees we can read.")
