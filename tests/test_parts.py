"""Rows with their own columns, shared between models; and the threads that work on them."""

import gc
import threading
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import special

import treeexplore as te
from tests.oracle import assert_exact, per_row, response
from tests.random_trees import RandomTrees, random_rows
from treeexplore import work
from treeexplore.compute.opening import make_evaluator
from treeexplore.compute.sources import make_part
from treeexplore.model.forest import node_table_of
from treeexplore.model.links import Link


@pytest.mark.parametrize(
    ("width", "link"), [(1, "identity"), (1, "exp"), (3, "identity"), (3, "softmax")]
)
@pytest.mark.parametrize("replaces", [False, True])
def test_offsets_on_every_walk(walk, width, link, replaces):
    trees, rng = RandomTrees(1, width, "identity"), np.random.default_rng(0)
    forest = replace(trees.forest(), link=Link(link), offset_replaces_intercept=replaces)
    X, weights = random_rows(rng, 150), rng.random(150)
    respond = {"identity": np.positive, "exp": np.exp, "softmax": lambda x: special.softmax(x, 0)}
    for offset in (rng.normal(size=(150, width)), -2):
        shift = np.broadcast_to(offset, (150, width)) - 0.25 * replaces
        explorer = te.Explorer(forest, X, weights, offset=offset)
        for wanted in (("b", "kind"), "a"):
            result = explorer.dependence(wanted, where=weights > 0.3)
            raw = per_row(lambda t, s=shift: trees.predict(t) + s, X, result.features, result.grid)
            each = respond[link](raw)
            assert_exact(result.values, np.average(each, 1, weights * (weights > 0.3)))
        assert_exact(explorer.ice("a").values, each)


def test_an_offset_too_large_for_products(planned):
    trees, X = RandomTrees(1, 3, "softmax"), random_rows(np.random.default_rng(0), 150)
    result = te.Explorer(trees.forest(), X, offset=800).dependence("a")
    assert_exact(result.values, per_row(trees.predict, X, ["a"], result.grid).mean(axis=1))


def test_columns_are_read_by_name_or_value_and_taken_along(X):
    X["size"], rows = np.arange(len(X)), np.array([5, 2, 2])
    for offset, target in (("size", "town"), (X["size"], list(X["town"]))):
        part = make_part(X, "size", 0.0, offset=offset, target=target).take(rows)
        assert part.weights.tolist() == part.offset.tolist() == [5, 2, 2]
        assert pd.Series(part.target).equals(pd.Series(list(X["town"].iloc[rows])))


@pytest.mark.parametrize(
    ("offset", "message"),
    [
        (np.nan, "finite"),
        ([-np.inf, 0], "finite"),
        (["x", "y"], "numbers"),
        ([1.0], "one value for each of the 2 rows"),
        ("nothing", "no column 'nothing'"),
        ([1.0, 2.0], r"shaped \(rows, 3\)"),
    ],
)
def test_bad_offsets(offset, message):
    forest, X = RandomTrees(1, 3, "softmax").forest(), random_rows(np.random.default_rng(0), 2)
    with pytest.raises(te.InputError, match=message):
        te.Explorer(forest, X, offset=offset)


def test_models_share_rows_and_set_a_value_for_each(X, regressor, classifier):
    part, rows = make_part(X, None, 0.0), np.random.default_rng(0).integers(len(X), size=(2, 300))
    evaluators = [
        make_evaluator(node_table_of(te.read_model(model)), part)
        for model in (regressor, classifier)
    ]
    edited = X.iloc[rows[0]].copy()
    for name in ("age", "town"):
        edited[name] = X[name].iloc[rows[1]].array
    for model, evaluator in zip((regressor, classifier), evaluators):
        features = [evaluator.binding.feature(name) for name in ("age", "town")]
        values = {f: evaluator.binding.column(part.table, f).take(rows[1]) for f in features}
        assert_exact(
            evaluator.score_at(part, values, rows[0], "response").T, response(model, edited)
        )
        plain = evaluator.score_at(part, {}, rows[0], "response")
        assert_exact(plain.T, response(model, X.iloc[rows[0]]))
    del evaluators[0]
    gc.collect()
    assert len(part.codes) == 1


def test_threads_see_the_callers_settings():
    def settings(_):
        return sklearn.get_config()["transform_output"], np.geterr()["over"], threading.get_ident()

    with (
        work.limited_to(3),
        sklearn.config_context(transform_output="pandas"),
        np.errstate(over="raise"),
    ):
        seen = list(work.in_parallel(settings, range(9)))
    assert {found[:2] for found in seen} == {("pandas", "raise")}
    assert threading.get_ident() not in {found[2] for found in seen}
    with work.limited_to(1):
        assert {found[2] for found in work.in_parallel(settings, range(9))} == {
            threading.get_ident()
        }


def test_n_jobs_means_what_it_does_in_scikit_learn(monkeypatch):
    monkeypatch.setattr(work, "CORES", 8)
    assert [work.count_threads(n) for n in (1, 20, -1, -2, -99)] == [1, 20, 8, 7, 1]
    for bad in (0, 1.5, "2", True):
        with pytest.raises(te.InputError, match="n_jobs"):
            work.count_threads(bad)
