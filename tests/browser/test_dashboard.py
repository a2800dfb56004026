"""Real drags and clicks, in JupyterLab, under Voila and on the saved file."""

import re
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from playwright.sync_api import expect

import treeexplore as te
from support import harness
from support.harness import drag, kernel
from tests.browser.scenes import (
    HOSTILE,
    bounds,
    card,
    check_focused_curve,
    check_overview,
    expect_rows,
    fitted,
)

SETUP = "import treeexplore as te\nfrom tests.browser.scenes import fitted\nmodel, X = fitted()"


def brush(page, name, start, end):
    drag(page, card(page, name).locator(".treeexplore-brush .overlay"), start, end)
    boxes = card(page, name).locator("input").all()
    for box in boxes:
        expect(box).not_to_have_value("")  # set on release, just before the chip
    low, high = (float(box.input_value()) for box in boxes)
    expect(page.locator(".treeexplore-chips")).to_contain_text(f"{low:g} ≤ {name} ≤ {high:g}")
    return low, high


def drag_combine_and_clear(page):
    check_overview(page, None)
    where = {"age": brush(page, "age", 0.2, 0.6)}
    assert where["age"] == pytest.approx((30, 55), abs=1)
    check_overview(page, where)
    where["hours"] = brush(page, "hours", 0.4, 0.8)
    ticks = [text[:4] for text in card(page, "town").locator(".tick").all_text_contents()]
    for label in ("Leeds", HOSTILE):
        card(page, "town").locator("rect.bar").nth(ticks.index(label[:4])).click()
    where["town"] = ["Leeds", HOSTILE]
    check_overview(page, where)
    check_focused_curve(page, "hours", where)

    page.locator(".treeexplore-chip", has_text="hours").get_by_role("button").click()
    del where["hours"]
    check_overview(page, where)
    card(page, "age").locator("input").first.fill("41")
    page.keyboard.press("Enter")
    where["age"] = (41, where["age"][1])
    check_overview(page, where)
    page.get_by_role("button", name="Clear", exact=True).click()
    check_overview(page, None)
    expect(card(page, "age").locator(".selection")).to_be_hidden()
    assert page.evaluate("window.pwned") is None


def test_in_jupyterlab(lab, page):
    lab.open(page, SETUP, "dashboard = te.explore(model, X)\ndashboard")
    drag_combine_and_clear(page)

    drag(page, card(page, "age").locator(".overlay"), 0.5, 0.9, release=False)
    expect(page.locator(".treeexplore-chip")).to_contain_text("≤ 73")
    check_overview(page, {"age": bounds(page, "age")})  # with the button still down
    page.mouse.up()
    assert kernel(page, "print(dashboard.where)") == str(
        {"age": tuple(map(int, bounds(page, "age")))}
    )
    kernel(page, "dashboard.where = {'hours': (30, 45)}")
    check_overview(page, {"hours": (30, 45)})
    expect(card(page, "hours").locator(".selection")).to_be_visible()

    # The axes follow a change of feature and of scale.
    page.locator(".treeexplore-card-title select").first.select_option("hours")
    page.locator(".widget-dropdown select", has_text="Raw score").select_option("Raw score")
    expect(page.locator(".treeexplore-curve").first).to_contain_text("log-odds")
    expect_rows(page, {"hours": (30, 45)})
    check_focused_curve(page, "hours", {"hours": (30, 45)}, "raw")
    expect(page.locator(".treeexplore-curve").first.locator(".tick", has_text="60")).to_have_count(
        1
    )


def test_links_between_the_panels(lab, page):
    lab.open(page, SETUP, "dashboard = te.explore(model, X)\ndashboard")
    expect_rows(page, None)
    page.locator(".treeexplore-overview canvas").hover(position={"x": 90, "y": 50})
    page.wait_for_timeout(300)
    assert (
        kernel(page, "print(dashboard.trace._highlighted == dashboard.overview.order[0])") == "True"
    )

    trace = page.locator(".treeexplore-trace canvas").first
    x, y = trace.evaluate("({view}) => [view.x(view.scene.levelStarts[2]), view.y(2)]")
    page.locator(".treeexplore-overlay").click(position={"x": x, "y": y})
    expect(page.locator(".treeexplore-tree")).to_be_visible()
    inside = np.array(list(kernel(page, "print(*dashboard.trace.mask() * 1, sep='')"))) == "1"
    assert 0 < inside.mean() < 1
    check_overview(page, inside)

    page.get_by_text("Patterns", exact=True).click()
    page.locator(".treeexplore-patterns tbody tr").first.click()
    expect_rows(page, {"town": "Leeds"})
    page.get_by_text("Pairs", exact=True).click()
    expect(page.locator(".treeexplore-pairs button").first).to_contain_text("town")
    expect(page.locator(".treeexplore-pairs canvas")).to_have_attribute("data-ready", "true")


def test_dark_and_narrow_with_every_overlay(lab, page):
    page.set_viewport_size({"width": 900, "height": 2000})
    lab.open(page, SETUP, "dashboard = te.explore(model, X, where={'age': (40, 70)})\ndashboard")
    expect_rows(page, {"age": (40, 70)})
    page.get_by_role("button", name="Pin", exact=True).click()
    card(page, "town").locator("rect.bar").nth(2).click()
    for name in ("Spread", "ICE lines"):
        page.get_by_label(name).check()
    kernel(page, "import time; time.sleep(0.5); dashboard.wait()")
    page.evaluate(
        "jupyterapp.commands.execute('apputils:change-theme', {theme: 'JupyterLab Dark'})"
    )
    page.wait_for_function(
        "document.querySelector('.treeexplore-trace canvas').getContext('2d')"
        ".getImageData(1, 1, 1, 1).data[0] < 50"
    )
    assert (
        page.locator(".treeexplore-dashboard").evaluate(
            "(node) => node.scrollWidth - node.clientWidth"
        )
        <= 2
    )
    expect(page.locator(".treeexplore-curve").first.locator("path.line")).to_have_count(36)
    expect(page.locator("#jupyterlab-splash")).to_have_count(0)


@pytest.fixture
def files(tmp_path):
    model, X = fitted()
    paths = tmp_path / 'it\'s a "model".txt', tmp_path / "rows.csv"
    model.booster_.save_model(paths[0])
    X.to_csv(paths[1], index=False, sep=";")
    return paths


def test_under_voila_with_two_visitors(browser, page, files):
    with harness.served("serve", *files, "--idle", "20") as (url, server):
        page.goto(url.split("?")[0])
        assert "/login" in page.url  # the token is needed
        page.outside.clear()  # Voila's own login page asks a CDN for icons

        def n_kernels():
            return len(psutil.Process(server.pid).children(recursive=True)) - 1

        other = harness.new_page(browser)
        other.goto(url)
        page.goto(url)
        expect_rows(other, None)
        where = {"age": brush(other, "age", 0.7, 0.9)}
        drag_combine_and_clear(page)
        check_overview(other, where)
        assert n_kernels() == 2
        other.close()
        deadline = time.monotonic() + 90
        while n_kernels() > 1 and time.monotonic() < deadline:
            time.sleep(0.5)
        assert n_kernels() == 1
        family = psutil.Process(server.pid).children(recursive=True)
    assert psutil.wait_procs(family, timeout=30)[1] == []


def test_the_demo(page):
    with harness.served("demo") as (url, _):
        page.goto(url)
        expect(page.locator(".treeexplore-status")).to_have_text("336,776 of 336,776 rows")


def test_the_saved_report(page, tmp_path):
    te.save_report(*fitted(), tmp_path / "report.html", title=HOSTILE)
    page.goto((tmp_path / "report.html").as_uri())
    bars, column = page.locator(".treeexplore-brush"), page.get_by_label("Column to slice by")
    check_overview(page, None, grid=32)
    expect(page.locator("h1")).to_have_text(HOSTILE)

    column.select_option("town")
    for x in (0.3, 0.6):
        drag(page, bars, x, x)
    check_overview(page, {"town": [HOSTILE, "Leeds"]}, grid=32)
    page.get_by_role("button", name="Clear").click()
    check_overview(page, None, grid=32)

    column.select_option("hours")
    drag(page, bars, 0.3, 0.7)
    chip = page.locator(".treeexplore-chip").get_attribute("title")
    low, high = map(float, re.fullmatch(r"(\S+) ≤ hours < (\S+)", chip).groups())
    check_overview(page, fitted()[1]["hours"].between(low, high, inclusive="left"), grid=32)
    x, y = page.locator(".treeexplore-trace canvas").first.evaluate(
        "({view}) => [view.x(0), view.y(0)]"
    )
    page.locator(".treeexplore-overlay").hover(position={"x": x, "y": y})
    expect(page.locator(".treeexplore-trace .treeexplore-tooltip")).to_contain_text("3,000 rows")
    assert page.evaluate("window.pwned") is None


def test_the_narrative_notebook_under_voila_in_a_frame(page, tmp_path):
    notebook = Path(__file__).parents[2] / "notebooks/voila-report.ipynb"
    framing = '{"headers": {"Content-Security-Policy": "frame-ancestors http://127.0.0.1:*"}}'
    command = ["voila", notebook, "--no-browser", "--Voila.ip=127.0.0.1"]
    (tmp_path / "site").mkdir()
    host = ["http.server", "--bind", "127.0.0.1"]
    with (
        harness.listening([*command, f"--Voila.tornado_settings={framing}"], tmp_path) as address,
        harness.listening(host, tmp_path / "site", port_prefix="") as site,
    ):
        (tmp_path / "site/index.html").write_text(
            f'<iframe src="{address}" width=1300 height=1400>'
        )
        page.goto(site)
        report = page.frame_locator("iframe")
        expect(report.locator(".treeexplore-status")).to_have_text("336,776 of 336,776 rows")
        report.locator("rect.bar").first.click()
        expect(report.locator(".treeexplore-status")).to_have_text("120,835 of 336,776 rows")
        expect(report.locator("h1")).to_contain_text("Book the early flight")
    page.outside.clear()  # plain Voila asks a CDN for icons
