"""interactions() and find_patterns()."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import AdaBoostRegressor, GradientBoostingClassifier, RandomForestRegressor

import treeexplore as te
from tests.oracle import assert_exact, response, with_value


def friedman_h(predict, X, pair):
    def at_own_values(features):
        means = []
        for _, row in X.iterrows():
            rows = X
            for feature in features:
                rows = with_value(rows, feature, row[feature])
            means.append(predict(rows).mean(axis=0))
        return np.array(means)

    joint = at_own_values(pair)
    interaction = (joint - at_own_values(pair[:1]) - at_own_values(pair[1:])).var(axis=0).sum()
    return np.sqrt(interaction), np.sqrt(interaction / joint.var(axis=0).sum())


def check_h(frame, predict, X):
    assert frame["h_unnormalized"].is_monotonic_decreasing
    for first, second, *values in frame.itertuples(index=False):
        assert_exact(values, friedman_h(predict, X, (first, second)))


def test_h_is_on_the_raw_scale_with_categories_and_gaps(classifier, X):
    frame = te.Explorer(classifier, X[:25]).interactions(["hours", "town", "income"])
    check_h(frame, lambda rows: classifier.predict(rows, raw_score=True)[:, None], X[:25])


@pytest.mark.parametrize(
    "model",
    [
        RandomForestRegressor(3, random_state=0),
        GradientBoostingClassifier(n_estimators=4),
        AdaBoostRegressor(n_estimators=3, random_state=0),
    ],
)
def test_h_of_deep_multiclass_and_naive_models(people, model):
    X = people[0][["age", "hours", "noise"]]
    model.fit(X, np.digitize(people[1], [0.5, 1.5]))
    predict = getattr(model, "decision_function", lambda rows: response(model, rows))
    check_h(te.Explorer(model, X[:40]).interactions(), predict, X[:40])


def test_the_planted_pair_ranks_first_and_unlinked_pairs_are_zero(regressor, people):
    X, y = people
    frame = te.Explorer(regressor, X).interactions()
    assert (len(frame), *frame.iloc[0, :2]) == (10, "hours", "town")
    numbers = X[["age", "hours", "noise"]]
    stumps = GradientBoostingClassifier(max_depth=1).fit(numbers, y > 1)
    assert not te.Explorer(stumps, numbers).interactions()["h_normalized"].any()


def test_the_planted_pattern_is_found(regressor, wide):
    explorer = te.Explorer(regressor, wide)
    found = explorer.find_patterns()
    assert (found["feature"][0], found["where"][0]) == ("hours", {"town": ["Leeds"]})
    assert found["score"].is_monotonic_decreasing
    assert found["n_rows"].min() >= 100
    assert {name for where in found["where"] for name in where} == set(wide)
    assert all(row.feature not in row.where for row in found.itertuples())


def test_scores_follow_from_each_rows_own_where(model, wide):
    explorer = te.Explorer(model, wide)
    overall = explorer.dependence("hours", grid=32)
    for row in explorer.find_patterns(["hours"], score="effect").itertuples():
        curve = explorer.dependence("hours", where=row.where, grid=32)
        hours = wide["hours"].iloc[explorer.ice("hours", where=row.where, grid=1).rows]
        cell = np.searchsorted(curve.grid[0], hours, "right") - 1
        assert row.n_rows == curve.n_rows
        assert_exact([row.score, row.effect], [np.ptp(curve.values[0, cell])] * 2)
        assert_exact(row.departure, (curve.values - overall.values)[0, cell].std())


def test_own_slices_and_own_score(regressor, X):
    slices = [{"town": "Leeds"}, X["age"] > 50, {"age": (18, 19)}]
    found = te.Explorer(regressor, X).find_patterns(
        ["hours"], slices=slices, score=lambda curve, overall: curve.n_rows / overall.n_rows
    )
    assert_exact(found["score"], [(X["age"] > 50).mean(), (X["town"] == "Leeds").mean()])
    assert found["where"][1] == slices[0]
    assert isinstance(found["where"][0], pd.Series)
