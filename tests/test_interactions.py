"""interactions(), against brute force."""

import numpy as np
import pytest
from sklearn.ensemble import AdaBoostRegressor, GradientBoostingClassifier, RandomForestRegressor

import treeexplore as te
from tests.cases import CASES, case_named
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
def test_h_of_deep_multiclass_and_combined_models(people, model):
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


@pytest.mark.parametrize("name", CASES)
def test_h_on_a_slice_with_weights_and_offsets(name):
    case = case_named(name)
    found = case.explorer.interactions(["hours", "town", "income"], where=case.where)
    for first, second, *values in found.itertuples(index=False):
        joint, *alone = (
            case.mean(case.swapped(features, case.additive), axis=1)
            for features in ([first, second], [first], [second])
        )
        interaction = case.variance(joint - sum(alone))
        assert_exact(values, np.sqrt([interaction, interaction / case.variance(joint)]))
