"""Models that are more than one sum of constant leaves, beside brute force. 300 trees each."""

import numpy as np
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import VotingRegressor
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from xgboost import XGBClassifier

from benchmarks.measure import report_all_curves
from benchmarks.workloads import fitted, prices, wages

N_TREES = 300


def with_ratios(X):
    return X.assign(first=X["x0"] / X["x1"], second=X["x2"] / X["x3"])


def complex_trees():
    labels = list(wages()[0].select_dtypes("category"))
    light = {"n_estimators": N_TREES, "verbose": -1}
    cat = CatBoostClassifier(N_TREES, cat_features=labels, verbose=False, allow_writing_files=False)
    calibrated = CalibratedClassifierCV(
        XGBClassifier(n_estimators=N_TREES, enable_categorical=True), cv=3
    )
    logged = TransformedTargetRegressor(LGBMRegressor(**light), func=np.log, inverse_func=np.exp)
    ratios = make_pipeline(FunctionTransformer(with_ratios), LGBMRegressor(**light))
    mixed = VotingRegressor(
        [("trees", LGBMRegressor(n_estimators=30, verbose=-1)), ("line", LinearRegression())]
    )
    for name, model, table, target in [
        ("LightGBM classifier, for comparison", LGBMClassifier(**light), wages, None),
        ("CatBoost with cat_features", cat, wages, 20),
        ("XGBoost, calibrated in 3 folds", calibrated, wages, 50),
        ("LightGBM on a log target", logged, prices, 100),
        ("two ratios, then LightGBM", ratios, prices, 20),
        ("LightGBM with linear_tree", LGBMRegressor(**light, linear_tree=True), prices, 20),
        ("naive: LightGBM voting with a linear model", mixed, prices, 0.9),
    ]:
        X, y = table()
        report_all_curves(name, fitted(model, X, y), X, target)
