"""The saved file in a browser, against the model's own predict."""

import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect
from xgboost import XGBClassifier

import treeexplore as te
from support import harness
from tests.browser.scenes import HOSTILE, fitted
from tests.data import people
from tests.test_report import rows_of

FRAMES = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    path, late = tmp_path_factory.mktemp("report") / "r.html", (people(3000)[1] > 1).rename("late")
    texts = {"title": HOSTILE, "notes": f"First.\n\n{HOSTILE}", "data_name": HOSTILE}
    te.save_report(*fitted(), path, y=late, **texts)
    return path.as_uri()


def painted(page, key, xs):
    page.evaluate(FRAMES)
    canvas = page.locator(f'#curves .treeexplore-chart[data-key="{key}"] canvas')
    return pd.DataFrame(canvas.evaluate("(canvas, xs) => xs.map((x) => canvas.paintedAt(x))", xs))


def predicted(model, rows, feature, xs, column=1):
    def at(x):
        values = pd.Series(np.nan if x == "missing" else x, rows.index)
        is_label = rows[feature].dtype == "category"
        return rows.assign(**{feature: values.astype(rows[feature].dtype) if is_label else values})

    return [model.predict_proba(at(x))[:, column].mean() for x in xs]


def places(X):
    """Values of each feature that are on no grid."""
    low, high = X["income"].quantile([0.02, 0.98])
    return {
        "age": [19, 33, 47, 61],
        "hours": np.linspace(*X["hours"].quantile([0.02, 0.98]), 23).tolist(),
        "income": [*np.linspace(low, high, 23), "missing"],
        "town": list(X["town"].cat.categories),
    }


def check(page, line, rows):
    model, X = fitted()
    expect(page.locator(".treeexplore-status")).to_have_text(f"{len(rows):,} of {len(X):,} rows")
    for feature, xs in places(X).items():
        expected = predicted(model, rows, feature, xs)
        np.testing.assert_allclose(painted(page, feature, xs)[line], expected, atol=1e-7)


def test_every_slice_is_painted_as_the_model_predicts(page, report):
    model, X = fitted()
    page.goto(report)
    check(page, "all rows", X)
    bins, column = page.locator(".treeexplore-bins button"), page.get_by_label("Slice the rows by")

    column.select_option("town")
    for label in (HOSTILE, "Leeds"):
        bins.filter(has_text=label).click()
    check(page, "slice", X[X["town"].isin([HOSTILE, "Leeds"])])
    page.get_by_role("button", name="Clear").click()
    check(page, "all rows", X)

    column.select_option("hours")
    bins.nth(2).drag_to(bins.nth(4))
    expect(page.locator('.treeexplore-bins [aria-pressed="true"]')).to_have_count(3)
    rows = X[rows_of(page.locator(".treeexplore-slice-words").inner_text(), X)]
    check(page, "slice", rows)

    page.get_by_label("Feature of the large curve").select_option("town")
    page.locator(".treeexplore-large").get_by_text("Table of the numbers").click()
    cells = page.locator(".treeexplore-large tr", has_text="Leeds").locator("td")
    expect(cells).to_have_count(4)
    _, value, _, count = cells.all_inner_texts()
    assert float(value) == pytest.approx(predicted(model, rows, "town", ["Leeds"])[0], abs=1e-3)
    assert int(count) == pytest.approx((rows["town"] == "Leeds").sum(), abs=7.5)  # three bins

    expect(page.locator("h1")).to_have_text(HOSTILE)
    expect(page.locator("#trace canvas").first).to_be_visible()
    assert page.evaluate("window.pwned") is None


def test_two_models_and_three_classes(page, tmp_path):
    X, y = people(1500)
    y = np.digitize(y, y.quantile([0.3, 0.7]))
    models = {
        "old": XGBClassifier(n_estimators=4, max_depth=3).fit(X[["age", "hours"]], y),
        "new": XGBClassifier(n_estimators=6, enable_categorical=True).fit(X, y),
    }
    te.save_report(models, X, tmp_path / "r.html", y=y, columns=["town"])
    page.goto((tmp_path / "r.html").as_uri())
    page.locator("#curves").get_by_label("Show").select_option(index=2)
    page.locator(".treeexplore-bins button", has_text="York").click()
    xs = places(X)["hours"]
    found = painted(page, "hours", xs)
    for name, model in models.items():
        rows = X.loc[X["town"] == "York", model.feature_names_in_]
        np.testing.assert_allclose(found[name], predicted(model, rows, "hours", xs, 2), atol=1e-6)
    assert list(painted(page, "town", ["York"])) == ["new"]
    expect(page.locator("#fit .treeexplore-chart-legend")).to_contain_text("predicted by old")


def test_without_scripts_it_says_what_it_is_about(browser, report):
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(report)
        facts = page.locator("dl").inner_text()
        for text in ("LGBMClassifier, 30 trees", "3,000 rows", "probability of late", HOSTILE):
            assert text in facts
        assert re.search(r"\d{4}-\d\d-\d\d", facts)
        assert page.locator(".treeexplore-notes p").all_inner_texts() == ["First.", HOSTILE]
        assert page.locator("#curves svg[role=img]").count() == 5


def test_on_a_phone_a_scroll_slices_nothing_and_a_tap_does(browser, report):
    page = harness.new_page(browser, 360, 700, has_touch=True, is_mobile=True)
    page.goto(report)
    second = page.locator(".treeexplore-bins button").nth(1)
    second.evaluate("(node) => node.scrollIntoView({block: 'center'})")
    box, before = second.bounding_box(), page.evaluate("scrollY")
    touch = page.context.new_cdp_session(page)
    for kind, rise in (("touchStart", 0), *(("touchMove", 30 * i) for i in range(1, 6))):
        point = {"x": box["x"] + 20, "y": box["y"] + 10 - rise}
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [point]})
    touch.send("Input.dispatchTouchEvent", {"type": "touchCancel", "touchPoints": []})
    page.wait_for_function("(before) => scrollY > before", arg=before)
    expect(page.locator(".treeexplore-status")).to_have_text("3,000 of 3,000 rows")
    second.tap()
    expect(second).to_have_attribute("aria-pressed", "true")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.close()


def test_a_dark_page_prints_in_dark_ink(browser, report):
    page = harness.new_page(browser, color_scheme="dark")
    page.goto(report)
    expect(page.locator("h1")).to_have_css("color", "rgb(230, 230, 230)")
    page.evaluate("""addEventListener("beforeprint", () => {
        window.ink = getComputedStyle(document.querySelector("h1")).color;
        const canvases = document.querySelectorAll("#curves canvas, #trace canvas:first-of-type");
        window.greens = [...canvases].map((canvas) => {
          const {data} = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
          const onWhite = (green, i) => 255 - ((255 - green) * data[4 * i + 3]) / 255;
          const shades = data.filter((_, i) => i % 4 === 1).map(onWhite).sort();
          return [shades[0], shades[shades.length >> 1]];
        });
    })""")
    page.pdf()
    assert page.evaluate("ink") == "rgb(34, 34, 34)"
    darkest, median = np.transpose(page.evaluate("greens"))
    assert darkest.max() < 120
    assert median.min() > 200
    page.close()
