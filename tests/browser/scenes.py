"""The model that the browser tests look at, and ways to compare the screen with the API."""

import re
from functools import cache

import numpy as np
from lightgbm import LGBMClassifier
from playwright.sync_api import expect

import treeexplore as te
from tests.data import people
from tests.oracle import assert_exact

HOSTILE = '<img src=x onerror="window.pwned=1"></script>'


@cache
def fitted():
    """Both a feature's name and a label would run a script if they were taken for markup."""
    X, y = people(3000)
    X["town"] = X["town"].cat.rename_categories({"Hull": HOSTILE})
    X = X.rename(columns={"noise": "<img_src=x_onerror=window.pwned=1>"})
    return LGBMClassifier(n_estimators=30, verbose=-1, n_jobs=1).fit(X, y > 1), X


def expect_rows(page, where):
    model, X = fitted()
    n_rows = te.Explorer(model, X).dependence("age", where=where, grid=1).n_rows
    expect(page.locator(".treeexplore-status")).to_have_text(f"{n_rows:,} of {len(X):,} rows")


def check_overview(page, where, grid=64):
    """Once the status gives the slice's size, the canvas holds the API's curves."""
    expect_rows(page, where)
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
    drawn = page.locator(".treeexplore-overview canvas").evaluate("(canvas) => canvas.curves")
    expected = te.Explorer(*fitted()).dependences(where=where, grid=grid)
    assert set(drawn) == set(expected)
    for feature, result in expected.items():
        assert_exact(drawn[feature], result.values[0])


def check_focused_curve(page, feature, where, output="response"):
    """The heights of the SVG path, read off against the axis's own ticks, are the API's values."""
    figure = page.locator(".treeexplore-curve").filter(has_text=feature).first
    page.wait_for_timeout(300)  # bqplot moves its ticks in a transition
    expected = (
        te.Explorer(*fitted()).dependence(feature, where=where, grid=64, output=output).values[0]
    )
    ticks = (
        figure.locator(".axis", has_text=re.compile("probability|raw"))
        .locator(".tick")
        .evaluate_all(
            "(ticks) => ticks.map((t) => [t.transform.baseVal[0].matrix.f,"
            " Number(t.textContent.replace('−', '-'))])"
        )
    )
    path = figure.locator("path.line").last.get_attribute("d")
    heights = np.array(re.findall(r",(-?[\d.]+)", path), dtype=float)[::2]
    to_pixels = np.polyfit(*np.transpose(ticks)[::-1], 1)
    np.testing.assert_allclose(heights, np.polyval(to_pixels, expected), atol=1)


def card(page, name):
    return page.locator(".treeexplore-card").filter(
        has=page.locator(".widget-label", has_text=name)
    )


def bounds(page, name):
    """The interval in a column's chip."""
    chip = page.locator(".treeexplore-chip", has_text=name).get_attribute("title")
    low, high = re.fullmatch(rf"(\S+) ≤ {name} ≤ (\S+)", chip).groups()
    return float(low), float(high)
