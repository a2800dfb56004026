"""The engine against brute force, on random trees, rows, slices and grids."""

import itertools
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor
from hypothesis import given, settings
from hypothesis import strategies as st
from lightgbm import LGBMRegressor
from scipy import special
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor

import treeexplore as te
from tests.oracle import assert_exact, brute_force, check, per_row, response
from tests.random_trees import LABELS, NAMES, NUMBERS, RandomTrees, random_rows
from treeexplore.arrays import count_below
from treeexplore.dominance import dominated_sums
from treeexplore.engine import Route, corners, counting, rows
from treeexplore.engine.digits import Digits
from treeexplore.engine.memory import pack
from treeexplore.engine.walks import descent, tiles
from treeexplore.model.links import Link

numeric_grids = st.lists(st.sampled_from([*NUMBERS, 0.7, np.nan]), min_size=1, max_size=4)
label_grids = st.lists(st.sampled_from([*LABELS, "new", np.nan]), min_size=1, max_size=3)
summaries = st.lists(st.sampled_from(NAMES), min_size=1, max_size=3, unique=True).map(tuple)


@settings(max_examples=60)
@given(
    seed=st.integers(0, 10**6),
    n_rows=st.sampled_from([1, 7, 64, 65, 200]),
    shape=st.sampled_from([(1, "identity"), (3, "identity"), (3, "softmax")]),
    wanted=st.lists(summaries, min_size=1, max_size=3),
    grids=st.tuples(numeric_grids, numeric_grids, numeric_grids, label_grids),
    options=st.tuples(st.booleans(), st.booleans(), st.booleans()),
)
def test_any_summaries_of_any_trees(walk, seed, n_rows, shape, wanted, grids, options):
    has_weights, spread, weighted = options
    trees, rng = RandomTrees(seed, *shape), np.random.default_rng(seed)
    X, inside = random_rows(rng, n_rows), rng.random(n_rows) < 0.7
    inside[0] = True
    weights = rng.random(n_rows) if has_weights else np.ones(n_rows)
    explorer = te.Explorer(
        trees.forest(),
        X,
        weights if has_weights else None,
        missing="weighted" if weighted else "model",
    )
    results = explorer.dependences(
        wanted, where=inside, grid=dict(zip(NAMES, grids)), spread=spread
    )
    assert list(results) == list(dict.fromkeys(wanted))
    for result in results.values():
        each = per_row(
            lambda rows: trees.predict(rows, weighted), X[inside], result.features, result.grid
        )
        mean = np.average(each, axis=1, weights=weights[inside])
        assert_exact(result.values, mean)
        if spread:
            variance = np.average((each - mean[:, None]) ** 2, axis=1, weights=weights[inside])
            assert_exact(result.std, np.sqrt(variance))


@settings(max_examples=40)
@given(
    seed=st.integers(0, 10**6),
    width=st.sampled_from([1, 3]),
    wanted=st.lists(summaries, min_size=1, max_size=3),
    grids=st.tuples(numeric_grids, numeric_grids, numeric_grids, label_grids),
    has_weights=st.booleans(),
)
def test_any_summaries_of_symmetric_trees(
    monkeypatch, planned, seed, width, wanted, grids, has_weights
):
    planned.clear()
    monkeypatch.setattr(rows, "BLOCK_ROWS", 64)
    trees, rng = RandomTrees(seed, width, "identity", symmetric=True), np.random.default_rng(seed)
    X, weights = random_rows(rng, 150), rng.random(150) if has_weights else None
    explorer = te.Explorer(trees.forest(), X, weights)
    grid = dict(zip(NAMES, grids))
    for result in explorer.dependences(wanted, grid=grid).values():
        assert_exact(result.values, brute_force(trees.predict, X, result, weights))
    for summary in (wanted[0], wanted[0][0]):
        result = explorer.dependence(summary, grid=grid, spread=True)
        assert_exact(result.values, brute_force(trees.predict, X, result, weights))
    ice = explorer.ice(wanted[0][0], grid=grid)
    assert_exact(ice.values, per_row(trees.predict, X, ice.features, ice.grid))
    assert Route.SYMMETRIC in planned


@pytest.mark.parametrize("depth", [1, 4, 8, 10])
@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_catboost_takes_the_symmetric_walk(planned, people, depth, n_classes):
    X, y = people
    labels = list(X.select_dtypes(exclude=["number", "bool"]))
    X = X.assign(**{name: X[name].astype(object).fillna("none") for name in labels})
    model = (CatBoostClassifier if n_classes else CatBoostRegressor)(
        8,
        depth=depth,
        cat_features=labels,
        one_hot_max_size=20,
        verbose=False,
        allow_writing_files=False,
    ).fit(X, pd.qcut(y, n_classes, False) if n_classes else y)
    explorer = te.Explorer(model, X)
    planned.clear()
    for result in explorer.dependences([*X, (X.columns[0], labels[0])], grid=4).values():
        check(result, model, X)
    walks = {Route.SYMMETRIC, Route.BITMAPS, Route.TILES, Route.PAIRS}.intersection(planned)
    if not n_classes or depth in (4, 8):
        assert walks == {Route.SYMMETRIC}
    else:  # a row's own result takes one byte of answers a tree
        assert Route.SYMMETRIC not in walks


@settings(max_examples=20)
@given(seed=st.integers(0, 10**6), feature=st.sampled_from(NAMES))
def test_ice_and_predict_of_any_trees(walk, seed, feature):
    trees = RandomTrees(seed, 1, "identity")
    X = random_rows(np.random.default_rng(seed), 300)
    assert_exact(trees.forest().predict(X), trees.predict(X))
    explorer = te.Explorer(trees.forest(), X)
    ice = explorer.ice(feature)
    assert_exact(ice.values, per_row(trees.predict, X, ice.features, ice.grid))


@pytest.mark.parametrize("kept_tables", [0, 10_000])
@pytest.mark.parametrize("size", [1, 25, 300])
@pytest.mark.parametrize(("width", "link"), [(1, "sigmoid"), (1, "exp"), (3, "softmax")])
def test_links_hold_their_precision_at_any_size_of_score(
    monkeypatch, planned, width, link, size, kept_tables
):
    """Products of exponentials must give way to sums before they can overflow."""
    monkeypatch.setattr("treeexplore.engine.per_row.KEPT_TABLES", kept_tables)
    trees, X = RandomTrees(5, width, "identity"), random_rows(np.random.default_rng(0), 300)
    for node in trees.nodes:
        node["value"] *= size if link != "exp" else min(size, 80)
    explorer = te.Explorer(replace(trees.forest(), link=Link(link)), X)
    function = {
        "sigmoid": special.expit,
        "exp": np.exp,
        "softmax": partial(special.softmax, axis=0),
    }
    for wanted in ("a", "kind", ("b", "c")):
        result = explorer.dependence(wanted)
        each = function[link](per_row(trees.predict, X, result.features, result.grid))
        np.testing.assert_allclose(result.values, each.mean(axis=1), rtol=1e-10, atol=1e-300)


@pytest.mark.parametrize("n_leaves", [1, 2, 3, 4, 7, 8, 9, 128, 255, 256, 257, 511, 600])
def test_a_family_of_any_size_is_numbered(walk, n_leaves):
    X = np.arange(2000.0)[:, None] % n_leaves
    model = DecisionTreeRegressor().fit(X, np.sin(X[:, 0]))
    assert model.get_n_leaves() == n_leaves
    assert_exact(te.read_model(model).predict(X)[:, 0], np.sin(X[:, 0]))


@settings(max_examples=15)
@given(seed=st.integers(0, 10**6), library=st.sampled_from(["xgboost", "lightgbm", "sklearn"]))
def test_fitted_models_with_rows_and_grids_on_thresholds(seed, library):
    from lightgbm import LGBMClassifier
    from xgboost import XGBClassifier

    rng = np.random.default_rng(seed)
    X = rng.normal(size=(150, 3)).round(1)
    model = {
        "xgboost": XGBClassifier(n_estimators=4, n_jobs=1),
        "lightgbm": LGBMClassifier(n_estimators=4, min_child_samples=3, verbose=-1, n_jobs=1),
        "sklearn": RandomForestClassifier(3, random_state=seed),
    }[library].fit(X, np.digitize(X[:, 0] * X[:, 1] + X[:, 2], [-0.4, 0.4]))
    forest = te.read_model(model)
    cuts = [forest.threshold[forest.feature == j] for j in range(3)]
    near = [np.r_[c, np.nextafter(c, np.inf), np.float32(c)] for c in cuts]
    X = np.vstack([X, np.column_stack([rng.choice(values, 100) for values in near])])
    low = float(rng.choice(X[:, 1]))
    grid = {j: rng.choice(values, 6) for j, values in enumerate(near)}
    for result in (
        te.Explorer(model, X)
        .dependences([0, 2, (2, 1)], where={1: (low, None)}, grid=grid)
        .values()
    ):
        check(result, model, X[X[:, 1] >= low])


def test_the_papers_running_example():
    """Figures 3 to 5. The text does not give the lower cut on X1, so 6 stands in for it."""
    a, b, c, d, e = 1.0, 10.0, 100.0, 1000.0, 10000.0
    forest = te.Forest.from_arrays(
        tree=[0] * 9,
        left=[1, 3, 5, -1, -1, 7, -1, -1, -1],
        right=[2, 4, 6, -1, -1, 8, -1, -1, -1],
        feature=[0, 1, 2, -1, -1, 0, -1, -1, -1],
        threshold=np.nextafter([3.0, 5, 7, 0, 0, 6, 0, 0, 0], 0),  # the paper's tests are strict
        value=[0, 0, 0, a, b, 0, e, c, d],
        features=["X1", "X2", "X3"],
    )
    D = pd.DataFrame([(2, 7, 4), (4, 2, 5), (8, 1, 8)], columns=["X1", "X2", "X3"])
    explorer, grid = te.Explorer(forest, D), {"X1": [1, 3, 9]}
    assert forest.predict(np.array([[1, 1, 2]])).item() == a
    assert_exact(explorer.ice("X1", grid=grid).values[0, [0, 2]], [[b, c, d], [a, e, e]])
    assert_exact(
        3 * explorer.dependence("X1", grid=grid).values, [[2 * a + b, 2 * c + e, 2 * d + e]]
    )


def test_correlated_features_are_averaged_over_the_rows_not_the_tree():
    X = np.repeat([(0, 0), (0, 1), (1, 0), (1, 1)], [160, 40, 40, 160], axis=0)
    y = np.repeat([0.3, 0.7, 0.9, 0.1], [160, 40, 40, 160])
    result = te.Explorer(DecisionTreeRegressor().fit(X, y), X).dependence(1)
    assert result.grid[0].tolist() == [0, 1]
    assert_exact(result.values, [[0.6, 0.4]])


@pytest.mark.parametrize("spread", [False, True])
def test_deep_trees_across_many_small_blocks_and_batches(walk, monkeypatch, spread):
    for module, name, value in [
        (rows, "BLOCK_ROWS", 128),
        (counting, "BATCH_BYTES", 100_000),
        (counting, "KEPT_LEAF_STATES", 0),
        (descent, "FRONTIER", 512),
        (tiles, "PIECE_TILES", 50),
        (tiles, "MAX_STEP_TILES", 150),
        (corners, "MAX_TERMS", 300),
    ]:
        monkeypatch.setattr(module, name, value)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 4))
    model = RandomForestRegressor(3, random_state=0).fit(
        X, X[:, 0] * X[:, 1] + rng.normal(size=1500)
    )
    wanted = [0, 3, *itertools.combinations(range(3), 2)]
    for result in te.Explorer(model, X).dependences(wanted, grid=4, spread=spread).values():
        check(result, model, X)
    assert (Route.PAIRS if spread and walk.route is Route.TILES else walk.route) in walk.taken


@pytest.mark.parametrize("weighted", [False, True])
def test_deep_trees_with_sets_and_gaps_over_several_tiled_blocks(walk, monkeypatch, weighted):
    monkeypatch.setattr(rows, "MAX_TILED_ROWS", 1100)
    rng = np.random.default_rng(1)
    X = pd.DataFrame(rng.normal(size=(3000, 3)), columns=["a", "b", "c"])
    X["kind"] = pd.Categorical(rng.integers(12, size=len(X)))
    y = X["a"] * (X["kind"].cat.codes % 3) + X["b"] + rng.normal(size=len(X))
    X = X.mask(rng.random(X.shape) < 0.1)
    model = LGBMRegressor(n_estimators=3, num_leaves=300, min_child_samples=2, verbose=-1).fit(X, y)
    weights = rng.random(len(X)) if weighted else None
    explorer = te.Explorer(model, X, weights)
    for result in explorer.dependences(["a", "kind", ("b", "c")], grid=4).values():
        check(result, model, X, weights)
    assert walk.route in walk.taken


@pytest.mark.parametrize("top", [1, 2, 3, 16, 255, 256, 1000, 70_000])
def test_digit_lines_answer_every_cut(top):
    trees = SimpleNamespace(is_set=np.zeros(2, bool), missing_code=np.array([top, 1 + top // 3]))
    codes = np.random.default_rng(top).integers(trees.missing_code[:, None] + 1, size=(2, 128))
    digits = Digits(trees)
    lines = digits.fill(codes.astype(np.min_scalar_type(top)), np.ones((digits.n_lines, 2), "u8"))
    assert not lines[0].any()
    for channel, size in enumerate(trees.missing_code):
        low, high = digits.lines_for(np.full(size, channel), np.arange(size))
        expected = pack(codes[channel] <= np.arange(size)[:, None])
        assert np.array_equal(lines[low] & lines[high + 1] | lines[high], expected)


def test_a_chain_a_thousand_levels_deep(walk):
    split = np.arange(1000)
    left, feature, threshold = np.full(2001, -1), np.full(2001, -1), np.zeros(2001)
    left[2 * split], feature[2 * split], threshold[2 * split] = 2 * split + 1, split % 2, split
    forest = te.Forest.from_arrays(
        tree=np.zeros(2001), left=left, right=left + (left > 0), feature=feature,
        threshold=threshold, value=np.arange(2001), features=2,
    )  # fmt: skip

    def predict(rows):
        stops = rows[:, split % 2] <= split
        return np.where(stops.any(axis=1), 2 * stops.argmax(axis=1) + 1, 2000)[:, None]

    X = np.random.default_rng(0).uniform(0, 1100, (200, 2))
    explorer = te.Explorer(forest, X)
    assert_exact(forest.predict(X), predict(X))
    for result in explorer.dependences([0, 1, (0, 1)], grid=6).values():
        assert_exact(result.values, brute_force(predict, X, result))
    assert len(te.trace_plot(forest, X, max_depth=1000).splits) == 1000


def test_spread_is_stable_far_from_zero(X, people):
    model = RandomForestRegressor(5, random_state=0).fit(X[["age", "hours"]], people[1] + 1e9)
    result = te.Explorer(model, X).dependence("age", grid=5, spread=True)
    each = per_row(lambda rows: response(model, rows), X[["age", "hours"]], ["age"], result.grid)
    np.testing.assert_allclose(result.std, each.std(axis=1), rtol=1e-5)


@given(seed=st.integers(0, 10**6), size=st.sampled_from([3, 40, 5000]))
@settings(max_examples=20)
def test_dominated_sums(seed, size):
    rng = np.random.default_rng(seed)
    (p, q), (x, y), amount = (
        rng.integers(size, size=(2, 300)),
        rng.integers(size, size=(2, 90)),
        rng.random(300),
    )
    assert_exact(
        dominated_sums(p, q, amount, x, y), ((p <= x[:, None]) & (q <= y[:, None])) @ amount
    )


@given(seed=st.integers(0, 10**6), dtype=st.sampled_from(["f4", "f8", "i8"]))
@settings(max_examples=20)
def test_count_below_is_searchsorted(seed, dtype):
    rng = np.random.default_rng(seed)
    cuts = np.unique(np.r_[rng.standard_cauchy(200) * 10.0 ** rng.integers(-3, 6), np.inf, 1e300])
    values = np.r_[
        np.tile(cuts[:-2], 10), np.nextafter(cuts[:-2], np.inf), rng.normal(size=999)
    ].astype(dtype)
    np.testing.assert_array_equal(count_below(cuts, values), np.searchsorted(cuts, values))


def test_requests_that_would_exhaust_memory_are_refused():
    X = np.random.default_rng(0).normal(size=(3000, 7))
    explorer = te.Explorer(DecisionTreeRegressor().fit(X, np.sin(99 * X[:, 0])), X)
    with pytest.raises(te.LimitError, match="singly"):
        explorer.dependences([0, (1, 2, 3, 4, 5, 6)], grid=2)
    with pytest.raises(te.LimitError, match="Reduce the grid"):
        explorer.dependence((0, 1, 2), grid=400, spread=True)
