"""The trace plot without a browser."""

import base64
import itertools
import json
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from xgboost import XGBClassifier, XGBRegressor

import treeexplore as te
from tests.rules import rule_mask
from treeexplore.analyses.explorer import study_of
from treeexplore.charts.palettes import CATEGORICAL, SEQUENTIAL
from treeexplore.trace.layout import SLOT
from treeexplore.trace.members import read_members
from treeexplore.trace.picture import INK
from treeexplore.trace.static import static_state

NUMERIC = ["age", "hours", "noise"]


def layout_of(model, X=None):
    return te.trace_plot(model, X, max_depth=99)._layout


def texts(plot):
    return [text.text for text in plot._shapes().texts]


def small_tree(swapped=False):
    """kind in {p} ? (x <= 2 ? . : .) : (x <= 5 ? (x is present ? . : .) : .)"""
    first, second = (2, 1) if swapped else (1, 2)
    return te.Forest.from_arrays(
        tree=[0] * 9,
        left=[first, 3, 5, -1, -1, 7, -1, -1, -1],
        right=[second, 4, 6, -1, -1, 8, -1, -1, -1],
        feature=[1, 0, 0, -1, -1, 0, -1, -1, -1],
        threshold=[0, 2, 5, 0, 0, np.inf, 0, 0, 0],
        value=np.arange(9),
        features=["x", "kind"],
        categories={"kind": ["p", "q", "r"]},
        left_labels={0: ["q", "r"] if swapped else ["p"]},
    )


def test_a_tree_can_be_rebuilt_from_its_plot(people):
    X = people[0][NUMERIC]
    model = DecisionTreeRegressor(max_depth=5, random_state=0).fit(X, people[1])
    layout, tree = layout_of(model, X), model.tree_

    def compare(drawn, node):
        axis = layout.axes[layout.feature[drawn]]
        assert layout.feature[drawn] == tree.feature[node]
        cut = np.interp(layout.position[drawn], axis.extent, axis.span)
        values = X.iloc[:, tree.feature[node]]
        assert values[values <= tree.threshold[node]].max() - 1e-9 <= cut
        assert cut <= values[values > tree.threshold[node]].min() + 1e-9
        for side, child in enumerate([tree.children_left[node], tree.children_right[node]]):
            edges = np.flatnonzero((layout.parent == drawn) & (layout.side == side))
            assert len(edges) == (tree.feature[child] >= 0)
            for edge in edges:
                assert layout.depth[edge] == layout.depth[drawn] + 1
                compare(edge, child)

    compare(0, 0)


def test_swapping_children_changes_nothing():
    plain, swapped = layout_of(small_tree()), layout_of(small_tree(swapped=True))
    for name in ("feature", "depth", "position", "parent", "side"):
        np.testing.assert_array_equal(getattr(plain, name), getattr(swapped, name))
    assert plain.axes[1].shades[0].tolist() == swapped.axes[1].shades[0].tolist() == [1, 0, 0]
    assert plain.position[-1] == SLOT


def test_xgboosts_finite_is_missing_splits_get_the_slot(X):
    model = XGBRegressor(n_estimators=1, max_depth=1).fit(X[["income"]], X["income"].isna())
    assert layout_of(model, X).position.tolist() == [SLOT]


def test_splits_columns_and_selection(regressor, X):
    plot, nodes = te.trace_plot(regressor, X), te.read_model(regressor).to_frame()
    expected = nodes[nodes["left"] >= 0].reset_index(drop=True)
    shared = ["tree", "node", "parent", "depth", "feature", "threshold"]
    assert list(plot.splits) == ["model", *shared, "operator", "cut", "rule"]
    pd.testing.assert_frame_equal(plot.splits[shared], expected[shared], check_dtype=False)
    plot.columns = ["town", "age"]
    assert plot.columns == ["town", "age"]
    plot.selected = plot.splits.query("depth == 0")
    assert len(plot.selected) == 25
    for split, reached in expected["cover"][::17].items():
        assert len(plot.rows(split)) == reached
    for name, value in {
        "columns": ["twon"],
        "selected": [10**6],
        "color": "red",
        "trees": 3,
        "edges": "thin",
        "n_columns": 0,
        "only_class": 1,
    }.items():
        with pytest.raises(te.InputError):
            setattr(plot, name, value)


def test_models_of_different_libraries_share_one_grid(people):
    X = people[0].rename(columns={"hours": "hours a week"})
    models = {
        "xgb": XGBRegressor(n_estimators=3, enable_categorical=True).fit(X, people[1]),
        "lgb": LGBMRegressor(n_estimators=4, verbose=-1).fit(X[X.columns[::-1]], people[1]),
    }
    for plot in (te.trace_plot(models), te.trace_plot(models, X)):
        assert set(plot.columns) <= set(X)
        assert plot.splits.groupby("model")["tree"].nunique().to_dict() == {"lgb": 4, "xgb": 3}
        assert (plot.color, plot._colours["names"]) == ("model", ["xgb", "lgb"])


def test_crossings_are_counted_exactly_and_reduced(regressor):
    plot = te.trace_plot(regressor, columns=["age", "noise", "hours", "income", "town"])
    child, top, bottom = plot._layout.edges(plot._order)
    edges = list(zip(plot._layout.depth[child], top, bottom))
    crossing = sum(
        a[0] == b[0] and (a[1] - b[1]) * (a[2] - b[2]) < 0
        for a, b in itertools.combinations(edges, 2)
    )
    before, after = plot.reduce_crossings()
    assert before == crossing
    assert after == plot.crossings() < before


def test_filters_and_colours(people):
    X, y = people[0][NUMERIC], np.digitize(people[1], [0.5, 1.5])
    plot = te.trace_plot(
        XGBClassifier(n_estimators=5, max_depth=3).fit(X, y), trees=(3, 11), max_depth=2
    )
    assert set(plot.splits["tree"][plot._layout.split]) == set(range(3, 12))
    assert plot._scene["caption"].startswith("9 of 15 trees (3 to 11): 27 splits and 18 edges. Not")
    plot.only_class = 1
    assert plot.splits.loc[plot._layout.split, "tree"].unique().tolist() == [4, 7, 10]
    assert (plot._layout.depth.max(), set(plot._colouring.entry)) == (1, {1})

    tree = DecisionTreeClassifier(max_depth=4).fit(X, y)
    plot = te.trace_plot(tree)
    nodes = plot.splits["node"][plot._layout.split]
    assert plot._colouring.entry.tolist() == tree.tree_.value[nodes, 0].argmax(axis=1).tolist()
    for color in ("value", "round", "none"):
        plot.color = color
        assert plot._colouring.entry.max() < max(1, len(plot._colouring.colours))


@pytest.mark.parametrize("with_table", [False, True])
def test_a_subgroup_recurs_whatever_the_order_of_its_splits(with_table):
    forest = te.Forest.from_arrays(
        tree=[0] * 5 + [1] * 5,
        left=[1, 3, -1, -1, -1] * 2,
        right=[2, 4, -1, -1, -1] * 2,
        feature=[0, 1, -1, -1, -1, 1, 0, -1, -1, -1],
        threshold=[3, 7, 0, 0, 0, 7, 3, 0, 0, 0],
        value=np.arange(10),
        features=["a", "b"],
    )
    X = pd.DataFrame(itertools.product(range(10), repeat=2), columns=["a", "b"])
    (found,) = te.trace_plot(forest, X if with_table else None).subgroups().itertuples()
    assert (found.subgroup, found.trees, found.routes, found.splits) == (
        "a ≤ 3 and b ≤ 7",
        2,
        2,
        [1, 3],
    )
    assert found.rows == 32 * with_table


def test_the_diagram_marks_the_path_in_a_large_tree(people):
    X = people[0][NUMERIC]
    plot = te.trace_plot(RandomForestClassifier(2, random_state=0).fit(X, people[1] > 1), X)
    split = plot.splits["depth"].idxmax()
    plot.selected = [split]
    marked = [node for node in plot._diagram["nodes"] if node["marked"]]
    assert [node["depth"] for node in marked] == list(range(plot.splits["depth"][split] + 1))
    assert (marked[-1]["split"], marked[-1]["rows"]) == (split, plot.mask().sum())


@pytest.mark.parametrize(
    ("suffix", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")]
)
def test_saving(people, tmp_path, suffix, start):
    X = people[0].rename(columns={"age": r"$\oops$"})
    plot = te.trace_plot(
        XGBRegressor(n_estimators=3, enable_categorical=True).fit(X, people[1]), X, color="round"
    )
    plot.save(tmp_path / f"trace.{suffix}")
    assert (tmp_path / f"trace.{suffix}").read_bytes().startswith(start)


@pytest.fixture(scope="module")
def wide():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(0, 9, (500, 72))).add_prefix("Total_Floor_Area_")
    X["town"] = pd.Categorical(rng.choice(["York", "Bath", "Hull"], 500))
    y = 9 * (X["town"] == "Bath") + X.iloc[:, :72] @ (1 / np.arange(1, 73))
    return XGBRegressor(n_estimators=60, n_jobs=1, enable_categorical=True).fit(X, y), X


def test_a_saved_picture_shows_the_view_and_accounts_for_the_rest(wide):
    plot = te.trace_plot(*wide, color="round", max_depth=5)
    splits, names = plot.splits, plot.columns
    assert (plot.edges, plot.weight) == ("bundled", "gain")
    explorer = te.Explorer(*wide)
    assert names == [explorer.features[f] for f in study_of(explorer).feature_order][: len(names)]
    assert {"York", "Bath", "Hull", "round:", *plot._colouring.names} <= set(texts(plot))

    plot._first_column, plot.n_columns = 3, 4
    drawn, shown = splits.query("depth < 5"), texts(plot)
    assert [text for text in shown if text in names] == names[3:7]
    pooled = drawn[~drawn["feature"].isin(names[3:7])].groupby("depth").size()
    assert [t for t in shown if re.fullmatch(r"[\d,]+ splits", t)] == [
        f"{n} splits" for n in pooled
    ]
    caption = " ".join(shown[-2:])
    assert f"{len(drawn):,} splits and {len(drawn) - 60:,} edges" in caption
    assert f"Not drawn: {len(splits) - len(drawn):,} deeper" in caption

    assert INK not in {line.colour for line in plot._shapes().lines} | {*CATEGORICAL, *SEQUENTIAL}
    plot.selected = splits.query("depth == 0 and feature == 'town'")
    assert INK in {line.colour for line in plot._shapes().lines}
    assert f"Selected: {len(plot.selected)} splits" in " ".join(texts(plot))
    plot.n_columns, plot.edges = len(names), "single"
    assert [text for text in texts(plot) if text in names] == names
    svg = base64.b64decode(re.search('base64,(.*?)"', plot._picture())[1])
    assert set(names) <= set(ElementTree.fromstring(svg).itertext())


def test_a_shared_tick_says_how_many_trees_share_it(wide):
    plot = te.trace_plot(*wide, max_depth=1, columns=["town"])
    n_trees = plot.splits.query("depth == 0 and feature == 'town'")["rule"].value_counts().max()
    assert f"×{n_trees}" in texts(plot)


def test_a_split_or_a_subgroup_narrows_the_slice(regressor, X):
    dashboard = te.explore(regressor, X, where={"age": (30, 60)})
    plot, brushed = dashboard.trace, X["age"].between(30, 60).to_numpy()
    for before in ({"age": (30, 60)}, brushed):
        dashboard.where = before
        for split in plot.splits.query("depth == 2").index[:2]:
            dashboard.wait()
            promised = plot._drawn_rows()[plot._layout.split == split]
            plot.selected = [split]
            assert dashboard.mask.sum() == promised < brushed.sum()
            np.testing.assert_array_equal(dashboard.mask, brushed & plot.mask())
        plot.selected = []
        np.testing.assert_array_equal(dashboard.mask, brushed)

    dashboard.where = {"age": (30, 60)}
    for found in plot.subgroups(top=4).itertuples():  # the first two are a split's two sides
        plot.selected = found.splits
        np.testing.assert_array_equal(dashboard.mask, brushed & rule_mask(X, found.subgroup))
        assert dashboard.mask.sum() == found.rows
    dashboard.where = None
    assert plot.selected == []
    dashboard.close()


def test_several_models_in_a_dashboard(regressor, people):
    X, y = people
    other = XGBRegressor(n_estimators=3, enable_categorical=True).fit(X, y)
    dashboard = te.explore({"old": regressor, "new": other}, X, where={"age": (30, 60)})
    plot = dashboard.trace
    assert plot._colours["names"] == ["old", "new"]
    split = plot.splits.query("model == 'new' and depth == 2").index[0]
    dashboard.wait()
    promised = plot._drawn_rows()[plot._layout.split == split]
    plot.selected = [split]
    assert dashboard.mask.sum() == promised == (plot.mask() & X["age"].between(30, 60)).sum()
    dashboard.close()


def test_a_published_plot_tells_nothing_of_a_few_rows(people):
    X, y = people[0].copy(), people[1].copy()
    X["town"] = X["town"].cat.add_categories("Secret")
    X.loc[0, ["town", "hours"]], y[0] = ("Secret", 98765.4321), 500
    X["unused"] = 0
    model = XGBRegressor(n_estimators=8, enable_categorical=True).fit(X, y)
    state = static_state(read_members(model, X), list(X), least_rows=5, most_splits=10**4)
    scene = state["_scene"]
    assert "Secret" in "".join(te.trace_plot(model, X).splits["rule"])
    assert not re.search("Secret|98765|unused", json.dumps(state, default=lambda _: ""))
    assert "withheld" in str(scene["forms"])
    assert scene["axes"]["1"]["span"][1] < 100
    numbers = np.frombuffer(scene["numbers"]["bytes"])
    assert not np.isin(numbers, X[["hours", "income", "noise"]]).any()
    counts = np.frombuffer(state["_rows"]["counts"]["bytes"], "f4")
    assert counts.min() >= 5
    assert not (counts % 5).any()


def test_a_model_without_splits(X):
    model = DecisionTreeRegressor().fit(X[NUMERIC], np.ones(len(X)))
    plot = te.trace_plot(model, X)
    assert (len(plot.splits), plot.columns, plot.crossings(), len(plot.subgroups())) == (
        0,
        [],
        0,
        0,
    )
    assert any("0 splits" in text.get_text() for text in plot.plot().texts)
    assert set(te.explore(model, X).curves["age"].values.flat) == {1.0}
    with pytest.raises(te.UnsupportedModelError):
        te.trace_plot(DummyRegressor().fit(X[NUMERIC], X["age"]))
