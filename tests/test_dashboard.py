"""The dashboard from Python. tests/browser drives it with a pointer."""

import threading

import ipywidgets
import numpy as np
import pandas as pd
import pytest
from ipywidgets.widgets.widget import _instances
from lightgbm import LGBMClassifier, LGBMRegressor

import treeexplore as te
from tests.data import people as make_people
from tests.oracle import Opaque, assert_exact, check, per_row, response, with_value
from tests.test_complex_models import fitted as complex_model
from treeexplore.live import curves, distributions, estimates, jobs, local_effects


@pytest.fixture
def opened():
    dashboards = []
    yield (
        lambda *given, **options: dashboards.append(te.explore(*given, **options)) or dashboards[-1]
    )
    for dashboard in dashboards:
        assert not dashboard._session.worker.failures
        dashboard.close()


@pytest.fixture(params=["every row", "cubes"])
def explore(request, monkeypatch, opened):
    """Both for a table whose rows' curves fit in memory, and as for one far too large."""
    if request.param == "cubes":
        monkeypatch.setattr(curves, "ROW_CURVES_SHARE", 0)
        monkeypatch.setattr(local_effects, "EFFECTS_SHARE", 0)
        monkeypatch.setattr(distributions, "QUICK_ROWS", 0)
    return opened


def panel(dashboard, name):
    return next(p for p in dashboard._session.panels if getattr(p, "name", "") == name)


def ask(dashboard, name, what, /, **details):
    """As the browser does."""
    widget = dashboard.slices.children[0] if name == "slices" else getattr(dashboard, name)
    widget._handle_custom_msg({"ask": what, **details}, [])


def switch(dashboard, **settings):
    for name, value in settings.items():
        ask(dashboard, "focus", "set", name=name, value=value)
    dashboard.wait()
    assert status(dashboard)["error"] == ""


def status(dashboard):
    return dashboard._status.content


def chart(dashboard, place=0):
    return panel(dashboard, "focus").content["charts"][place]


def lines(dashboard, place=0):
    return {line.name: line for line in chart(dashboard, place).lines}


def card(dashboard, name):
    return panel(dashboard, "slices").cards[name]


def type_bounds(dashboard, name, *texts):
    for end, text in enumerate(texts):
        ask(dashboard, "slices", "type", key=card(dashboard, name).key, end=end, text=text)


def hold(dashboard, name, low, high):
    brush = card(dashboard, name).brush
    brush.brushing, brush.selected = True, np.array([low, high])
    return brush


def own_curves(model, X, found):
    """(rows, points) by brute force, on a chart's grid."""
    axis = found.ruler.axis
    return per_row(lambda rows: response(model, rows), X, [axis.title], [axis.points])[0]


def check_screen(dashboard, model, X, weights=None):
    inside = dashboard.mask
    weights = None if weights is None else weights[inside]
    for result in dashboard.curves.values():
        check(result, model, X[inside], weights)
    dashboard.wait()
    assert (status(dashboard)["text"], status(dashboard)["error"]) == (
        f"{inside.sum():,} of {len(X):,} rows",
        "",
    )
    for found in panel(dashboard, "focus").content["charts"]:
        assert_exact(found.lines[0].values, dashboard.curves[found.ruler.title].values[0])
        assert found.lines[0].rows == inside.sum()
        if found.ruler.kind != "categories":
            bins = np.r_[-np.inf, found.ruler.bar_edges[1:-1], np.inf]
            bar = pd.cut(X.loc[inside, found.ruler.title], bins, labels=False)
            bar = bar.fillna(len(bins) - 1).astype(int)
            assert_exact(found.distribution * 1.0, np.bincount(bar, weights, len(bins)) * 1.0)


def test_where_reads_and_writes(explore, model, X, wide):
    dashboard, seen = explore(model, wide), []
    dashboard.observe(lambda change: seen.append(change["new"]), "where")
    assert dashboard.where == {}
    where = {"age": (30.5, 50), "joined": ("2020-02-01", None), "team": ["a"]}
    dashboard.where = where
    assert dashboard.where == seen[-1] == where
    assert dashboard.rows.equals(
        wide.query("30.5 <= age <= 50 and joined >= '2020-02-01' and team == 'a'")
    )
    check_screen(dashboard, model, X)
    dashboard.where = X["noise"] > 1
    assert dashboard.where.tolist() == (X["noise"] > 1).tolist()
    check_screen(dashboard, model, X)
    with pytest.raises(te.InputError, match="Did you mean 'age'"):
        dashboard.where = {"agee": 3}
    assert dashboard.mask.sum() == (X["noise"] > 1).sum()


def test_a_held_brush_is_exact_at_once(explore, model, X):
    weights = np.arange(len(X)) % 3
    dashboard = explore(model, X, columns=["age", "income", "town"], sample_weight=weights)
    card(dashboard, "town").toggle(2)
    for name, low, high in [("age", 0.2, 0.7), ("income", 0.1, 1.0), ("income", 0.3, 0.6)]:
        dashboard.wait()
        with dashboard._session.worker.lock:  # so that no background work can help
            brush = hold(dashboard, name, low, high)
            assert dashboard._session.is_exact
        brush.brushing = False
        check_screen(dashboard, model, X, weights)
    assert list(dashboard.where) == ["town", "age", "income"]
    type_bounds(dashboard, "income", "17.123")
    assert dashboard.where["income"][0] == 17.123
    check_screen(dashboard, model, X, weights)
    card(dashboard, "income").toggle(-1)
    assert dashboard.rows["income"].isna().all()
    check_screen(dashboard, model, X, weights)


def test_every_step_and_category_is_drawn(opened):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=4000), "c": pd.Categorical(rng.integers(94, size=4000))})
    model = LGBMRegressor(n_estimators=60, verbose=-1, n_jobs=1).fit(X, rng.normal(size=4000))
    dashboard = opened(model, X, features=["x", "c"])
    dashboard.wait()
    steps, between = chart(dashboard), rng.uniform(-2, 2, 40)
    assert steps.ruler.kind == "steps"
    assert len(steps.ruler.cells) > 200
    drawn = np.interp(between, *steps.ruler.polyline(steps.lines[0].values))
    assert_exact(drawn, [model.predict(X.assign(x=x)).mean() for x in between])
    assert (
        len(chart(dashboard, 1).lines[0].values)
        == len(card(dashboard, "c").content()["counts"])
        == 94
    )

    switch(dashboard, split_by=1)
    n_shown = sum(line.rows for line in chart(dashboard).lines[1:])
    assert f"{4000 - n_shown:,} rows with rarer" in panel(dashboard, "focus").content["notes"][0]


def test_a_band_comes_at_once_narrows_and_ends_exact(monkeypatch, opened, classifier):
    monkeypatch.setattr(curves, "ROW_CURVES_SHARE", 0)
    monkeypatch.setattr(estimates, "QUICK_ROWS", 0)
    X = make_people(20_000)[0]
    dashboard = opened(classifier, X, features=["age"], columns=["age"])
    dashboard.wait()
    seen, focus = [], panel(dashboard, "focus")
    show = focus.show
    monkeypatch.setattr(
        focus, "show", lambda **c: (show(**c), seen.extend(c["charts"][0].lines[:1]))
    )
    with dashboard._session.worker.lock:
        dashboard.where = {"noise": (-1, None)}
        assert status(dashboard)["text"].startswith("Computing")
        assert "95% band" in status(dashboard)["note"]
    dashboard.wait()
    *rough, exact = seen
    assert (exact.dashed, exact.band, status(dashboard)["note"]) == (False, None, "")
    bands = [line.band for line in rough if line.dashed]
    assert rough[0].dashed
    assert np.ptp(bands[-1], axis=0).max() < 0.8 * np.ptp(bands[0], axis=0).max()
    for low, high in bands:
        assert ((low <= exact.values) & (exact.values <= high)).all()

    with dashboard._session.worker.lock:  # and no curve of another scale is left on screen
        ask(dashboard, "focus", "set", name="output", value="raw")
        assert not chart(dashboard).lines


def test_empty_tiny_and_reversed_slices_say_so(explore, regressor, X):
    dashboard = explore(regressor, X, where={"age": (90, 99)}, columns=["age", "hours"])
    assert "empty" in status(dashboard)["note"]
    with pytest.raises(te.EmptySliceError):
        dashboard.curves  # noqa: B018
    type_bounds(dashboard, "age", "50", "30")
    assert "bounds of age are reversed" in status(dashboard)["note"]
    dashboard.where = np.arange(len(X)) < 3
    check_screen(dashboard, regressor, X)
    assert "few rows" in status(dashboard)["note"]
    hours = card(dashboard, "hours")
    shown = hours.content()
    assert shown["zoom"] > 1  # which the card prints
    assert shown["outline"].sum() / 2 * hours.histogram.totals.max() == pytest.approx(
        3 * shown["zoom"]
    )


@pytest.mark.parametrize("zone", [None, "Europe/London"])
@pytest.mark.parametrize("unit", ["us", "ns"])
def test_typed_and_brushed_dates(explore, regressor, X, zone, unit):
    """In London the hour from 01:00 on 25 October 2020 happens twice."""
    start = pd.Timestamp("2020-10-23 12:00", tz=zone).as_unit(unit)
    table = X.assign(
        at=start + pd.to_timedelta(np.arange(len(X)) * 300, "s") + pd.Timedelta(7, unit)
    )
    dashboard = explore(regressor, table, features=["age"], columns=["at"])
    clock = table["at"].dt.tz_localize(None)
    type_bounds(dashboard, "at", "2020-10-24", "2020-10-25")
    assert dashboard.mask.tolist() == clock.dt.day.between(24, 25).tolist()
    assert card(dashboard, "at").content()["bounds"][1] == "2020-10-25"
    type_bounds(dashboard, "at", "2020-10-25 01:00", "2020-10-25 01:59")
    assert dashboard.mask.sum() == (24 if zone else 12)
    check_screen(dashboard, regressor, X)
    for text in ("05/03/2020", "31/03/2020"):
        type_bounds(dashboard, "at", text)
        assert "year first" in status(dashboard)["error"]
    hold(dashboard, "at", 0.2, 0.5).brushing = False
    assert dashboard.mask.tolist() == table["at"].between(*dashboard.where["at"]).tolist()
    check_screen(dashboard, regressor, X)


def test_durations_and_large_integers(explore, regressor, X):
    steps = np.arange(len(X))
    table = X.assign(took=pd.to_timedelta(steps, "min"), key=2**60 + steps)
    dashboard = explore(regressor, table, features=["age"], columns=["took", "key"])
    type_bounds(dashboard, "key", str(2**60 + 1), str(2**60 + 700))
    type_bounds(dashboard, "took", "", "10h")
    assert np.flatnonzero(dashboard.mask).tolist() == list(range(1, 601))
    check_screen(dashboard, regressor, X)
    hold(dashboard, "took", 0.2, 0.5).brushing = False
    check_screen(dashboard, regressor, X)


def test_pinning_groups_ice_lines_and_centred_spread(explore, model, X):
    table = X.assign(month=np.arange(len(X)) % 12)
    dashboard = explore(model, table, features=["hours"], where={"town": "Leeds"})
    ask(dashboard, "status", "pin")
    dashboard.where = {}
    switch(dashboard, split_by=3, ice=True, centered=True, spread=True)
    shown, found = lines(dashboard), chart(dashboard)
    assert len(shown["all rows"].ice) == 30
    assert shown["town is Leeds"].rows == shown["pinned"].rows == (X["town"] == "Leeds").sum()
    assert_exact(shown["town is Leeds"].values, shown["pinned"].values)
    assert len(set(found.colours)) == len(found.lines) == 6
    rows = own_curves(model, X, found)
    rows -= (rows @ found.ruler.share)[:, None]
    assert_exact(shown["all rows"].band[1], rows.mean(axis=0) + rows.std(axis=0))
    switch(dashboard, split_by=5)
    assert sum(name.startswith("month") for name in lines(dashboard)) == 12


def test_one_rows_what_if(opened, classifier, X):
    dashboard = opened(classifier, X, features=["hours", "town"])
    switch(dashboard, row=17)
    for place, name in enumerate(["hours", "town"]):
        line, found = lines(dashboard, place)["row 17"], chart(dashboard, place)
        assert_exact(line.values, own_curves(classifier, X[17:18], found)[0])
        assert_exact(line.marker.y, classifier.predict_proba(X[17:18])[0, 1])
        x = line.marker.x if name == "hours" else found.ruler.labels[int(line.marker.x)]
        assert x == X[name][17]
    ask(dashboard, "focus", "set", name="row", value=900)
    assert "from 0 to 899" in status(dashboard)["error"]


def test_ale_follows_the_brush(explore, model, X):
    dashboard = explore(model, X, features=["hours", "town"], columns=["age"])
    switch(dashboard, method="ale")
    with dashboard._session.worker.lock:
        brush = hold(dashboard, "age", 0.2, 0.7)
        assert ("slice" in lines(dashboard)) == (local_effects.EFFECTS_SHARE > 0)
    brush.brushing = False
    dashboard.wait()
    rows, edges = X[dashboard.mask], chart(dashboard).ruler.axis.points
    interval = pd.cut(rows["hours"], edges, include_lowest=True, labels=False)
    low, high = (response(model, rows.assign(hours=edges[interval + i]))[:, 0] for i in (0, 1))
    steps = pd.Series(high - low).groupby(interval.to_numpy()).mean()
    steps = steps.reindex(range(len(edges) - 1), fill_value=0)
    assert_exact(np.diff(lines(dashboard)["slice"].values), steps.to_numpy())
    assert "no ALE" in chart(dashboard, 1).notes[0]


def test_observed_against_predicted(opened, people):
    X, late = people[0], (people[1] > 1).rename("late")
    model, weights = LGBMClassifier(n_estimators=10, verbose=-1).fit(X, late), X["age"] / 50
    dashboard = opened(
        model, X, y=late, sample_weight=weights, features=["town", "hours"], where={"age": (30, 60)}
    )
    switch(dashboard, method="observed")
    assert status(dashboard)["subject"].startswith("Probability of late · LGBMClassifier, 10 trees")
    assert status(dashboard)["warnings"] == []
    both = pd.DataFrame({"observed": late * 1.0, "predicted": model.predict_proba(X)[:, 1]})
    ruler = chart(dashboard, 1).ruler
    step = ruler.cells[np.searchsorted(ruler.ends[:-1], X["hours"])]
    town = X["town"].map(chart(dashboard).ruler.labels.index).astype(int)
    for place, point in enumerate([town.to_numpy(), step]):
        shown = lines(dashboard, place)
        band = shown["predicted"].values[point]  # rows in one band share one level
        assert 4 <= len(np.unique(band)) <= 10
        for name in both:
            own = weights * dashboard.mask
            mean = (both[name] * own).groupby(band).transform("sum") / own.groupby(band).transform(
                "sum"
            )
            assert_exact(shown[name].values[point], mean.to_numpy())


def test_a_forgotten_offset_is_pointed_out(opened, X):
    rng = np.random.default_rng(0)
    exposure = rng.uniform(5, 10, len(X))
    claims = rng.poisson(exposure)
    model = LGBMRegressor(objective="poisson", n_estimators=30, verbose=-1, n_jobs=1)
    model.fit(X, claims, init_score=np.log(exposure))
    forgot = opened(model, X, y=claims)
    given = opened(model, X, y=claims, offset=np.log(exposure), features=["age"])
    forgot.wait(), given.wait()
    assert "far from the mean observed" in status(forgot)["warnings"][0]
    assert status(given)["warnings"] == []
    result = given.curves["age"]
    expected = [(model.predict(with_value(X, "age", x)) * exposure).mean() for x in result.grid[0]]
    assert_exact(result.values[0], expected)


def test_several_models(explore, regressor, people):
    X, y = people
    old = LGBMRegressor(n_estimators=5, verbose=-1, n_jobs=1).fit(X[["hours", "age"]], y)
    dashboard = explore({"old": old, "new": regressor}, X, features=["age", "town"])
    hold(dashboard, "age", 0.2, 0.7).brushing = False
    dashboard.wait()
    rows, shown = X[dashboard.mask], lines(dashboard)
    check(dashboard.curves["age"]["old"], old, rows[["hours", "age"]])
    assert_exact(
        shown["new: slice"].values, own_curves(regressor, rows, chart(dashboard)).mean(axis=0)
    )
    assert_exact(shown["old: slice"].values, dashboard.curves["age"]["old"].values[0])
    assert chart(dashboard, 1).notes == ["old does not use it"]
    switch(dashboard, method="ale")
    assert {"old: slice", "new: slice"} <= set(lines(dashboard))


def test_a_split_narrows_the_slice(explore, regressor, X):
    dashboard = explore(regressor, X)
    nodes = te.read_model(regressor).to_frame().query("left >= 0").reset_index()
    dashboard.trace.selected = [5]
    assert dashboard.mask.sum() == nodes["cover"][5] < len(X)
    check_screen(dashboard, regressor, X)
    dashboard.where = None
    assert dashboard.trace.selected == []


def test_importance_pairs_and_patterns(opened, regressor, people):
    X, y = people
    dashboard = opened(regressor, X, y=y, features=["age"])
    for widget in (dashboard.importance, dashboard.pairs, dashboard.patterns):
        widget._is_open = True
    dashboard.wait()
    order = dashboard.explorer.importance()["feature"].tolist()
    assert [found.ruler.title for found in panel(dashboard, "overview").content["charts"]] == order
    ask(dashboard, "patterns", "open", place=0)
    dashboard.wait()
    assert (dashboard.where, chart(dashboard).ruler.title) == ({"town": ["Leeds"]}, "hours")
    patterns = panel(dashboard, "patterns").content
    assert patterns["marked"] == ["0"]
    assert "town is Leeds" in patterns["sentences"]["0"]

    table = panel(dashboard, "importance").content
    expected = dashboard.explorer.importance(where=dashboard.where).set_index("feature").loc[order]
    assert table["titles"] == order
    assert_exact([column["values"] for column in table["columns"]], expected.to_numpy().T)

    (heatmap,) = panel(dashboard, "pairs").content["charts"]
    names, grid = zip(*((ruler.title, ruler.axis.points) for ruler in (heatmap.x, heatmap.y)))
    assert set(names) == {"hours", "town"}
    assert_exact(
        heatmap.values,
        per_row(lambda X: response(regressor, X), dashboard.rows, names, grid)[0].mean(axis=0),
    )
    assert heatmap.bars.sum() == dashboard.mask.sum()


def test_a_model_without_a_node_table_says_why_it_is_slow(explore, people):
    X = people[0][["age", "hours"]][:200]
    model = Opaque(LGBMRegressor(n_estimators=3, verbose=-1, n_jobs=1).fit(X, people[1][:200]))
    dashboard = explore(model, X, where={"age": (30, 60)})
    assert dashboard.trace is None
    check_screen(dashboard, model, X)
    reason = dashboard._session.study.evaluator.reason
    assert reason
    assert reason in status(dashboard)["warnings"][0]


@pytest.mark.parametrize(
    "name", ["sigmoid calibration", "log target", "ratios", "statistics", "linear leaves"]
)
def test_complex_models_get_every_panel(opened, name):
    model, X = complex_model(name)
    dashboard = opened(model, X[:80], where=np.arange(80) % 2 == 0)
    for widget in (dashboard.importance, dashboard.pairs, dashboard.patterns):
        widget._is_open = True
    switch(dashboard, spread=True, row=3)
    assert len(dashboard.trace.splits)
    assert " trees" in status(dashboard)["subject"]
    assert panel(dashboard, "pairs").content["charts"]
    check(next(iter(dashboard.curves.values())), model, dashboard.rows)


def test_errors_appear_in_the_widget(opened, regressor, X, monkeypatch):
    dashboard = opened(regressor, X, columns=["age"])
    dashboard.wait()
    type_bounds(dashboard, "age", "thirty")
    assert "'thirty' is not a number" in status(dashboard)["error"]
    monkeypatch.setattr(dashboard._session.study.evaluator, "tally", lambda *_: 1 / 0)
    ask(dashboard, "focus", "set", name="split_by", value=3)
    dashboard.wait()
    assert "ZeroDivisionError" in status(dashboard)["error"]
    switch(dashboard, split_by=None)


def test_two_dashboards_are_independent_and_closing_frees_everything(classifier, X):
    widgets, threads = set(_instances), threading.active_count()
    first, second = te.explore(classifier, X), te.explore(classifier, X)
    own_layout = ipywidgets.HBox([first.slices, first.focus])
    first.where = {"noise": (0, None)}
    ask(first, "slices", "remove", key=0)
    assert second.curves["age"].n_rows == len(X) > first.curves["age"].n_rows
    for widget in (first, second, own_layout.layout, own_layout):
        widget.close()
    assert set(_instances) <= widgets
    assert threading.active_count() <= threads
    assert first._session.cache.n_bytes == 0


def test_a_small_cache_is_kept_to_and_the_work_still_ends(monkeypatch, opened, classifier, X):
    monkeypatch.setattr(jobs.Cache.__init__, "__defaults__", (1_000_000,))
    dashboard = opened(classifier, X)
    for high in np.linspace(0.3, 0.9, 30):
        brush = hold(dashboard, "age", 0.1, high)
    brush.brushing = False
    check_screen(dashboard, classifier, X)
    assert dashboard._session.cache.n_bytes <= 1_000_000


def test_the_cache_drops_what_is_unused():
    cache = jobs.Cache(100_000)
    for key in range(50):
        cache.put(key, np.zeros(1000))
        assert cache.get(0) is not None
        assert cache.n_bytes <= cache.budget
    assert cache.get(1) is None
