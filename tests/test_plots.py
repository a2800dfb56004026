"""What matplotlib is given to draw, against the model's own predict."""

import io

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from matplotlib import dates
from sklearn.ensemble import RandomForestRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from xgboost import XGBRegressor

import treeexplore as te
from tests.test_complex_models import fitted
from treeexplore.charts.results import dependence_chart


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


@pytest.fixture
def explorer(classifier, X):
    return te.Explorer(classifier, X)


@pytest.fixture(scope="module")
def wiggly():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.uniform(0, 100, 3000), "z": rng.normal(size=3000)})
    return X, np.sin(X["x"]) + 10 * X["z"] * (X["z"] > 1) + rng.normal(size=3000)


def predicted(model, X, **values):
    """The model's mean, with the columns set to these values."""
    changed = X.assign(**{name: pd.Series(v, X.index, X[name].dtype) for name, v in values.items()})
    if hasattr(model, "predict_proba"):
        return model.predict_proba(changed)[:, 1].mean(dtype=float)
    return model.predict(changed).mean(dtype=float)


def height(line, x):
    return np.interp(x, *line.get_data())


def words(ax):
    return " ".join(text.get_text().replace("\n", " ") for text in ax.texts)


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def names(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


@pytest.mark.parametrize(
    "model",
    [
        XGBRegressor(n_estimators=150, n_jobs=1),
        LGBMRegressor(n_estimators=150, min_child_samples=2, n_jobs=1, verbose=-1),
    ],
    ids=["xgboost", "lightgbm"],
)
def test_a_boosters_steps_are_right_between_the_grid_points(wiggly, model):
    X, _ = wiggly
    X = X.assign(x=X["x"].mask(X.index % 50 == 0))
    model.fit(X, np.sin(3 * X["x"].fillna(0)) + X["z"] / 10)
    rows = X[X["z"] > 2]
    result = te.Explorer(model, X).dependence("x", where=X["z"] > 2)
    ax = result.plot()
    assert len(result.grid[0]) > 250
    assert "steps" not in words(ax)
    at = np.random.default_rng(1).uniform(*np.nanquantile(X["x"], [0, 1]), 150)
    expected = [predicted(model, rows, x=x) for x in at]
    np.testing.assert_allclose(height(ax.lines[0], at), expected, atol=1e-5)
    np.testing.assert_allclose(ax.lines[1].get_ydata(), predicted(model, rows, x=np.nan), atol=1e-5)
    assert names(ax.xaxis)[-1] == "missing"


@pytest.mark.parametrize("grid", [None, 12, [10, 50, 30]])
def test_too_few_points_are_joined_by_lines_and_say_so(wiggly, grid):
    X, y = wiggly
    model = RandomForestRegressor(2, random_state=0).fit(X, y)
    result = te.Explorer(model, X[:40] if grid else X).dependence("x", grid=grid)
    ax = result.plot()
    trees = [tree.tree_ for tree in model.estimators_]
    n_steps = 1 + len({t for tree in trees for t in tree.threshold[tree.feature == 0]})
    assert f"{len(result.grid[0])} of {n_steps:,} steps" in words(ax)
    order = np.argsort(result.grid[0])
    np.testing.assert_array_equal(
        ax.lines[0].get_data(), [result.grid[0][order], result.values[0, order]]
    )


def test_a_band_of_models_has_no_steps_of_just_one(wiggly):
    X, _ = wiggly
    models = [DecisionTreeRegressor(max_leaf_nodes=n).fit(X, np.sin(X["x"] / 9)) for n in (2, 30)]
    band = te.dependence_band(models, X, "x", grid=5)
    np.testing.assert_array_equal(band.plot().lines[0].get_xdata(), band.grid[0])


def test_categories_are_sorted_dots_with_whole_names_and_counts():
    rng = np.random.default_rng(0)
    labels = [f"South and West of the State University, ward {i}" for i in range(94)]
    X = pd.DataFrame({"ward": pd.Categorical(rng.choice(labels, 2000), labels)})
    y = rng.normal(size=94)[X["ward"].cat.codes]
    model = XGBRegressor(n_estimators=10, enable_categorical=True, n_jobs=1).fit(X, y)
    ax = te.Explorer(model, X).dependence("ward").plot()
    values, places = ax.lines[0].get_data()
    shown = names(ax.yaxis)
    assert sorted(shown) == sorted(labels)
    assert places.tolist() == ax.get_yticks().tolist()
    assert (np.diff(values) <= 0).all()
    np.testing.assert_allclose(values, [predicted(model, X[:1], ward=w) for w in shown], atol=1e-5)
    assert [int(text.get_text()) for text in ax.texts[:94]] == X["ward"].value_counts()[
        shown
    ].tolist()
    assert "10 of 94 categories" in words(te.Explorer(model, X).dependence("ward", grid=10).plot())

    figure, own = plt.subplots()
    te.Explorer(model, X).dependence("ward", grid=20).plot(own)
    assert min(label.get_window_extent().x0 for label in own.get_yticklabels()) > 0
    assert own.get_position().x1 == pytest.approx(figure.subplotpars.right)

    ordered = X.assign(ward=X["ward"].cat.as_ordered())
    assert names(te.Explorer(model, ordered).dependence("ward").plot().yaxis) == labels


def test_a_second_curve_overlays_in_a_new_colour_and_rescales(wiggly):
    X, y = wiggly
    explorer = te.Explorer(DecisionTreeRegressor(max_depth=6).fit(X, y), X)
    low, high = (explorer.dependence("x", where={"z": ends}) for ends in [(None, 0), (2, None)])
    ax = low.plot()
    assert ax.get_title("left") == f"z ≤ 0 ({low.n_rows:,})"
    assert high.plot(ax) is ax
    assert ax.get_ylim()[0] < low.values.min() < high.values.max() < ax.get_ylim()[1]
    assert ax.lines[0].get_color() != ax.lines[1].get_color()
    assert legend(ax) == [f"z ≤ 0 ({low.n_rows:,})", f"z ≥ 2 ({high.n_rows:,})"]
    assert not ax.get_title("left")
    ax.clear()
    assert high.plot(ax).get_legend() is None


def test_overlaid_categories_line_up_by_name(explorer):
    ax = explorer.dependence("town", grid=["York", "Bath"]).plot()
    second = explorer.dependence("town", where={"age": (50, None)})
    second.plot(ax)
    drawn = dict(zip(names(ax.yaxis), ax.lines[1].get_xdata(), strict=True))
    assert drawn == dict(zip(second.grid[0], second.values[0], strict=True))
    with pytest.raises(te.InputError, match="axes of its own"):
        explorer.dependence("age").plot(ax)


def test_style_keywords_and_the_callers_own_settings_hold(explorer):
    _, ax = plt.subplots()
    ax.set(title="Mine", xlabel="years", ylim=(0, 2))
    ax.axhline(0.5, label="even")
    explorer.dependence("age").plot(ax, label="ours", c="red", lw=3, linestyle=":")
    line = ax.lines[1]
    assert (line.get_color(), line.get_linewidth(), line.get_linestyle()) == ("red", 3, ":")
    assert legend(ax) == ["ours", "even"]
    assert (ax.get_title(), ax.get_title("left"), ax.get_xlabel()) == ("Mine", "", "years")
    assert ax.get_ylim() == (0, 2)
    with pytest.raises(AttributeError, match="colour"):
        explorer.dependence("age").plot(colour="red")


def test_shared_y_axes_show_every_curve(explorer):
    _, axes = plt.subplots(1, 3, sharey=True)
    results = explorer.dependences(["noise", "town", "age"]).values()
    for ax, result in zip(axes, results, strict=True):
        result.plot(ax)
    low, high = axes[0].get_ylim()
    assert 0 - 0.3 < low < min(r.values.min() for r in results)
    assert max(r.values.max() for r in results) < high < 1.1
    assert sorted(axes[1].lines[0].get_ydata()) == sorted(list(results)[1].values[0])


def test_every_group_has_its_own_colour_and_its_rows_in_the_legend(explorer):
    dice = explorer.dice("hours", by="noise", bins=20)
    ax = dice.plot()
    assert len({line.get_color() for line in ax.lines}) == len(dice) == 20
    assert legend(ax) == [f"{name} ({curve.n_rows} rows)" for name, curve in dice.items()]


def test_ice_says_how_many_rows_it_draws(explorer):
    ice = explorer.ice("age")
    ax = ice.plot(lines=20)
    assert len(ax.collections[0].get_segments()) == 20
    assert f"20 of {ice.n_rows:,} rows" in words(ax)


def test_a_heatmap_is_right_between_the_grid_points(classifier, explorer, X):
    ax = explorer.dependence(("income", "town")).plot()
    mesh = ax.collections[0]
    edges, cells = mesh.get_coordinates()[0, :, 0], mesh.get_array()
    for row, town in enumerate(names(ax.yaxis)):
        for x in np.random.default_rng(row).uniform(edges[0], edges[-2], 8):
            expected = predicted(classifier, X, income=x, town=town)
            assert cells[row, np.searchsorted(edges, x) - 1] == pytest.approx(expected, abs=1e-6)
        assert cells[row, -1] == pytest.approx(predicted(classifier, X, income=np.nan, town=town))
    with pytest.raises(te.InputError, match="to_frame"):
        explorer.dependence(("age", "hours", "town"), grid=2).plot()


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_dates_lie_at_their_own_instants(zone):
    X = pd.DataFrame({"when": pd.date_range("2023-01-01", periods=400, tz=zone)})
    step = FunctionTransformer(lambda frame: frame["when"].dt.month.to_frame())
    model = make_pipeline(step, DecisionTreeRegressor()).fit(X, X["when"].dt.month)
    ax = te.Explorer(model, X).dependence("when", grid=X["when"][::20]).plot()
    np.testing.assert_allclose(ax.lines[0].get_xdata(), dates.date2num(X["when"][::20]))
    ticks = dict(zip(names(ax.xaxis), ax.get_xticks(), strict=True))
    assert ticks["Jul 2023"] == pytest.approx(dates.date2num(pd.Timestamp("2023-07-01", tz=zone)))


def test_durations_are_drawn_in_a_named_unit():
    X = pd.DataFrame({"wait": pd.to_timedelta(np.arange(0, 600, 10), unit="min")})
    step = FunctionTransformer(lambda frame: frame["wait"].dt.total_seconds().to_frame())
    model = make_pipeline(step, DecisionTreeRegressor()).fit(X, np.arange(60))
    ax = te.Explorer(model, X).dependence("wait").plot()
    assert ax.get_xlabel() == "wait (hours)"
    assert height(ax.lines[0], 5) == pytest.approx(30)


def test_names_are_not_read_as_mathtext(X):
    X = X[["age"]].set_axis([r"$\oops$"], axis=1)
    model = DecisionTreeClassifier().fit(X, np.resize([r"$\a$", "_b", "c"], len(X)))
    ax = te.Explorer(model, X).dependence(r"$\oops$", where={r"$\oops$": (0, None)}).plot()
    ax.figure.savefig(io.BytesIO())
    assert len(legend(ax)) == 3


def test_a_slice_has_its_own_distribution_and_its_curve_fades_outside(explorer, X):
    ax = explorer.dependence("hours", where={"hours": (None, 30)}).plot()
    x, heights = ax.collections[-1].get_paths()[0].vertices.T
    assert 30 <= x[heights > 0].max() < 33
    clip = ax.lines[0].get_clip_path().get_fully_transformed_path()
    is_full = [
        clip.contains_point(ax.get_xaxis_transform().transform((at, 0.5))) for at in (25, 45)
    ]
    assert is_full == [True, False]

    ax = explorer.dependence("town", where={"age": (60, None)}).plot()
    counts = X["town"][X["age"] >= 60].value_counts()[names(ax.yaxis)[:4]]
    assert [int(text.get_text()) for text in ax.texts[:4]] == counts.tolist()


def test_a_heatmap_shows_where_the_rows_are_and_gives_them_its_area():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"gain": rng.lognormal(8, 1.5, 900) * (rng.random(900) < 0.3), "z": rng.random(900)}
    )
    model = LGBMRegressor(n_estimators=20, n_jobs=1, verbose=-1).fit(
        X, np.log1p(X["gain"]) + X["z"]
    )
    ax = te.Explorer(model, X).dependence(("gain", "z")).plot()
    edges = ax.collections[0].get_coordinates()[0, :, 0]
    of_zero = edges[np.searchsorted(edges[1:], 0) + np.arange(2)]
    assert np.ptp(ax.transData.transform(np.c_[of_zero, [0, 0]])[:, 0]) > 0.02 * ax.bbox.width
    assert "gain: stretched" in words(ax)
    dots = ax.collections[1]
    assert dots.get_offsets()[dots.get_sizes().argmax(), 0] == 0


def test_the_leading_curves_make_one_figure_on_one_scale(explorer):
    figure = explorer.plot(top=4, color="black")
    leading = explorer.importance()["feature"][:4].tolist()
    assert [ax.get_title("left") for ax in figure.axes] == leading
    ranges = {ax.get_title("left"): ax.get_ylim() for ax in figure.axes}
    ranges["town"] = figure.axes[leading.index("town")].get_xlim()
    assert len({high for name, (_, high) in ranges.items() if name != "town"}) == 1
    every = np.concatenate([d.values[0] for d in explorer.dependences(leading).values()])
    assert all(low < every.min() and high > every.max() for low, high in ranges.values())
    assert {ax.lines[0].get_color() for ax in figure.axes} == {"black"}


def test_a_what_if_curve_passes_through_the_rows_own_prediction(classifier, explorer, X):
    ax = explorer.ice("age", rows=[17]).plot()
    own = (X["age"][17], predicted(classifier, X[17:18]))
    assert ax.lines[1].get_xydata()[0] == pytest.approx(own)
    for age in (own[0], 33.3, 51.7):
        assert height(ax.lines[0], age) == pytest.approx(predicted(classifier, X[17:18], age=age))


def test_compared_models_are_each_right_between_the_grid_points(wiggly):
    X, _ = wiggly
    models = {
        n: DecisionTreeRegressor(max_leaf_nodes=n).fit(X, np.sin(X["x"] / n)) for n in (9, 30)
    }
    ax = te.compare(models, X[:500]).dependence("x").plot()
    assert legend(ax) == ["9", "30"]
    for line, model in zip(ax.lines, models.values(), strict=True):
        at = np.random.default_rng(0).uniform(1, 99, 200)
        np.testing.assert_allclose(height(line, at), model.predict(pd.DataFrame({"x": at, "z": 0})))


def test_observed_ale_and_tables_show_their_own_numbers(regressor, X):
    y = regressor.predict(X) + X["noise"]
    explorer = te.Explorer(regressor, X, y=y)
    ax = explorer.observed("town").plot()
    assert legend(ax) == ["observed", "predicted", "partial dependence"]
    means = y.groupby(X["town"], observed=True).mean()[names(ax.yaxis)[:4]]
    np.testing.assert_allclose(ax.lines[0].get_xdata()[:4], means)

    ale = explorer.ale("age", grid=[20, 30, 60])
    np.testing.assert_array_equal(ale.plot().lines[0].get_data(), [[20, 30, 60], ale.values[0]])

    table = explorer.importance()
    panels = explorer.plot(table).axes
    assert names(panels[0].yaxis) == table["feature"].tolist()
    for ax, measure in zip(panels, ["effect", "interaction", "loss_increase"], strict=True):
        np.testing.assert_array_equal(ax.lines[0].get_xdata(), table[measure])


def test_an_estimate_has_a_band_and_says_how_many_rows_it_used(wiggly):
    X, y = wiggly
    model = DecisionTreeRegressor(max_depth=5).fit(X, y)
    result = te.Explorer(model, pd.concat([X] * 20)).dependence("x", tolerance=0.5)
    ax = result.plot()
    assert f"estimated from {result.n_sampled:,} of 60,000 rows" in words(ax)
    assert legend(ax) == ["95% band"]
    assert (
        ax.collections[0].get_paths()[0].vertices[:, 1].max()
        == (result.values + result.error).max()
    )


def test_thousands_of_categories_are_all_drawn_and_a_gap_is_not_the_label_missing():
    labels = ["missing", *(f"shop {i}" for i in range(2000))]
    X = pd.DataFrame({"shop": pd.Categorical([*labels, None], labels)})
    model = XGBRegressor(n_estimators=2, enable_categorical=True, n_jobs=1).fit(X, X.index % 9)
    explorer = te.Explorer(model, X)
    _, ax = plt.subplots()
    explorer.dependence("shop").plot(ax)
    assert len(set(ax.lines[0].get_ydata())) == len(X)
    assert f"{len(names(ax.yaxis))} of 2,002 categories are named" in words(ax)
    ax = explorer.dependence("shop", grid=["missing", None]).plot()
    assert names(ax.yaxis) == ['"missing"', "missing"]


@pytest.mark.parametrize(
    "kind", ["sigmoid calibration", "log target", "ratios", "statistics", "linear leaves"]
)
def test_a_complex_model_is_drawn_in_steps_only_where_it_has_them(kind):
    model, X = fitted(kind)
    X = X[:100]
    for name, result in te.Explorer(model, X).dependences().items():
        ax, ruler = result.plot(), dependence_chart(result).ruler
        if ruler.kind == "steps" and X[name].dtype.kind == "f":
            for x in np.random.default_rng(0).uniform(*ruler.view, 6):
                expected = predicted(model, X, **{name: x})
                assert height(ax.lines[0], x) == pytest.approx(expected, rel=1e-5, abs=1e-6)
        elif ruler.kind == "points":
            assert ruler.notes[0] in words(ax)
