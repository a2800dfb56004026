"""The canvas painter on a bare page: what it paints, against the model's own predict."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect
from xgboost import XGBRegressor

import treeexplore as te
from support import harness
from treeexplore.charts.curves import Curves, Line
from treeexplore.charts.palettes import SURFACE
from treeexplore.charts.results import dependence_chart, groups_chart
from treeexplore.charts.wire import pack
from treeexplore.scripts import FOLDER, inline_json, stylesheet

WARDS = [f"South and West of the State University, ward {i} of the city" for i in range(60)]
SHOW = """async ([json, options]) => {
  const [{ revive }, { chartGrid }] = await Promise.all([
    import("/arrays.js"), import("/chart-grid.js"),
  ]);
  const bytes = (text) => new DataView(Uint8Array.from(atob(text), (c) => c.charCodeAt(0)).buffer);
  const sent = revive(JSON.parse(json, (_, value) => value?.base64 ? bytes(value.base64) : value));
  const grid = chartGrid(document.querySelector("main"), options);
  grid.setRulers(sent.rulers);
  grid.show(sent);
}"""
COLOUR_AT = """(canvas, [at, value]) => {
  const { x, y } = canvas.pixelOf(at, value);
  const ratio = canvas.width / canvas.clientWidth;
  return [...canvas.getContext("2d").getImageData(x * ratio, y * ratio, 1, 1).data];
}"""


@pytest.fixture(scope="module")
def study():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "x": np.where(rng.random(2000) < 0.05, np.nan, rng.uniform(0, 100, 2000)),
            "month": rng.integers(1, 13, 2000),
            "ward": pd.Categorical(rng.choice(WARDS, 2000), WARDS),
        }
    )
    y = np.sin(X["x"].fillna(1) / 3) + X["month"] ** 2 / 50 + X["ward"].cat.codes % 7 / 5
    model = XGBRegressor(n_estimators=60, enable_categorical=True, n_jobs=1).fit(X, y)
    X = X[:300]

    def predicted(**values):
        columns = {name: pd.Series(v, X.index, X[name].dtype) for name, v in values.items()}
        return model.predict(X.assign(**columns)).mean(dtype=float)

    return te.Explorer(model, X), X, predicted


def show(page, charts, **options):
    """The first chart's canvas, once it is painted."""

    def serve(route):
        name = route.request.url.rpartition("/")[2]
        body = f"<meta charset=utf-8><style>{stylesheet()}</style><main class=treeexplore></main>"
        if name.endswith(".js"):
            route.fulfill(path=FOLDER / name, content_type="text/javascript")
        else:
            route.fulfill(body=f"<!doctype html>{body}", content_type="text/html")

    page.route("**/*", serve)
    page.goto("http://127.0.0.1/")
    rulers = [chart.ruler for chart in charts if isinstance(chart, Curves)]
    page.evaluate(SHOW, [inline_json(pack({"rulers": rulers, "charts": charts})), options])
    return page.locator("canvas[data-painted]").first


def painted(canvas, *at):
    return canvas.evaluate("(canvas, at) => canvas.paintedAt(...at)", list(at))


def pixel(canvas, *at):
    return canvas.evaluate("(canvas, at) => canvas.pixelOf(...at)", list(at))


@pytest.mark.parametrize("size", ["small", "large"])
def test_steps_are_right_between_the_grid_points(page, study, size):
    explorer, _, predicted = study
    canvas = show(page, [dependence_chart(explorer.dependence("x"))], size=size)
    for x in np.random.default_rng(0).uniform(1, 99, 25):
        assert painted(canvas, x)[""] == pytest.approx(predicted(x=x), abs=1e-5)
        assert canvas.evaluate(COLOUR_AT, [x, predicted(x=x)])[2] > 150  # really in blue
    assert painted(canvas, "missing")[""] == pytest.approx(predicted(x=np.nan), abs=1e-5)


def test_a_coarse_grid_is_joined_by_lines_and_says_so(page, study):
    explorer, _, predicted = study
    canvas = show(page, [dependence_chart(explorer.dependence("x", grid=[10, 20]))])
    assert painted(canvas, 15)[""] == pytest.approx(
        (predicted(x=10) + predicted(x=20)) / 2, abs=1e-5
    )
    n_steps = len(explorer.dependence("x", grid="steps").grid[0]) - 1
    expect(page.locator(".treeexplore-chart-notes")).to_contain_text(f"2 of {n_steps} steps")


def test_a_card_opens_reads_out_zooms_and_lists_its_numbers(page, study):
    explorer, X, predicted = study
    charts = [dependence_chart(explorer.dependence(name)) for name in ("month", "x")]
    canvas = show(page, charts, size="small")
    canvas.click()
    page.wait_for_function("document.querySelector('canvas').width > 1200")
    canvas.hover(position=pixel(canvas, 7.2, predicted(month=7)))
    readout = page.locator(".treeexplore-chart-readout").first
    expect(readout).to_contain_text("month: 7")
    expect(readout).to_contain_text(f"{predicted(month=7):.3f}")
    expect(readout).to_contain_text(f"{(X['month'] == 7).sum()} rows at 7")

    page.mouse.down()
    canvas.hover(position=pixel(canvas, 10.4, predicted(month=7)))
    page.mouse.up()
    page.wait_for_function("document.querySelector('canvas').paintedAt(3)[''] === null")
    assert painted(canvas, 9)[""] == pytest.approx(predicted(month=9), abs=1e-5)
    expect(page.locator(".treeexplore-chart-notes").first).to_contain_text("beyond the axis")
    page.get_by_text("Reset").first.click()
    page.wait_for_function("document.querySelector('canvas').paintedAt(3)[''] !== null")

    page.get_by_text("Table of the numbers").first.click()
    expect(page.locator("tbody tr").nth(6)).to_have_text(f"7{predicted(month=7):.3f}")


def test_every_category_is_drawn_and_long_names_stay_distinct(page, study):
    explorer, X, predicted = study
    page.set_viewport_size({"width": 380, "height": 1500})
    page.add_init_script(
        """const write = CanvasRenderingContext2D.prototype.fillText;
        window.written = new Set();
        CanvasRenderingContext2D.prototype.fillText = function (text, ...place) {
          written.add(text);
          write.call(this, text, ...place);
        };"""
    )
    canvas = show(page, [dependence_chart(explorer.dependence("ward"))], size="large")
    for ward in WARDS[::7]:
        assert painted(canvas, ward)[""] == pytest.approx(predicted(ward=ward), abs=1e-5)
    assert len([text for text in page.evaluate("[...written]") if "…" in text]) == len(WARDS)
    canvas.hover(position=pixel(canvas, WARDS[3], predicted(ward=WARDS[3])))
    expect(page.locator(".treeexplore-chart-readout")).to_contain_text(WARDS[3])
    expect(page.locator(".treeexplore-chart-readout")).to_contain_text(
        f"{(X['ward'] == WARDS[3]).sum()} row"
    )


def test_a_heatmap_is_right_between_the_grid_points(page, study):
    explorer, _, predicted = study
    chart = replace(dependence_chart(explorer.dependence(("x", "month"))), bars=None)
    canvas = show(page, [chart], size="large")
    for x, month in [(12.34, 2), (56.78, 11), (91.1, 7)]:
        assert painted(canvas, x, month + 0.3) == pytest.approx(
            predicted(x=x, month=month), abs=1e-5
        )
    share = np.interp(predicted(x=np.nan, month=7), chart.value_range(), (0, len(SURFACE) - 1))
    stops = np.array([list(bytes.fromhex(stop[1:])) for stop in SURFACE])
    colour = [np.interp(share, range(len(SURFACE)), channel) for channel in stops.T]
    assert canvas.evaluate(COLOUR_AT, ["missing", 7.3])[:3] == pytest.approx(colour, abs=2)
    canvas.hover(position=pixel(canvas, "missing", 7.3))
    expect(page.locator(".treeexplore-chart-readout")).to_contain_text("x: missingmonth: 7")


def test_a_line_fades_where_its_slice_has_no_rows(page, study):
    ruler = dependence_chart(study[0].dependence("x")).ruler
    bars = ruler.bars * np.append(ruler.bar_edges[1:] <= 50, False)
    canvas = show(page, [Curves(ruler, [Line("slice", np.zeros(len(ruler.axis)))], bars=bars)])
    faded, full = (max(canvas.evaluate(COLOUR_AT, [x, y])[3] for y in (0, 0.005)) for x in (80, 20))
    assert faded < 170 < full


def test_groups_have_their_own_colours_and_counts_in_both_themes_and_print_light(page, study):
    explorer, X, _ = study
    canvas = show(page, [groups_chart(explorer.dice("x", by="month", bins=12))])
    entries = page.locator(".treeexplore-chart-legend span:has(.treeexplore-swatch-line)")
    expect(entries).to_have_text(
        [f"month is {m} ({(X['month'] == m).sum()} rows)" for m in range(1, 13)]
    )

    def colours():
        return entries.locator("i").evaluate_all("all => all.map((node) => node.style.color)")

    light, count = colours(), canvas.get_attribute("data-painted")
    page.evaluate("document.body.dataset.jpThemeLight = 'false'")
    expect(canvas).not_to_have_attribute("data-painted", count)
    assert len({*light, *colours()}) == 24
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert colours() == light


def test_a_tap_reads_out_until_the_next_tap_elsewhere(browser, study):
    page = harness.new_page(browser, 390, 800, has_touch=True)
    canvas = show(page, [dependence_chart(study[0].dependence("month"))], size="large")
    canvas.tap(position=pixel(canvas, 4.1, study[2](month=4)))
    expect(page.locator(".treeexplore-chart-readout")).to_contain_text("month: 4")
    expect(page.locator(".treeexplore-chart-readout")).to_be_visible()
    page.touchscreen.tap(200, 700)
    expect(page.locator(".treeexplore-chart-readout")).to_be_hidden()
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert page.errors == []
    page.close()
