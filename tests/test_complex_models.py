"""Functions after the sums, splits on several columns and linear leaves, against brute force."""

import pickle
from functools import cache, partial

import dask.dataframe as dd
import lightgbm
import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor
from imblearn.ensemble import BalancedBaggingClassifier, EasyEnsembleClassifier
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble
from sklearn import preprocessing as prep
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBClassifier, XGBRegressor

import treeexplore as te
from tests.data import people
from tests.oracle import Opaque, assert_exact, brute_force, check, per_row, response
from treeexplore.model.forest import node_table_of

XGB = {"n_estimators": 5, "max_depth": 3, "n_jobs": 1, "enable_categorical": True}
LGB = {"n_estimators": 5, "num_leaves": 8, "n_jobs": 1, "verbose": -1}
CAT = {"iterations": 220, "depth": 4, "verbose": 0, "allow_writing_files": False, "thread_count": 1}
FOREST = {"n_estimators": 3, "max_depth": 4, "random_state": 0}

PEOPLE, Y = people(500)
NUMBERS = PEOPLE[["age", "hours", "noise"]]
GAPS = PEOPLE.drop(columns="town")
TEXT = PEOPLE.astype({"town": object}).assign(
    shop=np.arange(500) % 7, sex=np.where(np.arange(500) % 3, "f", "m")
)
CATS = {"cat_features": ["town", "shop", "sex"], **CAT}
MIXED_Y = (
    Y + (TEXT["shop"] % 2) * (TEXT["town"] < "K") * 2 + (TEXT["sex"] == "m") * TEXT["shop"] / 3
)
TWO, THREE, POSITIVE = Y > 1, np.digitize(Y, [0.5, 1.5]), np.exp(Y / 3)


def ratios(rows):
    return rows.assign(pace=rows["hours"] / rows["age"], spare=rows["income"] - rows["age"])


def with_ratios(final):
    return make_pipeline(prep.FunctionTransformer(ratios), final)


def voters(kind):
    if kind == "Regressor":
        return [
            ("a", LGBMRegressor(objective="poisson", **LGB)),
            ("b", with_ratios(LGBMRegressor(**LGB))),
        ]
    return [("a", ensemble.RandomForestClassifier(**FOREST)), ("b", LGBMClassifier(**LGB))]


def calibrated(model, **options):
    return CalibratedClassifierCV(model, cv=2, **options)


def logged(model):
    return TransformedTargetRegressor(model, func=np.log, inverse_func=np.exp)


MODELS = {
    "log target": (logged(LGBMRegressor(**LGB)), PEOPLE, POSITIVE),
    "quantile target": (
        TransformedTargetRegressor(
            LGBMRegressor(**LGB), transformer=prep.QuantileTransformer(n_quantiles=20)
        ),
        PEOPLE,
        Y,
    ),
    "sigmoid calibration": (calibrated(XGBClassifier(**XGB)), PEOPLE, TWO),
    "isotonic, three classes": (
        calibrated(LGBMClassifier(**LGB), method="isotonic"),
        PEOPLE,
        THREE,
    ),
    "one calibration": (
        calibrated(ensemble.HistGradientBoostingClassifier(max_iter=4), ensemble=False),
        GAPS,
        TWO,
    ),
    "calibration after steps": (with_ratios(calibrated(LGBMClassifier(**LGB))), PEOPLE, TWO),
    "one against the rest": (OneVsRestClassifier(LGBMClassifier(**LGB)), PEOPLE, THREE),
    "two labels": (OneVsRestClassifier(LGBMClassifier(**LGB)), PEOPLE, np.c_[TWO, Y > 2] * 1),
    "two targets": (MultiOutputRegressor(LGBMRegressor(**LGB)), PEOPLE, np.c_[Y, POSITIVE]),
    "fixed threshold": (
        FixedThresholdClassifier(LGBMClassifier(**LGB), threshold=0.3),
        PEOPLE,
        TWO,
    ),
    "tuned threshold": (TunedThresholdClassifierCV(LGBMClassifier(**LGB), cv=2), PEOPLE, TWO),
    "soft voting": (
        ensemble.VotingClassifier(voters("Classifier"), voting="soft", weights=[1, 3]),
        GAPS,
        THREE,
    ),
    "voting with a link": (ensemble.VotingRegressor(voters("Regressor")), PEOPLE, POSITIVE),
    "stacked classes": (ensemble.StackingClassifier(voters("Classifier"), cv=2), GAPS, THREE),
    "stacked": (ensemble.StackingRegressor(voters("Regressor"), cv=2), PEOPLE, POSITIVE),
    "median": (ensemble.AdaBoostRegressor(n_estimators=5, random_state=0), NUMBERS, Y),
    "balanced bags": (BalancedBaggingClassifier(n_estimators=3, random_state=0), NUMBERS, TWO),
    "bags of boosters": (EasyEnsembleClassifier(n_estimators=2, random_state=0), NUMBERS, TWO),
    "bags of pipelines": (
        ensemble.BaggingRegressor(
            make_pipeline(prep.StandardScaler(), LGBMRegressor(**LGB)),
            2,
            max_features=2,
            random_state=0,
        ),
        NUMBERS,
        Y,
    ),
    "ratios": (with_ratios(LGBMRegressor(**LGB)), PEOPLE, Y + PEOPLE["hours"] / PEOPLE["age"]),
    "PCA": (
        make_pipeline(
            make_column_transformer(
                (PCA(2), ["age", "hours"]),
                (prep.OneHotEncoder(), ["town"]),
                remainder="passthrough",
            ),
            LGBMClassifier(**LGB),
        ),
        PEOPLE,
        THREE,
    ),
    "neighbours": (make_pipeline(KNNImputer(), ensemble.RandomForestRegressor(**FOREST)), GAPS, Y),
    "statistics": (CatBoostRegressor(**CATS), TEXT, MIXED_Y),
    "statistics, classes": (CatBoostClassifier(**CATS), TEXT, np.digitize(MIXED_Y, [1.5, 3])),
    "statistics, depthwise": (
        CatBoostClassifier(**CATS, grow_policy="Depthwise"),
        TEXT,
        MIXED_Y > 2,
    ),
    "statistics after steps": (
        make_pipeline(
            make_column_transformer(
                (SimpleImputer(), ["income", "hours"]),
                remainder="passthrough",
                verbose_feature_names_out=False,
            ).set_output(transform="pandas"),
            CatBoostClassifier(**CATS),
        ),
        TEXT,
        MIXED_Y > 2,
    ),
    "statistics after ratios": (with_ratios(CatBoostRegressor(**CATS)), TEXT, MIXED_Y),
    "linear leaves": (LGBMRegressor(linear_tree=True, **LGB), PEOPLE, Y),
    "linear, classes": (LGBMClassifier(linear_tree=True, **LGB), PEOPLE, THREE),
    "linear after steps": (
        make_pipeline(
            make_column_transformer(
                (prep.OneHotEncoder(), ["town"]), remainder=prep.StandardScaler()
            ),
            LGBMRegressor(linear_tree=True, **LGB),
        ),
        PEOPLE,
        Y,
    ),
}


def response_of(regressor, rows):
    return regressor.predict(rows)[:, None]


@cache
def fitted(name):
    model, X, y = MODELS[name]
    return model.fit(X, y), X


@pytest.mark.parametrize("name", MODELS)
def test_curves_on_the_engine(name):
    model, X = fitted(name)
    weights, inside = np.arange(len(X)) % 4 / 3, X["age"] > 30
    explorer = te.Explorer(model, X, weights)
    assert explorer.method == "shortcircuit"
    wanted = [*X, (X.columns[-1], "age"), ("hours", X.columns[2])]
    for result in explorer.dependences(wanted, grid=4, where=inside).values():
        check(result, model, X[inside], weights[inside])
    few = np.arange(len(X)) < 30
    ice = explorer.ice("hours", grid=6, where=few)
    each = per_row(lambda rows: response(model, rows), X[few], ["hours"], ice.grid)
    assert_exact(ice.values, each, model)


@pytest.mark.parametrize("name", ["sigmoid calibration", "ratios", "statistics", "linear leaves"])
def test_every_analysis_agrees_with_the_naive_path(name):
    model, X = fitted(name)
    X, y = X[:120], (TWO if name == "sigmoid calibration" else Y)[:120]
    ours, theirs = te.Explorer(model, X, y=y), te.Explorer(Opaque(model), X, y=y)
    spread_out = te.Explorer(model, dd.from_pandas(X, npartitions=3), y=y)
    grid = {"age": [20, 30, 45, 79]}
    for ask in (
        lambda e: e.dice("age", by="town", grid=grid, spread=True).to_frame(),
        lambda e: e.ale("age", grid=grid).to_frame(),
        lambda e: e.importance(["age", "town"])[["effect", "loss_increase"]],
    ):
        for explorer in (ours, spread_out):
            pd.testing.assert_frame_equal(ask(explorer), ask(theirs), atol=1e-5, rtol=1e-5)
    assert len(ours.interactions(["age", "hours", "town"])) == 3
    assert len(ours.find_patterns(["hours"], by=["town"], min_rows=5)) == 4


@pytest.mark.parametrize("name", ["log target", "sigmoid calibration", "statistics", "ratios"])
def test_the_default_grid(name):
    model, X = fitted(name)
    check(te.Explorer(model, X[:40]).dependence("age"), model, X[:40])


@pytest.mark.parametrize("name", ["log target", "ratios", "statistics", "linear leaves", "median"])
def test_interactions(name):
    model, X = fitted(name)
    X, features = X[:40], ["age", "hours", X.columns[-1], X.columns[-2]][: len(X.columns)]
    additive = model.regressor_ if name == "log target" else model

    def at_own_values(*names):
        own = (
            X.assign(**{n: X[n].iloc[[i] * 40].set_axis(X.index) for n in names}) for i in range(40)
        )
        return additive.predict(pd.concat(own)).reshape(40, 40).mean(axis=1)

    for a, b, h, _ in te.Explorer(model, X).interactions(features).to_numpy():
        assert_exact(h, np.std(at_own_values(a, b) - at_own_values(a) - at_own_values(b)))


def test_raw_is_the_trees_own_score_or_an_error():
    model, X = fitted("log target")
    result = te.Explorer(model, X).dependence("age", output="raw")
    assert_exact(
        result.values, brute_force(lambda r: model.regressor_.predict(r)[:, None], X, result)
    )
    model, X = fitted("one against the rest")
    result = te.Explorer(model, X).dependence("age", grid=4, output="raw")

    def scores(rows):
        return np.column_stack([one.predict(rows, raw_score=True) for one in model.estimators_])

    assert_exact(result.values, brute_force(scores, X, result))
    for name in ("sigmoid calibration", "soft voting", "stacked", "median", "voting with a link"):
        with pytest.raises(te.InputError, match="no single additive score"):
            te.Explorer(*fitted(name)).dependence("age", grid=2, output="raw")


@pytest.mark.parametrize("name", ["ratios", "linear leaves", "log target"])
def test_offsets(name):
    model, X = fitted(name)
    offset = X["noise"].to_numpy() / 3
    result = te.Explorer(model, X, offset=offset).dependence("age", grid=4)
    join = (lambda p: p * np.exp(offset)) if name == "log target" else (lambda p: p + offset)
    assert_exact(result.values, brute_force(lambda r: join(model.predict(r))[:, None], X, result))


def test_an_offset_on_the_naive_path():
    X, offset = NUMBERS, np.log(NUMBERS["hours"])
    model = XGBRegressor(booster="gblinear", objective="count:poisson", n_estimators=3)
    model.fit(X, POSITIVE, base_margin=offset)
    result = te.Explorer(model, X, offset=offset).dependence("age", grid=3)
    expected = brute_force(lambda r: model.predict(r, base_margin=offset)[:, None], X, result)
    assert result.method == "naive"
    assert_exact(result.values, expected, model)


def test_labels_that_catboost_has_not_seen():
    model, X = fitted("statistics")
    assert node_table_of(te.read_model(model)).mixed
    X = X.assign(town=X["town"].replace("Hull", "Ely"), shop=X["shop"] + 3)
    for result in te.Explorer(model, X).dependences(["town", "shop", "sex"]).values():
        check(result, model, X)


def test_only_the_features_of_a_ratio_are_mixed():
    forest = node_table_of(te.Explorer(*fitted("ratios")).forest)
    names = [feature.name for feature in forest.features]
    sources = {mixed.name: {names[f] for f in mixed.sources} for mixed in forest.mixed}
    assert sources["pace"] == {"hours", "age"}
    assert set(sources) <= {"pace", "spare"}


@pytest.mark.parametrize("n_rows", [1, 500])
def test_a_dependence_that_no_row_of_x_shows(n_rows):
    """Only a grid beyond the table's ages switches to the other column."""
    step = prep.FunctionTransformer(
        lambda r: r.assign(hours=r["hours"].where(r["age"] < 200, 50 * r["noise"]))
    )
    model, X = make_pipeline(step, LGBMRegressor(**LGB)).fit(NUMBERS, Y), NUMBERS[:n_rows]
    explorer, grid = te.Explorer(model, X), {"age": [20, 60, 300], "noise": [-1, 1]}
    for result in explorer.dependences(["age", ("age", "noise")], grid=grid).values():
        check(result, model, X)


@pytest.mark.parametrize("kind", ["cbm", "json"])
def test_catboost_files(tmp_path, kind):
    poisson = CatBoostRegressor(**{**CAT, "iterations": 5}, loss_function="Poisson")
    for model, X in (fitted("statistics, classes"), (poisson.fit(GAPS, POSITIVE), GAPS)):
        model.save_model(str(tmp_path / "model"), format=kind)
        check(te.Explorer(tmp_path / "model", X).dependence("age", grid=4), model, X)


def test_linear_leaves_from_a_file_and_from_arrays(tmp_path):
    model, X = fitted("linear leaves")
    model.booster_.save_model(tmp_path / "model.txt")
    check(te.Explorer(tmp_path / "model.txt", X).dependence("income", grid=5), model, X)
    assert_exact(pickle.loads(pickle.dumps(te.read_model(model))).predict(X), response(model, X))
    forest = te.Forest.from_arrays(
        tree=[0, 0, 0], left=[1, -1, -1], right=[2, -1, -1], feature=[0, -1, -1],
        threshold=[40, 0, 0], value=[0, 1, 2], features=["age", "hours"],
        slopes=[[0, 0], [0.5, 0], [0, -1]],
    )  # fmt: skip
    result = te.Explorer(forest, X).dependence("age", grid={"age": [20, 30, 50]})
    assert_exact(result.values, [[11, 16, 2 - X["hours"].mean()]])
    with pytest.raises(te.NotAdditiveError, match="linear leaves"):
        te.Accumulator(forest)


@pytest.mark.parametrize("objective", ["regression", "binary"])
def test_the_boosters_of_a_cross_validation(objective):
    settings = {"objective": objective, "verbose": -1, "num_threads": 1}
    data = lightgbm.Dataset(PEOPLE, TWO)
    folds = lightgbm.cv(settings, data, 4, nfold=2, return_cvbooster=True)["cvbooster"]
    result = te.Explorer(folds, PEOPLE).dependence("town")
    assert result.method == "shortcircuit"
    expected = brute_force(lambda rows: np.mean(folds.predict(rows), 0)[:, None], PEOPLE, result)
    assert_exact(result.values, expected)


@pytest.mark.filterwarnings("ignore")
def test_any_other_object_takes_the_naive_path_and_says_why():
    from flaml import AutoML

    automl = AutoML(max_iter=2, estimator_list=["lgbm"], verbose=0, n_jobs=1)
    automl.fit(NUMBERS, Y, task="regression")
    mixed = ensemble.VotingRegressor([("a", DecisionTreeRegressor()), ("b", LinearRegression())])
    reasons = {
        automl: "AutoML has a predict that we cannot see into",
        mixed.fit(NUMBERS, Y): "not a model whose trees we can read",
    }
    for model, reason in reasons.items():
        explorer = te.Explorer(model, NUMBERS)
        result = explorer.dependence("age", grid=3)
        assert explorer.method == "naive"
        assert_exact(result.values, brute_force(partial(response_of, model), NUMBERS, result))
        with pytest.raises(te.NotAdditiveError, match=reason):
            te.read_model(model)
