"""A brush at a million rows, in the kernel and in the browser, and a huge trace plot."""

import tempfile
import time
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
    opening, dashboard = timed(lambda: te.explore(model, X, features=list(X)[:12]))
    dashboard._session.update(listed=())
    return model, X, dashboard, opening, timed(dashboard.wait)[0]


def _panel(dashboard, name):
    return next(p for p in dashboard._session.panels if getattr(p, "name", "") == name)


def kernel():
    for name in ("boosted", "classifier"):
        model, X, dashboard, opening, preparing = million(name)
        brush, seconds = _panel(dashboard, "slices").cards["x1"].brush, []
        brush.brushing = True
        for end in np.linspace(0.3, 0.9, 40):
            seconds.append(
                timed(lambda b=brush, end=end: setattr(b, "selected", np.array([0.2, end])))[0]
            )
            assert dashboard._session.is_exact
        shown = dashboard.curves["x0"]
        _, exact = timed(lambda d=dashboard: d.explorer.dependence("x0", where=d.where))
        agree(shown.values, exact.values, 1e-9)
        dashboard.close()
        predict, _ = timed(lambda m=model, X=X: m.predict(X), 3)
        report_ratio(
            f"brush move, {N_ROWS:,} rows, {name}", median(seconds), "one predict", predict, 100
        )
        report(
            "  opening; preparing four brushes",
            f"{opening:.3g} s; {preparing:.3g} s in the background",
        )
    _bands(model, X, predict)


def _bands(model, X, predict):
    """The time until every curve on screen has a band within 1% of the y range, or is exact."""

    def settled(dashboard):
        def is_narrow():
            for panel in (_panel(dashboard, "focus"), _panel(dashboard, "overview")):
                charts = panel.content["charts"]
                lines = [k for chart in charts for k in chart.lines if k.role == "main"]
                if len(lines) < len(charts):
                    return False
                span = np.ptp([chart.y_range() for chart in charts])
                if any(k.dashed and np.ptp(k.band, axis=0).max() / 2 > 0.01 * span for k in lines):
                    return False
            return True

        with (lock := dashboard._session.worker.lock):
            lock.wait_for(is_narrow)
        return dashboard

    def slice_on_a_new_column():
        dashboard.where = {"x29": (0, None)}
        settled(dashboard)

    opening, dashboard = timed(lambda: te.explore(model, X))
    report("  opening, with the default features", f"{opening:.3g} s")
    for name, wait in [("opening", lambda: settled(dashboard)), ("a slice", slice_on_a_new_column)]:
        seconds = timed(wait)[0]
        detail = f"{seconds:.3g} s; one predict {predict:.3g} s"
        report(f"every band within 1%, after {name}", detail, seconds / predict, 1, at_most=True)
    dashboard.close()


def twelve_figures(dashboard):
    """The same curves in bqplot, under a brush that only swaps two ready-made sets of them."""
    import bqplot
    import ipywidgets

    def figure(x, y):
        scales = {"x": bqplot.LinearScale(), "y": bqplot.LinearScale(min=min(y), max=max(y) + 0.02)}
        axes = [bqplot.Axis(scale=scales["x"]), bqplot.Axis(scale=scales["y"], side="left")]
        size = {"width": "280px", "height": "230px"}
        return bqplot.Figure(marks=[bqplot.Lines(x=x, y=y, scales=scales)], axes=axes, layout=size)

    charts = _panel(dashboard, "focus").content["charts"]
    figures = [
        figure(chart.ruler.ends, chart.lines[0].values[chart.ruler.cells]) for chart in charts
    ]
    marks = [each.marks[0] for each in figures]
    sets = [[mark.y + shift for mark in marks] for shift in (0.01, 0.02)]

    def swap(_):
        sets.reverse()
        for mark, y in zip(marks, sets[0]):
            mark.y = y

    handle = figure([0, 1], [0, 1]).add_class("baseline-brush")
    handle.interaction = bqplot.interacts.BrushIntervalSelector(scale=handle.marks[0].scales["x"])
    handle.interaction.observe(swap, "selected")
    grid = ipywidgets.Box(figures, layout={"flex_flow": "row wrap"}).add_class("baseline")
    return ipywidgets.VBox([handle, grid])


# From the pointer's move to the end of the first frame in which all twelve have changed.
_REPAINT = """([selector, attribute]) => {
    const nodes = [...document.querySelectorAll(selector)];
    if (nodes.length !== 12) throw new Error(`${nodes.length} curves`);
    const before = nodes.map((node) => node.getAttribute(attribute));
    window.repaint = new Promise((done, fail) => addEventListener("pointermove", () => {
        setTimeout(() => fail("the curves did not change"), 10000);
        const start = performance.now();
        const poll = () => nodes.every((node, i) => node.getAttribute(attribute) !== before[i])
            ? done(performance.now() - start) : requestAnimationFrame(() => setTimeout(poll));
        poll();
    }, {once: true, capture: true}));
}"""


def _drag_latency(page, overlay, curves, attribute):
    page.locator(f"{curves}[{attribute}]").nth(11).wait_for(state="attached", timeout=300_000)
    harness.drag(page, overlay, 0.1, 0.35, release=False, steps=1)
    box, delays = overlay.bounding_box(), []
    for end in np.linspace(0.38, 0.8, 20):
        harness.kernel(page, "dashboard.wait()")  # whose reply follows all that the last move sent
        harness.next_frame(page)
        page.evaluate(_REPAINT, [curves, attribute])
        page.mouse.move(box["x"] + end * box["width"], box["y"] + box["height"] / 2)
        delays.append(page.evaluate("window.repaint"))
    page.mouse.up()
    return median(delays)


def browser():
    code = (
        "import ipywidgets\nfrom benchmarks import brushing\n"
        f"brushing.N_ROWS = {N_ROWS}\ndashboard = brushing.million('boosted')[2]\n"
        "stage = ipywidgets.VBox([dashboard])\nstage"
    )
    with (
        tempfile.TemporaryDirectory() as folder,
        harness.chromium() as chromium,
        harness.listening(harness.Lab.COMMAND, folder) as address,
    ):
        lab = harness.Lab(address, folder)
        page = lab.open(harness.new_page(chromium, 1400, 2200), code)
        page.locator(".treeexplore-overview input").wait_for(timeout=300_000)
        page.locator(".treeexplore-overview input").fill("none")  # which leaves the twelve curves
        page.locator(".treeexplore-overview canvas").first.wait_for(state="detached")
        # All twelve in view, as the baseline's are.
        page.add_style_tag(content=".treeexplore-focus {max-height: none !important}")
        overlay = page.locator(".treeexplore-brush .overlay").nth(1)
        ours = _drag_latency(page, overlay, ".treeexplore-focus canvas", "data-painted")
        harness.kernel(page, "stage.children = [brushing.twelve_figures(dashboard)]")
        overlay = page.locator(".baseline-brush .overlay")
        theirs = _drag_latency(page, overlay, ".baseline path.line", "d")
        report(
            "brush to repaint, 12 curves",
            f"{ours:.0f} ms; empty bqplot callback {theirs:.0f} ms",
            ours / theirs,
            0.7,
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
        harness.next_frame(page)
        page.screenshot(clip={"x": 600, "y": 500, "width": 8, "height": 8})  # waits for the pixels
        return time.perf_counter() - start

    page.locator("canvas[data-painted]").wait_for()
    ours = median(paint("te.trace_plot(forest)", "canvas[data-painted]") for _ in range(3))
    theirs = paint("draw_lines()", "path.line[d]")
    report_ratio("trace plot, 500,780 edges, call to paint", ours, "bqplot Lines", theirs, 10)
    harness.end_kernel(page)
