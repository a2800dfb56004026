"""What each of the engine's routes earns: a job that takes it, timed again without it."""

from dataclasses import replace
from functools import cache

import numpy as np
from catboost import CatBoostClassifier
from sklearn.ensemble import RandomForestRegressor

import treeexplore as te
from benchmarks.measure import agree, report_ratio, timed
from benchmarks.workloads import fitted, load, synthetic
from treeexplore.adapters import adapt
from treeexplore.engine import Route, steered

WORTH_KEEPING = 1.2
SIX = [f"x{i}" for i in range(0, 18, 3)]
MODELS = {
    "CatBoost": CatBoostClassifier(500, verbose=False, allow_writing_files=False),
    "depth 11": RandomForestRegressor(
        30, max_depth=11, max_features=0.3, n_jobs=-1, random_state=0
    ),
}


def curves(features=SIX, **options):
    return lambda ex: np.hstack([c.values for c in ex.dependences(features, **options).values()])


def patterns(explorer):
    return np.sort(explorer.find_patterns(SIX[:4])["score"])


# The route, a model, its rows, the job, and whether the job has run once before.
JOBS = [
    (Route.COUNTING, "boosted", 50_000, curves(None, grid=100), False),
    (Route.SCORING, "boosted", 30_000, patterns, False),
    (Route.DESCENT, "forest", 30, lambda ex: ex.ice("x0", grid=64).values, False),
    (Route.JUMPS, "classifier", 20_000, curves(None), False),
    (Route.SYMMETRIC, "CatBoost", None, curves(None, output="raw"), False),
    (Route.SYMMETRIC, "CatBoost", None, curves(), False),
    (Route.BITMAPS, "boosted", None, curves(None, grid=100), False),
    (Route.BITMAPS, "classifier", 20_000, curves(), False),
    (Route.TILES, "depth 11", 30_000, curves(None, grid=100), False),
    (Route.PAIRS, "forest", 5000, curves(["x0"], grid=20, spread=True), False),
    (Route.PRODUCTS, "classifier", 20_000, curves(None), False),
    (Route.FAMILIES, "classifier", None, curves(["x0"]), False),
    (Route.KEPT_TABLES, "classifier", None, curves(["x0"]), False),
    (Route.KEPT_BLOCKS, "paper", None, curves([("x0", "x1")], grid=25), True),
    (Route.KEPT_PLANS, "boosted", 2000, curves(None, grid=100), True),
]


@cache
def _forest_and_rows(name):
    if name in MODELS:
        X, y = synthetic(100_000, 20, 3)
        target = y > 0 if name == "CatBoost" else y
        return adapt(fitted(MODELS[name], X[:30_000], target[:30_000])).forest(), X
    model, X = load(name)
    return adapt(model).forest(), X


def routes():
    for route, name, n_rows, job, is_repeat in JOBS:
        forest, X = _forest_and_rows(name)
        seconds, results = {(): [], (route,): []}, []
        for avoided in [*seconds] * 2:
            with steered(avoid=avoided) as taken:
                explorer = te.Explorer(replace(forest), X[:n_rows])  # a copy has no plans yet
                if is_repeat:
                    timed(lambda j=job, e=explorer: j(e))
                spent, result = timed(lambda j=job, e=explorer: j(e))
            assert avoided or route in taken, f"{name} no longer takes {route}"
            seconds[avoided].append(spent)
            results.append(result)
        agree(*results[:2], 1e-9)
        on, off = map(min, seconds.values())
        report_ratio(f"{route.name.lower()}, {name}", on, "without it", off, WORTH_KEEPING)
    _forest_and_rows.cache_clear()
