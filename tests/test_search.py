"""find_patterns(), and its findings in words."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor

import treeexplore as te
from tests.cases import CASES, case_named
from tests.oracle import assert_exact
from treeexplore.analyses.explorer import study_of
from treeexplore.analyses.findings import findings

SMALL = {"n_estimators": 60, "num_leaves": 8, "verbose": -1, "n_jobs": 1}


@pytest.fixture(scope="module")
def survey():
    """Rain helps, but harms in bogs. Trees matter only in the north-east. Height has a peak."""
    rng, n = np.random.default_rng(0), 4000
    X = pd.DataFrame(rng.random((n, 6)), columns=["rain", "trees", "height", "lat", "lon", "faint"])
    X["land"] = pd.Categorical(rng.choice(["bog", "field", "heath", "town", "wood"], n))
    y = np.where(X["land"] == "bog", -1, 1.5) * X["rain"]
    y += 8 * (X["lat"] > 0.5) * (X["lon"] > 0.5) * (X["trees"] - 0.5)
    y += np.sin(np.pi * X["height"]) + 0.2 * np.sin(np.pi * X["faint"])
    model = LGBMRegressor(**SMALL | {"n_estimators": 200}).fit(X, y)
    return te.Explorer(model, X.assign(cold=X["lat"] + 0.02 * rng.normal(size=n)))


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
    for row in explorer.find_patterns(["hours"], score="effect", fold=False).itertuples():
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


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("score", ["departure", "reversal"])
def test_scores_equal_brute_force(name, score):
    case, values = case_named(name), [20.0, 35, 42, 50]
    found = case.explorer.find_patterns(
        ["hours"], by=["town"], where=case.where, score=score, grid=values, min_rows=2
    )
    assert (len(found), *found["scale"].unique()) == (4, case.additive)
    rows = np.array([case.at("hours", value, case.additive) for value in values])
    own = (np.searchsorted(values, case.rows["hours"], "right") - 1).clip(min=0)
    for finding in found.itertuples():
        weights = case.weights * (case.rows["town"] == finding.where["town"][0]).to_numpy()
        assert finding.n_rows == case.explorer.dependence("age", where=finding.where).n_rows
        curve, overall = (np.average(rows, axis=1, weights=w)[own] for w in (weights, case.weights))
        curve, overall = (c - np.average(c, axis=0, weights=weights) for c in (curve, overall))
        square = (curve - overall) ** 2 if score == "departure" else -curve * overall
        expected = np.average(square, axis=0, weights=weights).clip(min=0).max()
        assert_exact(finding.score, np.sqrt(expected))


def test_an_additive_model_scores_zero_whatever_its_link(people):
    X, y = people
    stumps = LGBMClassifier(**SMALL | {"num_leaves": 2}).fit(X, y > 1)
    explorer = te.Explorer(stumps, X)
    assert not explorer.find_patterns()["score"].any()
    assert not explorer.find_patterns([("age", "income")], score="reversal")["score"].any()
    assert explorer.find_patterns(output="response")["score"][0] > 0.01  # the sigmoid's bend


def test_a_reversal_beats_a_larger_departure(survey):
    assert survey.find_patterns(["rain", "trees"])["feature"][0] == "trees"
    found = survey.find_patterns(["rain", "trees"], score="reversal")
    assert (found["feature"][0], found["slice"][0]) == ("rain", "land is bog")
    (finding,) = findings(study_of(survey), found.head(1))
    assert finding.sentence.startswith("Where land is bog, the prediction falls with rain, ")
    assert "while on all rows it rises (" in finding.sentence
    assert_exact(finding.curve.values @ finding.support, [0])


def test_a_shape_is_found_and_a_faint_one_never_wins(survey):
    found = survey.find_patterns(like=[0, 1, 0])
    assert found["feature"][0] == "height"
    assert (found["feature"] == "height").sum() == 1  # it is the same on every slice
    best = found.groupby("feature")["score"].max()
    assert best["height"] > 4 * best["faint"] > 0 == best["land"]
    assert "peaks when height is about 0." in findings(study_of(survey), found.head(1))[0].sentence
    falling = survey.find_patterns(["rain", "height"], like=[1, 0])
    assert (falling["feature"][0], falling["slice"][0]) == ("rain", "land is bog")


def test_a_large_rise_is_no_peak_even_if_most_rows_lie_on_the_peaks_rising_side():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"rise": rng.beta(1, 2.5, 3000), "peak": rng.random(3000)})
    y = 20 * np.tanh(4 * X["rise"]) + np.sin(np.pi * X["peak"])
    found = te.Explorer(LGBMRegressor(verbose=-1).fit(X, y), X).find_patterns(like=[0, 1, 0])
    assert found["feature"][0] == "peak"
    assert not found.query("feature == 'rise'")["score"].any()


def test_crossed_regions_and_pairs_of_features(survey):
    halves = dict.fromkeys(["lat", "lon"], (0, 0.5, 1))
    found = survey.find_patterns(by=[("lat", "lon"), "land"], bins=halves)
    assert (found["feature"][0], found["where"][0]) == (
        "trees",
        {"lat": (0.5, 1), "lon": (0.5, 1)},
    )
    assert not any({"lat", "lon"} & set(w) for w in found.query("feature == 'lat'")["where"])
    pairs = survey.find_patterns([("trees", "lat"), ("height", "lat")], grid=8)
    assert (pairs["feature"][0], *pairs["where"][0]) == (("trees", "lat"), "lon")
    assert "when trees is about" in findings(study_of(survey), pairs.head(1))[0].sentence


def test_near_duplicates_fold_and_nothing_is_lost(survey):
    options = {"by": ["lat", "cold", "lon"], "bins": 2}
    found, every = (survey.find_patterns(["trees"], fold=f, **options) for f in (True, False))
    assert (len(found), len(every)) == (4, 6)
    for row in found.itertuples():
        names = {words.split()[0] for words in (row.slice, *row.similar)}
        assert names in ({"lat", "cold"}, {"lon"})
    assert {*found["slice"], *found["similar"].sum()} == set(every["slice"])


@pytest.mark.parametrize("where", [{"lat": (0.5, None)}, {"lon": (0.1, None), "lat": (0.5, None)}])
def test_a_findings_where_selects_its_rows_within_the_search(survey, where):
    found = survey.find_patterns(["trees"], by=["lon"], where=where)
    assert found["n_rows"].sum() == survey.dependence("trees", where=where).n_rows
    for row in found.itertuples():
        assert survey.dependence("trees", where=row.where).n_rows == row.n_rows


@pytest.mark.parametrize("seed", [10, 11, 12])
def test_planted_patterns_are_stable_and_noise_is_not(seed):
    rng, n = np.random.default_rng(seed), 2500
    X = pd.DataFrame(rng.random((n, 5)), columns=list("abcde"))
    planted = 3 * np.sign(X["b"] - 0.5) * (X["a"] - 0.5)

    def search(log_odds):
        y = rng.random(n) < 1 / (1 + np.exp(-log_odds))
        model = LGBMClassifier(**SMALL).fit(X, y)
        refits = te.bootstrap(model, X, y, n=10, seed=seed)
        return te.Explorer(model, X).find_patterns(bins=2, refits=refits)

    found = search(planted + 2 * X["c"] - 1)
    is_planted = np.array([{r.feature, *r.where} == {"a", "b"} for r in found.itertuples()])
    assert is_planted.tolist() == [True] * 4 + [False] * (len(found) - 4)
    assert found["stability"][is_planted].min() >= 0.9
    for noise in (found[~is_planted], search(2 * X["c"] - 1)):
        assert noise["stability"].mean() < 0.15
        assert noise["stability"].max() < 0.8
