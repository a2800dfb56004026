"""Beside other libraries, woodelf and scikit-learn, from the fitted model to the result."""

import contextlib
import copy
import io
from itertools import combinations

import numpy as np

import treeexplore as te
from benchmarks.measure import agree, peak_megabytes, report_memory, report_ratio, timed
from benchmarks.workloads import load, synthetic

TARGETS = {"boosted": 60, "leafwise": 60, "paper": 60, "forest": 50}
FOREST_TREES = 5  # woodelf's time is linear in the trees, and all 100 would take it minutes


def quietly(function, *arguments, **options):
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        return function(*arguments, **options)


def curves():
    from woodelf.pdp import woodelf_pdp

    for name, target in TARGETS.items():
        model, X = load(name)
        ours, _ = timed(lambda m=model, X=X: te.Explorer(m, X).dependences(grid=100), 3)
        share, baseline = 1, "woodelf"
        if name == "forest":
            share, model = FOREST_TREES / model.n_estimators, copy.copy(model)
            model.estimators_, model.n_estimators = model.estimators_[:FOREST_TREES], FOREST_TREES
            baseline += f" (from {FOREST_TREES} trees)"
        theirs, (values, points) = timed(
            lambda m=model, X=X: quietly(woodelf_pdp, m, X, k=100, centered=False)
        )
        for feature, result in te.Explorer(model, X).dependences(grid=dict(points.items())).items():
            agree(result.values[0], values[feature], 1e-4)  # woodelf works in float32
        report_ratio(f"all curves, {name}", ours, baseline, theirs / share, target)
        report_memory("  its peak memory", curves_memory, name)


def curves_memory(name):
    model, X = load(name)
    return peak_megabytes(lambda: te.Explorer(model, X).dependences(grid=100))


def pairs():
    from woodelf.pdp import woodelf_pdp_joint

    model, X = load("boosted")
    wanted = list(combinations(X, 2))
    ours, _ = timed(lambda: te.Explorer(model, X).dependences(wanted, grid=20), 3)
    theirs, (values, first, second) = timed(lambda: quietly(woodelf_pdp_joint, model, X, k=20))
    explorer = te.Explorer(model, X)
    for pair in wanted[::20]:
        (a, i), (b, j) = (np.unique(p[pair], return_inverse=True) for p in (first, second))
        result = explorer.dependence(pair, grid=dict(zip(pair, (a, b))))
        agree(result.values[0, i, j], values[pair], 1e-4)
    report_ratio("all 435 pairs at 20 x 20, boosted", ours, "woodelf", theirs, 10)


def importance():
    """scikit-learn's time is linear in its repeats, so one stands for five."""
    from sklearn.inspection import permutation_importance

    model, X = load("boosted")
    y = synthetic(*X.shape, 0)[1]
    ours, table = timed(lambda: te.Explorer(model, X, y=y).importance())
    options = {"n_repeats": 1, "random_state": 0, "scoring": "neg_mean_squared_error"}
    theirs, shuffled = timed(lambda: permutation_importance(model, X, y, **options))
    exact = table.set_index("feature")["loss_increase"][X.columns]
    np.testing.assert_allclose(exact, shuffled.importances_mean, rtol=0.05, atol=len(X) ** -0.5)
    report_ratio("importance with y, boosted", ours, "5 x one permutation", 5 * theirs, 5)
