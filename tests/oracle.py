"""Brute force through the model's own predict: what "exact" means."""

import itertools
import warnings

import numpy as np
import pandas as pd


def assert_exact(actual, expected, model=None):
    """To 1e-9, or 1e-5 where XGBoost sums in float32."""
    tolerance = 1e-5 if _holds_xgboost(model) else 1e-9
    assert np.shape(actual) == np.shape(expected)
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


def _holds_xgboost(model):
    parts = [step for _, step in getattr(model, "steps", [])]
    parts += getattr(model, "named_estimators_", {}).values()
    parts += [
        vars(model)[n] for n in ("estimator", "regressor") if n in getattr(model, "__dict__", {})
    ]
    return "xgboost" in type(model).__module__ or any(map(_holds_xgboost, parts))


def response(model, X):
    """(rows, outputs): predict, or predict_proba with one column for a binary classifier."""
    library = type(model).__module__.split(".")[0]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X (does not have valid|has) feature names")
        if library == "xgboost" and not hasattr(model, "get_booster"):
            import xgboost

            answer = model.predict(xgboost.DMatrix(X, enable_categorical=True))
        elif type(model).__name__ == "CatBoost" and len(model.classes_):
            answer = model.predict(X, prediction_type="Probability")
        elif hasattr(model, "score_samples"):
            answer = model.score_samples(X)
        else:
            answer = getattr(model, "predict_proba", model.predict)(X)
    if isinstance(answer, list):  # one array a target
        return np.hstack([part[:, 1:] if part.shape[1] == 2 else part for part in answer])
    answer = np.asarray(answer, dtype=float).reshape(X.shape[0], -1)
    if getattr(model, "multilabel_", False):
        return answer
    is_binary = answer.shape[1] == 2 and len(getattr(model, "classes_", ())) == 2
    return answer[:, 1:] if is_binary else answer


def with_value(X, feature, value):
    """A copy of X with the feature set to the value in every row."""
    if isinstance(X, np.ndarray):
        X = X.astype(np.result_type(X.dtype, np.asarray(value).dtype))
        X[:, feature] = value
        return X
    if not isinstance(X, pd.DataFrame):
        import polars as pl

        value = pd.Timestamp(value).date() if X[feature].dtype == pl.Date else value
        value = None if pd.isna(value) else value.item() if isinstance(value, np.generic) else value
        dtype = X[feature].dtype
        dtype = pl.Float64 if dtype.is_integer() and value is not None and value % 1 else dtype
        return X.with_columns(pl.Series(feature, [value] * len(X), strict=False).cast(dtype))
    column = X[feature]
    if pd.api.types.infer_dtype(column) == "date":
        value = pd.Timestamp(value).date()
    if isinstance(column.dtype, pd.CategoricalDtype):
        levels = list(column.cat.categories)
        levels += [value] * (not pd.isna(value) and value not in levels)
        filled = pd.Categorical([value] * len(X), levels, ordered=column.cat.ordered)
    elif pd.isna(value) and column.isna().any():  # its own kind of gap
        filled = column[column.isna()].iloc[[0] * len(X)].set_axis(X.index)
    elif (column == value).any():  # and its own dtype
        filled = column[(column == value).fillna(False)].iloc[[0] * len(X)].set_axis(X.index)
    elif not isinstance(column.dtype, np.dtype) or column.dtype.kind in "mM":
        filled = pd.Series([value] * len(X), X.index, column.dtype)
    elif column.dtype == np.float32 and np.float32(value) == value:
        filled = np.full(len(X), value, dtype=np.float32)
    else:
        filled = np.full(len(X), value, dtype=None if column.dtype.kind in "iufb" else object)
    X = X.copy()
    X[feature] = filled
    return X


def per_row(predict, X, features, grid):
    """(outputs, rows, points...)."""
    answers = []
    for point in itertools.product(*grid):
        rows = X
        for feature, value in zip(features, point):
            rows = with_value(rows, feature, value)
        answers.append(predict(rows))
    return np.array(answers).transpose(2, 1, 0).reshape(-1, X.shape[0], *map(len, grid))


def brute_force(predict, X, result, weights=None):
    """(outputs, points...) on the features and grid of a result."""
    return np.average(per_row(predict, X, result.features, result.grid), axis=1, weights=weights)


def check(result, model, X, weights=None):
    """Assert that a response-scale result is exact for these rows."""
    assert result.n_rows == X.shape[0]
    expected = brute_force(lambda rows: response(model, rows), X, result, weights)
    assert_exact(result.values, expected, model)


class Opaque:
    """A model that shows nothing but its predictions, and so takes the naive path."""

    def __init__(self, model):
        self._hidden = [model]

    def __getattr__(self, name):
        if name in ("predict", "predict_proba", "classes_", "feature_names_in_"):
            return getattr(self._hidden[0], name)
        raise AttributeError(name)
