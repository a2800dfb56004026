"""The points of a grid, and the rulers made of them, on awkward columns."""

import io
import json
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from sklearn.ensemble import RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBRegressor

import treeexplore as te
from treeexplore.charts.results import dependence_chart
from treeexplore.charts.svg import to_svg
from treeexplore.charts.wire import pack
from treeexplore.data.column import read_column

N = 200
RNG = np.random.default_rng(0)
COLUMNS = {
    "constant": np.full(N, 7.5),
    "zeros": np.zeros(N, int),
    "all gaps": np.full(N, np.nan),
    "one value and gaps": np.resize([3.0, np.nan], N),
    "flag": RNG.random(N) < 0.3,
    "uint8": RNG.integers(250, 256, N).astype(np.uint8),
    "sparse integers": RNG.choice([-5, 0, 1, 2, 40, 41], N),
    "float16": RNG.normal(size=N).astype(np.float16),
    "tiny": RNG.normal(size=N) * 1e-12,
    "huge": RNG.normal(size=N) * 1e25,
    "far from zero": 1e9 + RNG.random(N) / 100,
    "identifiers": 2**60 + RNG.integers(0, 2**20, N),
    "heavy tail": RNG.lognormal(sigma=4, size=N),
    "mostly zero": RNG.lognormal(8, size=N) * (RNG.random(N) < 0.2),
    "infinite": np.r_[RNG.normal(size=N - 2), np.inf, -np.inf],
}


@pytest.mark.parametrize("name", COLUMNS)
@pytest.mark.parametrize("grid", [None, 1, 3])
def test_any_column_can_be_drawn_and_its_steps_are_right(name, grid):
    X = pd.DataFrame({"x": COLUMNS[name], "z": np.arange(N) % 7})
    y = X["x"].astype(float).rank().fillna(-50) + X["z"]
    model = LGBMRegressor(n_estimators=8, min_child_samples=2, n_jobs=1, verbose=-1).fit(X, y)
    explorer = te.Explorer(model, X)
    result = explorer.dependence("x", grid=grid)
    chart = dependence_chart(result)
    ruler = chart.ruler
    if grid is None:
        assert ruler.kind != "points"
        bars = np.bincount(ruler.bar_of(read_column("x", X["x"])), minlength=ruler.n_bars)
        assert np.abs(bars - ruler.bars)[:-1].sum() == np.isinf(X["x"]).sum()
        if ruler.kind == "steps":
            finite = X["x"][np.isfinite(X["x"])].astype(float)
            assert ruler.bars[[0, -2]].sum() == (~finite.between(*ruler.view)).sum()
        assert bars[-1] == X["x"].isna().sum()
    if ruler.kind == "steps":
        for value in X["x"][np.isfinite(X["x"])][:12]:
            cell = ruler.cells[np.searchsorted(ruler.ends[:-1], float(value))]
            if ruler.starts[0] <= value <= ruler.ends[-1]:
                expected = model.predict(X.assign(x=pd.Series(value, X.index, X["x"].dtype))).mean()
                assert result.values[0, cell] == pytest.approx(expected)
    pair = explorer.dependence(("x", "z"), grid=grid)
    json.dumps(pack([ruler, chart, dependence_chart(pair)])["tree"], allow_nan=False)
    ElementTree.fromstring(to_svg(chart))
    if grid is None:
        for ax in (result.plot(), pair.plot()):
            ax.figure.savefig(io.BytesIO(), dpi=30)
        plt.close("all")


def test_the_default_grid_holds_all_of_a_boosters_steps_and_the_gap():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": np.r_[rng.random(5000), [np.nan] * 50]})
    model = XGBRegressor(n_estimators=60, max_depth=9, n_jobs=1).fit(X, rng.normal(size=len(X)))
    explorer = te.Explorer(model, X)
    (points,) = explorer.dependence("x").grid
    assert len(points) > 256
    np.testing.assert_array_equal(points, explorer.dependence("x", grid="steps").grid[0])


def test_a_step_that_holds_no_value_of_the_columns_type_gets_no_point():
    wide = pd.DataFrame({"x": np.arange(-300, 600, 0.25)})
    model = DecisionTreeRegressor().fit(wide, wide["x"])
    X = pd.DataFrame({"x": np.array([0, 9, 255], np.uint8)})
    result = te.Explorer(model, X).dependence("x")
    assert result.grid[0].dtype == np.uint8
    assert result.grid[0].tolist() == result.values[0].tolist() == list(range(256))
    assert dependence_chart(result).ruler.kind == "steps"


def test_one_point_with_gaps(regressor, X):
    assert X["income"].isna().any()
    assert np.isfinite(te.Explorer(regressor, X).dependence("income", grid=1).grid[0]).tolist() == [
        True
    ]
    accumulator = te.Accumulator(regressor)
    accumulator.add(X)
    result = accumulator.dependence("income", grid=1)
    (point,) = result.grid[0]
    assert result.values.item() == pytest.approx(regressor.predict(X.assign(income=point)).mean())
    assert np.isfinite(point)


@pytest.mark.parametrize("form", [list, tuple, np.array, pd.Series, pd.Index])
def test_a_plain_list_is_the_grid_of_a_single_feature(regressor, X, form):
    explorer = te.Explorer(regressor, X)
    assert explorer.dependence("age", grid=form([50, 30])).grid[0].tolist() == [50, 30]
    with pytest.raises(te.InputError, match="single feature"):
        explorer.dependence(("age", "hours"), grid=form([50, 30]))


def test_a_mistyped_key_or_label_raises_with_a_suggestion(regressor, X):
    explorer = te.Explorer(
        regressor, X[X["town"] == "York"].astype({"town": str}).astype({"town": "category"})
    )
    with pytest.raises(te.InputError, match=r"no value 'Leds'.*Did you mean 'Leeds'"):
        explorer.dependence("town", grid=["York", "Leds"])
    with pytest.raises(te.InputError, match="Did you mean 'town'"):
        explorer.dependence("town", grid={"twon": ["York"]})
    known_to_the_model = explorer.dependence("town", grid={"town": ["Leeds", None], "age": [1]})
    assert known_to_the_model.values.shape == (1, 2)


def test_a_still_picture_keeps_text_as_text():
    name = '</text><script>"&'
    X = pd.DataFrame({name: np.arange(20.0)})
    model = RandomForestRegressor(2, random_state=0).fit(X, X[name])
    picture = ElementTree.fromstring(
        to_svg(dependence_chart(te.Explorer(model, X).dependence(name)))
    )
    assert name in picture.itertext()
    assert picture.get("aria-label") == name
