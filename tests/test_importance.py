"""importance(), the order of the features, and monotonicity(), against brute force."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier, RandomForestRegressor
from sklearn.inspection import permutation_importance
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import treeexplore as te
from tests.cases import CASES, FEATURES, case_named
from tests.oracle import Opaque, assert_exact, per_row, response, with_value
from tests.test_complex_models import fitted
from treeexplore.analyses import effects, importance
from treeexplore.analyses.explorer import study_of

every_case = pytest.mark.parametrize("name", CASES)


def loss_of(case, predicted):
    """(..., rows) from (..., rows, outputs)."""
    y = case.observed()
    if case.kind == "binary":
        return -np.log(np.where(y, predicted, 1 - predicted))[..., 0]
    if case.kind == "multiclass":
        return -np.log((y * predicted).sum(axis=-1))
    return ((y - predicted) ** 2)[..., 0]


@every_case
def test_importance_equals_brute_force(name):
    case = case_named(name)
    found = case.explorer.importance(where=case.where)
    assert list(found) == ["feature", "effect", "interaction", "loss_increase"]
    assert sorted(found["feature"]) == sorted(FEATURES)
    assert found["effect"].is_monotonic_decreasing
    plain = case.predict(case.rows, case.additive)
    for feature, *values in found.itertuples(index=False):
        swapped, raw = case.swapped([feature]), case.swapped([feature], case.additive)
        residual = plain - case.mean(raw, axis=1) - case.mean(raw, axis=0)
        shuffled = case.mean(case.mean(loss_of(case, swapped)))
        expected = [
            np.sqrt(case.variance(case.mean(swapped, axis=1))),
            case.variance(residual) / case.variance(plain),
            shuffled - case.mean(loss_of(case, case.predict(case.rows))),
        ]
        assert_exact(values, expected)


def test_the_raw_effect_and_other_losses():
    case = case_named("poisson, offset, weights")
    ex, y, swapped = case.explorer, case.observed(), case.swapped(["age"])
    raw = case.mean(case.swapped(["age"], "raw"), axis=1)
    assert_exact(ex.importance("age", output="raw")["effect"], [np.sqrt(case.variance(raw))])

    def increase(loss):
        return case.mean(case.mean(loss(y, swapped)) - loss(y, case.predict(case.rows)))

    def cubic(y, p):
        return np.abs(y - p) ** 3

    for option, loss in (
        ("absolute_error", lambda y, p: np.abs(y - p)),
        ("poisson", lambda y, p: 2 * (p - y - y * np.log(p / np.maximum(y, 1)))),
        (cubic, cubic),
    ):
        assert_exact(ex.importance("age", loss=option)["loss_increase"], increase(loss))


def test_scikit_learns_shuffles_scatter_around_it(regressor, people):
    X, y = people
    theirs = permutation_importance(
        regressor, X, y, scoring="neg_mean_squared_error", n_repeats=12, random_state=0
    )
    ours = te.Explorer(regressor, X, y=y).importance().set_index("feature").loc[list(X)]
    error = np.abs(ours["loss_increase"] - theirs.importances_mean)
    assert (error <= 4 * theirs.importances_std / np.sqrt(12) + 1e-12).all()


def test_one_hot_columns_count_as_their_feature(people):
    X, y = people[0].drop(columns="income").astype({"town": str})[:80], people[1][:80]
    encode = make_column_transformer((OneHotEncoder(), ["town"]), remainder="passthrough")
    model = make_pipeline(encode, RandomForestRegressor(4, random_state=0)).fit(X, y)
    swapped = np.array([model.predict(with_value(X, "town", town)) for town in X["town"]])
    found = te.Explorer(model, X, y=y).importance(["town"])
    increase = np.mean((swapped - y.to_numpy()) ** 2) - np.mean((model.predict(X) - y) ** 2)
    assert_exact(found.iloc[0, [1, 3]].tolist(), [swapped.mean(axis=1).std(), increase])


@pytest.mark.parametrize(
    "name", ["sigmoid calibration", "log target", "ratios", "statistics", "linear leaves"]
)
def test_every_question_about_a_model_that_is_more_than_a_sum(name):
    model, X = fitted(name)
    X = X[:30]
    plain = response(model, X)
    y = np.resize(model.classes_, len(X)) if hasattr(model, "classes_") else plain[::-1, 0]
    explorer = te.Explorer(model, X, y=y)
    found = explorer.importance()
    assert [explorer.features[f] for f in study_of(explorer).feature_order] == list(
        found["feature"]
    )
    for feature, effect in found[["feature", "effect"]].to_numpy():
        curve = per_row(lambda rows: response(model, rows), X, [feature], [X[feature]]).mean(axis=1)
        np.testing.assert_allclose(effect, np.sqrt(curve.var(axis=1).sum()), rtol=1e-5, atol=1e-7)
    feature = next(f for f in found["feature"] if X[f].dtype.kind == "f")
    fit = explorer.observed(feature, bins=1)
    np.testing.assert_allclose(fit.predicted @ fit.weight, plain.sum(axis=0), rtol=1e-5)
    edges = [X[feature].min(), X[feature].max()]
    ends = explorer.dependence(feature, where=X[feature].notna(), grid=edges).values
    assert_exact(np.diff(explorer.ale(feature, grid=edges).values), np.diff(ends))
    assert explorer.monotonicity(feature)[["rises", "falls"]].to_numpy().any()
    assert explorer.interactions()["h_unnormalized"].notna().all()
    assert len(explorer.find_patterns([feature], min_rows=5))


def test_an_additive_model_has_no_interaction_and_an_unused_feature_nothing(people):
    X, y = people[0][["age", "hours"]].assign(same=1.0), people[1] > 1
    stumps = GradientBoostingClassifier(n_estimators=20, max_depth=1).fit(X, y)
    found = te.Explorer(stumps, X, y=y).importance()
    assert not found["interaction"].any()
    assert found.iloc[-1].tolist() == ["same", 0, 0, 0]


@pytest.mark.parametrize("naive", [False, True])
def test_too_many_steps_are_sampled_with_a_standard_error(monkeypatch, regressor, people, naive):
    X, y = people
    exact = te.Explorer(regressor, X, y=y).importance(["hours", "town"]).set_index("feature")
    budget = importance.Budget(steps=5, values=1000, sample_rows=120)
    monkeypatch.setattr(importance, "NAIVE_BUDGET" if naive else "ENGINE_BUDGET", budget)
    explorer = te.Explorer(Opaque(regressor) if naive else regressor, X, y=y)
    found = explorer.importance(["hours", "town"]).set_index("feature")
    errors = found[[f"{column}_se" for column in exact]].set_axis(exact.columns, axis=1)
    assert not errors.loc["town"].any()
    assert (errors.loc["hours"] > 0).tolist() == [naive, True, True]  # counting needs no sample
    assert ((found[exact.columns] - exact).abs() <= 4 * errors + 1e-9).all(axis=None)


@every_case
def test_every_view_has_the_order_of_importance(name):
    explorer = case_named(name).explorer
    order = [explorer.features[feature] for feature in study_of(explorer).feature_order]
    assert order == explorer.importance()["feature"].tolist()


def test_a_large_table_is_ordered_by_a_sample_in_which_only_near_ties_swap(
    monkeypatch, regressor, X
):
    monkeypatch.setattr(effects, "COUNTED_ROWS", 2000)
    explorer = te.Explorer(regressor, pd.concat([X] * 20).sort_values("age"))
    order = [explorer.features[feature] for feature in study_of(explorer).feature_order]
    effect = explorer.importance().set_index("feature")["effect"][order].to_numpy()
    assert (effect[1:] <= 1.05 * effect[:-1]).all()


@every_case
def test_monotonicity_equals_brute_force(name):
    case = case_named(name)
    found = case.explorer.monotonicity(["hours", "income", "town"], where=case.where)
    assert found[found["feature"] == "town"][["rises", "falls"]].isna().all(axis=None)
    splits = case.model.booster_.trees_to_dataframe()
    for feature in ("hours", "income"):
        cuts = np.unique(splits.query("split_feature == @feature")["threshold"].astype(float))
        cuts = cuts[cuts < 1e30]
        values = np.r_[cuts, cuts[-1] + 1]
        if case.naive:  # whose steps are unknown
            values = np.unique(case.table.query("w > 0")[feature].dropna())
        steps = np.diff([case.at(feature, value) for value in values], axis=0)
        expected = [case.mean((sign * steps > 1e-13).any(axis=0)) for sign in (1, -1)]
        assert_exact(found[found["feature"] == feature][["rises", "falls"]].T, expected)


def test_a_constraint_shows_as_no_row_falling(people):
    X, y = people[0][["age", "hours", "noise"]], people[1] - people[0]["hours"] / 10
    model = LGBMRegressor(n_estimators=40, monotone_constraints=[1, -1, 0], verbose=-1).fit(X, y)
    found = te.Explorer(model, X).monotonicity()
    assert (found[["rises", "falls"]] > 0).to_numpy().tolist() == [
        [True, False],
        [False, True],
        [True, True],
    ]


def test_ordered_categories_rise_in_their_own_order():
    sizes = pd.Categorical(["small", "medium", "large"] * 40, ["small", "medium", "large"], True)
    X = pd.DataFrame({"size": sizes})
    model = LGBMRegressor(n_estimators=3, verbose=-1).fit(X, sizes.codes)
    assert te.Explorer(model, X).monotonicity().iloc[0].tolist() == ["size", 1, 0]
