"""The dashboard from Python. tests/browser drives it with a pointer."""

import threading

import ipywidgets
import numpy as np
import pytest
from ipywidgets.widgets.widget import _instances
from sklearn.ensemble import AdaBoostRegressor

import treeexplore as te
from tests.oracle import assert_exact, check
from treeexplore.live import curves, jobs


@pytest.fixture(params=["every row", "cubes"])
def explore(request, monkeypatch):
    """Both for a table whose rows' curves fit in memory, and as for one far too large."""
    if request.param == "cubes":
        monkeypatch.setattr(curves, "ROW_CURVES_SHARE", 0.003)
        monkeypatch.setattr(curves, "QUICK_ROWS", 0)
    opened = []
    yield lambda *given, **options: opened.append(te.explore(*given, **options)) or opened[-1]
    for dashboard in opened:
        assert dashboard.status.state["error"] == "" or "error" in request.node.name
        dashboard.close()


def check_screen(dashboard, model, X, weights=None):
    inside = dashboard.mask
    for result in dashboard.curves.values():
        check(result, model, X[inside], None if weights is None else weights[inside])
    assert dashboard.status.state["text"] == f"{inside.sum():,} of {len(X):,} rows"


def hold(dashboard, name, low, high):
    brush = dashboard.slices.cards[name].brush
    brush.brushing, brush.selected = True, np.array([low, high])
    return brush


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


@pytest.mark.parametrize("spread", [False, True])
def test_a_held_brush_is_exact_at_once(explore, model, X, spread):
    weights = np.arange(len(X)) % 3
    dashboard = explore(model, X, columns=["age", "income", "town"], sample_weight=weights)
    dashboard.focus._controls["spread"].value = spread
    dashboard.slices.cards["town"].toggle("Leeds")
    for name, low, high in [("age", 0.2, 0.7), ("income", 0.1, 1.0), ("income", 0.3, 0.6)]:
        dashboard.wait()
        with dashboard.session.worker.lock:  # so that no background work can help
            brush = hold(dashboard, name, low, high)
            assert dashboard.session.is_exact
        brush.brushing = False
        check_screen(dashboard, model, X, weights)
    assert list(dashboard.where) == ["town", "age", "income"]
    dashboard.slices.cards["income"].bounds[0].value = "17.123"
    assert dashboard.where["income"][0] == 17.123
    check_screen(dashboard, model, X, weights)
    if spread:
        result = dashboard.curves["hours"]
        direct = dashboard.explorer.dependence(
            "hours", where=dashboard.where, grid={"hours": result.grid[0]}, spread=True
        )
        assert_exact(result.std, direct.std)


def test_a_preview_is_labelled_and_a_stale_curve_is_not_shown(monkeypatch, classifier, X):
    monkeypatch.setattr(curves, "ROW_CURVES_SHARE", 0.003)
    dashboard = te.explore(classifier, X, columns=["age"])
    mark = dashboard.focus.figures[0].marks["slice"]
    dashboard.wait()
    with dashboard.session.worker.lock:
        dashboard.where = {"noise": (0, None)}
        assert " of 900 rows" not in dashboard.status.state["text"]
        assert "preview" in dashboard.status.state["note"]
        assert mark.line_style == "dashed"
        dashboard.focus._controls["output"].value = "raw"
        assert len(mark.y) == 0
    dashboard.wait()
    assert (mark.line_style, dashboard.status.state["note"]) == ("solid", "")
    dashboard.close()


def test_empty_and_tiny_slices_say_so(explore, regressor, X):
    dashboard = explore(regressor, X, where={"age": (90, 99)})
    assert "empty" in dashboard.status.state["note"]
    with pytest.raises(te.EmptySliceError):
        dashboard.curves  # noqa: B018
    dashboard.where = {"age": [20]}
    check_screen(dashboard, regressor, X)
    assert "few rows" in dashboard.status.state["note"]


def test_pinning_groups_and_ice_lines(explore, model, X):
    dashboard = explore(model, X, features=["hours"], where={"town": "Leeds"})
    marks = dashboard.focus.figures[0].marks
    dashboard.status._receive({"ask": "pin"})
    dashboard.wait()
    np.testing.assert_array_equal(marks["pinned"].y, marks["slice"].y)
    dashboard.where = {}
    dashboard.session.update(split_by="town", ice=True, centered=True)
    dashboard.wait()
    assert len(marks["ice"].y) == 30
    assert_exact(marks["groups"].y[2], marks["pinned"].y)


def test_a_split_becomes_the_slice(explore, regressor, X):
    dashboard = explore(regressor, X)
    nodes = te.read_model(regressor).to_frame().query("left >= 0").reset_index()
    dashboard.trace.selected = [5]
    assert dashboard.mask.sum() == nodes["cover"][5] < len(X)
    check_screen(dashboard, regressor, X)
    dashboard.wait()
    assert dashboard.trace._drawn_rows()[0] == nodes["cover"][5]
    dashboard.where = None
    assert dashboard.trace.selected == []


def test_pairs_and_patterns(explore, regressor, X):
    dashboard = explore(regressor, X, features=["age"])
    dashboard.pairs.is_open = dashboard.patterns.is_open = True
    dashboard.wait()
    assert set(dashboard.pairs.features) == {"hours", "town"}
    assert "values" in dashboard.pairs.picture
    dashboard.patterns.open_row(0)
    assert (dashboard.where, next(iter(dashboard.curves))) == ({"town": ["Leeds"]}, "hours")
    check(dashboard.pairs.dependence, regressor, X[X["town"] == "Leeds"])


def test_the_overview_ranks_features_that_are_off_screen():
    from lightgbm import LGBMRegressor

    X = np.random.default_rng(0).normal(size=(400, 40))
    model = LGBMRegressor(n_estimators=10, verbose=-1).fit(X, X @ np.arange(40) ** 2)
    dashboard = te.explore(model, X)
    dashboard.wait()
    effects = [np.ptp(result.values) for result in dashboard.explorer.dependences(grid=64).values()]
    assert_exact(np.take(effects, dashboard.overview.order), sorted(effects, reverse=True))
    dashboard.close()


def test_a_model_without_a_node_table(explore, people):
    X = people[0][["age", "hours"]][:200]
    model = AdaBoostRegressor(n_estimators=3).fit(X, people[1][:200])
    dashboard = explore(model, X, where={"age": (30, 60)})
    assert dashboard.trace is None
    check_screen(dashboard, model, X)


def test_errors_appear_in_the_widget(explore, regressor, X, monkeypatch):
    dashboard = explore(regressor, X, columns=["age"])
    dashboard.wait()
    dashboard.slices.cards["age"].bounds[0].value = "thirty"
    assert "'thirty' is not a number" in dashboard.status.state["error"]
    monkeypatch.setattr(dashboard.explorer._study.evaluator, "tally", lambda *_: 1 / 0)
    dashboard.session.update(split_by="town")
    dashboard.wait()
    assert "ZeroDivisionError" in dashboard.status.state["error"]
    dashboard.session.update(split_by=None)
    assert dashboard.status.state["error"] == ""


def test_two_dashboards_are_independent_and_closing_frees_everything(classifier, X):
    widgets, threads = set(_instances), threading.active_count()
    first, second = te.explore(classifier, X), te.explore(classifier, X)
    own_layout = ipywidgets.HBox([first.slices, first.focus])
    first.where = {"noise": (0, None)}
    first.slices.remove("age")
    assert second.curves["age"].n_rows == len(X) > first.curves["age"].n_rows
    for widget in (first, second, own_layout.layout, own_layout):
        widget.close()
    assert set(_instances) <= widgets
    assert threading.active_count() <= threads
    assert first.session.cache.n_bytes == 0


def test_the_cache_keeps_to_its_budget():
    cache = jobs.Cache(100_000)
    for key in range(50):
        cache.put(key, np.zeros(1000))
        assert cache.get(0) is not None
        assert cache.n_bytes <= cache.budget
    assert cache.get(1) is None
