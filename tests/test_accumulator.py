import pickle
from pathlib import Path

import numpy as np
import pytest
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import treeexplore as te
from tests.oracle import assert_exact, check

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


def test_a_pickle_of_format_1_still_opens():
    """Two accumulators, raw and response, that hold the rows (0, p), (2, q) and (2, p) for the
    forest sigmoid(x <= 1 ? -1 : (kind == p ? 2 : 0))."""
    raw, linked = pickle.loads((Path(__file__).parent / "stored/accumulator-1.pickle").read_bytes())
    grid, leaves = {"x": [0, 5]}, np.array([[[-1, -1], [2, 0]]])
    assert_exact(raw.dependence("x", grid=grid).values, [[-1, 4 / 3]])
    assert_exact(linked.dependence(("x", "kind"), grid=grid).values, 1 / (1 + np.exp(-leaves)))
    raw.add(np.array([[9, "q"]], dtype=object))
    assert_exact(raw.dependence("x", grid=grid).values, [[-1, 1]])
