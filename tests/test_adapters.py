"""Every model of the zoo, through Forest.predict and Explorer.dependence, on both scales."""

from functools import cache, partial

import pytest

import treeexplore as te
from tests import zoo
from tests.oracle import assert_exact, brute_force, response

NAIVE = ("xgb_linear_booster", "sk_gb_linear_init")
WITHOUT_RAW = ("sk_adaboost_regressor", "sk_soft_voting_with_booster")


@cache
def build(name):
    return {**zoo.CASES, **zoo.NOT_ADDITIVE}[name]()


def scales(model, raw_predict):
    return {"raw": raw_predict, "response": partial(response, model)}


@pytest.mark.parametrize("name", zoo.CASES)
def test_node_table_predicts_like_the_model(name):
    model, X, raw_predict = build(name)
    forest = te.read_model(model)
    for output, predict in scales(model, raw_predict).items():
        assert_exact(forest.predict(X, output=output), predict(X), model)
        assert_exact(forest.predict(X[:3], output=output), predict(X)[:3], model)
    assert len(forest.to_frame()) == forest.n_nodes


@pytest.mark.parametrize("name", [*zoo.CASES, *zoo.NOT_ADDITIVE])
def test_dependence_equals_brute_force(name):
    model, X, raw_predict = build(name)
    if name in zoo.NOT_ADDITIVE:  # a linear term on 1e30 drowns the oracle's own mean
        X = X[~(X.abs() > 1e20).any(axis=1)]
    explorer = te.Explorer(model, X)
    assert explorer.method == ("naive" if name in NAIVE else "shortcircuit")
    pair = tuple(explorer.features[:2])
    for output, predict in scales(model, raw_predict).items():
        if output == "raw" and name in WITHOUT_RAW:
            with pytest.raises(te.InputError, match="no single additive score"):
                explorer.dependences(grid=2, output=output)
            continue
        results = explorer.dependences(grid=None if name in zoo.CASES else 6, output=output)
        results.update(explorer.dependences([pair], grid=4, output=output))
        for result in results.values():
            expected = brute_force(predict, X, result)
            assert_exact(result.values, expected[-len(result.outputs) :], model)


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("xgb_linear_booster", "gblinear"),
        ("sk_gb_linear_init", "LinearRegression"),
        ("sk_adaboost_regressor", "median"),
        ("sk_soft_voting_with_booster", "link"),
    ],
)
def test_read_model_says_why_it_refuses(name, reason):
    with pytest.raises(te.NotAdditiveError, match=reason):
        te.read_model(build(name)[0])
