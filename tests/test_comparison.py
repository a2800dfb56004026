"""Several models: compare(), bootstrap() and dependence_band()."""

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor
from sklearn.base import BaseEstimator
from sklearn.ensemble import RandomForestRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBRegressor

import treeexplore as te
from tests.cases import CASES, FEATURES, case_named
from tests.oracle import Opaque, assert_exact, check, with_value

NUMBERS = ["age", "hours"]


@pytest.fixture(scope="module")
def forest(people):
    """Of another library, and without three of the features."""
    X, y = people
    return RandomForestRegressor(3, max_depth=4, random_state=0).fit(X[NUMBERS], y)


@pytest.mark.parametrize("feature", ["hours", "town", ("town", "age"), ("noise", "town")])
def test_curves_share_one_grid_and_each_is_exact(regressor, forest, X, feature):
    inside = X["age"] > 70
    curves = te.compare({"old": forest, "new": regressor}, X).dependence(
        feature, where=inside, grid=5 if isinstance(feature, tuple) else None
    )
    check(curves["new"], regressor, X[inside])
    check(curves["old"], Selecting(forest), X[inside])
    for ours, theirs in zip(curves["old"].grid, curves["new"].grid):
        np.testing.assert_array_equal(ours, theirs)
    assert curves.to_frame()["model"].unique().tolist() == ["old", "new"]


class Selecting:
    def __init__(self, model):
        self.predict = lambda rows: model.predict(rows[NUMBERS])


def test_differences_equal_brute_force_at_the_rows_own_values(regressor, forest, X):
    X = X[:60]
    found = te.compare([forest, regressor], X).differences()
    assert sorted(found["feature"]) == sorted(X)
    assert found["difference"].is_monotonic_decreasing
    for feature, *values in found.itertuples(index=False):
        edited = [with_value(X, feature, value) for value in X[feature]]
        gap = np.array([np.mean(forest.predict(e[NUMBERS]) - regressor.predict(e)) for e in edited])
        assert_exact(values, [gap.std(), np.abs(gap - gap.mean()).max()])
    three = te.compare({"a": regressor, "b": regressor, "c": forest}, X).differences("town")
    assert three.loc[0, ["model_1", "model_2"]].tolist() == ["a", "c"]


@pytest.mark.parametrize("name", CASES)
def test_a_comparison_on_a_slice_with_weights_and_offsets(name):
    case = case_named(name)
    other = case.model.__class__(**case.model.get_params() | {"num_leaves": 3})
    other.fit(case.table[FEATURES], case.table["y"])
    models = {"old": other, "new": Opaque(case.model) if case.naive else case.model}
    pair = te.compare(models, case.data, **case.options)
    curve = pair.dependence("hours", where=case.where, grid=5)["new"]
    assert_exact(curve.values.T, [case.mean(case.at("hours", value)) for value in curve.grid[0]])
    gap = case.mean(case.swapped(["town"]), axis=1)
    case.model, model = other, case.model
    try:
        gap -= case.mean(case.swapped(["town"]), axis=1)
    finally:
        case.model = model
    found = pair.differences(["town"], where=case.where)
    assert_exact(found["difference"], [np.sqrt(case.variance(gap))])


def test_a_search_across_models(regressor, forest, X):
    found = te.compare({"old": forest, "new": regressor}, X).find_patterns(["hours", "town"])
    assert found["score"].is_monotonic_decreasing
    assert found.query("model == 'new'").iloc[0, :3].tolist() == ["new", "hours", "town is Leeds"]
    assert set(found.query("model == 'old'")["feature"]) == {"hours"}
    alone = te.Explorer(forest, X).find_patterns(["hours"])
    assert_exact(found.query("model == 'old'")["score"], alone["score"])


def test_each_model_can_have_its_own_offset(regressor, X):
    pair = te.compare({"a": regressor, "b": regressor}, X, offset={"b": 2.0})
    curves = pair.dependence("age")
    assert_exact(curves["b"].values, curves["a"].values + 2)


def test_errors_name_the_model_or_the_cause(regressor, forest, people):
    X, y = people
    with pytest.raises(te.InputError, match=r"Model 'new'.*lacks"):
        te.compare({"old": forest, "new": regressor}, X[NUMBERS])
    with pytest.raises(te.InputError, match="two or more"):
        te.compare({"old": forest}, X)
    with pytest.raises(te.InputError, match="outputs differ"):
        te.compare([forest, RandomForestRegressor(1).fit(X[NUMBERS], np.c_[y, y])], X)
    with pytest.raises(te.InputError, match="Did you mean 'town'"):
        te.compare([forest, regressor], X).dependence("twon")


class Recorder(BaseEstimator):
    def fit(self, X, y, sample_weight=None, init_score=None):
        self.seen_ = pd.DataFrame(X).assign(y=y, w=sample_weight, offset=init_score)
        return self


def test_refits_get_their_own_rows_weights_and_offsets_and_whole_groups():
    row = np.arange(60)
    X = pd.DataFrame({"row": row, "site": row % 7, "exposure": row + 0.5, "claims": 3 * row})
    options = {"sample_weight": "exposure", "offset": -row, "groups": "site"}
    models = te.bootstrap(Recorder(), X, "claims", n=4, **options)
    for seen in (model.seen_ for model in models):
        assert list(seen) == ["row", "y", "w", "offset"]
        assert_exact(seen.iloc[:, 1:], np.outer(seen["row"], [3, 1, -1]) + np.array([0, 0.5, 0]))
        times = pd.Series(np.bincount(seen["row"], minlength=60)).groupby(row % 7)
        assert (times.nunique() == 1).all()
        assert times.first().sum() == 7
    assert len({tuple(model.seen_["row"]) for model in models}) == 4


@pytest.mark.parametrize(
    "estimator",
    [
        XGBRegressor(objective="count:poisson", n_estimators=30, max_depth=1),
        make_pipeline(
            StandardScaler(), LGBMRegressor(objective="poisson", max_depth=1, verbose=-1)
        ),
        CatBoostRegressor(
            40, 0.1, 1, loss_function="Poisson", verbose=0, allow_writing_files=False
        ),
    ],
    ids=["xgboost", "lightgbm", "catboost"],
)
def test_an_offset_keeps_an_effect_from_reversing(estimator):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.uniform(20, 80, 1500)})
    exposure = np.exp((X["age"] - 50) / 15)  # the old are insured for longer, and claim less a year
    claims = rng.poisson(exposure * np.exp((50 - X["age"]) / 40))
    for offset, sign in ((None, 1), (np.log(exposure), -1)):
        models = te.bootstrap(estimator, X, claims, n=2, offset=offset)
        band = te.dependence_band(models, X, "age", grid=[25, 75], offset=0.0)
        assert (np.sign(np.diff(band.curves)) == sign).all()


def test_refits_of_a_fitted_model_get_its_own_columns(forest, people):
    X, y = people
    (refit,) = te.bootstrap(forest, X, y, n=1, groups="age")
    assert refit.feature_names_in_.tolist() == NUMBERS
    with pytest.raises(te.InputError, match=r"RandomForestRegressor\.fit takes no offset"):
        te.bootstrap(forest, X, y, offset=0.0)
