"""Hovering, selecting and reordering in JupyterLab."""

import base64
import json
import re

import numpy as np
from playwright.sync_api import expect

from support import harness
from support.harness import kernel
from tests.browser.scenes import fitted
from tests.browser.test_dashboard import SETUP
from tests.rules import rule_mask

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


def click(page, canvas, point):
    stroke(page, canvas, point, point)


def listed(page, title):
    """The rows of one of the lists above the plot."""
    rows = page.get_by_role("region", name=title).locator("li")
    expect(rows.first).to_be_visible()
    return dict(
        rows.evaluate_all("(all) => all.map((li) => [...li.children].map((c) => c.textContent))")
    )


def wait_for_view(page, test):
    page.wait_for_function(
        f"(({{view}}) => {test})(document.querySelector('.treeexplore-trace canvas'))"
    )


def test_hover_select_and_reorder(lab, page):
    canvas = open_plot(lab, page, FOREST)
    plot, tip = page.locator(".treeexplore-trace"), page.locator(".treeexplore-tooltip")
    rule, n_trees = next(iter(listed(page, "Commonest splits").items()))
    most = "n = plot.splits.groupby('rule').tree.nunique(); print(n.max(), n[%r])"
    assert kernel(page, most % rule) == f"{n_trees} {n_trees}"
    last = "[view.x(view.scene.size - 1), view.y(3) - 4]"
    click(page, canvas, last)
    expect(page.locator(".treeexplore-tree .treeexplore-board button.marked")).to_have_count(4)
    facts = "s = plot.splits.iloc[plot.selected[0]]\n"
    facts += "print(s.rule, f'Tree {s.tree},', f'{len(plot.rows()):,} rows', sep='|')"
    move(page, canvas, "[view.x(0), view.y(0) + 5]")
    expect(tip).to_contain_text("of this depth")
    move(page, canvas, last)
    for fact in kernel(page, facts).split("|"):
        expect(tip).to_contain_text(fact)
    lines = [re.fullmatch("(?:where|and) (.*)", x) for x in tip.locator("div").all_inner_texts()]
    inside = np.all([rule_mask(fitted()[1], line[1]) for line in lines if line], axis=0)
    expect(tip).to_contain_text(f"· {inside.sum():,} rows")

    stroke(page, canvas, "[28, view.y(1) - 12]", "[view.width - 2, view.y(1) + 12]")
    expect(plot).to_contain_text("Selected: 16 splits in 8 trees")
    assert (
        kernel(page, "print(sorted(plot.selected) == list(plot.splits.query('depth == 1').index))")
        == "True"
    )
    kernel(page, "plot.selected = [0]; before = plot.columns")
    expect(plot).to_contain_text("Selected: 1 split in 1 tree")

    first = canvas.evaluate("({view}) => view.columns[0]")
    stroke(page, canvas, "[60, 12]", "[40 + 2 * view.columnWidth, 12]")
    wait_for_view(page, f"view.columns[2] === {first}")
    assert kernel(page, "print(plot.columns[:3] == [before[1], before[2], before[0]])") == "True"
    page.get_by_role("button", name="Untangle").click()
    expect(plot).to_contain_text("Crossings:")
    kernel(page, "plot.columns = ['hours', 'age']; plot.trees = (2, 4)")
    expect(plot).to_contain_text(re.compile("3 of 8 trees .* pools 2 more features"))

    page.get_by_role("button", name="Subgroups").click()
    subgroup = page.locator(".treeexplore-subgroups tbody tr").first
    subgroup.click()
    expect(plot).to_contain_text("Selected: one branch of")
    assert (
        kernel(page, "print(f'{len(plot.rows()):,}')") == subgroup.locator("td").last.inner_text()
    )
    with page.expect_download() as download:
        page.get_by_role("button", name="PNG").click()
    height = int.from_bytes(download.value.path().read_bytes()[20:24], "big")
    assert height >= canvas.evaluate("(canvas) => canvas.height") + 30  # legend and caption
    assert page.evaluate("window.pwned") is None


WIDE = """
import numpy as np, pandas as pd
from sklearn.ensemble import RandomForestRegressor
X = pd.DataFrame(np.random.default_rng(0).normal(size=(1500, 155))).add_prefix("Floor_Area_")
forest = RandomForestRegressor(12, max_features=120, max_depth=12, random_state=0)
plot = te.trace_plot(forest.fit(X, (X["Floor_Area_7"] > 0) + X.sum(axis=1) / 9))
splits = plot.splits
plot
"""


def test_a_wide_model_on_a_dense_screen(lab, browser):
    page = harness.new_page(browser, device_scale_factor=2)
    canvas = open_plot(lab, page, WIDE)
    plot = page.locator(".treeexplore-trace")
    assert canvas.evaluate("(canvas) => canvas.width / canvas.clientWidth") == 2
    expect(plot).to_contain_text(
        re.compile(r"Not drawn: [\d,]+ deeper .* pools 14\d more features")
    )
    n_edges = canvas.evaluate("({bundles}) => bundles.flat().reduce((n, one) => n + one.count, 0)")
    assert kernel(page, "print(splits.depth.between(1, 9).sum())") == str(n_edges)
    assert next(iter(listed(page, "Strongest splits"))).startswith("Floor_Area_7 ")

    click(page, canvas, "[view.left(0.5), view.y(0) + 5]")  # a whole cell
    expect(page.locator(".treeexplore-tree")).to_be_visible()
    after = "splits[splits.tree.isin(splits.tree[plot.selected]) & (splits.depth == 1)]"
    expected = json.loads(kernel(page, f"print({after}.feature.value_counts().to_json())"))
    assert listed(page, "After") == {name: str(n) for name, n in expected.items()}
    page.get_by_role("button", name="Show columns").click()
    name = json.dumps(next(iter(listed(page, "After"))))
    wait_for_view(page, f"view.columns.includes(view.scene.titles.indexOf({name}))")

    page.get_by_label("First column").fill("100")
    wait_for_view(page, "view.firstColumn === 100")
    on_screen = canvas.evaluate("({view}) => view.columns.map((f) => view.scene.titles[f])")
    saved = "print(*(t.text for t in plot._shapes().texts if t.text.startswith('Floor')))"
    assert kernel(page, saved).split() == on_screen
    page.get_by_role("button", name="All features").click()
    wait_for_view(page, "view.columns.length === 155 && !view.nOthers")
    page.get_by_label("Levels").fill("12")
    page.keyboard.press("Enter")
    page.get_by_label("Edges").select_option("single")
    expect(plot).not_to_contain_text("Not drawn")
    assert page.errors == []
    harness.end_kernel(page)
    page.close()


def test_plots_depend_on_no_order_of_messages(lab, page):
    """Run All, with the page slowed as on a busy machine, and changes made before it has loaded."""
    page.context.new_cdp_session(page).send("Emulation.setCPUThrottlingRate", {"rate": 3})
    cells = [f"p = te.trace_plot(model, X)\ndisplay(p)\np.trees = (0, {n})" for n in (1, 2, 3)]
    lab.open(page, SETUP, *cells, "te.explore(model, X)")
    page.set_viewport_size({"width": 1400, "height": 6000})
    page.get_by_text("Trace plot", exact=True).click()  # the dashboard's tab
    for i, caption in enumerate(["2 of 30 trees", "3 of 30 trees", "4 of 30 trees", "30 trees"]):
        expect(page.locator(".treeexplore-trace").nth(i)).to_contain_text(caption)
    outputs = page.evaluate("jupyterapp.shell.currentWidget.model.toJSON().cells[1].outputs")
    picture = re.search('svg.xml;base64,(.*?)"', "".join(outputs[-1]["data"]["text/html"]))[1]
    assert b"2 of 30 trees" in base64.b64decode(picture)


def test_a_model_without_splits_says_so(lab, page):
    code = "from sklearn.tree import DecisionTreeRegressor\n"
    code += "te.trace_plot(DecisionTreeRegressor().fit([[0]], [1]))"
    lab.open(page, SETUP, code)
    expect(page.locator(".treeexplore-trace")).to_contain_text("no splits")
