"""Beside calls of the model's own predict: the paper's experiments, and per-row results."""

from functools import partial
from itertools import combinations

import numpy as np

import treeexplore as te
from benchmarks.measure import agree, brute_force, report, report_predicts, report_ratio, timed
from benchmarks.workloads import load


def paper():
    """Tables I and II, and Figure 6."""
    model, X = load("paper")
    explorer = te.Explorer(model, X)
    by_use = X.columns[np.argsort(np.bincount(explorer.forest.feature + 1)[1:])]
    for table, pair, target in (("I, frequent", by_use[-2:], 300), ("II, rare", by_use[:2], 450)):
        # The sizes take turns, so that no run finds its plan left over from the one before.
        runs = [
            timed(lambda n=n, p=pair: explorer.dependence(tuple(p), grid=n))
            for n in (10, 20, 25) * 3
        ]
        for i, n in enumerate((10, 20, 25)):
            result = runs[i][1]
            theirs = brute_force(model, X, result)
            ours = np.median([seconds for seconds, _ in runs[i::3]])
            report_ratio(
                f"Table {table} pair, {n * n} points",
                ours,
                "brute force",
                theirs,
                target if n == 25 else None,
            )

    every = [*X, *combinations(X, 2)]
    for n in (10, 50, 200):
        wanted = [every[i] for i in np.random.default_rng(n).choice(len(every), n, replace=False)]
        together, results = timed(lambda w=wanted: explorer.dependences(w, grid=10))
        apart, singly = timed(lambda w=wanted: [explorer.dependence(s, grid=10) for s in w])
        for summary, result in zip(wanted, singly):
            agree(results[summary].values, result.values, 1e-9)
        report_ratio(f"Figure 6, {n} summaries together", together, "one by one", apart)


def per_row():
    """After its first such result, an Explorer has every row's plain prediction, and the plan."""
    for name, method in (("classifier", "dependence"), ("boosted", "ice")):
        model, X = load(name)

        for feature in ("x0", "x15"):
            job = partial(getattr(te.Explorer(model, X), method), feature, grid=100)
            (first, _), (ours, result) = timed(job), timed(job, 5)
            theirs = brute_force(model, X, result)
            title = "one probability curve" if name == "classifier" else "ICE"
            report_ratio(f"{title}, {feature}, boosted", ours, "100 predicts", theirs, 75)
            report_ratio("  as an Explorer's first result", first, "100 predicts", theirs, 50)


def search():
    model, X = load("boosted")
    explorer = te.Explorer(model, X)
    seconds, found = timed(explorer.find_patterns)
    best = found.iloc[0]
    assert explorer.dependence(best["feature"], where=best["where"]).n_rows == best["n_rows"]
    report_predicts("find_patterns, 3,480 curves, boosted", seconds, model, X, 60)
    report("interactions, 435 pairs, boosted", f"{timed(explorer.interactions)[0]:.3g} s")
    one, _ = timed(lambda: explorer.dependence("x0", grid=100))
    for bins in (4, 25):
        seconds, _ = timed(lambda b=bins: explorer.dice("x0", by="x1", bins=b, grid=100))
        report(
            f"dice into {bins} groups, boosted",
            f"{seconds:.3g} s; one curve {one:.3g} s",
            seconds / one,
            unit=" passes",
        )
