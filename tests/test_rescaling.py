"""Support, centring and relativities, and the error of a sampled curve."""

import pickle

import numpy as np
import pandas as pd
import pytest

import treeexplore as te
from tests.cases import CASES, case_named
from tests.oracle import assert_exact

every_case = pytest.mark.parametrize("name", CASES)


@every_case
@pytest.mark.parametrize("feature", ["income", "town"])
def test_centring_takes_off_the_mean_at_the_rows_own_values(name, feature):
    case = case_named(name)
    curve = case.explorer.dependence(feature, where=case.where)
    level = case.mean(case.mean(case.swapped([feature]), axis=1))
    assert_exact(curve.support.sum(), case.weights.sum())
    assert_exact(curve.centered().values, curve.values - level[:, None])


@every_case
@pytest.mark.parametrize("to", [40, 47.25])
def test_a_relativity_to_a_value_on_the_grid_or_off_it(name, to):
    case = case_named(name)
    curve = case.explorer.dependence("hours", where=case.where, grid=[20, 40, 60], spread=True)
    base, relative = case.mean(case.at("hours", to))[:, None], curve.relative(to=to)
    assert_exact(relative.values, curve.values / base)
    assert_exact(relative.std, curve.std / np.abs(base))


def test_the_support_and_relativity_of_a_pair(regressor, X):
    explorer, inside = te.Explorer(regressor, X), (X["noise"] > 0).to_numpy(copy=True)
    joint = explorer.dependence(("town", "age"), where=inside, grid={"age": [18, 50]})
    expected = X[inside].groupby(["town", X["age"][inside] >= 50]).size().unstack()
    inside[:] = False  # the result goes by the mask as it was
    assert_exact(joint.support, expected)
    assert_exact((joint.centered().values * joint.support).sum(), 0)
    assert_exact(joint.relative(("Hull", 50)).values, joint.values / joint.values[0, 1, 1])


def test_each_curve_of_a_dice_or_band_goes_by_its_own_level(regressor, people):
    X, y = people
    explorer = te.Explorer(regressor, X)
    dice = explorer.dice("age", by="town", grid=5)
    for group, curve in dice.items():
        alone = explorer.dependence("age", where=curve.where, grid=5)
        assert_exact(dice.centered()[group].values, alone.centered().values)
        assert_exact(dice.relative(to=41)[group].values, alone.relative(to=41).values)
    models = te.bootstrap(regressor, X, y, n=3)
    band = te.dependence_band(models, X, "age", grid=5, level=1)
    curves = [te.Explorer(model, X).dependence("age", grid=5) for model in models]
    for change in (lambda curve: curve.centered(), lambda curve: curve.relative(to=41)):
        expected = np.array([change(curve).values for curve in curves])
        assert_exact(change(band).curves, expected)
        assert_exact(change(band).low, expected.min(axis=0))


def test_a_model_without_the_feature_has_a_relativity_of_one(regressor, people):
    X, y = people
    other = type(regressor)(n_estimators=3, verbose=-1).fit(X[["hours"]], y)
    curves = te.compare([regressor, other], X).dependence("age", grid=3).relative(to=41)
    assert_exact(curves[1].values, np.ones((1, 3)))


def test_a_pickle_keeps_the_support_and_no_rows(regressor, X):
    curve = te.Explorer(regressor, X.assign(secret="hidden")).dependence("town")
    stored = pickle.dumps(curve)
    assert b"hidden" not in stored
    assert_exact(pickle.loads(stored).centered().values, curve.centered().values)
    assert_exact(pickle.loads(stored).relative("Hull").values, curve.relative("Hull").values)


def test_a_score_function_gets_the_support(regressor, X):
    found = te.Explorer(regressor, X).find_patterns(
        ["age"],
        by=["town"],
        score=lambda curve, overall: curve.support.sum() / overall.support.sum(),
    )
    assert_exact(found["score"], found["n_rows"] / len(X))


def test_a_sampled_curve_lies_within_its_error_however_it_is_rescaled(classifier, X):
    explorer = te.Explorer(classifier, pd.concat([X] * 30).assign(rare=np.arange(27000) < 200))
    exact = explorer.dependence("age", grid=12)
    rough = explorer.dependence("age", grid=12, tolerance=0.03)
    assert (exact.error, exact.n_sampled) == (None, 27000)
    assert rough.n_sampled < rough.n_rows == 27000
    assert 0 < rough.error.max() <= 0.03
    assert_exact(rough.to_frame()["error"], rough.error[0])
    for change in (lambda c: c, lambda c: c.centered(), lambda c: c.relative(to=rough.grid[0][5])):
        assert (np.abs(change(rough).values - change(exact).values) <= change(rough).error).all()

    again, other = (
        explorer.dependences(["age"], grid=12, tolerance=0.03, random_state=seed)["age"]
        for seed in (0, 1)
    )
    assert (again.values == rough.values).all()
    assert (other.values != rough.values).any()
    common, rare = explorer.dice("age", by="rare", grid=12, tolerance=0.03).values()
    assert (common.error.max() <= 0.03, rare.error, rare.n_sampled) == (True, None, 200)
    assert_exact(rare.values, explorer.dependence("age", grid=12, where=rare.where).values)
