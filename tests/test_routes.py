"""Each of the engine's routes, forced, seen to run, and compared with brute force."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from scipy import special
from sklearn.ensemble import RandomForestRegressor

import treeexplore as te
from tests.oracle import assert_exact, per_row, response, with_value
from tests.random_trees import NAMES, RandomTrees, random_rows
from treeexplore.compute import evaluator
from treeexplore.engine import Route, routes, rows, steered
from treeexplore.model.links import Link

WALKS = {Route.SYMMETRIC, Route.BITMAPS, Route.TILES, Route.PAIRS}
WAYS = [(Route.COUNTING, walk) for walk in sorted(WALKS, key=str)]
WAYS += [
    (Route.SCORING, way, walk)
    for way in (Route.JUMPS, Route.CORNERS)
    for walk in (Route.SYMMETRIC, Route.BITMAPS, Route.PAIRS)
]
WAYS += [(Route.SCORING, Route.DESCENT)]
WANTED = ["a", "kind", ("a", "b")]
GRID = {name: [-2, -0.5, 0.7, 4, np.nan] for name in NAMES[:3]}

each_way = pytest.mark.parametrize("way", WAYS, ids=lambda way: "-".join(r.name for r in way))


@pytest.fixture
def small_pieces(monkeypatch):
    """Several chunks of trees, and several blocks of rows."""
    monkeypatch.setattr(routes, "COUNTED_CHUNK_NODES", ((60,) * 3,) * 2)
    monkeypatch.setattr(routes, "SCORED_CHUNK_NODES", (60, 60))
    monkeypatch.setattr(routes, "THREADED_LOOKUPS", 0)
    monkeypatch.setattr(rows, "BLOCK_ROWS", 128)


def along(way):
    return steered(way, avoid={Route.SYMMETRIC, Route.DESCENT} - set(way))


def trees_for(way, width=1, n_trees=6):
    return RandomTrees(3, width, "identity", Route.SYMMETRIC in way, n_trees)


def rows_and_weights(n=300):
    rng = np.random.default_rng(0)
    return random_rows(rng, n), rng.random(n)


def expected(predict, X, result, weights=None):
    return np.average(per_row(predict, X, result.features, result.grid), axis=1, weights=weights)


@each_way
def test_each_way_over_several_chunks_and_blocks(small_pieces, way):
    trees, (X, weights) = trees_for(way, 2), rows_and_weights()
    explorer = te.Explorer(trees.forest(), X, weights)
    with along(way) as taken:
        results = explorer.dependences(WANTED, grid=GRID)
    assert set(way) <= set(taken)
    assert WALKS.intersection(taken) == WALKS.intersection(way)
    assert Route.DESCENT in way or taken.count(way[-1]) >= 2
    for result in results.values():
        assert_exact(result.values, expected(trees.predict, X, result, weights))


@pytest.mark.parametrize(
    "shortcut",
    [Route.PRODUCTS, Route.FAMILIES, Route.KEPT_TABLES, Route.KEPT_BLOCKS, Route.KEPT_PLANS],
)
@pytest.mark.parametrize("is_on", [True, False])
def test_each_shortcut_on_and_off(small_pieces, shortcut, is_on):
    trees, (X, _) = trees_for((), 3), rows_and_weights()
    with steered(avoid=[Route.DESCENT] + [shortcut] * (not is_on)) as taken:
        explorer = te.Explorer(replace(trees.forest(), link=Link("softmax")), X)
        results = explorer.dependences(WANTED, grid=GRID)
    assert (shortcut in taken) == is_on
    for result in results.values():
        each = special.softmax(per_row(trees.predict, X, result.features, result.grid), axis=0)
        assert_exact(result.values, each.mean(axis=1))


@pytest.mark.parametrize(
    ("spread", "force", "walks"),
    [
        (False, [], {Route.SYMMETRIC, Route.BITMAPS}),
        (False, [Route.TILES], {Route.SYMMETRIC, Route.TILES}),
        (True, [], {Route.SYMMETRIC, Route.BITMAPS}),
        (True, [Route.PAIRS], {Route.SYMMETRIC, Route.PAIRS}),
    ],
)
def test_chunks_of_one_model_take_different_walks(small_pieces, spread, force, walks):
    trees, others = trees_for([Route.SYMMETRIC]), trees_for(())
    trees.roots += [root + len(trees.nodes) for root in others.roots]
    trees.nodes += [node | {"tree": node["tree"] + 6} for node in others.nodes]
    X, weights = rows_and_weights()
    with steered([Route.COUNTING, *force], avoid=[Route.DESCENT]) as taken:
        results = te.Explorer(trees.forest(), X, weights).dependences(
            WANTED, grid=GRID, spread=spread
        )
    assert WALKS.intersection(taken) == walks
    for result in results.values():
        assert_exact(result.values, expected(trees.predict, X, result, weights))


def test_the_costs_choose_as_described(X, regressor, classifier):
    def routes_of(model, X, **options):
        explorer = te.Explorer(model, X)
        with steered() as taken:
            explorer.dependence(X.columns[0], **options)
        return set(taken)

    assert {Route.COUNTING, Route.BITMAPS} <= routes_of(regressor, X)
    assert {Route.JUMPS, Route.BITMAPS, Route.PRODUCTS} <= routes_of(classifier, X)
    assert {Route.SCORING, Route.DESCENT} <= routes_of(regressor, X[:1], grid=5)
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(12_000, 3)))
    deep = RandomForestRegressor(1, random_state=0).fit(X, rng.normal(size=len(X)))
    assert {Route.COUNTING, Route.TILES} <= routes_of(deep, X)
    assert {Route.CORNERS, Route.PAIRS} <= routes_of(deep, X, grid=10, spread=True)


@each_way
def test_neither_a_repeat_nor_the_threads_change_a_bit(small_pieces, way):
    trees, (X, weights) = trees_for(way), rows_and_weights(700)
    found = []
    for n_jobs in (1, 2, 5):
        explorer = te.Explorer(trees.forest(), X, weights, n_jobs=n_jobs)
        with along(way):
            found += [explorer.dependence("a", grid=GRID).values.tobytes() for _ in range(2)]
    assert len(set(found)) == 1


def test_a_second_probability_curve_has_the_same_bits(X, classifier):
    explorer = te.Explorer(classifier, X)
    first, second = (explorer.dependence("age").values for _ in range(2))
    assert first.tobytes() == second.tobytes()


def with_huge_leaves(way, sizes, width=1):
    """Each tree gets a huge leaf, which only rows with -1 < a <= 0 and -1 < b <= 0 reach."""
    trees = trees_for(way, width, 1)
    tests = [(0, -1.0), (0, 0.0), (1, -1.0), (1, 0.0), (2, np.inf)]
    for tree, size in enumerate(sizes, 1):
        trees.roots.append(len(trees.nodes))
        for i in range(63):  # full, so that it is symmetric
            depth = (i + 1).bit_length() - 1
            node = {"tree": tree, "left": -1, "right": -1, "feature": -1, "cover": 1 + i % 3}
            node |= {"threshold": 0.0, "missing_left": False, "value": np.full(width, np.sin(i))}
            if depth < 5:
                node |= dict(zip(("feature", "threshold"), tests[depth]))
                node |= {"left": 2 * i + 1, "right": 2 * i + 2}
            elif i + 1 in (0b110100, 0b110101):
                node["value"] = node["value"] * size
            trees.nodes.append(node)
    return trees


@each_way
@pytest.mark.parametrize(
    ("sizes", "weighted"), [((1e100, -1e40, 1e9), False), ((1e12, 3e12), True)]
)
def test_a_huge_leaf_spares_the_rest_of_the_curve(small_pieces, way, sizes, weighted):
    trees, (X, weights) = with_huge_leaves(way, sizes, 1 + weighted), rows_and_weights()
    X.loc[::7, ["a", "b"]] = 0.0
    weights = 10 ** (-20 * weights) if weighted else None
    explorer = te.Explorer(trees.forest(), X, weights)
    with along(way):
        results = explorer.dependences(WANTED, grid=GRID, spread=way[0] is Route.SCORING)
        beside = explorer.dependence("a", grid=GRID, where={"b": (0.5, None)})
    assert results["a"].values[0, 1] != pytest.approx(0, abs=1e4)
    for result in results.values():
        assert_exact(result.values, expected(trees.predict, X, result, weights))
    if results["a"].std is not None:
        each = per_row(trees.predict, X, ["a"], results["a"].grid)
        deviations = each - np.average(each, axis=1, weights=weights)[:, None]
        assert_exact(results["a"].std, np.average(deviations**2, axis=1, weights=weights) ** 0.5)
    inside = (X["b"] >= 0.5).to_numpy()  # no row of this slice can reach the huge leaves
    own = None if weights is None else weights[inside]
    assert_exact(beside.values, expected(trees.predict, X[inside], beside, own))


@pytest.mark.parametrize("spread", [False, True])
def test_a_huge_leaf_with_divided_rows(spread):
    trees, (X, weights) = with_huge_leaves((), [1e12]), rows_and_weights()
    explorer = te.Explorer(trees.forest(), X, weights, missing="weighted")
    for result in explorer.dependences(WANTED, grid=GRID, spread=spread).values():
        assert_exact(result.values, expected(lambda t: trees.predict(t, True), X, result, weights))


def test_a_huge_leaf_that_no_row_reaches_changes_no_interaction():
    X, weights = rows_and_weights()
    X["a"] = X["a"].where(X["a"] != 0, 0.5)  # so no row's own value leads to the huge leaf
    huge, usual = (
        te.Explorer(with_huge_leaves((), [size]).forest(), X, weights).interactions()
        for size in (1e12, 1)
    )
    pd.testing.assert_frame_equal(huge, usual, rtol=1e-9)


def test_a_huge_leaf_in_a_stream():
    trees, (X, weights) = with_huge_leaves((), [1e12]), rows_and_weights()
    accumulator = te.Accumulator(trees.forest(), ["a", ("a", "b")])
    accumulator.add(X[:100], weights[:100])
    accumulator.add(X[100:], weights[100:])
    for wanted in ("a", ("a", "b")):
        result = accumulator.dependence(wanted, grid=GRID)
        assert_exact(result.values, expected(trees.predict, X, result, weights))


@each_way
@pytest.mark.parametrize("leaf_size", [1e-30, 1e30])
def test_the_scale_of_the_weights_changes_nothing(small_pieces, way, leaf_size):
    """Each group has a scale of its own, so that tiny weights lie beside huge ones."""
    trees, (X, weights) = trees_for(way), rows_and_weights()
    for node in trees.nodes:
        node["value"] = node["value"] * leaf_size
    forest, X["group"] = replace(trees.forest(), intercept=np.zeros(1)), np.arange(len(X)) % 3
    found = []
    for scales in ([1.0, 1, 1], [1e-300, 1, 1e300]):
        explorer = te.Explorer(forest, X, weights * np.take(scales, X["group"]))
        with along(way):
            dice = explorer.dice("a", by="group", grid=GRID, spread=way[0] is Route.SCORING)
        found.append([(c.values, c.values if c.std is None else c.std) for c in dice.values()])
    assert len(found[0]) == 3
    assert_exact(np.array(found[1]) / leaf_size, np.array(found[0]) / leaf_size)


@pytest.mark.parametrize("scale", [1e-300, 1e300])
def test_the_scale_of_the_weights_changes_no_interaction(X, regressor, scale):
    weights = np.random.default_rng(0).random(len(X))
    usual, scaled = (te.Explorer(regressor, X, weights * s).interactions() for s in (1, scale))
    pd.testing.assert_frame_equal(usual, scaled, rtol=1e-9)


def test_a_large_grid_is_scored_in_strips(monkeypatch, planned):
    monkeypatch.setattr(evaluator, "STRIP_VALUES", 14)
    trees, (X, weights) = RandomTrees(3, 3, "softmax"), rows_and_weights()
    explorer = te.Explorer(trees.forest(), X, weights)
    for wanted in (("a", "kind"), ("kind", "a"), "b"):
        result = explorer.dependence(wanted, grid=GRID, spread=True)
        each = per_row(trees.predict, X, result.features, result.grid)
        mean = np.average(each, axis=1, weights=weights)
        assert_exact(result.values, mean)
        assert_exact(result.std**2, np.average((each - mean[:, None]) ** 2, 1, weights))
    assert_exact(explorer.ice("b", grid=GRID).values, each)
    assert planned.count(Route.CORNERS) > 12


def test_a_pair_with_many_classes_stays_within_its_memory():
    """Its 64 rows' results would take 320 MB."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(2000, 2)), columns=["a", "b"])
    model = LGBMClassifier(n_estimators=3, verbose=-1, n_jobs=1).fit(X, rng.integers(20, size=2000))
    explorer, points = te.Explorer(model, X[:64]), np.linspace(-2, 2, 180)
    tracemalloc.start()
    result = explorer.dependence(("a", "b"), grid={"a": points, "b": points})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 150e6
    at_a_point = with_value(with_value(X[:64], "a", points[170]), "b", points[3])
    assert_exact(result.values[:, 170, 3], response(model, at_a_point).mean(axis=0))
