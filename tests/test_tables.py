"""Every kind of table gives the same curves."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from lightgbm import LGBMRegressor
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor, VotingRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, StandardScaler
from xgboost import XGBRegressor

import treeexplore as te
from tests.oracle import assert_exact, check
from treeexplore.model.forest import node_table_of

FORMS = {
    "reordered": lambda X: X[X.columns[::-1]],
    "nullable": lambda X: X.convert_dtypes(),
    "arrow-backed": lambda X: X.astype({"town": str}).convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda X: X.astype(object),
    "other levels": lambda X: X.assign(
        town=X["town"].cat.set_categories(["York", "Ely", "Leeds", "Hull", "Bath"])
    ),
    "polars": pl.from_pandas,
    "polars text": lambda X: pl.from_pandas(X).cast({"town": pl.String}),
    "pyarrow": pa.table,
}
MODELS = {
    "xgboost": lambda: XGBRegressor(n_estimators=8, enable_categorical=True, n_jobs=1),
    "lightgbm": lambda: LGBMRegressor(n_estimators=8, verbose=-1, n_jobs=1),
    "sklearn": lambda: HistGradientBoostingRegressor(max_iter=8, categorical_features="from_dtype"),
}


def stores_labels(model):
    return node_table_of(te.read_model(model)).features[3].labels is not None


@pytest.mark.parametrize("library", MODELS)
def test_forms_of_one_table(library, people, wide):
    X = people[0].assign(flag=people[0]["noise"] > 0).rename(columns={"hours": "hours a week"})
    model = MODELS[library]().fit(X, people[1] + X["flag"])
    table = X.assign(joined=wide["joined"].dt.tz_localize("Asia/Tokyo"))
    inside = wide["joined"] >= "2020-03-01"
    expected = te.Explorer(model, table).dependences(where=inside, grid=5)
    for result in expected.values():
        check(result, model, X[inside])
    for name, form in FORMS.items():
        if stores_labels(model) or name in ("reordered", "nullable", "pyarrow"):
            found = te.Explorer(model, form(table)).dependences(
                where={"joined": ("2020-03-01", None)}, grid=5
            )
            for feature, result in found.items():
                assert_exact(result.values, expected[feature].values)


@pytest.mark.parametrize("library", ["xgboost", "lightgbm", "forest"])
@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_array])
def test_sparse_matrices(library, form):
    rng = np.random.default_rng(0)
    dense = rng.normal(size=(300, 4)) * (rng.random((300, 4)) < 0.5)
    model = MODELS.get(library, lambda: RandomForestRegressor(3))()
    model.fit(sparse.csr_matrix(dense), dense[:, 0] + (dense[:, 1] == 0))
    result = te.Explorer(model, form(dense)).dependence(0, grid={0: [-1, 0.5]})
    rows = [sparse.csr_matrix(np.column_stack([np.full(300, v), dense[:, 1:]])) for v in (-1, 0.5)]
    assert_exact(result.values, [[model.predict(r).mean(dtype=float) for r in rows]], model)


def test_an_unseen_label_goes_where_the_model_sends_it_or_is_named(people):
    X, y = people
    unseen = X.assign(town=X["town"].cat.rename_categories({"Hull": "Ely"}))
    for library in ("lightgbm", "sklearn"):
        model = MODELS[library]().fit(X, y)
        check(te.Explorer(model, unseen).dependence("town"), model, unseen)
    model = MODELS["xgboost"]().fit(X, y)
    if stores_labels(model):
        with pytest.raises(te.InputError, match="'Ely'"):
            te.Explorer(model, unseen)


def test_labels_that_are_not_ascii(people):
    X, y = people
    X = X.assign(town=X["town"].cat.rename_categories(["Zürich", "Bern", "Köln", "Århus"]))
    model = MODELS["xgboost"]().fit(X, y)
    result = te.Explorer(model, X).dependence("town")
    assert result.grid[0].tolist() == ["Zürich", "Bern", "Köln", "Århus"]
    check(result, model, X)
    if stores_labels(model):
        assert_exact(
            te.Explorer(model, X.astype({"town": str})).dependence("town").values, result.values
        )


def test_categories_of_numbers_that_lost_their_dtype(people):
    X, y = people
    X = X.assign(town=X["town"].cat.rename_categories([400, 300, 200, 100]))
    model = MODELS["lightgbm"]().fit(X, y)
    check(te.Explorer(model, X.astype({"town": int})).dependence("town"), model, X)
    with pytest.raises(te.InputError, match="another type"):
        te.Explorer(model, X.assign(town=X["town"].astype(str)))


def test_names_and_positions(people):
    X, y = people[0][["age", "hours"]], people[1]
    named, unnamed = (
        RandomForestRegressor(2, random_state=0).fit(rows, y) for rows in (X, X.to_numpy())
    )
    expected = te.Explorer(named, X).dependence("hours", grid=4).values
    assert_exact(te.Explorer(unnamed, X).dependence("hours", grid=4).values, expected)
    assert_exact(te.Explorer(named, X.to_numpy()).dependences(grid=4)[1].values, expected)
    numbered = pd.DataFrame(X.to_numpy())
    model = MODELS["xgboost"]().fit(numbered, y)
    check(te.Explorer(model, numbered[[1, 0]]).dependence(1, grid=4), model, numbered)


@pytest.mark.parametrize("wrapper", ["pipeline", "voting"])
def test_xgboost_inside_a_wrapper_still_reads_sparse_zeros_as_missing(wrapper):
    rng = np.random.default_rng(0)
    dense = rng.normal(size=(300, 3)) * (rng.random((300, 3)) < 0.5)
    model = {
        "pipeline": make_pipeline(MaxAbsScaler(), MODELS["xgboost"]()),
        "voting": VotingRegressor([("a", MODELS["xgboost"]()), ("b", RandomForestRegressor(2))]),
    }[wrapper].fit(sparse.csr_matrix(dense), dense[:, 0] + 3 * (dense[:, 1] == 0))
    result = te.Explorer(model, sparse.csr_matrix(dense)).dependence(0, grid={0: [0.5]})
    dense[:, 0] = 0.5
    assert_exact(
        result.values, [[model.predict(sparse.csr_matrix(dense)).mean(dtype=float)]], model
    )


def test_a_step_that_works_in_place_leaves_the_table_alone():
    X = np.random.default_rng(0).normal(5, 2, size=(100, 1))
    model = make_pipeline(StandardScaler(copy=False), RandomForestRegressor(2)).fit(
        X.copy(), X[:, 0]
    )
    before, mask = X.copy(), X[:, 0] > 5
    te.Explorer(model, X).dependence(0, where=mask)
    np.testing.assert_array_equal(X, before)
    assert mask.flags.writeable


def test_a_category_column_that_is_all_gaps(regressor, X):
    result = te.Explorer(regressor, X.assign(town=np.nan)).dependence("age", grid=3)
    check(result, regressor, X.assign(town=X["town"].where(X["age"] < 0)))
