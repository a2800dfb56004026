"""Dask: the local scheduler, and a real cluster on loopback."""

import os
import signal
import threading

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from sklearn.ensemble import RandomForestRegressor

import treeexplore as te
from tests.oracle import assert_exact, check
from treeexplore import work
from treeexplore.data.column import read_column
from treeexplore.data.profile import Profile

SUMMARIES = ["age", "income", "town", ("hours", "town")]


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster) as client:
        client.wait_for_workers(2)
        yield client


def assert_same(ours, theirs):
    for key, result in ours.items():
        assert result.n_rows == theirs[key].n_rows
        pd.testing.assert_frame_equal(
            result.to_frame(), theirs[key].to_frame(), rtol=1e-9, atol=1e-9
        )


def check_everything(model, X, collection):
    local, spread_out = (te.Explorer(model, rows, sample_weight="w") for rows in (X, collection))
    where = {"age": (30, 60), "team": ["a", "b"]}
    for options in (
        {},
        {"where": where, "spread": True, "grid": 8},
        {"where": X["age"].to_numpy() > 40},
    ):
        assert_same(
            spread_out.dependences(SUMMARIES, **options), local.dependences(SUMMARIES, **options)
        )
    assert_same(
        spread_out.dependences(where=collection["age"] > 40), local.dependences(where=X["age"] > 40)
    )
    assert_same(spread_out.dice("hours", by="age"), local.dice("hours", by="age"))
    assert_same({0: spread_out.ice("age", where=where)}, {0: local.ice("age", where=where)})
    pd.testing.assert_frame_equal(spread_out.interactions(), local.interactions(), atol=1e-9)
    ours, theirs = (e.find_patterns(["hours"], by=["town", "age"]) for e in (spread_out, local))
    pd.testing.assert_frame_equal(ours, theirs, atol=1e-9)


def test_local_scheduler_with_an_empty_partition(model, wide):
    X = wide.assign(w=np.arange(len(wide)) % 3)
    check_everything(
        model, X[X.index >= 200], dd.from_pandas(X, npartitions=5).loc[lambda f: f.index >= 200]
    )


def test_a_parquet_folder_on_a_cluster(client, classifier, wide, tmp_path):
    X = wide.assign(w=np.arange(len(wide)) % 3)
    dd.from_pandas(X, npartitions=3).to_parquet(tmp_path)
    check_everything(classifier, X, dd.read_parquet(tmp_path))


def test_an_array_chunked_both_ways():
    X = np.random.default_rng(0).normal(size=(500, 4))
    model = RandomForestRegressor(3, random_state=0).fit(X, X[:, 0] * X[:, 1])
    assert_same(
        te.Explorer(model, da.from_array(X, (120, 3))).dependences(),
        te.Explorer(model, X).dependences(),
    )


@pytest.mark.parametrize("split", ["rows", "summaries", "trees"])
def test_each_way_to_split_the_work(client, classifier, X, split):
    explorer = te.Explorer(classifier, dd.from_pandas(X, npartitions=3), split=split)
    expected = te.Explorer(classifier, X).dependences(SUMMARIES, output="raw")
    assert_same(explorer.dependences(SUMMARIES, output="raw"), expected)
    if split == "trees":
        with pytest.raises(te.InputError, match="raw"):
            explorer.dependence("age")


def test_the_model_goes_to_each_worker_once(client, regressor, X):
    explorer = te.Explorer(regressor, dd.from_pandas(X, npartitions=12))

    def copies(dask_worker):
        return {key: id(value) for key, value in dask_worker.data.items() if "model" in str(key)}

    explorer.dependences()
    before = client.run(copies)
    explorer.dependence("age")
    after = client.run(copies)
    assert all(len(held) <= 1 for held in after.values())
    assert any(before.values())
    assert all(after[worker] == held for worker, held in before.items() if held)


def test_a_worker_killed_part_way(client, classifier, X):
    explorer = te.Explorer(classifier, dd.from_pandas(X, npartitions=30))
    victims = list(client.run(os.getpid).values())[:1]

    def kill_one(fraction):
        if fraction and victims:
            os.kill(victims.pop(), signal.SIGKILL)

    with work.supervised(kill_one, threading.Event()):
        results = explorer.dependences(SUMMARIES)
    assert not victims
    assert_same(results, te.Explorer(classifier, X).dependences(SUMMARIES))


def test_a_bad_partition_names_its_cause(regressor, X):
    rows = dd.from_pandas(X, npartitions=3).map_partitions(
        lambda part: part.assign(age="old") if part.index[0] > 0 else part,
        meta=X,
        enforce_metadata=False,
    )
    with pytest.raises(te.InputError, match="'old'"):
        te.Explorer(regressor, rows).dependence("hours")


def test_profiles_of_parts_merge_into_the_profile_of_the_whole():
    values = np.random.default_rng(0).standard_cauchy(60_000)
    whole = Profile.of(read_column("x", values))
    parts = [Profile.of(read_column("x", part)) for part in np.split(values, [100, 25_000])]
    merged = parts[0] + parts[1] + parts[2]
    assert whole.dropped_bits > 0
    np.testing.assert_array_equal(merged.values, whole.values)
    assert_exact(merged.weights, whole.weights)


def test_partitions_whose_columns_come_in_another_order(regressor, X):
    rows = dd.from_pandas(X, npartitions=3).map_partitions(
        lambda part: part[part.columns[::-1]] if part.index[0] > 0 else part,
        meta=X,
        enforce_metadata=False,
    )
    check(te.Explorer(regressor, rows).dependence("hours", grid=4), regressor, X)


def test_a_pandas_mask_or_weights_go_by_the_index(regressor, X):
    X = X.sample(frac=1, random_state=0)
    rows, inside = dd.from_pandas(X, npartitions=4), X["age"] > 40
    result = te.Explorer(regressor, rows, X["age"]).dependence("hours", where=inside, grid=4)
    check(result, regressor, X[inside], X["age"][inside])
    X.index //= 2
    with pytest.raises(te.InputError, match="another order"):
        te.Explorer(regressor, dd.from_pandas(X, npartitions=4), X["age"])
    other = dd.from_pandas(inside.set_axis(inside.index + 5), npartitions=4)
    with pytest.raises(te.InputError, match="same rows"):
        te.Explorer(regressor, rows).dependence("hours", where=other)


def test_it_works_after_a_restart(client, regressor, X):
    explorer = te.Explorer(regressor, dd.from_pandas(X, npartitions=2))
    explorer.dependence("age", grid=3)
    client.restart()
    check(explorer.dependence("hours", grid=3), regressor, X)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_dasks_own_estimators(client, people, library):
    X, y = people[0][["age", "hours"]], (people[1] > 1) * 1
    rows, labels = (dd.from_pandas(data, npartitions=2) for data in (X, y))
    if library == "xgboost":
        from xgboost.dask import DaskXGBClassifier as Classifier
    else:
        from lightgbm import DaskLGBMClassifier as Classifier
    model = Classifier(n_estimators=3).fit(rows, labels)
    expected = np.asarray(model.predict_proba(rows.assign(age=30)).compute())[:, 1].mean()
    for table in (X, rows):
        result = te.Explorer(model, table).dependence("age", grid={"age": [30]})
        assert result.method == "shortcircuit"
        assert_exact(result.values, [[expected]], model)
