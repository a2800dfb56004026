"""Turns fitted models and model files into a Forest. Only this package knows a model library.

It finds each library through ``sys.modules``, so importing treeexplore loads none of them.
"""

import os
from pathlib import Path
from typing import Any

from treeexplore.adapters.base import Adapter, is_instance, not_fitted
from treeexplore.adapters.catboost_models import CatBoostAdapter
from treeexplore.adapters.files import load
from treeexplore.adapters.lightgbm_models import LightGBMAdapter
from treeexplore.adapters.pipelines import PipelineAdapter, flattened
from treeexplore.adapters.sklearn_models import SklearnAdapter
from treeexplore.adapters.xgboost_models import XGBoostAdapter
from treeexplore.data.table import Table
from treeexplore.errors import ModelError, UnsupportedModelError
from treeexplore.model.forest import Forest


def read_model(model: Any, X: Any = None, *, allow_pickle: bool = False) -> Forest:
    """The node table of a fitted estimator, a Booster, a Pipeline or a saved model.

    A model that a table of constant leaves cannot express raises ``NotAdditiveError`` with the
    reason. ``X`` matters only to a pipeline whose steps do not record that a column holds labels.
    A pickle is loaded only with ``allow_pickle=True``, because loading one runs code.
    """
    opened = open_model(model, allow_pickle=allow_pickle)
    return opened if isinstance(opened, Forest) else opened.forest(None if X is None else Table(X))


def open_model(model: Any, *, allow_pickle: bool = False) -> Forest | Adapter:
    if isinstance(model, str | os.PathLike):
        model = load(Path(model).expanduser(), allow_pickle=allow_pickle)
    return model if isinstance(model, Forest | Adapter) else adapt(model)


def adapt(model: Any) -> Adapter:
    if isinstance(model, type):
        raise UnsupportedModelError(f"Pass a fitted {model.__name__}, not the class itself.")
    if is_instance(model, "xgboost", "XGBModel", "Booster"):
        return XGBoostAdapter(model, adapt)
    if is_instance(model, "lightgbm", "LGBMModel", "Booster"):
        return LightGBMAdapter(model, adapt)
    if is_instance(model, "catboost", "CatBoost"):
        return CatBoostAdapter(model, adapt)
    if is_instance(model, "sklearn.pipeline", "Pipeline"):
        model = flattened(model)
        return PipelineAdapter(model, adapt) if hasattr(model, "steps") else adapt(model)
    if is_instance(model, "sklearn.frozen", "FrozenEstimator"):
        return adapt(model.estimator)
    if is_instance(model, "sklearn.model_selection._search", "BaseSearchCV"):
        if not model.refit:
            raise ModelError("This search has refit=False, so it holds no fitted model.")
        if not hasattr(model, "best_estimator_"):
            raise not_fitted(model)
        return adapt(model.best_estimator_)
    if is_instance(model, "sklearn.base", "BaseEstimator"):
        return SklearnAdapter(model, adapt)
    raise UnsupportedModelError(
        f"Cannot read a {type(model).__name__}. Pass a fitted XGBoost, LightGBM, CatBoost or "
        "scikit-learn tree model, the path of a saved one, or a Forest."
    )
