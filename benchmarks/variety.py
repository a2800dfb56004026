"""Inputs that the engine was not tuned on, beside brute force."""

from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from xgboost import XGBRegressor

import treeexplore as te
from benchmarks.measure import agree, report_ratio, timed
from benchmarks.naive import brute_force
from benchmarks.workloads import load, synthetic
from tests.oracle import response, with_value
from treeexplore.app.demo import FEATURES, flights

booster = partial(XGBRegressor, n_estimators=100, learning_rate=0.1)


def fit(model, rows, columns=20, change=lambda X: X, target=lambda y: y):
    X, y = synthetic(rows, columns, 7)
    X = change(X)
    return model.fit(X[:50_000], target(y)[:50_000]), X


def with_levels(n):
    return lambda X: X.assign(
        x0=pd.qcut(X["x0"], n, np.random.default_rng(0).permutation(n))
        .cat.as_unordered()
        .cat.reorder_categories(range(n))
    )


def flight_delays():
    table = flights()
    return LGBMClassifier(verbose=-1).fit(table[FEATURES], table["late"]), table[FEATURES]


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
    """Every curve on the default grid, from the fitted model, beside one predict a point."""
    for name in only:
        model, X = CASES[name]()
        weights = np.random.default_rng(0).random(len(X)) if name == "weights" else None
        ours, results = timed(lambda m=model, X=X, w=weights: te.Explorer(m, X, w).dependences())
        feature, result = next(iter(results.items()))
        rows = with_value(X, feature, result.grid[0][-1])
        predict, answers = timed(lambda m=model, rows=rows: response(m, rows), 3)
        agree(result.values[:, -1], np.average(answers, axis=0, weights=weights))
        n_points = sum(len(result.grid[0]) for result in results.values())
        report_ratio(name, ours, f"{n_points:,} predicts", n_points * predict, 1)


def small():
    """One curve where brute force is at its best: few points on few rows of a large model. "New"
    includes making the Explorer."""
    quiet = {"verbose": False, "allow_writing_files": False}
    models = {
        "boosted": (*load("boosted"), (500, 20_000)),
        "forest": (*load("forest"), (500, 20_000)),
        "CatBoost": (*fit(CatBoostRegressor(**quiet), 200_000), (200_000,)),
        "CatBoost classes": (
            *fit(CatBoostClassifier(**quiet), 200_000, target=lambda y: y > 0),
            (200_000,),
        ),
    }
    for name, (model, X, sizes) in models.items():
        for n_rows, n_points in product(sizes, (2, 4, 10, 100)):
            _one_curve(f"{name}, {n_rows:,} rows, {n_points} points", model, X[:n_rows], n_points)


def _one_curve(title, model, X, n_points):
    seconds = []
    for _ in range(3):  # a new Explorer has no plan left over
        opening, explorer = timed(partial(te.Explorer, model, X))
        ours, result = timed(partial(explorer.dependence, "x3", grid=n_points))
        seconds.append((opening, ours))
    (opening, ours), (theirs, means) = (
        np.median(seconds, 0),
        brute_force(partial(response, model), X, result),
    )
    agree(result.values[0], means)
    target = 1 if theirs > 0.1 else None
    report_ratio(title, ours, "brute force", theirs, target)
    report_ratio(f"{title}, new", opening + ours, "brute force", theirs, target)
