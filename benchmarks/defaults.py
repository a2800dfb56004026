"""What users get by default: probabilities, weights, a random forest, a pair. And a sample."""

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import treeexplore as te
from benchmarks.measure import (
    brute_force,
    peak_megabytes,
    report,
    report_memory,
    report_predicts,
    report_ratio,
    timed,
)
from benchmarks.workloads import fitted, load, synthetic, wages

N_SAMPLED_FROM = 1_000_000


def defaults():
    """Every curve on the default grid, from the fitted model."""
    _all_curves("all probability curves, boosted", *load("classifier"), 8)
    model, X = load("boosted")
    _all_curves(
        "all curves with weights, boosted", model, X, 5, np.random.default_rng(0).random(len(X))
    )
    X, y = wages()
    labels = OneHotEncoder(sparse_output=False), make_column_selector(dtype_include="category")
    steps = make_column_transformer(labels, remainder="passthrough")
    forest = make_pipeline(steps, RandomForestClassifier(n_jobs=-1, random_state=0))
    _all_curves("all curves, default forest on one-hot wages", fitted(forest, X, y), X, 7)
    for n_rows in (2, 200):
        report_memory(f"a pair of 20 classes, {n_rows} rows", _pair_memory, n_rows)


def _all_curves(name, model, X, target, weights=None):
    seconds, results = timed(lambda: te.Explorer(model, X, weights).dependences(), 3)
    brute_force(model, X, next(iter(results.values())), 2, weights)
    report_predicts(name, seconds, model, X, target)


def _pair_memory(n_rows):
    X, y = synthetic(10_000, 8, 0)
    model = fitted(LGBMClassifier(verbose=-1), X, pd.qcut(y, 20, False))
    return peak_megabytes(lambda: te.Explorer(model, X[:n_rows]).dependence(("x0", "x1")))


def tolerance():
    """Each on a new Explorer, whose making is not timed."""
    model, X = load("classifier")[0], synthetic(N_SAMPLED_FROM, 30, 0)[0]
    explorer = te.Explorer(model, X)
    theirs, exact = timed(explorer.dependences)
    span = np.ptp(np.hstack([curve.values for curve in exact.values()]))
    explorer = te.Explorer(model, X)
    ours, sampled = timed(lambda: explorer.dependences(tolerance=span / 100))
    report_ratio(f"curves to 1% of their range, {len(X):,} rows", ours, "exact", theirs, 10)
    held = [(abs(c.values - exact[f].values) <= c.error).all() for f, c in sampled.items()]
    report(
        "  bands that hold the exact curve",
        f"{sum(held)} of {len(held)}, from {sampled['x0'].n_sampled:,} rows",
    )
