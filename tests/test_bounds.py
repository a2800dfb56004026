"""Bounds, values and bands compare in the column's own type."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import treeexplore as te

N = 1000
STEP = np.arange(N)
BIG = 1_234_567_890_123_456_789
AUTUMN = pd.date_range("2023-11-05 04:00", periods=N, freq="15s", tz="UTC")
COLUMNS = {
    "int64": pd.Series(BIG + STEP),
    "uint64": pd.Series(2**63 + STEP.astype(np.uint64)),
    "nullable": pd.Series(BIG + STEP, dtype="Int64").mask(STEP % 7 == 3),
    "int8": pd.Series(STEP // 10, dtype="int8"),
    "float16": pd.Series(STEP / 10, dtype="float16"),
    "float32": pd.Series(STEP / 10, dtype="float32"),
    "duration": pd.Series(pd.to_timedelta(STEP, unit="h")),
    "nanoseconds": pd.Series(pd.Timestamp("2020") + pd.to_timedelta(STEP, unit="ns")),
    "seconds": pd.Series(pd.date_range("1500", periods=N, unit="s")),
    "zoned": pd.Series(AUTUMN.tz_convert("America/New_York")),
}


def explorer(column, library=pd):
    forest = te.Forest.from_arrays(
        tree=[0], left=[-1], right=[-1], feature=[-1], threshold=[0], value=[1], features=["x"]
    )
    X = pd.DataFrame({"x": STEP, "c": column})
    return te.Explorer(forest, X if library is pd else pl.from_pandas(X))


def count(ex, condition):
    return ex.dependence("x", where={"c": condition}).n_rows


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize("name", COLUMNS)
def test_bounds_and_values_select_what_pandas_does(name, library):
    column = COLUMNS[name]
    ex, low, high = explorer(column, library), column[301], column[540]
    assert count(ex, (low, high)) == column.between(low, high).sum()
    assert count(ex, (high, None)) == (column >= high).sum()
    assert count(ex, [low, high]) == ((column == low) | (column == high)).sum()


@pytest.mark.parametrize("name", COLUMNS)
def test_each_band_holds_the_rows_that_its_where_selects(name):
    column = COLUMNS[name]
    ex, edges = explorer(column), [column[i] for i in (1, 301, 540, 900)]
    for bins in (4, edges):
        for group in ex.dice("x", by="c", bins=bins).values():
            assert ex.dependence("x", where=group.where).n_rows == group.n_rows
    first = next(iter(ex.dice("x", by="c", bins=edges).values()))
    assert first.n_rows == column.between(edges[0], edges[1], "left").sum()


def test_bounds_as_they_are_typed():
    assert count(explorer(COLUMNS["float16"]), (0.1, 0.3)) == 3
    assert count(explorer(COLUMNS["int64"]), (str(BIG + 5), str(BIG + 6))) == 2
    assert count(explorer(COLUMNS["int8"]), (1.5, 1000)) == 980
    assert count(explorer(COLUMNS["duration"]), ("1 day", "2 days")) == 25
    # From the first 01:00 to the second.
    assert count(explorer(COLUMNS["zoned"]), ("2023-11-05 01:00", "2023-11-05 01:00")) == 241


@pytest.mark.parametrize(
    ("name", "condition", "message"),
    [
        ("duration", (0, 86400), "not a duration"),
        ("seconds", (AUTUMN[0], None), "no time zone"),
        ("float32", (np.nan, 3), "None for an open end"),
        ("int8", COLUMNS["int8"] > 5, "is a mask"),
        ("float32", (STEP > 5).tolist(), "is a mask"),
    ],
)
def test_a_condition_that_could_mislead_is_refused(name, condition, message):
    with pytest.raises(te.TreeExploreError, match=message):
        count(explorer(COLUMNS[name]), condition)
