"""What can, and cannot, be worked out from a saved report's own data."""

import base64
import json
import re
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from xgboost import XGBRegressor

import treeexplore as te
from tests.oracle import Opaque
from tests.test_complex_models import fitted
from treeexplore.app.report.privacy import Overlaps, blurred

N = 900
PLANTED = {"town": "Llanfair", "income": 987654.321, "hours": np.nan, "age": 30, "retired": True}


def numbers(packed):
    return np.frombuffer(base64.b64decode(packed["bytes"]["base64"]), packed["dtype"])


def revived(message):
    def grow(node):
        if isinstance(node, dict) and "$numbers" in node:
            return numbers(message["numbers"])[slice(*node["$numbers"])]
        if isinstance(node, dict):
            return {key: grow(value) for key, value in node.items()}
        return list(map(grow, node)) if isinstance(node, list) else node

    return grow(message["tree"])


def saved(folder, model, X, **options):
    te.save_report(model, X, folder / "r.html", **options)
    page = (folder / "r.html").read_text()
    return page, json.loads(re.search(r'id="data">(.*?)</script>', page)[1])


def every_number(node):
    if isinstance(node, dict) and "dtype" in node:
        return numbers(node).tolist()
    if isinstance(node, dict | list):
        return [
            x
            for own in (node.values() if isinstance(node, dict) else node)
            for x in every_number(own)
        ]
    if isinstance(node, str):
        return [float(text) for text in re.findall(r"\d+(?:\.\d+)?", node.replace(",", ""))]
    return [node] if isinstance(node, int | float) else []


def rows_of(rule, X):
    """A printed rule, applied to the table."""
    name = next(name for name in X if re.search(rf"\b{name}\b", rule))
    gaps = X[name].isna() & rule.endswith("missing")
    rule = rule.removesuffix(" or missing")
    if found := re.fullmatch(rf"{name} (is not|not in|is) (.*)", rule):
        among = X[name].astype(str).isin(found[2].split(", "))
        among = X[name].notna() if found[2] == "present" else among
        return (gaps | X[name].notna() & (among != ("not" in found[1]))).to_numpy()
    return (
        gaps | X.eval(rule.replace("≤", "<=").replace("≥", ">=").replace(" = ", " == "))
    ).to_numpy()


def memberships(data, X):
    """(rows, bins) of every column, from the printed rules alone."""
    masks = [rows_of(rules[0], X) for column in data["columns"] for rules in column["conditions"]]
    assert [mask.sum() for mask in masks] == [
        n for column in data["columns"] for n in column["rows"]
    ]
    return np.column_stack(masks).astype(float)


def projection(member):
    return member @ np.linalg.pinv(member, 1e-9)


@pytest.fixture(scope="module")
def survey():
    """Row 0 is the only one with its town, its income and a gap in hours, and the only one that is
    retired under 60. ``bonus`` and ``pay`` have their gaps in the same rows, but for two."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "age": rng.integers(18, 80, N),
            "income": rng.normal(50_000, 9000, N).round(2),
            "hours": rng.uniform(10, 60, N),
            "town": rng.choice(["Bath", "Hull", "York"], N),
            "pay": np.where(np.arange(N) < N - 60, rng.normal(size=N), np.nan),
            "bonus": np.where(np.arange(N) < N - 62, rng.normal(size=N), np.nan),
        }
    )
    X["retired"] = X["age"] >= 60
    X.loc[0, list(PLANTED)] = list(PLANTED.values())
    y = X["age"] * X["income"].clip(upper=1e5) / 1e5 + X[["hours", "pay", "bonus"]].sum(axis=1)
    y += 9 * X["retired"] + 5 * (X["town"] == "Hull") + 200 * (X.index == 0)
    return X.astype({"town": "category"}), y


def fit(kind, X, y):
    if kind == "lightgbm":
        return LGBMRegressor(n_estimators=15, min_child_samples=1, verbose=-1).fit(X, y)
    if kind == "xgboost":
        return XGBRegressor(n_estimators=15, enable_categorical=True).fit(X, y)
    steps = make_column_transformer(
        (OneHotEncoder(), ["town"]), ("passthrough", list(X.drop(columns="town")))
    )
    return make_pipeline(steps, RandomForestRegressor(4, random_state=0)).fit(X, y)


@pytest.mark.parametrize("kind", ["lightgbm", "xgboost", "forest"])
def test_a_planted_row_cannot_be_recovered(survey, tmp_path, kind):
    X, y = survey
    mail = [f"person{i}@example.org" for i in range(N)]
    page, data = saved(tmp_path, fit(kind, X, y), X.assign(mail=mail, team="blue"), y=y)
    for secret in ("Llanfair", "@example", "blue<", '"team"', '"mail"'):
        assert secret not in page
    everything = np.abs(every_number(data))
    assert not ((everything > 2e5) & (everything < 1e7)).any()  # its income, or a midpoint to it

    curves = revived(data["curves"])
    income = next(ruler for ruler in curves["rulers"] if ruler["key"] == "income")
    edges = np.r_[income["starts"], income["ends"], income["barEdges"]]
    assert (
        np.abs(edges[:, None] - X["income"].to_numpy()).min() > 0.004
    )  # beyond float32's rounding

    # The best that any combination of the published sums can do for one row, or for the two gaps.
    assert len(data["columns"]) >= 5
    best = projection(memberships(data, X))
    assert np.diag(best).max() <= 0.5 + 1e-9
    assert np.sort(np.abs(best), axis=1)[:, -4:].sum(axis=1).max() < 1

    # Histograms hold whole fives, so no difference of them is one row.
    ends = np.cumsum([len(ruler["bars"]) for ruler in curves["rulers"]])[:-1]
    histograms = [ruler["bars"] for ruler in curves["rulers"]]
    for column in data["columns"]:
        histograms += np.split(
            numbers(column["bars"]).reshape(len(column["rows"]), -1), ends, axis=1
        )
    for bars in histograms:
        np.testing.assert_allclose(
            bars.sum(axis=-1) / 5, (bars.sum(axis=-1) / 5).round(), atol=1e-4
        )


def test_rows_without_weight_hide_nobody(survey, tmp_path):
    X, y = survey
    X = X.assign(
        club=np.select([X.index < 8, X.index < 16], ["light", "heavy"], np.resize(["a", "b"], N))
    )
    weights = np.r_[1, np.zeros(7), 50, np.ones(N - 9)]
    model = fit("lightgbm", survey[0], y)
    page, data = saved(tmp_path, model, X, columns=["club"], sample_weight=weights)
    assert not {"light", "heavy"} & {c for column in data["columns"] for c in column["captions"]}
    assert f"{N - 7} rows with a weight" in page


def test_a_column_that_the_model_does_not_use_appears_if_named(survey, tmp_path):
    X, y = survey
    wide = X.assign(team=np.resize(["red", "blue"], N), mail=[f"{i}@example.org" for i in range(N)])
    page, data = saved(tmp_path, fit("lightgbm", X, y), wide, columns=["team", "mail"])
    assert [column["captions"] for column in data["columns"]] == [["blue", "red"]]
    assert "No slices by mail" in page
    assert "@example" not in page


@pytest.mark.parametrize("weights", [np.arange(N) < 4, np.r_[1e6, np.ones(N - 1)]])
def test_a_few_rows_give_an_empty_report_and_a_warning(survey, tmp_path, weights):
    with pytest.warns(UserWarning, match="under 5 rows"):
        te.save_report(fit("lightgbm", *survey), survey[0], tmp_path / "r", sample_weight=weights)
    page = (tmp_path / "r").read_text()
    assert ("The report is empty" in page, "<script" in page) == (True, False)


def test_where_nothing_is_found_no_four_rows_can_be_isolated():
    """Against trying every set of four rows."""
    rng, n_passed = np.random.default_rng(0), 0
    sets = np.array(list(combinations(range(26), 4)))
    for _ in range(60):
        first = rng.integers(0, 2, 26)
        bands = np.stack([first, first ^ (rng.random(26) < rng.uniform(0, 0.6))])
        bin_of = [np.arange(2), np.arange(2)]
        is_passed = not list(Overlaps(bands, [2, 2]).exposing_combinations(bin_of))
        best = projection(np.column_stack([*bands, np.ones(26)]))
        can_isolate = np.linalg.eigvalsh(best[sets[:, :, None], sets[:, None]]).max() > 1 - 1e-9
        assert not (is_passed and can_isolate)
        n_passed += is_passed
    assert 10 < n_passed < 55


def test_blurring_keeps_the_shape_and_drops_the_stragglers():
    counts = np.array([0, 1, 0, 0, 2, 3, 31, 104])
    assert blurred(counts, is_ordered=True).tolist() == [0, 0, 0, 0, 2.5, 2.5, 30, 105]
    assert blurred(counts, is_ordered=False).tolist() == [0, 0, 0, 0, 0, 0, 30, 105]


def test_the_fit_and_the_order_are_the_tables_own(survey, tmp_path):
    X, y = survey
    model, weights = fit("lightgbm", X, y), 1 + X.index % 3
    page, data = saved(tmp_path, model, X, y=y, sample_weight=weights)
    order = te.Explorer(model, X, weights).importance()["feature"].tolist()
    (charts,) = revived(data["fit"])["charts"]
    drawn = [ruler["key"] for ruler in revived(data["curves"])["rulers"]]
    assert drawn == re.findall(r"<tr><th>(\w+)</th><td", page) == order[: len(drawn)]
    for column in data["columns"]:
        lines = next(chart["lines"] for chart in charts if chart["title"] == column["name"])
        for line, values in zip(lines, (y, model.predict(X))):
            masks = [rows_of(rules[0], X) for rules in column["conditions"]]
            expected = [np.average(values[mask], weights=weights[mask]) for mask in masks]
            np.testing.assert_allclose(line["values"], expected)
    assert "far from the mean observed" not in page
    assert "far from the mean observed" in saved(tmp_path, model, X, y=y / 10, columns=[])[0]


@pytest.mark.parametrize(
    "name", ["sigmoid calibration", "log target", "ratios", "statistics", "linear leaves", "opaque"]
)
def test_complex_models(tmp_path, name):
    model, X = fitted("log target" if name == "opaque" else name)
    predict = getattr(model, "predict_proba", None) or model.predict
    y = model.predict(X)
    data = saved(tmp_path, Opaque(model) if name == "opaque" else model, X, y=y, columns=[])[1]
    curves = revived(data["curves"])
    place = [ruler["key"] for ruler in curves["rulers"]].index("hours")
    ruler, (line,) = curves["rulers"][place], curves["charts"][0][place]["lines"]
    for cell in range(1, len(ruler["cells"]), 9):
        answers = predict(X.assign(hours=(ruler["starts"][cell] + ruler["ends"][cell]) / 2))
        expected = answers.reshape(len(X), -1)[:, -1].mean()
        assert line["values"][int(ruler["cells"][cell])] == pytest.approx(expected, rel=1e-5)
    assert bool(data["trace"]) == (name != "opaque")


def test_a_dask_table_gives_the_same_report(survey, tmp_path):
    import dask.dataframe as dd

    X, y = survey
    model, X = fit("lightgbm", X, y), X.assign(score=y)
    ours, theirs = (
        saved(tmp_path, model, table, y="score")[1]
        for table in (X, dd.from_pandas(X, npartitions=3))
    )
    for part in ("curves", "fit", "columns"):
        np.testing.assert_allclose(every_number(theirs[part]), every_number(ours[part]), atol=1e-5)
