import pickle

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostRegressor
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBRegressor

import treeexplore as te
from tests.oracle import assert_exact, brute_force, check

SUMMARIES = ["income", "town", ("age", "hours")]
GRID = {"age": [20, 35.5], "hours": [33, 47, 90], "income": [np.nan, 20]}


def check_all(accumulator, model, X, weights=None):
    for summary in [*SUMMARIES, ("hours", "age")]:
        check(accumulator.dependence(summary, grid=GRID), model, X, weights)


def test_add_remove_and_merge(walk, model, X):
    first, second = te.Accumulator(model, SUMMARIES), te.Accumulator(model, SUMMARIES)
    first.add(X[:300])
    first.add(X[300:500][X.columns[::-1]])
    first.add(X[:0])
    second.add(X[500:])
    first.merge(second)
    first.remove(X[100:200])
    check_all(first, model, X.drop(range(100, 200)))
    check_all(second, model, X[500:])
    assert np.isnan(first.dependence("income").grid[0][-1])
    check(first.dependence("income", grid=5), model, X.drop(range(100, 200)))


def test_weights(model, X):
    accumulator, weights = te.Accumulator(model, SUMMARIES), np.random.default_rng(0).random(len(X))
    accumulator.add(X, weights)
    accumulator.remove(X[:400], weights[:400])
    check_all(accumulator, model, X[400:], weights[400:])


def test_a_classifier_in_a_pipeline(people):
    X = people[0][["age", "hours"]]
    model = make_pipeline(StandardScaler(), GradientBoostingClassifier(n_estimators=9)).fit(
        X, people[1] > 1
    )
    accumulator = te.Accumulator(model)
    accumulator.add(X)
    check(accumulator.dependence("age"), model, X)


def test_errors_change_nothing(regressor, classifier, X):
    accumulator = te.Accumulator(regressor, SUMMARIES)
    with pytest.raises(te.EmptySliceError):
        accumulator.dependence("town")
    accumulator.add(X[:50])
    for message, call in {
        "not all added": lambda: accumulator.remove(X[:51]),
        "cannot be removed": lambda: accumulator.remove(X[60:90]),
        "different models": lambda: accumulator.merge(te.Accumulator(classifier, SUMMARIES)),
        "differ in their summaries": lambda: accumulator.merge(te.Accumulator(regressor, ["age"])),
        "lacks": lambda: accumulator.add(X.drop(columns="age")),
        "does not keep": lambda: accumulator.dependence("noise"),
    }.items():
        with pytest.raises(te.InputError, match=message):
            call()
    check_all(accumulator, regressor, X[:50])


def test_it_pickles_in_a_size_that_does_not_grow(model, X):
    accumulator = te.Accumulator(model, SUMMARIES)
    accumulator.add(X)
    size = len(pickle.dumps(accumulator))
    for _ in range(5):
        accumulator.add(X)
    assert len(pickle.dumps(accumulator)) == size
    restored = pickle.loads(pickle.dumps(accumulator))
    for _ in range(5):
        restored.remove(X)
    check_all(restored, model, X)
    restored.merge(accumulator)
    assert restored.n_rows == 7 * len(X)


def test_the_default_grid_has_the_catboost_labels_of_every_batch(people):
    X = people[0][["age", "town"]].astype({"town": object})
    model = CatBoostRegressor(4, verbose=0, allow_writing_files=False, one_hot_max_size=9)
    model.fit(X, people[1], cat_features=["town"])
    accumulator = te.Accumulator(model)
    for _, batch in X.groupby("town"):
        accumulator.add(batch)
    result = accumulator.dependence("town")
    assert set(result.grid[0]) == set(X["town"])
    check(result, model, X)


def test_one_point_with_gaps(model, X):
    accumulator = te.Accumulator(model)
    accumulator.add(X)
    check(accumulator.dependence("income", grid=1), model, X)


@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_removals_that_leave_no_weight(regressor, X, scale):
    accumulator, weights = (
        te.Accumulator(regressor),
        scale * np.random.default_rng(1).random(len(X)),
    )
    accumulator.add(X[:5], np.zeros(5))
    accumulator.add(X, weights)
    accumulator.remove(X[:333], weights[:333])
    check(
        accumulator.dependence("age", grid=3),
        regressor,
        pd.concat([X[:5], X[333:]]),
        np.r_[np.zeros(5), weights[333:] / scale],
    )
    accumulator.remove(X[333:], weights[333:])
    with pytest.raises(te.EmptySliceError, match="no weight"):
        accumulator.dependence("age")


@pytest.mark.parametrize("output", ["response", "raw"])
def test_offsets(people, output):
    X, offset = people[0][["age", "hours"]], np.log(people[0]["hours"])
    model = XGBRegressor(n_estimators=4, objective="count:poisson")
    model.fit(X, people[1].abs(), base_margin=offset)
    accumulator = te.Accumulator(model, output=output, offset="log_hours")
    accumulator.add(X.assign(log_hours=offset)[:400])
    accumulator = pickle.loads(pickle.dumps(accumulator))
    accumulator.add(X[400:], offset=offset[400:])
    result = accumulator.dependence("age", grid=4)

    def predict(rows):
        return model.predict(rows, base_margin=offset, output_margin=output == "raw")[:, None]

    assert_exact(result.values, brute_force(predict, X, result), model)
