"""A printed rule, applied to the table, selects the printed number of rows."""

import re

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor
from scipy import sparse
from sklearn import preprocessing
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from xgboost import XGBRegressor

import treeexplore as te
from tests import test_complex_models
from tests.rules import rule_mask
from treeexplore.data.column import read_column
from treeexplore.data.slices import condition_mask
from treeexplore.data.wording import bound_text, describe, read_bound

TOWNS = ["York", "Bath", "Hull, East", "Rye and Ore", "missing", "Ely", "Wells"]
NUMBERS = ["cars", "yr", "acid", "size", "gappy", "tiny", "flag"]


def table(seed, n=400):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "cars": rng.integers(0, 5, n),
            "yr": rng.integers(0, 2, n),
            "acid": (rng.integers(0, 9, n) / 100).astype(rng.choice(["f4", "f8"])),
            "size": rng.normal(size=n) * 10.0 ** rng.integers(0, 7),
            "gappy": np.where(rng.random(n) < 0.25, np.nan, rng.integers(-3, 9, n)),
            "tiny": rng.normal(size=n).astype("f4") * np.float32(1e-4),
            "flag": rng.random(n) < 0.4,
            "town": pd.Categorical.from_codes(rng.integers(-1, len(TOWNS), n), TOWNS),
        }
    )
    y = sum(np.sin(rng.uniform(2, 9) * X[name].rank(pct=True).fillna(2)) for name in NUMBERS)
    return X, y + rng.normal(size=8)[X["town"].cat.codes] + 2 * X["gappy"].isna()


def xgb(**options):
    return XGBRegressor(n_estimators=6, max_depth=4, n_jobs=1, enable_categorical=True, **options)


def lgb(**options):
    small = {"min_child_samples": 3, "min_data_per_group": 3, "num_leaves": 14}
    return LGBMRegressor(
        n_estimators=6, n_jobs=1, verbose=-1, learning_rate=0.5, **small, **options
    )


def steps(*numeric):
    return make_column_transformer(
        (make_pipeline(*numeric), NUMBERS[2:6]),
        (preprocessing.OneHotEncoder(sparse_output=False), ["town", "cars"]),
        remainder="passthrough",
    )


MODELS = {
    "xgboost": xgb,
    "xgboost with a sentinel": lambda: xgb(missing=2),
    "lightgbm": lgb,
    "lightgbm with zero as missing": lambda: lgb(zero_as_missing=True),
    "histogram boosting": lambda: HistGradientBoostingRegressor(
        max_iter=5, max_depth=4, categorical_features="from_dtype"
    ),
    "forest": lambda: RandomForestRegressor(4, max_depth=4, random_state=0),
    "catboost": lambda: CatBoostRegressor(
        6, depth=4, verbose=0, allow_writing_files=False, cat_features=["town"], one_hot_max_size=9
    ),
    "scaled": lambda: make_pipeline(
        steps(SimpleImputer(add_indicator=True), preprocessing.StandardScaler()), xgb()
    ),
    "sparse": lambda: make_pipeline(
        make_column_transformer(
            (preprocessing.OneHotEncoder(), ["town"]), remainder="passthrough", sparse_threshold=1
        ),
        xgb(),
    ),
    "reversed": lambda: make_pipeline(steps(preprocessing.FunctionTransformer(np.negative)), lgb()),
    "binned": lambda: make_pipeline(
        steps(
            SimpleImputer(),
            preprocessing.KBinsDiscretizer(encode="onehot-dense", strategy="uniform"),
        ),
        RandomForestRegressor(4, max_depth=4, random_state=0),
    ),
}


def fitted(kind, seed):
    X, y = table(seed)
    if kind == "forest":
        X = X.drop(columns="town")
    if kind == "catboost":
        X["town"] = X["town"].astype(object).fillna("none")
    if "sentinel" in kind:
        X = X.drop(columns="town").fillna(2)
    return MODELS[kind]().fit(X, y), X


def tooltip_rules(plot):
    """For each drawn split, the lines of its path, put together as the browser does."""
    scene, layout = plot._scene, plot._layout
    forms = [form for form in scene["forms"] for _ in range(form[0])]
    rule, numbers = (
        np.frombuffer(scene[key]["bytes"], scene[key]["dtype"]).tolist()
        for key in ("rule", "numbers")
    )
    paths = []
    for above, side in zip(layout.parent, layout.side):
        step = repr(numbers[rule[above]]).join(forms[rule[above]][3 + side])
        paths.append([] if above < 0 else [*paths[above], step])
    return paths


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", MODELS)
def test_every_rule_of_a_trace_plot_holds_its_rows(kind, seed):
    model, X = fitted(kind, seed)
    X = X.iloc[: 400 if seed else 90]  # a few rows leave many cuts outside the data
    plot, masks = te.trace_plot(model, X), {"all rows": np.ones(len(X), dtype=bool)}

    def mask(rule):
        return masks[rule] if rule in masks else masks.setdefault(rule, rule_mask(X, rule))

    counts = np.frombuffer(plot._rows["counts"]["bytes"], "f4")
    for path, count in zip(tooltip_rules(plot), counts, strict=True):
        assert np.all([mask("all rows"), *map(mask, path)], axis=0).sum() == count, path
    for split in range(0, len(plot.splits), 7):
        plot.selected = [split]
        nodes, title = plot._diagram["nodes"], plot._diagram["title"].partition(": ")[2]
        np.testing.assert_array_equal(mask(title), plot.mask(), title)
        at = next(i for i, node in enumerate(nodes) if node["split"] == split)
        assert nodes[at]["text"] == plot.splits["rule"][split]
        assert (mask(title) & mask(nodes[at]["text"])).sum() == nodes[at + 1]["rows"]
    for found in plot.subgroups().itertuples():
        assert mask(found.subgroup).sum() == found.rows
        np.testing.assert_array_equal(mask(found.subgroup), plot.mask(found.splits))
    for rule in plot.splits.query("feature in ['cars', 'yr', 'gappy']")["rule"]:
        assert "." not in rule


@pytest.mark.parametrize("kind", ["xgboost", "lightgbm", "forest"])
def test_rules_without_a_table_hold_too(kind):
    model, X = fitted(kind, 3)
    bare, plot = te.trace_plot(model), te.trace_plot(model, X)
    X["flag"] = X["flag"].astype(int)
    for split in range(0, len(plot.splits), 3):
        bare.selected = [split]
        rule = bare._diagram["title"].partition(": ")[2]
        np.testing.assert_array_equal(rule_mask(X, rule), plot.mask(split), rule)


@pytest.mark.parametrize(
    "kind",
    ["ratios", "statistics", "linear leaves", "sigmoid calibration", "stacked", "log target"],
)
def test_rules_of_complex_models(kind):
    model, X = test_complex_models.fitted(kind)
    plot, bare = te.trace_plot(model, X, max_depth=2), te.trace_plot(model)
    splits, X = plot.splits, test_complex_models.ratios(X)
    assert len(bare.splits) == len(splits)
    assert splits["model"].nunique() == (2 if kind in ("sigmoid calibration", "stacked") else 1)
    assert ("pace" in plot.columns) == (kind in ("ratios", "stacked"))
    is_statistic = ~splits["feature"].isin(list(X))
    assert is_statistic.any() == (kind == "statistics")
    assert splits["feature"][is_statistic].str.contains(" × ").all()
    for split in splits.query("depth == 1").index[:: 1 + len(splits) // 200]:
        plot.selected = [split]
        if " × " not in (rule := plot._diagram["title"].partition(": ")[2]):
            np.testing.assert_array_equal(rule_mask(X, rule), plot.mask(), rule)
    leaves = [node["text"] for node in plot._diagram["nodes"] if node["split"] < 0]
    assert any(" × " in text for text in leaves) == (kind == "linear leaves")


def test_a_part_of_a_date_has_a_column_of_its_own():
    X = pd.DataFrame({"when": pd.date_range("2024-01-01", periods=300, freq="7h")})

    def parts(rows):
        return pd.DataFrame({"hour": rows["when"].dt.hour, "month": rows["when"].dt.month})

    y = (X["when"].dt.hour > 17) + 2 * (X["when"].dt.month > 1)
    plot = te.trace_plot(
        make_pipeline(preprocessing.FunctionTransformer(parts), xgb()).fit(X, y), X
    )
    assert "hour ≤ 17" in set(plot.splits["rule"])
    for found in plot.subgroups().itertuples():
        assert rule_mask(X.join(parts(X)), found.subgroup).sum() == found.rows


def test_zeros_that_only_one_of_two_models_reads_as_missing():
    X, y = table(0)
    X = X[["cars", "yr", "gappy"]].fillna(0) * 1.0
    rows = sparse.csr_matrix(X)
    plot = te.trace_plot([lgb().fit(rows, y), xgb().fit(rows, y)], rows)
    X.columns = ["feature 0", "feature 1", "feature 2"]
    for split in range(0, len(plot.splits), 3):
        plot.selected = [split]
        rule = re.sub(r"Column_(\d)", r"feature \1", plot._diagram["title"].partition(": ")[2])
        np.testing.assert_array_equal(rule_mask(X, rule), plot.mask(), rule)


def test_the_shortest_number_and_the_side_of_the_threshold():
    X = pd.DataFrame(
        {"cars": np.arange(100) % 5, "acid": np.where(np.arange(100) < 50, 0.03, 0.27)}
    )
    stump = XGBRegressor(n_estimators=1, max_depth=1)
    row = te.trace_plot(stump.fit(X, X["cars"] >= 3), X).splits.iloc[0]
    assert (row.rule, row.operator, row.cut) == ("cars ≤ 2", "<", 3)
    assert te.trace_plot(stump).splits["rule"][0].startswith("cars < 3")
    assert te.trace_plot(stump.fit(X, X["acid"]), X).splits["rule"][0] == "acid ≤ 0.1"
    row = te.trace_plot(lgb().fit(X, X["cars"] >= 3), X).splits.iloc[0]
    assert (row.rule, row.operator, row.cut) == ("cars ≤ 2", "<=", 2.5)


@pytest.mark.parametrize("seed", range(3))
def test_dices_patterns_and_chips_hold_their_rows(seed):
    model, X = fitted("lightgbm", seed)
    seconds = pd.to_timedelta(
        np.random.default_rng(seed).integers(0, 10 ** (6 + seed), len(X)), "s"
    )
    moments = pd.Series(pd.Timestamp("2021-03-01") + seconds).where(X["cars"] > 0)
    moments = moments.astype(f"M8[{['s', 'us', 'ns'][seed]}]")
    X = X.assign(when=moments, wait=seconds, day=moments.dt.normalize())
    X["zoned"] = moments.dt.tz_localize("UTC").dt.tz_convert("Europe/Rome")
    explorer = te.Explorer(model, X)
    for name in X:
        for title, curve in explorer.dice("size", by=name, grid=2).items():
            assert rule_mask(X, title).sum() == curve.n_rows, title
            assert title == describe(curve.where)
            assert not re.search(r"\d{8}|\.\d{6}", title) or name == "tiny", title
            if isinstance(condition := curve.where[name], tuple):
                column = read_column(name, X[name])
                typed = tuple(
                    read_bound(column.type, bound_text(bound, is_upper=end == 1))
                    for end, bound in enumerate(condition)
                )
                assert condition_mask(column, typed).sum() == curve.n_rows
    for title, curve in explorer.dice("size", by=["town", "acid"], grid=2).items():
        assert rule_mask(X, title).sum() == curve.n_rows, title
    for found in explorer.find_patterns(["size"], min_rows=5).itertuples():
        assert rule_mask(X, found.slice).sum() == found.n_rows, found.slice
