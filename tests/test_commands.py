"""The commands, and data files as people save them."""

import gzip
import io
import json
import os
import re
import subprocess
import sys
import unicodedata

import joblib
import numpy as np
import pandas as pd
import psutil
import pytest
from catboost import CatBoostRegressor
from lightgbm import Booster, LGBMRegressor
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    OneHotEncoder,
    PolynomialFeatures,
    StandardScaler,
)
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBRegressor

import treeexplore as te
from treeexplore.app.cli import main


@pytest.fixture(scope="module")
def table(people):
    X = people[0].rename(columns={"hours": "hours a week"})
    return X.assign(
        town=X["town"].cat.rename_categories(["=1+1", "NA", "Köln", "St Ives, Cambs"]),
        income=1000 * X["income"],
    )


@pytest.fixture(scope="module")
def saved(table, people, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "my model's.txt"
    LGBMRegressor(n_estimators=10, verbose=-1).fit(table, people[1]).booster_.save_model(path)
    return path


@pytest.fixture
def run(capsys):
    def run(*arguments):
        try:
            status = main(list(map(str, arguments)))
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run


def csv(X, **options):
    return X.to_csv(index=False, **options)


def noted(X, notes):
    return X.assign(note=[notes.get(row, "ok") for row in range(len(X))])[["note", *X]]


def printed(result):
    status, out, err = result
    assert (status, err) == (0, "")
    return pd.read_csv(io.StringIO(out))


def assert_predicts(curve, model, X, feature):
    expected = [model.predict(X.assign(**{feature: x})).mean() for x in curve[feature]]
    np.testing.assert_allclose(curve["value"], expected, rtol=1e-6)


FILES = {
    "clean": csv,
    "with an index": lambda X: X.to_csv(),
    "semicolons and decimal commas": lambda X: csv(X, sep=";", decimal=","),
    "tabs": lambda X: csv(X, sep="\t"),
    "from Windows": lambda X: "\ufeff" + csv(X, lineterminator="\r\n"),
    "empty rows": lambda X: csv(X).replace("\n", "\n\n,,,,\n", 3),
    "a title": lambda X: "Survey of 2020\n\n" + csv(X),
    "a padded title": lambda X: "Survey, final;;;;\n;;;;\n" + csv(X, sep=";"),
    "other headers": lambda X: csv(X.rename(columns=lambda name: f" {name.upper()} ")),
    "other labels": lambda X: csv(X.assign(town=X["town"].str.upper() + " ")),
    "mixed line ends": lambda X: csv(X).replace("\n", "\r\n", 5),
    "a row of dashes": lambda X: csv(X).replace("\n", "\n-,-,,-,-\n", 1),
    "minus signs": lambda X: csv(X).replace(",-", ",−"),
    "negatives in brackets": lambda X: re.sub(r",-([\d.e-]+)", r",(\1)", csv(X)),
    "trailing minus signs": lambda X: re.sub(r",-([\d.e-]+)", r",\1-", csv(X)),
    "apostrophes": lambda X: csv(noted(X, {10: "'80s", 600: "'90s"})),
    "quotes far down": lambda X: csv(noted(X, {len(X) - 2: 'a 24", or\n"two"'})),
    "trailing separators": lambda X: csv(X).replace("\n", ",,\n", 40),
    "accents apart, as from a Mac": lambda X: unicodedata.normalize("NFD", csv(X)),
    "N/A": lambda X: csv(X, na_rep="N/A"),
    "thousands": lambda X: csv(X.assign(income=X["income"].map("{:,}".format, na_action="ignore"))),
}


@pytest.mark.parametrize("form", [*FILES, "parquet"])
def test_dependence_prints_the_same_for_every_form_of_file(run, table, saved, tmp_path, form):
    path = tmp_path / ("data[1].parquet" if form == "parquet" else "data[1].csv")
    path.write_bytes(table.to_parquet() if form == "parquet" else FILES[form](table).encode())
    status, out, err = run(
        "dependence",
        saved,
        path,
        "--feature",
        "Hours a week",
        "--where",
        "age=30..",
        "--where",
        "town=NA,Köln",
    )
    assert (status, err) == (0, "")
    expected = te.Explorer(saved, table).dependence(
        "hours a week", where={"age": (30, None), "town": ["NA", "Köln"]}
    )
    found = pd.read_csv(io.StringIO(out), converters=dict.fromkeys([1, 2], float))
    np.testing.assert_array_equal(found.iloc[:, 1:], expected.to_frame().iloc[:, 1:])


def test_labels_stay_text_in_a_spreadsheet(run, table, saved, tmp_path):
    table.to_parquet(tmp_path / "data.parquet")
    out = run(
        "dependence",
        saved,
        tmp_path / "data.parquet",
        "--feature",
        "town",
        "--feature",
        "noise",
        "--grid",
        "4",
    )[1]
    assert "prediction,'=1+1,-" in out
    assert len(out.splitlines()) == 17


def test_a_model_without_names_and_dates_to_slice_on(run, wide, people, tmp_path):
    X = wide[["age", "hours"]]
    for rows, name in ((X, "named.ubj"), (X.to_numpy(), "unnamed.ubj")):
        XGBRegressor(n_estimators=3).fit(rows, people[1]).save_model(tmp_path / name)
    (tmp_path / "plain.csv").write_text("A title\n" + csv(X[wide["joined"] >= "2020-03-01"]))
    (tmp_path / "dated.csv").write_text(csv(wide, date_format="%d/%m/%Y"))
    options = ("--feature", "age", "--grid", "9")
    plain = run("dependence", tmp_path / "unnamed.ubj", tmp_path / "plain.csv", *options)
    dated = run(
        "dependence",
        tmp_path / "named.ubj",
        tmp_path / "dated.csv",
        *options[:2],
        "--grid",
        "1",
        "--where",
        "joined=2020-03-01..",
    )
    assert (plain[0], dated[0]) == (0, 0)
    result = te.Explorer(tmp_path / "named.ubj", wide).dependence(
        "age", grid=1, where={"joined": ("2020-03-01", None)}
    )
    assert dated[1] == csv(result.to_frame())


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (csv, ["--feature", "agee"], "Did you mean 'age'"),
        (csv, [], "--feature"),
        (csv, ["--feature", "age", "--where", "age"], "--where takes"),
        (lambda X: csv(X.drop(columns="noise")), ["--feature", "age"], "lacks.*'noise'"),
        (lambda X: csv(X.assign(noise="loud")), ["--feature", "age"], "'noise'.*'loud'"),
        (
            lambda X: csv(X.assign(AGE=1)).replace("AGE", "age"),
            ["--feature", "age"],
            "more than one column",
        ),
        (
            lambda X: csv(
                X.fillna({"income": 1})
                .astype({"income": int, "hours a week": int})
                .assign(noise="1,234")
            ),
            ["--feature", "age"],
            "--decimal",
        ),
        (
            lambda X: csv(X).replace('"St Ives, Cambs"', "St Ives, Cambs"),
            ["--feature", "age"],
            r"Line \d+ .* more cells",
        ),
        (lambda X: csv(X[:9]) + "\n1,2\n", ["--feature", "age"], "Line 12 .* fewer cells"),
        (
            lambda X: csv(X[:9]) + '1,2,3,4,"5\n' + csv(X[:3]),
            ["--feature", "age"],
            "Line 11 .*quot",
        ),
        (lambda X: csv(X.assign(town="Oslo")), ["--feature", "age"], "'town' has no label"),
        (csv, ["--feature", "age", "--encoding", "hex"], "no text encoding"),
        (csv, ["--feature", "age", "--levels", "town=NA,Köln"], "'town'.*not listed"),
        (lambda X: csv(X[:0]), ["--feature", "age"], "at least one row"),
        (lambda X: csv(X).encode("cp1252"), ["--feature", "age"], "--encoding"),
    ],
)
def test_failure_is_one_line(run, table, saved, tmp_path, content, options, message):
    data = content(table)
    (tmp_path / "data.csv").write_bytes(data if isinstance(data, bytes) else data.encode())
    status, out, err = run("dependence", saved, tmp_path / "data.csv", *options)
    assert (status != 0, out, err.count("\n")) == (True, "", 1)
    assert re.search(message, err)


def test_a_doubled_quote_is_one_quote_and_output_is_utf8(tmp_path):
    labels = ['24" screen', '27" screen', "ноутбук"]
    X = pd.DataFrame({"item": pd.Categorical(np.resize(labels, 300)), "x": np.arange(300.0)})
    model = LGBMRegressor(n_estimators=5, verbose=-1).fit(X, X["item"].cat.codes)
    model.booster_.save_model(tmp_path / "m.txt")
    (tmp_path / "d.csv.gz").write_bytes(gzip.compress(csv(X).encode()))
    words = ["dependence", tmp_path / "m.txt", tmp_path / "d.csv.gz", "--feature", "item"]
    out = subprocess.check_output(
        [sys.executable, "-m", "treeexplore", *words],
        env={**os.environ, "PYTHONIOENCODING": "cp1252"},
    )
    curve = pd.read_csv(io.BytesIO(out))
    assert curve["item"].tolist() == labels
    np.testing.assert_allclose(curve["value"], model.predict(X[:3]))


def month_of(rows):
    return rows["at"].str[5:7].astype(int).to_frame()


def clock_and_day(rows):
    return pd.DataFrame({"hour": rows["at"].dt.hour, "day": rows["at"].dt.day_of_year})


@pytest.mark.parametrize(
    ("step", "zone", "unit", "form"),
    [
        (FunctionTransformer(clock_and_day), "America/New_York", "us", None),
        (FunctionTransformer(clock_and_day), "Asia/Kolkata", "us", "%Y-%m-%dT%H:%M:%S%z"),
        (FunctionTransformer(clock_and_day), None, "us", "%m/%d/%y %I:%M %p"),
        (FunctionTransformer(clock_and_day), None, "us", "%d %b %Y %H:%M"),
        (StandardScaler(), None, "ns", "%d.%m.%Y %H:%M"),
        (StandardScaler(), None, "s", None),
    ],
)
def test_dates_reach_a_pipeline_as_dates(run, tmp_path, step, zone, unit, form):
    at = pd.date_range("2023-01-01", periods=600, freq="13h", tz=zone, unit=unit)
    X = pd.DataFrame({"x": np.arange(600.0) % 7, "at": at})
    steps = make_column_transformer((step, ["at"]), remainder="passthrough")
    model = make_pipeline(steps, DecisionTreeRegressor(max_depth=6, random_state=0))
    model.fit(X, X["x"] * (at.hour + at.day_of_year / 20))
    joblib.dump(model, tmp_path / "m.pkl")
    (tmp_path / "d.csv").write_text(csv(X, date_format=form))
    words = ("dependence", tmp_path / "m.pkl", tmp_path / "d.csv", "--allow-pickle")
    assert_predicts(printed(run(*words, "--feature", "x", "--grid", "3")), model, X, "x")


@pytest.mark.parametrize(
    "step",
    [OneHotEncoder(handle_unknown="ignore", sparse_output=False), FunctionTransformer(month_of)],
)
def test_dates_stay_text_for_a_pipeline_that_was_trained_on_text(run, tmp_path, step):
    X = pd.DataFrame({"x": np.arange(90.0) % 7, "at": np.resize(["2023-01-01", "2023-02-01"], 90)})
    steps = make_column_transformer((step, ["at"]), remainder="passthrough")
    model = make_pipeline(steps, PolynomialFeatures(), DecisionTreeRegressor(random_state=0))
    joblib.dump(model.fit(X, X["x"] + 10 * (X.index % 2)), tmp_path / "m.pkl")
    (tmp_path / "d.csv").write_text(csv(X))
    words = ("dependence", tmp_path / "m.pkl", tmp_path / "d.csv", "--allow-pickle")
    assert_predicts(printed(run(*words, "--feature", "x", "--grid", "3")), model, X, "x")


@pytest.mark.parametrize(
    ("form", "days", "options", "expected"),
    [
        ("%d/%m/%Y", 90, ["--where", "day=01/02/2023.."], "2023-02-01"),
        ("%m/%d/%Y", 90, ["--where", "day=01/02/2023.."], "2023-01-02"),
        ("%m/%d/%Y", 90, ["--where", "day=31/01/2023.."], "not in mdy order"),
        ("%Y-%m-%d", 90, ["--where", "day=01/02/2023.."], "--date-order"),
        ("%Y-%m-%d", 90, ["--where", "day=01/02/2023..31/12/2023"], "2023-02-01"),
        ("%d/%m/%Y", 9, ["--where", "day=2023-01-05.."], "--date-order"),
        ("%d/%m/%Y", 9, ["--where", "day=05/01/2023..", "--date-order", "dmy"], "2023-01-05"),
    ],
)
def test_a_typed_date_is_read_as_the_files_are(
    run, table, saved, tmp_path, form, days, options, expected
):
    X = table.assign(day=np.resize(pd.date_range("2023", periods=days), len(table)))
    (tmp_path / "d.csv").write_text(csv(X, date_format=form))
    result = run("dependence", saved, tmp_path / "d.csv", "--feature", "age", "--grid=3", *options)
    if expected.startswith("2023"):
        rows = table[X["day"] >= expected]
        assert_predicts(printed(result), Booster(model_file=saved), rows, "age")
    else:
        assert (result[0], expected in result[2]) == (1, True)


def test_levels_settle_a_model_that_has_only_codes(run, tmp_path):
    size = pd.Categorical(np.resize([3, 1, 2, 1], 400), [3, 1, 2])
    X = pd.DataFrame({"size": size, "x": np.arange(400.0)})
    model = XGBRegressor(n_estimators=5, enable_categorical=True).fit(X, X["x"] * size.codes)
    document = json.loads(model.get_booster().save_raw("json"))
    del document["learner"]["gradient_booster"]["model"]["cats"]  # as before XGBoost 3.1
    (tmp_path / "m.json").write_text(json.dumps(document))
    (tmp_path / "d.csv").write_text(csv(X))
    words = ("dependence", tmp_path / "m.json", tmp_path / "d.csv", "--feature", "x", "--grid=3")
    assert_predicts(printed(run(*words, "--levels", "Size=3,1,2")), model, X, "x")


def test_a_rewritten_report_keeps_its_mode_and_its_link(table, saved, tmp_path):
    private, link = tmp_path / "private.html", tmp_path / "link.html"
    private.touch(mode=0o600)
    link.symlink_to(private)
    te.save_report(saved, table, link, columns=[])
    assert (private.stat().st_mode & 0o777, link.is_symlink()) == (0o600, True)
    assert private.read_text().startswith("<!doctype html>")


def test_serve_names_a_faulty_file_and_leaves_no_server(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    before = set(psutil.Process().children())
    assert (
        main(["serve", str(tmp_path / "absent.txt"), str(tmp_path / "x.csv"), "--no-browser"]) == 1
    )
    assert "absent.txt" in capsys.readouterr().err
    assert set(psutil.Process().children()) <= before


@pytest.mark.parametrize("command", ["demo", "serve", "report", "dependence"])
def test_help(run, command):
    status, out, _ = run(command, "--help")
    assert status == 0
    assert f"usage: treeexplore {command}" in out


class Formula:
    def predict(self, rows):
        return rows["age"] * rows["noise"].abs()


def test_a_catboost_file_and_a_pickle_that_names_no_columns(run, table, people, tmp_path):
    X = table[["age", "noise"]].assign(town=np.resize(["7", "07", "Köln"], len(table)))
    model = CatBoostRegressor(5, cat_features=["town"], verbose=0, allow_writing_files=False)
    model.fit(X, people[1] + 5 * (X["town"] == "07")).save_model(tmp_path / "m.cbm")
    joblib.dump(Formula(), tmp_path / "m.pkl")
    (tmp_path / "d.csv").write_text("A title\n" + csv(X))
    for name, own in (("m.cbm", model), ("m.pkl", Formula())):
        words = ("dependence", tmp_path / name, tmp_path / "d.csv", "--allow-pickle")
        assert_predicts(printed(run(*words, "--feature=age", "--grid=3")), own, X, "age")


def test_an_offset_is_a_column_or_a_number(run, tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.integers(18, 80, 500), "cars": rng.integers(1, 4, 500)})
    margin = np.log(rng.uniform(0.1, 1, 500))
    claims = rng.poisson(np.exp(margin) * X["age"] / 20)
    model = XGBRegressor(n_estimators=5, objective="count:poisson").fit(
        X, claims, base_margin=margin
    )
    model.save_model(tmp_path / "m.ubj")
    (tmp_path / "d.csv").write_text(csv(X.assign(log_exposure=margin)))
    words = ("dependence", tmp_path / "m.ubj", tmp_path / "d.csv", "--feature=age", "--grid=3")
    for typed, offset in (("Log Exposure", margin), ("0", 0 * margin)):
        curve = printed(run(*words, "--offset", typed))
        expected = [model.predict(X.assign(age=x), base_margin=offset).mean() for x in curve["age"]]
        np.testing.assert_allclose(curve["value"], expected, rtol=1e-6)


def test_a_report_names_its_files_and_compares_models(run, table, people, saved, tmp_path):
    rival = XGBRegressor(n_estimators=3).fit(table[["age", "income"]], people[1])
    rival.save_model(tmp_path / "rival.json")
    (tmp_path / "survey.csv").write_text(csv(table.assign(score=people[1], share=2)))
    options = ("--compare", tmp_path / "rival.json", "--target", "Score", "--weight", "share")
    options += ("--notes", "For <b>Monday</b>", "-o", tmp_path / "r.html")
    assert run("report", saved, tmp_path / "survey.csv", *options)[0] == 0
    page = (tmp_path / "r.html").read_text()
    for text in (
        "rival.json, 3 trees",
        "survey.csv, ",
        "<dd>score<",
        "<dd>share<",
        "&lt;b&gt;Monday",
    ):
        assert text in page
    assert str(tmp_path) not in page


def test_a_failed_report_leaves_the_old_files(run, table, saved, tmp_path, monkeypatch):
    data, report = tmp_path / "data.parquet", tmp_path / "report.html"
    table.to_parquet(data)
    report.write_text("old")
    assert "overwrite" in run("report", saved, data, "-o", data)[2]

    def full_disk(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full_disk)
    assert "No space" in run("report", saved, data, "-o", report)[2]
    assert (report.read_text(), set(tmp_path.iterdir())) == ("old", {data, report})
