"""Objectives, wrappers and pipelines beyond the zoo, and the self-check."""

import dataclasses
import warnings

import numpy as np
import pandas as pd
import pytest
import xgboost
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import compose, ensemble, impute, tree
from sklearn import preprocessing as prep
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import treeexplore as te
from tests.oracle import assert_exact, check, response
from treeexplore.adapters.lightgbm_models import LightGBMAdapter
from treeexplore.model.forest import node_table_of
from treeexplore.model.steps import Steps

XGB = {"n_estimators": 4, "n_jobs": 1}
LGB = {**XGB, "verbose": -1}
CAT = {"iterations": 4, "verbose": False, "allow_writing_files": False, "thread_count": 1}
FOREST = {"n_estimators": 3, "max_depth": 5, "random_state": 0}
NUMERIC = ["age", "hours", "noise"]


def check_model(model, X, method="shortcircuit", grid=5):
    explorer = te.Explorer(model, X)
    assert explorer.method == method
    for result in explorer.dependences(grid=grid).values():
        check(result, model, X)
    if method == "shortcircuit":
        assert_exact(explorer.forest.predict(X), response(model, X), model)
    return explorer


def targets(y, kind):
    return {
        "positive": np.exp(y / 3),
        "unit": y.rank(pct=True),
        "two": (y > 1) * 1,
        "three": np.digitize(y, [0.5, 1.5]),
    }[kind]


XGB_OBJECTIVES = ["squaredlogerror", "pseudohubererror", "absoluteerror", "gamma", "tweedie"]
LGB_OBJECTIVES = [
    "regression_l1",
    "huber",
    "fair",
    "quantile",
    "mape",
    "poisson",
    "gamma",
    "tweedie",
]
ESTIMATORS = [
    *(
        (xgboost.XGBRegressor(objective=f"reg:{name}", **XGB), "positive")
        for name in XGB_OBJECTIVES
    ),
    (xgboost.XGBRegressor(objective="reg:logistic", **XGB), "unit"),
    (xgboost.XGBRegressor(objective="survival:cox", **XGB), "positive"),
    (xgboost.XGBClassifier(objective="binary:hinge", **XGB), "two"),
    (xgboost.XGBClassifier(objective="multi:softmax", **XGB), "three"),
    (xgboost.XGBRFClassifier(**XGB), "three"),
    *((LGBMRegressor(objective=name, **LGB), "positive") for name in LGB_OBJECTIVES),
    (LGBMRegressor(objective="cross_entropy", **LGB), "unit"),
    (LGBMRegressor(objective="cross_entropy_lambda", **LGB), "unit"),
    (LGBMClassifier(objective="multiclassova", sigmoid=1 / 3, **LGB), "three"),
    (LGBMClassifier(boosting_type="rf", subsample=0.7, subsample_freq=1, **LGB), "two"),
    (CatBoostRegressor(loss_function="Poisson", **CAT), "positive"),
    (CatBoostClassifier(**CAT), "two"),
    (
        CatBoostClassifier(loss_function="MultiClassOneVsAll", grow_policy="Lossguide", **CAT),
        "three",
    ),
    (tree.DecisionTreeClassifier(), "two"),
    (ensemble.RandomForestRegressor(monotonic_cst=[1, 0, 0], **FOREST), "positive"),
    (ensemble.ExtraTreesClassifier(**FOREST), "three"),
    (ensemble.GradientBoostingClassifier(**FOREST), "two"),
    (ensemble.GradientBoostingRegressor(init="zero", **FOREST), "positive"),
    (ensemble.HistGradientBoostingClassifier(max_iter=4), "two"),
    (ensemble.HistGradientBoostingRegressor(max_iter=4, loss="gamma"), "positive"),
    (
        ensemble.BaggingClassifier(n_estimators=3, max_samples=5, max_features=2, random_state=0),
        "three",
    ),
    (
        ensemble.VotingClassifier(
            [
                ("a", tree.DecisionTreeClassifier()),
                ("b", ensemble.RandomForestClassifier(**FOREST)),
            ],
            voting="soft",
        ),
        "two",
    ),
    (
        ensemble.VotingRegressor(
            [("a", LGBMRegressor(**LGB)), ("b", xgboost.XGBRegressor(**XGB))], weights=[1, 2]
        ),
        "unit",
    ),
    (GridSearchCV(LGBMClassifier(**LGB), {"num_leaves": [3, 6]}, cv=2), "two"),
]
if "algorithm" not in ensemble.AdaBoostClassifier().get_params():
    ESTIMATORS.append((ensemble.AdaBoostClassifier(n_estimators=4), "two"))
if tuple(map(int, xgboost.__version__.split(".")[:2])) >= (3, 3):
    ESTIMATORS.append(
        (
            xgboost.XGBRegressor(
                objective="reg:expectileerror", expectile_alpha=[0.2, 0.5, 0.8], **XGB
            ),
            "positive",
        )
    )


@pytest.mark.parametrize(
    ("estimator", "kind"), ESTIMATORS, ids=lambda x: x if isinstance(x, str) else type(x).__name__
)
def test_estimators(people, estimator, kind):
    X = people[0][NUMERIC]
    check_model(estimator.fit(X, targets(people[1], kind)), X)


def test_several_classification_targets(people):
    X, y = (
        people[0][NUMERIC],
        np.column_stack([targets(people[1], kind) for kind in ("two", "three")]),
    )
    model = ensemble.RandomForestClassifier(**FOREST).fit(X, y)
    forest = te.Explorer(model, X).forest
    assert forest.outputs == ("0=1", "1=0", "1=1", "1=2")
    assert_exact(forest.predict(X), np.hstack(model.predict_proba(X))[:, 1:])


def columns(numeric, categorical=None):
    categorical = categorical or prep.OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    steps = [
        (
            "n",
            make_pipeline(impute.SimpleImputer(add_indicator=True), numeric),
            ["income", "hours"],
        ),
        ("c", categorical, ["town"]),
    ]
    return compose.ColumnTransformer(steps, remainder="passthrough", sparse_threshold=0)


STEPS = {
    "scaler": lambda: columns(prep.StandardScaler(), prep.OneHotEncoder(drop="first")),
    "power": lambda: columns(prep.PowerTransformer(), prep.OrdinalEncoder()),
    "quantile": lambda: columns(prep.QuantileTransformer(n_quantiles=50), prep.TargetEncoder()),
    "log": lambda: columns(prep.FunctionTransformer(np.log1p)),
    "sine": lambda: columns(prep.FunctionTransformer(np.sin)),
    "decreasing": lambda: columns(prep.FunctionTransformer(np.negative)),
    "bins": lambda: columns(prep.KBinsDiscretizer(4, encode="onehot-dense", strategy="uniform")),
    "splines": lambda: columns(prep.SplineTransformer()),
    "selected": lambda: make_pipeline(columns(prep.MinMaxScaler()), SelectKBest(f_regression, k=5)),
    "dropped": lambda: compose.make_column_transformer(
        (prep.FunctionTransformer(lambda x: x**2), ["hours"])
    ),
}


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("name", STEPS)
def test_per_column_steps_stay_on_the_shortcircuit_path(people, name, dtype):
    """XGBoost's thresholds are values of the data, so any inexact inverse would show."""
    X = people[0].astype({"income": dtype, "hours": dtype, "town": object})
    model = make_pipeline(STEPS[name](), xgboost.XGBRegressor(**XGB)).fit(X, people[1])
    explorer = check_model(model, X)
    assert explorer.features == list(X)
    check(explorer.dependence(("town", "hours"), grid=3), model, X)
    check(explorer.dependence("hours"), model, X)
    assert_exact(te.read_model(model).predict(X), response(model, X), model)


def test_a_pipeline_shows_raw_units_and_whole_categories(people):
    X, y = people
    scaled, plain = (
        make_pipeline(columns(step), tree.DecisionTreeRegressor(max_depth=4, random_state=0)).fit(
            X, y
        )
        for step in (prep.StandardScaler(), "passthrough")
    )
    ours, theirs = (te.read_model(model).to_frame() for model in (scaled, plain))
    np.testing.assert_allclose(ours["threshold"], theirs["threshold"], rtol=1e-5)
    assert set(te.trace_plot(scaled).columns) <= {*X, "missingindicator_income"}
    assert all(len(labels) == 3 for labels in ours.query("feature == 'town'")["left_labels"])


def test_a_wide_pipeline_is_run_no_more_often_than_a_narrow_one(monkeypatch):
    runs, table = [], Steps.table
    monkeypatch.setattr(Steps, "table", lambda *given: runs.append(1) or table(*given))

    def count_runs(width):
        X = np.random.default_rng(0).normal(size=(300, width))
        final = ensemble.GradientBoostingRegressor(n_estimators=30, max_features=1, random_state=0)
        model = make_pipeline(prep.StandardScaler(), final).fit(X, X.sum(axis=1))
        runs.clear()
        results = te.Explorer(model, X).dependences(grid=3, spread=True)
        check(results[width - 1], model, X)
        return len(runs)

    assert count_runs(60) <= count_runs(3) + 2


def test_one_step_that_rejects_probes_does_not_speak_for_the_other_columns():
    X = pd.DataFrame(np.random.default_rng(0).uniform(1, 9, (300, 12))).add_prefix("x")
    step = compose.make_column_transformer(
        (prep.PowerTransformer("box-cox"), ["x3"]),
        (prep.SplineTransformer(), ["x10"]),
        remainder=prep.StandardScaler(),
    )
    model = make_pipeline(step, xgboost.XGBRegressor(**XGB)).fit(X, X.sum(axis=1))
    forest = node_table_of(check_model(model, X).forest)
    assert [f.name for f in forest.features if not f.accepts_missing] == ["x10"]
    assert np.isfinite(forest.threshold[(forest.feature >= 0) & (forest.feature != 10)]).all()


def test_a_float64_grid_leaves_other_features_steps_in_float32():
    X = pd.DataFrame(np.random.default_rng(0).normal(3, 7, (400, 2)), dtype="f4").add_prefix("x")
    model = make_pipeline(prep.StandardScaler(), xgboost.XGBRegressor(**XGB)).fit(X, X.sum(axis=1))
    grid = {"x0": [0.1, 0.7], "x1": np.sort(X["x1"])}
    check(te.Explorer(model, X).dependences(grid=grid)["x1"], model, X)


def test_categories_passed_through_to_a_booster(people):
    X, y = people
    step = compose.make_column_transformer(
        (prep.StandardScaler(), ["age"]), remainder="passthrough"
    )
    model = make_pipeline(step.set_output(transform="pandas"), LGBMRegressor(**LGB)).fit(X, y)
    check_model(model, X)


def test_a_label_that_the_pipeline_rejects_is_named(people):
    X, y = people
    model = make_pipeline(STEPS["scaler"](), LGBMRegressor(**LGB)).fit(X, y)
    with pytest.raises(te.InputError, match="'Ely'"):
        te.Explorer(model, X.assign(town="Ely"))


@pytest.mark.parametrize(
    "misread",
    [
        lambda f: {"threshold": np.nextafter(f.threshold, -np.inf)},  # < for <=
        lambda f: {"intercept": f.intercept + 1e-7},
    ],
)
def test_the_self_check_catches_a_misread_model(monkeypatch, model, X, misread):
    forest = node_table_of(te.read_model(model))
    monkeypatch.setattr(
        LightGBMAdapter, "forest", lambda *_: dataclasses.replace(forest, **misread(forest))
    )
    with pytest.raises(te.ModelError, match=r"disagree.*lightgbm \d+\.\d+.*row \d+ of X"):
        te.Explorer(model, X.fillna({"income": 1}))


def test_misread_gaps_matter_only_where_they_are_reached(monkeypatch, model, X):
    forest = node_table_of(te.read_model(model))
    misread = dataclasses.replace(forest, missing_left=~forest.missing_left)
    monkeypatch.setattr(LightGBMAdapter, "forest", lambda *_: misread)
    with pytest.raises(te.ModelError, match="disagree"):
        te.Explorer(model, X)
    X = X.fillna({"income": 1})
    explorer = te.Explorer(model, X)
    check(explorer.dependence("age"), model, X)
    with pytest.raises(te.InputError, match="missing values"):
        explorer.dependence("income", grid={"income": [np.nan]})


def test_the_self_check_allows_for_float32_sums_that_cancel():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(500, 3)))
    model = xgboost.XGBRegressor(n_estimators=300, n_jobs=1).fit(X, 1e6 * X[0])
    with warnings.catch_warnings(action="error"):
        assert te.Explorer(model, X).method == "shortcircuit"


@pytest.mark.parametrize("unknown", ["error", "ignore"])
def test_a_column_that_is_both_encoded_and_scaled(people, unknown):
    X = people[0][["age"]] // 10
    steps = compose.make_column_transformer(
        (prep.OneHotEncoder(handle_unknown=unknown), ["age"]), (prep.StandardScaler(), ["age"])
    )
    model = make_pipeline(steps, tree.DecisionTreeRegressor(random_state=0)).fit(X, people[1])
    result = check_model(model, X, grid=None).dependence("age")
    assert set(result.grid[0]) >= set(X["age"])
