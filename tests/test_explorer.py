"""Grids, slices, results and errors of the Explorer."""

import copy
import dataclasses
import pickle
import signal
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBRegressor

import treeexplore as te
from tests.oracle import Opaque, assert_exact, check, per_row, response
from treeexplore import work
from treeexplore.engine import Route, steered


def test_default_grid_has_one_point_on_every_step(regressor, X):
    explorer = te.Explorer(regressor, X)
    cuts = np.unique(explorer.forest.to_frame().query("feature == 'hours'")["threshold"])
    (grid,) = explorer.dependence("hours").grid
    assert np.searchsorted(cuts, grid).tolist() == list(range(len(cuts) + 1))
    assert set(grid) <= set(X["hours"])
    assert explorer.dependence("age").grid[0].dtype == np.int64
    assert explorer.dependence("town").grid[0].tolist() == ["Bath", "Hull", "Leeds", "York"]


def test_default_grid_is_thinned_and_steps_is_not():
    X = np.random.default_rng(0).normal(size=(2000, 1))
    model = DecisionTreeRegressor().fit(X, X[:, 0])
    explorer = te.Explorer(model, X[:50])
    assert 200 < len(explorer.dependence(0).grid[0]) <= 256
    assert len(np.unique(explorer.dependence(0, grid="steps").values)) == model.get_n_leaves()


@pytest.mark.parametrize("grid", [None, "steps", 7])
def test_a_feature_with_gaps_ends_with_a_missing_point(model, X, grid):
    result = te.Explorer(model, X).dependence("income", grid=grid)
    assert np.isnan(result.grid[0]).tolist() == [False] * (len(result.grid[0]) - 1) + [True]
    assert grid != 7 or len(result.grid[0]) == 7
    check(result, model, X)


def test_given_values_are_used_in_their_order(model, X):
    grid = {"age": [60, 20.5, 60], "town": ["York", "Bath", None]}
    result = te.Explorer(model, X).dependence(("town", "age"), grid=grid)
    assert result.grid[1].tolist() == grid["age"]
    assert result.values.shape == (1, 3, 3)
    check(result, model, X)


def test_constant_and_nearly_constant_columns():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"x": rng.normal(size=1000), "same": 4.5, "rare": 0.0, "unused": np.arange(1000) % 9}
    )
    X.loc[:19, "rare"] = np.arange(1.0, 21)
    explorer = te.Explorer(DecisionTreeRegressor(max_depth=1).fit(X, X["x"]), X)
    assert explorer.dependence("same").grid[0].tolist() == [4.5]
    rare = explorer.dependence("rare", grid=10).grid[0]
    assert (len(rare), rare[0], rare[-1]) == (10, 0, 20)
    flat = explorer.dependence("unused")
    assert flat.grid[0].tolist() == [0, 8]
    assert np.ptp(flat.values) == 0


@pytest.mark.parametrize(
    ("where", "query"),
    [
        ({"age": (30, 50)}, "30 <= age <= 50"),
        ({"age": (None, 30), "town": ["York", "Hull"]}, "age <= 30 and town in ['York', 'Hull']"),
        ({"town": "Bath", "age": {20, 21, 22}}, "town == 'Bath' and 20 <= age <= 22"),
        ({"income": [None]}, "income != income"),
        ({"income": (None, None)}, "income == income"),
        ({"joined": ("2020-02-01", "2020-03-01")}, "'2020-02-01' <= joined <= '2020-03-01'"),
        ({"team": "b"}, "team == 'b'"),
    ],
)
def test_slices(model, X, wide, where, query):
    explorer, mask = te.Explorer(model, wide), wide.eval(query)
    for form in (where, mask, mask.to_numpy(), list(mask)):
        check(explorer.dependence("hours", where=form, grid=4), model, X[mask])


def test_integer_weights_equal_repeated_rows(model, X):
    weights = np.arange(len(X)) % 4
    weighted = te.Explorer(model, X.assign(w=weights), sample_weight="w")
    repeated = te.Explorer(model, X.loc[X.index.repeat(weights)])
    for options in ({"grid": 9}, {"spread": True, "where": {"age": (30, 60)}}):
        ours, theirs = (
            e.dependences(["hours", ("age", "town")], **options) for e in (weighted, repeated)
        )
        for key, result in ours.items():
            np.testing.assert_array_equal(result.grid[0], theirs[key].grid[0])
            assert_exact(result.values, theirs[key].values)
            assert_exact(
                result.std if "spread" in options else 0,
                theirs[key].std if "spread" in options else 0,
            )
    assert_exact(weighted.ice("age").mean, repeated.dependence("age").values)
    pd.testing.assert_frame_equal(weighted.interactions(), repeated.interactions(), atol=1e-9)
    ours, theirs = (e.find_patterns(by=["town", "age"], min_rows=1) for e in (weighted, repeated))
    assert_exact(ours["score"], theirs["score"])


@pytest.mark.parametrize("scale", [1e-200, 0.1, 1e200])
def test_the_scale_of_the_weights_changes_no_result(model, people, scale):
    X, y = people[0][:300], model.predict(people[0][300:600])

    def tables(weights):
        ex = te.Explorer(model, X, weights, y=y)
        yield from (ex.importance(), ex.monotonicity(), ex.interactions())
        yield ex.find_patterns(["hours", "age"], min_rows=20).drop(columns="where")
        yield ex.dice("age", by="hours", spread=True).centered().to_frame()
        yield from (
            r.to_frame().drop(columns="weight") for r in (ex.ale("age"), ex.observed("age"))
        )

    weights = np.arange(300) % 4
    for ours, theirs in zip(tables(weights * scale), tables(weights)):
        pd.testing.assert_frame_equal(ours, theirs, rtol=1e-9, atol=1e-9)


def test_a_naive_explorer_says_why(regressor, X):
    fast, naive = te.Explorer(regressor, X), te.Explorer(Opaque(regressor), X)
    assert (fast.reason, repr(fast)) == ("", "Explorer(5 features, shortcircuit)")
    assert "Opaque" in naive.reason
    assert repr(naive) == f"Explorer(5 features, naive: {naive.reason})"


def test_bins_can_choose_labels(regressor, X):
    dice = te.Explorer(regressor, X).dice("age", by=["town", "hours"], bins={"town": ["York"]})
    assert [curve.where["town"] for curve in dice.values()] == [["York"]] * 4


def test_labels_that_a_classifier_does_not_know_are_refused(classifier, X):
    with pytest.raises(te.InputError, match="does not predict"):
        te.Explorer(classifier, X, y=X["age"] > 40)


def test_xgboost_rows_are_exact_relative_to_the_sizes_of_their_terms(people):
    """With targets in the thousands, a score near zero is a difference of large float32 terms."""
    X, y = people[0][["age", "hours", "noise"]], 5000 * (people[1] - 1)
    model = XGBRegressor(n_estimators=200, max_depth=4, random_state=0).fit(X, y)
    leaves = model.get_booster().trees_to_dataframe().query("Feature == 'Leaf'")
    size = leaves.pivot(index="Tree", columns="Node", values="Gain").abs()
    size = size.reindex(columns=range(size.columns.max() + 1)).to_numpy()

    def sizes(rows):
        reached = size[np.arange(200), model.apply(rows).astype(int)]
        return abs(model.intercept_) + reached.sum(axis=1, keepdims=True)

    ice = te.Explorer(model, X).ice("hours", grid=20)
    expected = per_row(lambda rows: response(model, rows), X, ["hours"], ice.grid)
    error = np.abs(ice.values - expected)
    assert (error <= 1e-5 * per_row(sizes, X, ["hours"], ice.grid).clip(min=1)).all()
    assert (error > 1e-5 * np.abs(expected).clip(min=1)).any()  # so the score itself would not do


def test_n_jobs_limits_the_threads_and_changes_no_bit(classifier, X):
    X, seen = pd.concat([X] * 8), set()

    def loss(y, predicted):
        seen.add(threading.get_ident())
        return np.abs(y - predicted)

    y = np.resize(["low", "high"], len(X))
    one = te.Explorer(classifier, X, y=y, n_jobs=1).importance(loss=loss)
    assert seen == {threading.get_ident()}
    assert one.equals(te.Explorer(classifier, X, y=y, n_jobs=3).importance(loss=loss))


@pytest.mark.parametrize("feature", ["hours", "town"])
def test_ice(model, X, feature):
    explorer, inside = te.Explorer(model, X), X["age"] > 60
    ice = explorer.ice(feature, where=inside, grid=6)
    expected = per_row(lambda rows: response(model, rows), X[inside], [feature], ice.grid)
    assert_exact(ice.values, expected)
    assert ice.rows.tolist() == np.flatnonzero(inside).tolist()
    centered = explorer.ice(feature, where=inside, grid=6, centered=True)
    assert_exact(centered.values, expected - expected[:, :, :1])
    assert len(ice.to_frame()) == ice.values.size


@pytest.mark.parametrize(
    "options",
    [
        {"by": "town"},
        {"by": "income", "bins": 3},
        {"by": "age", "bins": [20, 40, 60], "where": {"age": (30, None)}},
        {"by": ["town", "joined"], "bins": {"joined": 2}, "spread": True},
    ],
)
@pytest.mark.parametrize("route", [Route.COUNTING, Route.SCORING])
def test_each_group_of_a_dice_equals_its_own_slice(model, X, wide, options, route):
    explorer = te.Explorer(model, wide)
    with steered([route]):
        dice = explorer.dice("hours", grid=4, **options)
    expected_rows = len(X) if "where" not in options else X["age"].between(30, 60).sum()
    assert sum(curve.n_rows for curve in dice.values()) == expected_rows
    for curve in dice.values():
        check(curve, model, X.iloc[explorer.ice("hours", where=curve.where, grid=1).rows])
        if curve.std is not None:
            assert_exact(
                curve.std, explorer.dependence("hours", where=curve.where, grid=4, spread=True).std
            )
    assert set(dice.to_frame()["group"]) == set(dice)


def test_gaps_go_down_both_branches_on_request():
    X = pd.DataFrame({"a": [0.0] * 30 + [1.0] * 10, "b": np.arange(40.0)})
    model = GradientBoostingRegressor(n_estimators=1, learning_rate=1, max_depth=1, random_state=0)
    model.fit(X.assign(b=0), 8 * X["a"])
    with pytest.raises(te.InputError, match=r"'a'.*missing=\"weighted\""):
        te.Explorer(model, X.assign(a=np.nan))
    explorer = te.Explorer(model, X.assign(a=np.nan), missing="weighted")
    assert_exact(explorer.dependence("b").values, [[2.0, 2.0]])  # a quarter of the way to 8
    assert_exact(explorer.dependence("a", grid={"a": [0, 1, np.nan]}).values, [[0, 8, 2]])


def test_a_band_across_refits(people):
    X, y = people
    models = te.bootstrap(LGBMRegressor(n_estimators=5, verbose=-1, n_jobs=1), X, y, n=5)
    band = te.dependence_band(models, X, "age", grid=5, level=1)
    for model, curve in zip(models, band.curves):
        assert_exact(
            curve,
            per_row(lambda rows, m=model: response(m, rows), X, ["age"], band.grid).mean(axis=1),
        )
    assert_exact(band.high, band.curves.max(axis=0))
    assert (band.low < band.high).all()
    assert list(band.to_frame()) == ["output", "age", "value", "low", "high"]


def test_results_are_immutable_and_tabulate(classifier, X):
    result = te.Explorer(classifier, X).dependence(("age", "town"), grid=3, spread=True)
    assert (result.outputs, result.method, result.values.dtype) == (("low",), "shortcircuit", float)
    assert (
        repr(result) == "Dependence('age' x 'town', 3 x 3 points, 900 rows, response, shortcircuit)"
    )
    for array in (result.values, result.std, *result.grid, te.read_model(classifier).threshold):
        with pytest.raises(ValueError, match="read-only"):
            array[...] = 0
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.n_rows = 1
    row = result.to_frame().iloc[5]
    assert row.tolist() == [
        "low",
        result.grid[0][1],
        result.grid[1][2],
        result.values[0, 1, 2],
        result.std[0, 1, 2],
    ]
    assert_exact(pickle.loads(pickle.dumps(result)).values, result.values)


def test_a_feature_named_like_a_result_column_keeps_its_own():
    X = pd.DataFrame({"value": np.arange(9.0)})
    frame = (
        te.Explorer(DecisionTreeRegressor().fit(X, -X["value"]), X).dependence("value").to_frame()
    )
    assert_exact(frame["value_feature"], -frame["value"])


BAD_CALLS = {
    "not fitted": lambda m, X: te.Explorer(RandomForestRegressor(), X),
    "XGBRegressor is not fitted": lambda m, X: te.Explorer(XGBRegressor(), X),
    "LGBMRegressor is not fitted": lambda m, X: te.Explorer(LGBMRegressor(), X),
    "Cannot read a dict": lambda m, X: te.Explorer({}, X),
    "X must be a": lambda m, X: te.Explorer(m, "data.csv"),
    "lacks.*'age'.*'Age'": lambda m, X: te.Explorer(m, X.rename(columns={"age": "Age"})),
    "'hours'.*'forty'": lambda m, X: te.Explorer(
        m, X.assign(hours=X["hours"].astype(object).mask(X.index == 5, "forty"))
    ),
    "more than one column": lambda m, X: te.Explorer(m, pd.concat([X, X["age"]], axis=1)),
    "no rows": lambda m, X: te.Explorer(m, X[:0]),
    "has 2 columns": lambda m, X: te.Explorer(m, np.zeros((3, 2))),
    "not negative": lambda m, X: te.Explorer(m, X, -np.ones(len(X))),
    "Did you mean 'hours'": lambda m, X: te.Explorer(m, X).dependence("huors"),
    "distinct features": lambda m, X: te.Explorer(m, X).dependence(("age", "age")),
    "slice is empty": lambda m, X: te.Explorer(m, X).dependence("age", where={"age": (90, 99)}),
    "is empty: no row": lambda m, X: te.Explorer(m, X).ice("age", where=X["age"] > 99),
    "Did you mean 'York'": lambda m, X: te.Explorer(m, X).dependence(
        "age", where={"town": ["Bath", "Yrok"]}
    ),
    "use a list": lambda m, X: te.Explorer(m, X).dependence(
        "age", where={"town": ("Bath", "York")}
    ),
    "must be boolean": lambda m, X: te.Explorer(m, X).dependence("age", where=np.arange(len(X))),
    "another order": lambda m, X: te.Explorer(m, X).dependence("age", where=(X["age"] > 30)[::-1]),
    "no column 'agee'": lambda m, X: te.Explorer(m, X).dependence("age", where={"agee": 3}),
    "no column 'Age'.*'age'": lambda m, X: te.Explorer(m, X).dice(
        "hours", by="age", bins={"Age": 3}
    ),
    "bins names the column 'noise'": lambda m, X: te.Explorer(m, X).find_patterns(
        by=["age"], bins={"noise": 3}
    ),
    "no value 'Yrok'": lambda m, X: te.Explorer(m, X).dice("age", by="town", bins=["Bath", "Yrok"]),
    "no value 'Hul'": lambda m, X: te.Explorer(m, X).find_patterns(bins={"town": ["Bath", "Hul"]}),
    "no column 'agge'": lambda m, X: te.Explorer(m, X, y=X["age"]).observed(
        "age", bins={"agge": 3}
    ),
    "Pass y=": lambda m, X: te.Explorer(m, X).observed("age"),
    "loss needs": lambda m, X: te.Explorer(m, X).importance(loss="poisson"),
    "one number for each prediction": lambda m, X: te.Explorer(m, X, y="age").importance(
        loss=lambda y, p: np.mean(y - p)
    ),
    "y has missing": lambda m, X: te.Explorer(m, X, y="income"),
    "y must hold numbers": lambda m, X: te.Explorer(m, X, y="town"),
    "have no order": lambda m, X: te.Explorer(m, X).ale("town"),
    "between the edges": lambda m, X: te.Explorer(m, X).ale("age", grid=[100, 200]),
    "no position 900": lambda m, X: te.Explorer(m, X).ice("age", rows=[900]),
    "For a mask": lambda m, X: te.Explorer(m, X).ice("age", rows=X["age"] > 30),
    "not all equal": lambda m, X: te.Explorer(m, X).find_patterns(like=[1, 1]),
    "list of fitted": lambda m, X: te.Explorer(m, X).find_patterns(refits=m),
    "already centred": lambda m, X: te.Explorer(m, X).dependence("age").centered().relative(40),
    "Did you mean 'Bath'": lambda m, X: te.Explorer(m, X).dependence("town").relative("Bth"),
    "n_jobs": lambda m, X: te.Explorer(m, X, n_jobs=0),
    "top must": lambda m, X: te.Explorer(m, X).plot(top=0),
    "positive number": lambda m, X: te.Explorer(m, X).dependence("age", grid=0),
    "or a dict": lambda m, X: te.Explorer(m, X).dependence("age", grid=2.5),
    "the text 'x'": lambda m, X: te.Explorer(m, X).dependence("age", grid={"age": ["x"]}),
    "'response', 'raw'": lambda m, X: te.Explorer(m, X).dependence("age", output="margin"),
    "1,000,000,000 values.*Reduce the grid": lambda m, X: te.Explorer(m, X).dependence(
        ("age", "hours", "noise"), grid=dict.fromkeys(["age", "hours", "noise"], range(1000))
    ),
    "900,000,000 values.*rows": lambda m, X: te.Explorer(m, X).ice(
        "age", grid={"age": np.arange(10**6)}
    ),
}


@pytest.mark.parametrize("message", BAD_CALLS)
def test_bad_input_names_its_cause_and_changes_nothing(regressor, X, message):
    before, text = copy.deepcopy(X), regressor.booster_.model_to_string()
    with pytest.raises(te.TreeExploreError, match=message) as caught:
        BAD_CALLS[message](regressor, X)
    assert isinstance(caught.value, ValueError | TypeError)
    pd.testing.assert_frame_equal(X, before)
    assert regressor.booster_.model_to_string() == text


def test_an_interrupt_stops_the_threads_and_leaves_the_explorer_usable(classifier, X, request):
    # A process that a shell starts in the background ignores the signal.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    explorer, threads = te.Explorer(classifier, pd.concat([X] * 40)), threading.active_count()
    reports = []

    def interrupt(fraction):
        reports.append(fraction)
        signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt), work.supervised(interrupt, threading.Event()):
        explorer.dependences()
    assert sum(reports) < 0.5
    assert threading.active_count() == threads
    assert_exact(
        explorer.dependence("town").values, te.Explorer(classifier, X).dependence("town").values
    )


def test_only_long_work_shows_a_bar(monkeypatch, capsys, classifier, X):
    explorer, reports = te.Explorer(classifier, X), []
    explorer.dependences()
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(work, "BAR_DELAY_SECONDS", 0)
    explorer.dependences()
    assert "Dependence" in capsys.readouterr().err
    for job in (explorer.dependences, explorer.interactions, explorer.find_patterns):
        with work.supervised(reports.append, threading.Event()):
            job()
    assert sum(reports) == pytest.approx(3)


def test_the_api_loads_no_model_library_and_no_widgets():
    code = "import sys, treeexplore as te; te.Explorer, te.Accumulator; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"sklearn", "xgboost", "lightgbm", "ipywidgets", "matplotlib", "dask"} & set(loaded)
