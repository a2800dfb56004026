"""ale(), observed() and one row's what-if, against brute force."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from xgboost import XGBRegressor

import treeexplore as te
from tests.cases import CASES, case_named
from tests.oracle import assert_exact

every_case = pytest.mark.parametrize("name", CASES)


@every_case
@pytest.mark.parametrize(("feature", "grid"), [("income", 6), ("age", [60, 30, 31, 45.5, 30])])
def test_ale_equals_brute_force(name, feature, grid):
    case = case_named(name)
    output = case.additive if feature == "age" else "response"
    found = case.explorer.ale(feature, where=case.where, grid=grid, output=output)
    (edges,) = found.grid
    assert grid == 6 or edges.tolist() == [30, 31, 45.5, 60]
    interval = pd.cut(case.rows[feature], edges, include_lowest=True, labels=False).to_numpy()
    curve, weights = [np.zeros(len(found.outputs))], []
    for k in range(len(edges) - 1):
        change = case.at(feature, edges[k + 1], output) - case.at(feature, edges[k], output)
        own = case.weights * (interval == k)
        curve.append(curve[-1] + own @ change / (own.sum() or 1))
        weights.append(own.sum())
    curve = np.array(curve)
    level = np.average((curve[1:] + curve[:-1]) / 2, axis=0, weights=weights)
    assert_exact(found.values, (curve - level).T)
    assert_exact(found.support, [0, *weights])
    assert (found.n_rows, found.n_left_out) == ((interval >= 0).sum(), np.isnan(interval).sum())


def test_ale_equals_a_public_implementation(regressor, X):
    from PyALE import ale

    theirs = ale(X, regressor, ["hours"], grid_size=12, include_CI=False, plot=False)
    ours = te.Explorer(regressor, X).ale("hours", grid=theirs.index.to_numpy())
    assert_exact(ours.values[0], theirs["eff"])
    assert_exact(ours.support, theirs["size"])


def test_ale_on_every_step_leaves_out_no_row(regressor, X):
    assert te.Explorer(regressor, X).ale("hours", grid="steps").n_rows == len(X)


@every_case
@pytest.mark.parametrize(
    ("feature", "bins"), [("town", 10), ("income", [0, 15, 25, 1000]), ("age", 3)]
)
def test_observed_equals_a_group_by(name, feature, bins):
    case = case_named(name)
    found = case.explorer.observed(feature, bins=bins, where=case.where)
    values, predicted = case.rows[feature], case.predict(case.rows)
    if feature == "age":
        masks = [values.isin(values.to_frame().query(as_query(b))["age"]) for b in found.bands]
    elif feature == "town":
        masks = [values == town for town in found.grid[0]]
    else:
        masks = [values.between(*ends, "left") for ends in pairwise(bins)] + [values.isna()]
    assert found.rows.tolist() == [mask.sum() for mask in masks]
    assert found.n_rows == len(values)
    for i, (mask, point) in enumerate(zip(masks, found.grid[0])):
        own = case.weights * mask.to_numpy()
        assert_exact(found.weight[i], own.sum())
        assert_exact(found.observed[:, i], own @ case.observed() / own.sum())
        assert_exact(found.predicted[:, i], own @ predicted / own.sum())
        assert_exact(found.dependence[:, i], case.mean(case.at(feature, point)))
    frame = found.to_frame()
    assert_exact(frame["predicted"], found.predicted.ravel())
    assert frame["band"].tolist() == list(found.bands) * len(found.outputs)


def as_query(words):
    return words.replace("≤", "<=").replace("≥", ">=")


def test_a_forgotten_offset_is_pointed_out(people):
    X, rng = people[0][["age", "hours"]], np.random.default_rng(0)
    exposure = rng.uniform(5, 60, len(X))
    claims = rng.poisson(exposure * 0.002 * X["age"])
    model = XGBRegressor(objective="count:poisson", n_estimators=40, max_depth=2)
    model.fit(X, claims, base_margin=np.log(exposure))
    forgotten = te.Explorer(model, X, exposure, y=claims / exposure).observed("age")
    assert "far from the mean observed" in forgotten.warning
    rates = te.Explorer(model, X, exposure, y=claims / exposure, offset=0.0).observed("age")
    counts = te.Explorer(model, X, y=claims, offset=np.log(exposure)).observed("age", bins=1)
    assert (rates.warning, counts.warning) == ("", "")
    expected = model.predict(X, base_margin=np.log(exposure))
    assert_exact(counts.predicted, [[expected.mean(dtype=float)]], model)
    assert_exact(rates.predicted[0] @ rates.weight, expected.sum(dtype=float), model)


@every_case
def test_what_if_curves_of_chosen_rows(name):
    case = case_named(name)
    chosen = [len(case.rows) - 1, 0, 7, 0]
    positions = case.rows.index[chosen].tolist()
    found = case.explorer.ice("income", rows=positions, where=case.where, grid=4)
    expected = np.array([case.at("income", value)[chosen] for value in found.grid[0]])
    assert_exact(found.values, expected.T)
    assert found.rows.tolist() == positions
    assert_exact(found.own_values, case.rows["income"].iloc[chosen])
    assert_exact(found.predictions, case.predict(case.rows)[chosen].T)
    centered = case.explorer.ice("income", rows=positions, grid=4, centered=True)
    assert_exact(centered.predictions, found.predictions - found.values[:, :, 0])
