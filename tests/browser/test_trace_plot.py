"""Hovering, selecting and reordering in JupyterLab."""

import re

from playwright.sync_api import expect

from support import harness
from support.harness import kernel
from tests.browser.test_dashboard import SETUP

FOREST = """
from sklearn.ensemble import RandomForestRegressor
X = X.drop(columns="town")
forest = RandomForestRegressor(8, max_depth=4, random_state=0).fit(X, model.predict(fitted()[1]))
plot = te.trace_plot(forest, X)
plot
"""


def open_plot(lab, page, code):
    lab.open(page, SETUP, code)
    canvas = page.locator(".treeexplore-trace canvas").first
    expect(canvas).to_have_attribute("data-painted", re.compile(r"\d"))
    return canvas


def move(page, canvas, point):
    """``point`` is JavaScript for [x, y], given the ``view``."""
    x, y = canvas.evaluate(f"({{view}}) => {point}")
    box = canvas.bounding_box()
    page.mouse.move(box["x"] + x, box["y"] + y, steps=3)


def stroke(page, canvas, start, end):
    move(page, canvas, start)
    page.mouse.down()
    move(page, canvas, end)
    page.mouse.up()


def test_hover_select_and_reorder(lab, page):
    canvas = open_plot(lab, page, FOREST)
    page.wait_for_timeout(300)
    assert canvas.get_attribute("data-painted") == "1"  # drawing must not change its own width
    tip = page.locator(".treeexplore-tooltip")
    last = "[view.x(view.scene.size - 1), view.y(3)]"
    stroke(page, canvas, last, last)
    expect(page.locator(".treeexplore-tree .treeexplore-board button.marked")).to_have_count(4)
    facts = "s = plot.splits.iloc[plot.selected[0]]\n"
    facts += "print(s.feature, f'Tree {s.tree},', f'{len(plot.rows()):,} rows', sep='|')"
    move(page, canvas, "[view.x(0), view.y(0) + 11]")
    expect(tip).to_contain_text("of this depth")
    move(page, canvas, last)
    for fact in [*kernel(page, facts).split("|"), "where "]:
        expect(tip).to_contain_text(fact)

    stroke(page, canvas, "[28, view.y(1) - 12]", "[view.width - 2, view.y(1) + 12]")
    expect(page.locator(".treeexplore-trace")).to_contain_text("Selected: 16 in 8 of the trees")
    assert (
        kernel(page, "print(sorted(plot.selected) == list(plot.splits.query('depth == 1').index))")
        == "True"
    )
    kernel(page, "plot.selected = [0]; before = plot.columns")
    expect(page.locator(".treeexplore-trace")).to_contain_text("Selected: 1 in 1 of the trees")

    stroke(page, canvas, "[60, 12]", "[40 + 2 * view.columnWidth, 12]")
    page.wait_for_timeout(500)
    assert kernel(page, "print(plot.columns[:3] == [before[1], before[2], before[0]])") == "True"
    page.get_by_role("button", name="Untangle").click()
    expect(page.locator(".treeexplore-trace")).to_contain_text("before")
    kernel(page, "plot.columns = ['hours', 'age']")
    expect(page.locator(".treeexplore-trace")).to_contain_text("2 of 4 features")
    page.get_by_role("button", name="Subgroups").click()
    page.locator(".treeexplore-subgroups tbody tr").first.click()
    with page.expect_download() as download:
        page.get_by_role("button", name="PNG").click()
    assert download.value.path().read_bytes().startswith(b"\x89PNG")
    assert page.evaluate("window.pwned") is None


def test_wide_and_deep_models_on_a_dense_screen(lab, browser):
    page = harness.new_page(browser, device_scale_factor=2)
    code = """
import numpy as np
from sklearn.ensemble import RandomForestRegressor
rows = np.random.default_rng(0).normal(size=(3000, 155))
forest = RandomForestRegressor(3, max_features=5, max_depth=40, random_state=0)
te.trace_plot(forest.fit(rows, rows[:, 7] ** 3))
"""
    canvas = open_plot(lab, page, code)
    plot = page.locator(".treeexplore-trace")
    expect(plot).to_contain_text("of 155 features, 10 of 40 levels")
    assert canvas.evaluate("(canvas) => canvas.width / canvas.clientWidth") == 2
    page.get_by_label("Levels").fill("40")
    page.keyboard.press("Enter")
    page.get_by_label("First level").fill("26")
    page.get_by_label("First column").fill("100")
    page.wait_for_function(
        "document.querySelector('.treeexplore-trace canvas').view.firstColumn === 100"
    )
    assert canvas.evaluate("({view}) => view.levels.at(-1)") == 39
    assert page.errors == []
    harness.end_kernel(page)
    page.close()


def test_a_model_without_splits_says_so(lab, page):
    code = "from sklearn.tree import DecisionTreeRegressor\n"
    code += "te.trace_plot(DecisionTreeRegressor().fit([[0]], [1]))"
    lab.open(page, SETUP, code)
    expect(page.locator(".treeexplore-trace")).to_contain_text("no splits")
