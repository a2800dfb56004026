"""The analyses' tasks and results travel to real workers and back."""

import dask.dataframe as dd
import pandas as pd
from distributed import Client

import treeexplore as te


def tables(model, other, X):
    where = {"age": (25, 70)}
    pair = te.compare({"a": model, "b": other}, X, "w", y="y", offset="noise")
    ex = pair.explorers["a"]
    yield ex.importance(["hours", "town"], where=where, loss=lambda y, p: abs(y - p))
    yield ex.monotonicity(["hours"], where=where)
    yield ex.interactions(["hours", "town"], where=where)
    yield ex.find_patterns(["hours"], by=["town"], where=where, refits=[other]).drop(
        columns="where"
    )
    yield pair.differences(["town"], where=where)
    for result in (ex.ale("hours"), ex.observed("town"), ex.ice("town", rows=[700, 3])):
        yield result.to_frame()
    yield ex.dependence("town", where=where).centered().to_frame()


def test_a_cluster_gives_what_one_machine_does(regressor, people):
    X, y = people
    other = type(regressor)(n_estimators=5, verbose=-1, n_jobs=1).fit(X, y)
    X = X.assign(y=y, w=X.index % 3)
    local = list(tables(regressor, other, X))
    with Client(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None):
        for ours, theirs in zip(tables(regressor, other, dd.from_pandas(X, npartitions=3)), local):
            pd.testing.assert_frame_equal(ours, theirs, rtol=1e-9, atol=1e-9)
