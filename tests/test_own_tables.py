"""Models and steps get the user's own table. The right value is always the model's own predict."""

import json
import threading
import warnings

import category_encoders
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
import skrub
from catboost import CatBoostClassifier, CatBoostRegressor, sum_models
from feature_engine import creation, encoding, imputation, outliers
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import preprocessing as prep
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor, VotingRegressor
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBRegressor

import treeexplore as te
from tests.oracle import Opaque, assert_exact, check

N = 400
_rng = np.random.default_rng(0)
x, z, flag = _rng.normal(size=N), _rng.normal(size=N), _rng.random(N) < 0.3
y = x + 10 * flag
PLAIN = pd.DataFrame({"x": x, "z": z})
CAT = {"iterations": 6, "verbose": 0, "allow_writing_files": False, "thread_count": 1}
LGB = {"n_estimators": 6, "verbose": -1, "n_jobs": 1}


def tree():
    return DecisionTreeRegressor(max_depth=5, random_state=0)


def piped(step, columns, final=None):
    steps = make_column_transformer((step, columns), remainder="passthrough", sparse_threshold=0)
    return make_pipeline(steps, final or tree())


def check_all(model, X, method="shortcircuit", **options):
    explorer = te.Explorer(model, X)
    assert explorer.method == method
    for result in explorer.dependences(grid=4, **options).values():
        check(result, model, X)
    return explorer


def one_hot():
    return prep.OneHotEncoder(handle_unknown="ignore", sparse_output=False)


def as_text():
    spell = prep.FunctionTransformer(lambda rows: np.array([[str(v)] for v in rows["c"]]))
    return make_pipeline(spell, one_hot())


def dtype_name():
    """Answers to the dtype alone, as well as to the values."""

    def measure(rows):
        length = len(str(rows["c"].dtype))
        return np.array([[length * len(str(value))] for value in rows["c"]], dtype=float)

    return prep.FunctionTransformer(measure)


def scaled():
    return make_pipeline(SimpleImputer(), prep.StandardScaler())


def random_column(kind, rng):
    """A column, and the steps that can read it."""
    level, gaps = rng.integers(4, size=N), rng.random(N) < 0.1
    days = pd.Series(pd.Timestamp("2023-10-01") + pd.to_timedelta(level * 17, unit="D"))
    text = pd.Series(np.array(["b", "a", "d", "c"])[level], dtype=object)
    numbers, labels = [scaled, as_text, dtype_name], [one_hot, as_text, dtype_name]
    return level, *{
        "int8": (pd.Series(level, dtype="int8"), [*numbers, one_hot]),
        "large": (pd.Series(2**60 + level), [as_text, one_hot]),
        "float32": (pd.Series(level / 10, dtype="float32").mask(gaps), numbers),
        "Int64": (pd.Series(level, dtype="Int64").mask(gaps), numbers),
        "bool": (pd.Series(level > 1), labels),
        "boolean": (pd.Series(level > 1, dtype="boolean").mask(gaps), [as_text, dtype_name]),
        "arrow": (pd.Series(level, dtype="int32[pyarrow]").mask(gaps), [as_text, dtype_name]),
        "None": (text.where(~gaps, None), labels),
        "NaN": (text.where(~gaps, np.nan), labels),
        "string": (text.astype("string").mask(gaps), [as_text, dtype_name]),
        "ordered": (text.astype(pd.CategoricalDtype(list("dcba"), True)).mask(gaps), labels),
        "ns": (days.dt.as_unit("ns"), [prep.StandardScaler, as_text, dtype_name]),
        "ms": (days.dt.as_unit("ms"), [prep.StandardScaler, as_text, dtype_name]),
        "zoned": (days.dt.tz_localize("Europe/Paris").mask(gaps), [as_text, dtype_name]),
        "dates": (days.dt.date, [as_text, one_hot]),
        "duration": (days - days[0], [prep.StandardScaler, as_text]),
    }[kind]


KINDS = (
    "int8 large float32 Int64 bool boolean arrow None NaN string ordered ns ms zoned dates duration"
)
WRAPPERS = {
    "none": lambda model: model,
    "log target": lambda model: TransformedTargetRegressor(model, func=np.log, inverse_func=np.exp),
    "search": lambda model: GridSearchCV(model, {"verbose": [False]}, cv=2),
    "voting": lambda model: VotingRegressor([("a", model), ("b", sklearn.clone(model))]),
}


@pytest.mark.parametrize("kind", KINDS.split())
@settings(max_examples=5, phases=[Phase.generate])
@given(
    seed=st.integers(0, 10**6),
    library=st.sampled_from(["pandas", "shuffled index", "polars"]),
    wrapper=st.sampled_from(list(WRAPPERS)),
    is_opaque=st.booleans(),
)
def test_any_dtype_library_step_and_wrapper(kind, seed, library, wrapper, is_opaque):
    rng = np.random.default_rng(seed)
    level, column, steps = random_column(kind, rng)
    X, step = pd.DataFrame({"x": x, "c": column}), steps[rng.integers(len(steps))]()
    if library == "polars":
        X = pl.from_pandas(X)
    elif library == "shuffled index":
        X.index = rng.permutation(N) // 2
    model = WRAPPERS[wrapper](piped(step, ["c"]))
    model.fit(X, np.exp(x / 4 + level + 2 * column.isna().to_numpy()))
    explorer = te.Explorer(Opaque(model) if is_opaque else model, X)
    assert explorer.method == ("naive" if is_opaque else "shortcircuit")
    check(explorer.dependence("x", grid=3), model, X)
    grid = {"c": [2**60, 2**60 + 3]} if kind == "large" else 5
    check(explorer.dependence("c", grid=grid), model, X)


def test_steps_see_the_index():
    X = PLAIN.set_axis(pd.date_range("2020", periods=N))
    month = prep.FunctionTransformer(lambda rows: rows.assign(month=rows.index.month))
    check_all(make_pipeline(month, tree()).fit(X, x + X.index.month), X)
    season = prep.FunctionTransformer(lambda rows: rows.mul(rows.index.month, axis=0))
    check_all(piped(season, ["x"]).fit(X, x * X.index.month), X)


def test_a_step_that_joins_on_the_index():
    join = prep.FunctionTransformer(lambda rows: rows.join((rows["x"] * rows["z"]).rename("xz")))
    model = make_pipeline(join, tree()).fit(PLAIN, x * z)
    check_all(model, PLAIN)
    check_all(Opaque(model), PLAIN, "naive")


def test_none_and_nan_in_one_column():
    X = PLAIN.assign(c=pd.Series(["a", None, np.nan] * N, dtype=object)[:N])
    model = piped(one_hot(), ["c"]).fit(X, x + 5 * (np.arange(N) % 3))
    check(te.Explorer(model, X).dependence("x", grid=3), model, X)
    with pytest.raises(te.InputError, match="None from NaN"):
        te.Accumulator(model).add(X)


@pytest.mark.parametrize("on_dask", [False, True])
def test_a_rare_label_that_an_imputer_replaces(on_dask):
    rare = np.arange(N) >= N - 2
    X = pd.DataFrame({"x": x, "c": np.where(rare, "?", np.where(flag, "b", "a"))})
    step = make_pipeline(
        SimpleImputer(missing_values="?", strategy="most_frequent"),
        prep.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=9),
    )
    model = piped(step, ["c"]).fit(X, y)
    rows = dd.from_pandas(X, npartitions=3) if on_dask else X
    check(te.Explorer(model, rows).dependence("x", grid=3, where=rare), model, X[rare])


def test_a_predict_of_the_users_own():
    class InEuros(Pipeline):
        def predict(self, X):
            return np.exp(super().predict(X))

    class Capped(RandomForestRegressor):  # which no row of X shows, but a grid may
        def predict(self, X):
            return np.where(X["x"] > 50, 0, super().predict(X))

    model = InEuros([("scale", prep.StandardScaler()), ("tree", tree())]).fit(PLAIN, x)
    check_all(model, PLAIN, "naive")
    model = Capped(2).fit(PLAIN, x)
    assert te.Explorer(model, PLAIN).dependence("x", grid={"x": [99]}).values.item() == 0
    voters = VotingRegressor([("a", Capped(2)), ("b", tree())]).fit(PLAIN, x)
    check(te.Explorer(voters, PLAIN).dependence("x", grid={"x": [99]}), voters, PLAIN)


@pytest.mark.parametrize("n_rows", [1, N])
@pytest.mark.parametrize(
    "function",
    [
        lambda rows: rows - rows.mean(),
        lambda rows: rows.rank(),
        lambda rows: rows.cumsum(),
        lambda rows: rows.assign(x=rows.groupby(rows["x"].round(1))["x"].transform("size")),
    ],
)
def test_a_step_that_depends_on_the_other_rows_is_named(function, n_rows):
    model = piped(prep.FunctionTransformer(function), ["x"]).fit(PLAIN, 3 * x + z)
    X = PLAIN[:n_rows]
    with pytest.raises(te.UnsupportedModelError, match=r"'columntransformer'.*other rows"):
        te.Explorer(model, X)
    with pytest.raises(te.UnsupportedModelError, match="other rows"):
        te.Accumulator(model).add(X)
    with pytest.raises(te.UnsupportedModelError, match="other rows"):
        te.Explorer(Opaque(model), PLAIN)


@pytest.mark.parametrize("kind", ["pipeline", "calibrated", "naive", "accumulator"])
def test_a_later_refit_changes_nothing(kind):
    model = make_pipeline(prep.StandardScaler(), LGBMClassifier(**LGB))
    model = CalibratedClassifierCV(model, cv=2) if kind == "calibrated" else model
    model.fit(PLAIN, 3 * x + z > 0)
    before = model.predict_proba(PLAIN.assign(x=0.1))[:, 1].mean()
    if kind == "accumulator":
        ours = te.Accumulator(model)
    else:
        ours = te.Explorer(Opaque(model) if kind == "naive" else model, PLAIN)
    model.fit(PLAIN[x > -0.5] * 3, (z > 0)[x > -0.5])
    if kind == "accumulator":
        ours.add(PLAIN)
    assert_exact(ours.dependence("x", grid={"x": [0.1]}).values, [[before]])


@pytest.mark.parametrize("hide", [lambda model: model, Opaque])
def test_transform_output_reaches_other_threads(hide):
    with sklearn.config_context(transform_output="pandas"):
        by_name = prep.FunctionTransformer(lambda rows: rows[["x"]] * 2)
        model = make_pipeline(prep.StandardScaler(), by_name, tree()).fit(PLAIN, x)
        explorer = te.Explorer(hide(model), dd.from_pandas(PLAIN, npartitions=3))
        check(explorer.dependence("x", grid=3), model, PLAIN)


def test_no_thread_changes_the_warning_filters():
    seen = []

    def watch(rows):
        if threading.current_thread() is not threading.main_thread():
            seen.append(list(warnings.filters))
        return rows

    model = make_pipeline(prep.FunctionTransformer(watch), prep.StandardScaler(), tree())
    model.fit(PLAIN, x)
    for one in (model, Opaque(model)):
        explorer = te.Explorer(one, dd.from_pandas(PLAIN, npartitions=20))
        explorer.dependence("z", grid=2)
        before, seen[:] = list(warnings.filters), []
        explorer.dependences(grid=3)
        assert seen
        assert all(filters == before for filters in [*seen, warnings.filters])


class Clip(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return X.assign(x=X["x"].clip(upper=1), c=X["c"] == "a")


FIRST_STEPS = {
    "own": lambda: [Clip()],
    "category_encoders": lambda: [category_encoders.TargetEncoder(cols=["c"])],
    "binary": lambda: [category_encoders.BinaryEncoder(cols=["c"])],
    "feature-engine": lambda: [
        imputation.MeanMedianImputer(),
        outliers.Winsorizer(),
        encoding.OneHotEncoder(),
        creation.RelativeFeatures(["x"], ["z"], ["div"]),
    ],
    "skrub": lambda: [skrub.TableVectorizer()],
}


@pytest.mark.parametrize("name", FIRST_STEPS)
def test_a_first_step_from_outside_scikit_learn(name):
    X = PLAIN.assign(c=pd.Series(np.array(list("abc"))[np.arange(N) % 3], dtype=object))
    if name == "skrub":
        X["day"] = pd.date_range("2020", periods=N)
    model = make_pipeline(*FIRST_STEPS[name](), tree()).fit(X, x / z.clip(0.3) + np.arange(N) % 3)
    explorer = check_all(model, X)
    check(explorer.dependence("x"), model, X)
    weighted = te.Explorer(model, X.assign(w=flag + 1)[["w", *X]], "w")
    check(weighted.dependence("c"), model, X, flag + 1)


def test_a_table_without_the_columns_that_are_dropped():
    steps = make_column_transformer((prep.StandardScaler(), ["x", "z"]))
    model = make_pipeline(steps, tree()).fit(PLAIN.assign(mail="a")[["mail", "x", "z"]], x + z)
    assert check_all(model, PLAIN).features == ["x", "z"]
    check(te.Explorer(te.read_model(model), PLAIN).dependence("z"), model, PLAIN)
    accumulator = te.Accumulator(model, ["x"])
    accumulator.add(PLAIN)
    check(accumulator.dependence("x"), model, PLAIN)
    calibrated = CalibratedClassifierCV(make_pipeline(steps, LGBMClassifier(**LGB)), cv=2)
    check_all(calibrated.fit(PLAIN.assign(mail="a"), x > 0), PLAIN)


class SquaredError:
    def calc_ders_range(self, approxes, targets, weights):
        return [(target - approx, -1) for approx, target in zip(approxes, targets)]


@pytest.mark.filterwarnings("ignore:Failed to import numba")
def test_unusual_catboost_models():
    X = PLAIN.assign(flag=flag)
    plain = CatBoostRegressor(**CAT, cat_features=["flag"]).fit(X, y)
    for model in (
        plain,
        sum_models([plain, plain], [0.3, 2]),
        CatBoostRegressor(**CAT, loss_function="RMSPE").fit(X, np.abs(y) + 1),
        CatBoostRegressor(**CAT, loss_function=SquaredError(), eval_metric="RMSE").fit(X, y),
        CalibratedClassifierCV(CatBoostClassifier(**CAT), cv=2).fit(X, x + z > 0),
        MultiOutputRegressor(CatBoostRegressor(**CAT)).fit(X, np.c_[x, z]),
        VotingRegressor([("a", CatBoostRegressor(**CAT)), ("b", tree())]).fit(X, y),
    ):
        check_all(model, X)


@pytest.mark.parametrize("gaps", [[np.inf], [np.inf, np.nan], [-np.inf, np.inf, np.nan]])
@pytest.mark.parametrize("share", [0.3, 1])
def test_models_trained_on_infinite_values(gaps, share):
    odd = np.resize(gaps, N)
    X = PLAIN.assign(z=np.where(np.arange(N) < share * N, odd, z))
    target = x + 5 * np.isnan(X["z"]) + 3 * np.sign(X["z"]).fillna(0)
    for model in (CatBoostRegressor(**CAT), HistGradientBoostingRegressor(max_iter=5)):
        with warnings.catch_warnings(action="ignore"):
            model.fit(X, target)
        explorer = te.Explorer(model, X)
        check(explorer.dependence("x", grid=3), model, X)
        check(explorer.dependence("z", grid={"z": [0, *gaps]}), model, X)


def test_whole_numbers_that_could_be_labels_or_codes(tmp_path):
    shop = pd.Categorical(np.array([10, 20, 30])[np.arange(N) % 3])
    X, target = PLAIN.assign(shop=shop), x + shop.codes
    on_array = LGBMRegressor(**LGB).fit(X.to_numpy(float), target)
    with pytest.raises(te.InputError, match="codes and not by its labels"):
        te.Explorer(on_array, X)
    check_all(on_array, X.astype({"shop": float}))

    model = XGBRegressor(n_estimators=4, enable_categorical=True).fit(X, target)
    document = json.loads(model.get_booster().save_raw("json"))
    document["version"] = [2, 1, 4]
    document["learner"]["gradient_booster"]["model"].pop("cats", None)
    (tmp_path / "old.json").write_text(json.dumps(document))
    with pytest.raises(te.InputError, match="--levels shop="):
        te.Explorer(tmp_path / "old.json", X.astype({"shop": int}))
    for settled in (X, X.assign(shop=shop.codes)):
        check(te.Explorer(tmp_path / "old.json", settled).dependence("x", grid=3), model, X)


def test_each_output_has_its_own_label():
    model = MultiOutputClassifier(LGBMClassifier(**LGB)).fit(PLAIN, np.c_[x > 0, z > 0].astype(int))
    assert check_all(model, PLAIN).outputs == check_all(Opaque(model), PLAIN, "naive").outputs
    assert te.Explorer(model, PLAIN).outputs == ("0=1", "1=1")


def test_own_steps_inside_a_wrapper_that_ends_a_pipeline():
    X = PLAIN.assign(c=np.where(flag, "a", "b"))
    inner = CalibratedClassifierCV(make_pipeline(Clip(), LGBMClassifier(**LGB)), cv=2)
    check_all(make_pipeline(prep.FunctionTransformer(), inner).fit(X, y > 1), X)


def test_a_booster_keeps_its_best_round_until_the_first_batch():
    booster = LGBMRegressor(**LGB).fit(PLAIN, x).booster_
    booster.best_iteration = 2
    accumulator = te.Accumulator(booster)
    accumulator.add(PLAIN)
    check(accumulator.dependence("x"), booster, PLAIN)


def test_a_model_that_cannot_be_copied():
    model = Opaque(tree().fit(PLAIN, x))
    model.lock = threading.Lock()
    check_all(model, PLAIN, "naive")


def test_durations_given_straight_to_a_model():
    X = pd.DataFrame({"wait": pd.to_timedelta(np.arange(N) % 9, unit="D")})
    check_all(tree().fit(X, np.arange(N) % 9), X, "naive")
    booster = LGBMRegressor(**LGB).fit(X.assign(wait=x), x)
    with pytest.raises(te.InputError, match="'wait' holds durations"):
        te.Explorer(booster, X)
