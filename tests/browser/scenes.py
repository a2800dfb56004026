"""The model that the browser tests look at, and ways to compare the screen with its predict."""

from functools import cache

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from playwright.sync_api import expect

from support.harness import drag, next_frame
from tests.data import people
from tests.oracle import per_row, response

HOSTILE = '<img src=x onerror="window.pwned=1"></script>'


@cache
def fitted():
    """Both a feature's name and a label would run a script if they were taken for markup."""
    X, y = people(3000)
    X["town"] = X["town"].cat.rename_categories({"Hull": HOSTILE})
    X = X.rename(columns={"noise": "<img_src=x_onerror=window.pwned=1>"})
    return LGBMClassifier(n_estimators=30, verbose=-1, n_jobs=1).fit(X, y > 1), X


def rows_of(where):
    """The slice, by pandas alone."""
    X = fitted()[1]
    if not isinstance(where, dict):
        return X if where is None else X[where]
    for name, condition in where.items():
        if isinstance(condition, tuple):
            X = X[X[name].between(*condition)]
        else:
            X = X[X[name].isin(condition) | (X[name].isna() & (None in condition))]
    return X


def expect_rows(page, where):
    text = f"{len(rows_of(where)):,} of {len(fitted()[1]):,} rows"
    expect(page.locator(".treeexplore-status")).to_have_text(text)


def check_painted(page, where, within="body", predict=response):
    """Every curve that is painted is the model's own answer, at x values that no grid holds."""
    (model, X), rows, rng = fitted(), rows_of(where), np.random.default_rng(0)
    expect_rows(page, where)
    expect(page.locator(f"{within} .treeexplore-chart canvas[data-painted]").first).to_be_visible()
    next_frame(page)
    expected = {}
    for chart in page.locator(f"{within} .treeexplore-chart:visible").all():
        name = chart.get_attribute("data-key")
        if name not in expected:
            if isinstance(X[name].dtype, pd.CategoricalDtype):
                points = list(X[name].cat.categories)
            else:
                points = rng.uniform(*X[name].quantile([0.01, 0.99]), 12).tolist()
                points += [np.nan] * int(X[name].hasnans)
            curves = per_row(lambda rows: predict(model, rows), rows, [name], [points])
            expected[name] = ["missing" if x != x else x for x in points], curves[0].mean(axis=0)
        places, values = expected[name]
        painted = chart.locator("canvas").evaluate(
            """(canvas, places) => {
                const {name} = canvas.chart.lines.find(({role}) => role === "main");
                return places.map((x) => canvas.paintedAt(x)[name]);
            }""",
            places,
        )
        np.testing.assert_allclose(painted, values, atol=1e-7, err_msg=name)


def card(page, name):
    return page.locator(".treeexplore-card").filter(has=page.locator(f'[data-column="{name}"]'))


def bounds(page, name):
    """The interval in a column's chip."""
    chip = page.locator(".treeexplore-chip", has_text=f"≤ {name} ≤").get_attribute("title")
    low, _, high = chip.split(" ≤ ")
    return float(low), float(high)


def brush(page, name, start, end, *, release=True):
    """Drag between two fractions of a histogram, and give the bounds once the kernel has them."""
    overlay = card(page, name).locator(".treeexplore-brush .overlay")
    # One long step, so that the first interval to reach a chip is also the last.
    drag(page, overlay, start, end, release=release, steps=1)
    return bounds(page, name)


def click_label(page, column, label):
    card(page, column).locator(".treeexplore-labels button", has_text=label).click()
