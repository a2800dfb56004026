"""Inputs that the engine was not tuned on, beside brute force."""

from functools import partial

import numpy as np
import pandas as pd
from catboost import CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from xgboost import XGBRegressor

from benchmarks.measure import report_all_curves
from benchmarks.workloads import fitted, synthetic
from treeexplore.app.demo import FEATURES, flights

booster = partial(XGBRegressor, n_estimators=100, learning_rate=0.1)


def fit(model, rows, columns=20, change=lambda X: X, target=lambda y: y):
    X, y = synthetic(rows, columns, 7)
    X = change(X)
    return fitted(model, X[:50_000], target(y)[:50_000]), X


def with_levels(n):
    return lambda X: X.assign(
        x0=pd.qcut(X["x0"], n, np.random.default_rng(0).permutation(n))
        .cat.as_unordered()
        .cat.reorder_categories(range(n))
    )


def flight_delays():
    table = flights()
    return fitted(LGBMClassifier(verbose=-1), table[FEATURES], table["late"]), table[FEATURES]


def pipeline(model, rows):
    steps = make_column_transformer(
        (OneHotEncoder(sparse_output=False), ["x0"]), remainder=StandardScaler()
    )
    return fit(make_pipeline(steps, model), rows, change=with_levels(20))


CASES = {
    "500 rows": lambda: fit(booster(), 500),
    "500 rows, default forest": lambda: fit(RandomForestRegressor(n_jobs=-1), 500),
    "50,000 rows": lambda: fit(booster(), 50_000),
    "500,000 rows": lambda: fit(booster(), 500_000),
    "5,000,000 rows": lambda: fit(booster(), 5_000_000),
    "500 trees": lambda: fit(booster(n_estimators=500), 20_000),
    "5,000 trees": lambda: fit(booster(n_estimators=5000, learning_rate=0.01), 20_000),
    "100 features": lambda: fit(booster(), 10_000, 100),
    "1,000 features": lambda: fit(booster(), 10_000, 1000),
    "1,000 features, probability": lambda: fit(
        LGBMClassifier(verbose=-1), 10_000, 1000, target=lambda y: y > 0
    ),
    "10 classes": lambda: fit(
        LGBMClassifier(verbose=-1), 20_000, target=lambda y: pd.qcut(y, 10, False)
    ),
    "10 classes, forest": lambda: fit(
        RandomForestClassifier(30, n_jobs=-1), 10_000, target=lambda y: pd.qcut(y, 10, False)
    ),
    "1,000 levels": lambda: fit(
        LGBMRegressor(verbose=-1, min_data_per_group=10), 100_000, change=with_levels(1000)
    ),
    "1,000 levels, probability": lambda: fit(
        LGBMClassifier(verbose=-1, min_data_per_group=10),
        50_000,
        5,
        with_levels(1000),
        lambda y: y > 0,
    ),
    "weights": lambda: fit(booster(), 100_000),
    "missing values": lambda: fit(booster(), 100_000, change=lambda X: X.mask(X * 1000 % 1 < 0.2)),
    "pipeline": lambda: pipeline(booster(), 100_000),
    "pipeline, 1,000 features": lambda: fit(
        make_pipeline(StandardScaler(), booster()), 10_000, 1000
    ),
    "pipeline, forest": lambda: pipeline(RandomForestRegressor(30, n_jobs=-1), 20_000),
    "CatBoost": lambda: fit(CatBoostRegressor(verbose=False, allow_writing_files=False), 100_000),
    "flights, probability": flight_delays,
}


def variety(only=CASES):
    for name in only:
        model, X = CASES[name]()
        weights = np.random.default_rng(0).random(len(X)) if name == "weights" else None
        report_all_curves(name, model, X, 1, weights)
