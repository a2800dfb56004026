"""A brush at a million rows, in the kernel and in the browser, and a huge trace plot."""

import tempfile
import time
from functools import partial
from statistics import median

import numpy as np

import treeexplore as te
from benchmarks.measure import agree, report, report_ratio, timed
from benchmarks.workloads import load, synthetic
from support import harness

N_ROWS = 1_000_000


def million(name):
    """The model, its table and a dashboard of 12 curves whose brushes are ready."""
    model, X = load(name)[0], synthetic(N_ROWS, 30, 0)[0]
    features = list(X)[:12]
    opening, dashboard = timed(lambda: te.explore(model, X, features=features))
    dashboard.overview.listed = list(range(12))
    dashboard.overview.jobs = tuple  # ranking the other 18 is not part of this measurement
    return model, X, dashboard, opening, timed(dashboard.wait)[0]


def kernel():
    for name in ("boosted", "classifier"):
        model, X, dashboard, opening, preparing = million(name)
        brush, seconds = dashboard.slices.cards["x1"].brush, []
        brush.brushing = True
        for end in np.linspace(0.3, 0.9, 40):
            seconds.append(
                timed(lambda b=brush, end=end: setattr(b, "selected", np.array([0.2, end])))[0]
            )
            assert dashboard.session.is_exact
        shown = dashboard.curves["x0"]
        _, direct = timed(
            partial(dashboard.explorer.dependence, "x0", where=dashboard.where, grid=64)
        )
        agree(shown.values, direct.values, 1e-9)
        dashboard.close()
        predict, _ = timed(lambda m=model, X=X: m.predict(X), 3)
        report_ratio(
            f"brush move, 1,000,000 rows, {name}", median(seconds), "one predict", predict, 100
        )
        report(
            "  opening; preparing four brushes",
            f"{opening:.3g} s; {preparing:.3g} s in the background",
        )


def stand_in(dashboard):
    """Leaves the figures, but the brush only swaps two ready-made sets of curves."""
    brush = dashboard.slices.cards["x1"].brush
    dashboard.session.update = lambda **_: None
    marks = [figure.marks["slice"] for figure in dashboard.focus.figures]
    sets = [[mark.y + shift for mark in marks] for shift in (0.01, 0.02)]

    def swap(_):
        sets.reverse()
        for mark, y in zip(marks, sets[0]):
            mark.y = y

    brush.observe(swap, "selected")


_REPAINT = """() => {
    const paths = [...document.querySelectorAll(".treeexplore-curve")]
        .map((figure) => [...figure.querySelectorAll("path.line")].at(-1));
    const before = paths.map((path) => path.getAttribute("d"));
    window.repaint = new Promise((done, fail) => addEventListener("pointermove", () => {
        setTimeout(() => fail("the curves did not change"), 10000);
        const start = performance.now();
        const poll = () => paths.every((path, i) => path.getAttribute("d") !== before[i])
            ? done(performance.now() - start) : requestAnimationFrame(poll);
        poll();
    }, {once: true, capture: true}));
}"""


def _drag_latency(page):
    overlay = page.locator(".treeexplore-brush .overlay").nth(1)
    box, delays = overlay.bounding_box(), []
    harness.drag(page, overlay, 0.1, 0.35, release=False)
    for end in np.linspace(0.38, 0.8, 20):
        page.wait_for_timeout(500)
        page.evaluate(_REPAINT)
        page.mouse.move(box["x"] + end * box["width"], box["y"] + box["height"] / 2)
        delays.append(page.evaluate("window.repaint"))
    return median(delays)


def browser():
    code = "from benchmarks.brushing import *\ndashboard = million('boosted')[2]\ndashboard"
    with (
        tempfile.TemporaryDirectory() as folder,
        harness.chromium() as chromium,
        harness.listening(harness.Lab.COMMAND, folder) as address,
    ):
        lab = harness.Lab(address, folder)
        page = lab.open(harness.new_page(chromium, 1400, 2200), code)
        page.locator(".treeexplore-curve path.line").last.wait_for(
            state="attached", timeout=150_000
        )
        harness.kernel(page, "dashboard.wait()")
        ours = _drag_latency(page)
        harness.kernel(page, "stand_in(dashboard)")
        page.mouse.up()
        theirs = _drag_latency(page)
        report(
            "brush to repaint, 12 curves",
            f"{ours:.0f} ms; empty callback {theirs:.0f} ms",
            ours / theirs,
            1.5,
            at_most=True,
        )
        harness.end_kernel(page)
        page.close()
        _trace(lab.open(harness.new_page(chromium, 1400, 1200), _TRACE_SETUP))


_TRACE_SETUP = """
import ipywidgets
from benchmarks.brushing import *
forest = bushy_forest()
stage = ipywidgets.VBox([te.trace_plot(bushy_forest(2)), as_lines(bushy_forest(2))()])
draw_lines = as_lines(forest)
stage
"""


def bushy_forest(n_trees=490):
    """Full trees of ten levels on twelve features: 1,022 edges each."""
    rng, node = np.random.default_rng(0), np.tile(np.arange(2047), n_trees)
    left = np.where(node < 1023, 2 * node + 1, -1)
    return te.Forest.from_arrays(
        tree=np.repeat(np.arange(n_trees), 2047),
        left=left,
        right=left + 1,
        feature=rng.integers(12, size=len(node)),
        threshold=rng.normal(size=len(node)),
        value=rng.normal(size=len(node)),
        features=12,
    )


def as_lines(forest):
    """The same edges in one bqplot mark. Their layout is not counted against it."""
    import bqplot

    plot = te.trace_plot(forest)
    child, top, bottom = plot._layout.edges(plot._order)
    depth, gap = plot._layout.depth[child], np.full(len(child), np.nan)
    x, y = np.float32([top, bottom, gap]).T.ravel(), np.float32([1 - depth, -depth, gap]).T.ravel()
    plot.close()

    def draw():
        scales = {"x": bqplot.LinearScale(), "y": bqplot.LinearScale()}
        lines = bqplot.Lines(x=x, y=y, scales=scales, stroke_width=1, opacities=[0.05])
        return bqplot.Figure(marks=[lines], layout={"height": "600px"})

    return draw


def _trace(page):
    def paint(code, selector):
        harness.kernel(page, "stage.children = []")
        page.locator(selector).wait_for(state="detached")
        start = time.perf_counter()
        harness.kernel(page, f"stage.children = [{code}]")
        page.locator(selector).wait_for(state="attached")
        page.evaluate(
            "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"
        )
        page.screenshot(clip={"x": 600, "y": 500, "width": 8, "height": 8})  # waits for the pixels
        return time.perf_counter() - start

    page.locator("canvas[data-painted]").wait_for()
    ours = median(paint("te.trace_plot(forest)", "canvas[data-painted]") for _ in range(3))
    theirs = paint("draw_lines()", "path.line[d]")
    report_ratio("trace plot, 500,780 edges, call to paint", ours, "bqplot Lines", theirs, 10)
    harness.end_kernel(page)
