"""The dashboard under real drags and clicks, in JupyterLab and under Voila."""

import json

import nbformat
import numpy as np
import pytest
from playwright.sync_api import expect

from support import harness
from support.harness import kernel, next_frame
from tests.browser.scenes import (
    HOSTILE,
    brush,
    card,
    check_painted,
    click_label,
    expect_rows,
    fitted,
    rows_of,
)
from tests.oracle import per_row, response

SETUP = "import treeexplore as te\nfrom tests.browser.scenes import fitted\nmodel, X = fitted()"
SHOW = "dashboard = te.explore(model, X)\ndashboard"


def open_tab(page, title):
    page.locator(".treeexplore-results .lm-TabBar-tab", has_text=title).click()


def slice_combine_and_clear(page):
    check_painted(page, None)
    where = {"age": brush(page, "age", 0.2, 0.6)}
    assert where["age"] == pytest.approx((30, 55), abs=1)
    check_painted(page, where)
    where["hours"] = brush(page, "hours", 0.4, 0.8)
    for label in ("Leeds", HOSTILE):
        click_label(page, "town", label)
    where["town"] = ["Leeds", HOSTILE]
    card(page, "income").get_by_role("button", name="missing").click()
    where["income"] = [None]
    check_painted(page, where)

    # Slowly enough for the next chip to move under the pointer between the two clicks.
    page.locator(".treeexplore-chip", has_text="age").get_by_role("button").hover()
    del where["age"]
    for count in (1, 2):
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)
        expect_rows(page, where)
    card(page, "hours").locator("input").first.fill("41.5")
    page.keyboard.press("Enter")
    where["hours"] = (41.5, where["hours"][1])
    check_painted(page, where)
    page.get_by_role("button", name="Clear", exact=True).click()
    expect_rows(page, None)
    expect(card(page, "hours").locator(".selection")).to_be_hidden()
    assert page.evaluate("window.pwned") is None


def test_in_jupyterlab(lab, page):
    lab.open(page, SETUP, SHOW)
    slice_combine_and_clear(page)

    bars = card(page, "hours").locator("path.line").last
    before = bars.get_attribute("d")
    held = brush(page, "age", 0.5, 0.9, release=False)
    check_painted(page, {"age": held})  # with the button still down
    expect(bars).not_to_have_attribute("d", before)
    page.mouse.up()
    assert kernel(page, "print(dashboard.where)") == str({"age": tuple(map(int, held))})
    kernel(page, "dashboard.where = {'hours': (30, 45)}")
    expect(card(page, "hours").locator(".selection")).to_be_visible()

    page.get_by_label("Scale", exact=True).select_option("Raw score")
    expect(page.locator(".treeexplore-subject")).to_contain_text("log-odds")
    raw = lambda model, rows: model.predict(rows, raw_score=True)[:, None]  # noqa: E731
    check_painted(page, {"hours": (30, 45)}, predict=raw)

    page.get_by_placeholder("Search features").fill("IMG src")
    expect(page.locator(".treeexplore-overview .treeexplore-chart")).to_have_count(1)


def test_under_voila(page, tmp_path):
    harness.write_notebook(tmp_path / "app.ipynb", SETUP, SHOW)
    command = ["voila", "app.ipynb", "--no-browser", "--Voila.ip=127.0.0.1"]
    with harness.listening(command, tmp_path) as address:
        page.goto(address)
        slice_combine_and_clear(page)
        expect(page.locator(".treeexplore-picture")).to_be_hidden()
    expect(page.locator(".treeexplore-statusbar .treeexplore-lost-banner")).to_be_visible()
    page.outside.clear()  # plain Voila asks a CDN for icons
    page.errors.clear()  # and complains of its server


def test_a_brush_move_is_one_message(lab, page):
    lab.open(page, SETUP, SHOW)
    expect_rows(page, None)
    kernel(page, "dashboard.wait()")
    first = brush(page, "age", 0.2, 0.5, release=False)
    kernel(page, "dashboard.wait()")
    page.evaluate(
        """() => {
            window.messages = [];
            const {kernel} = jupyterapp.shell.currentWidget.sessionContext.session;
            kernel.iopubMessage.connect((_, {header, content}) =>
                header.msg_type !== "status" && messages.push([header.msg_type, content.data]));
        }"""
    )
    box = card(page, "age").locator(".overlay").bounding_box()
    page.mouse.move(box["x"] + 0.8 * box["width"], box["y"] + 10)
    expect(page.locator(".treeexplore-chip")).not_to_contain_text(f"≤ {first[1]:g}")
    kernel(page, "dashboard.wait()")
    sent = [data for kind, data in page.evaluate("messages") if kind != "execute_input"]
    assert [set(data["state"]) for data in sent] == [{"status", "slices", "focus", "overview"}]


def test_a_click_and_its_result_are_in_view_together(lab, page):
    page.set_viewport_size({"width": 1440, "height": 900})
    lab.open(page, SETUP, SHOW)
    page.evaluate("jupyterapp.shell.expandLeft()")
    expect_rows(page, None)
    page.locator(".treeexplore-dashboard").evaluate("(node) => node.scrollIntoView()")

    def expect_all_in_view():
        for part in (".treeexplore-chips", '.treeexplore-focus [data-key="hours"] canvas'):
            expect(page.locator(part)).to_be_in_viewport(ratio=0.99)
        expect(page.locator(".treeexplore-dashboard")).to_be_in_viewport(ratio=0.99)

    open_tab(page, "Patterns")
    page.locator(".treeexplore-sentence", has_text="town is Leeds").first.click()
    expect_rows(page, {"town": ["Leeds"]})
    expect(page.locator(".treeexplore-patterns .treeexplore-chart-marked")).to_contain_text("Leeds")
    expect_all_in_view()

    page.get_by_role("button", name="Clear", exact=True).click()
    page.get_by_label("Centre").uncheck()
    page.get_by_label("Scale", exact=True).select_option("Probability")
    expect(page.locator(".treeexplore-subject")).to_contain_text("Probability")
    open_tab(page, "Trace plot")
    trace = page.locator(".treeexplore-trace canvas[data-painted]").first
    x, y = trace.evaluate("({view}) => [view.x(view.scene.levelStarts[2]), view.y(2) - 4]")
    page.locator(".treeexplore-overlay").click(position={"x": x, "y": y})
    expect(page.locator(".treeexplore-chip")).to_be_visible()
    inside = np.array(list(kernel(page, "print(*dashboard.trace.mask() * 1, sep='')"))) == "1"
    assert 0 < inside.mean() < 1
    check_painted(page, inside)
    expect_all_in_view()


def test_the_heatmap_and_the_importance_table(lab, page):
    where = {"age": (40, 50)}
    lab.open(page, SETUP, f"te.explore(model, X, features='age', where={where})")
    expect_rows(page, where)
    open_tab(page, "Importance")
    page.locator(".treeexplore-importance tbody tr", has_text="income").click()
    expect(page.locator('.treeexplore-focus [data-key="income"]')).to_be_visible()

    open_tab(page, "Pairs")
    expect(page.locator(".treeexplore-suggestions button").first).to_contain_text("town")
    page.get_by_label("Across", exact=True).select_option("income")
    expect(page.locator('.treeexplore-pairs [data-key^="income"]')).to_be_visible()
    page.get_by_label("Up", exact=True).select_option("age")
    canvas = page.locator('.treeexplore-pairs [data-key="income × age"] canvas[data-painted]')
    grid = [[12.345, 23.456, 41.2], [25.3, 44.7, 70.1]]
    painted = canvas.evaluate(
        "(canvas, [xs, ys]) => xs.map((x) => ys.map((y) => canvas.paintedAt(x, y)))", grid
    )
    expected = per_row(lambda X: response(fitted()[0], X), rows_of(where), ["income", "age"], grid)
    np.testing.assert_allclose(painted, expected[0].mean(axis=0), atol=1e-7)


def test_dark_and_narrow_with_every_overlay(lab, page):
    page.set_viewport_size({"width": 760, "height": 2000})
    lab.open(page, SETUP, "dashboard = te.explore(model, X, where={'age': (40, 70)})\ndashboard")
    expect_rows(page, {"age": (40, 70)})
    page.get_by_role("button", name="Pin", exact=True).click()
    card(page, "age").locator("input").first.fill("55")
    page.keyboard.press("Enter")
    expect_rows(page, where := {"age": (55, 70)})
    for name in ("Spread", "ICE lines"):
        page.get_by_label(name).check()
    page.get_by_label("Groups").select_option("By town")
    page.get_by_role("button", name="Pick").click()
    legend = page.locator(".treeexplore-focus .treeexplore-chart-legend")
    n_in_leeds = len(rows_of({**where, "town": ["Leeds"]}))
    for text in (f"town is Leeds ({n_in_leeds} rows)", "pinned (", "own value", "1 s.d."):
        expect(legend).to_contain_text(text)
    page.evaluate(
        "jupyterapp.commands.execute('apputils:change-theme', {theme: 'JupyterLab Dark'})"
    )
    expect(page.locator("body")).to_have_attribute("data-jp-theme-light", "false")
    expect(page.locator("#jupyterlab-splash")).to_have_count(0)
    next_frame(page)
    colours = legend.locator(".treeexplore-swatch-line").evaluate_all(
        "(swatches) => swatches.map((swatch) => getComputedStyle(swatch).color)"
    )
    assert len(set(colours)) == len(colours) == 8  # slice, all rows, pinned, 4 groups, one row
    check_painted(page, where)
    overflow = page.locator(".treeexplore-dashboard").evaluate(
        "(n) => n.scrollWidth - n.clientWidth"
    )
    assert overflow <= 2


def test_modules_that_load_late_miss_nothing(lab, page):
    """On a busy machine loading takes longer than anywidget waits, which here is no time at all."""
    page.add_init_script(
        "const timeout = AbortSignal.timeout;"
        "AbortSignal.timeout = (ms) => timeout.call(AbortSignal, ms === 2000 ? 0 : ms);"
    )
    lab.open(page, SETUP, SHOW, "dashboard.where = {'age': (30, 40)}")
    check_painted(page, {"age": (30, 40)})
    open_tab(page, "Trace plot")
    expect(page.locator(".treeexplore-trace")).to_contain_text("slice")
    assert page.late_modules, "anywidget now waits, so keepListening in connection.js can go"


def test_running_a_cell_again_frees_the_old_dashboard(lab, page):
    count = "from ipywidgets.widgets.widget import _instances\nprint(len(_instances))"
    lab.open(page, SETUP, SHOW, "kept = te.explore(model, X, where={'age': (20, 30)})")
    expect_rows(page, None)
    n_widgets = kernel(page, f"first = dashboard; first.wait()\n{count}")
    for _ in range(2):
        harness.run_cell(page, 1)
    expect_rows(page, None)
    assert kernel(page, count) == n_widgets
    assert (
        kernel(page, "print(first._session.cache.n_bytes, first._session.worker.running)")
        == "0 None"
    )
    assert kernel(page, "print(kept.curves['age'].n_rows)") == str(len(rows_of({"age": (20, 30)})))

    # The old one, which the user still holds, works when it is shown again.
    page.evaluate(
        "jupyterapp.shell.currentWidget.model.cells.get(1).sharedModel.setSource('first')"
    )
    harness.run_cell(page, 1)
    check_painted(page, {"age": brush(page, "age", 0.2, 0.6)})


def test_without_a_kernel(lab, page):
    lab.open(page, SETUP, SHOW)
    expect_rows(page, None)
    expect(page.locator(".treeexplore-picture")).to_be_hidden()
    click_label(page, "town", "Leeds")
    expect(page.locator(".treeexplore-picture")).to_contain_text("town is Leeds")
    path = page.evaluate(
        """async () => {
            const {context} = jupyterapp.shell.currentWidget;
            await context.save();
            await context.sessionContext.restartKernel();
            return context.path;
        }"""
    )
    expect(page.locator(".treeexplore-lost-banner:visible")).to_contain_text("The kernel is gone")
    expect(page.locator(".treeexplore-focus .treeexplore-chart-area")).to_have_css(
        "opacity", "0.45"
    )
    saved = json.dumps(nbformat.read(lab.folder / path, 4).cells[1].outputs)
    assert saved.count("data:image/svg+xml") == 4

    page.reload()
    expect(page.locator(".treeexplore-picture img").first).to_be_visible()
    assert page.locator(".treeexplore-picture img").first.evaluate("(img) => img.naturalWidth")
