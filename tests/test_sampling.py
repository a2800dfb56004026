"""Sampled curves: their bands hold the model's own curve as often as they claim."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor

import treeexplore as te
from tests.oracle import Opaque, assert_exact, per_row, response
from treeexplore.analyses.study import Study
from treeexplore.compute import bands, sampling
from treeexplore.compute.opening import open_source
from treeexplore.data.groups import Bands, Groups

N_ROWS, N_RUNS = 60_000, 100
MOST_MISSES = 10  # a band that misses 5% of the time does so more often in 1% of simulations
GRID = np.linspace(-2, 2, 9)
SMALL = {"n_estimators": 12, "num_leaves": 8, "learning_rate": 0.3, "verbose": -1, "n_jobs": 1}


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(N_ROWS, 3)), columns=["a", "b", "c"])
    return X, np.sin(2 * X["a"]) * X["b"] + X["c"] + 0.3 * rng.normal(size=N_ROWS)


def fitted(case, X, y):
    """A model, weights and a tolerance."""
    is_rare = X["b"] > 3.3  # one row in 2,000
    if case == "rare class":
        model = LGBMClassifier(**SMALL, max_delta_step=3, min_child_samples=5, max_bin=4000)
        return model.fit(X, is_rare), None, 0.003
    if case in ("rare large values", "rare large rates"):
        objective = "gamma" if "rates" in case else "l2"
        model = LGBMRegressor(**SMALL, objective=objective, min_child_samples=5, max_bin=4000)
        return model.set_params(n_estimators=25).fit(X, 1 + 300.0 * is_rare), None, 0.5
    if case == "three classes":
        return LGBMClassifier(**SMALL).fit(X, pd.qcut(y, 3, False)), None, 0.025
    # Pareto weights with no finite mean, the largest on the rows whose curves lie highest.
    weights = X["c"].rank(ascending=False).to_numpy() ** -1.1 if "weights" in case else None
    return LGBMRegressor(**SMALL).fit(X, y), weights, 0.05


def prepared(model, X, summary=(0,), **options):
    study = Study(open_source(model, X, **options))
    grid = dict.fromkeys(["a", "b"], GRID)
    return study.source, study.request([summary], grid, "response")


def each_row(model, X, features=("a",)):
    return per_row(lambda rows: response(model, rows), X, features, [GRID] * len(features))


def misses(estimate, truth, group=0):
    off = np.abs(estimate.tally.summaries[0].mean[group] - truth)
    return bool((off > estimate.errors[0][group]).any())


@pytest.mark.parametrize(
    "case",
    [
        "plain",
        "heavy weights",
        "three classes",
        "rare class",
        "rare large values",
        "rare large rates",
    ],
)
def test_the_band_holds_the_whole_curve(table, case):
    model, weights, tolerance = fitted(case, *table)
    truth = np.average(each_row(model, table[0]), axis=1, weights=weights)
    source, request = prepared(model, table[0], sample_weight=weights)
    runs = [sampling.tally_within(source, request, Groups(), tolerance, s) for s in range(N_RUNS)]
    assert max(run.errors[0].max() for run in runs) <= tolerance
    assert max(run.n_sampled[0] for run in runs) < N_ROWS / 2
    assert sum(misses(run, truth) for run in runs) <= MOST_MISSES
    if case == "plain":  # nor is it far wider than it need be
        worst = [np.abs(run.tally.summaries[0].mean[0] - truth).max() for run in runs]
        assert np.quantile(worst, 0.95) > tolerance / 2


def test_each_group_has_its_own_band_and_small_ones_are_exact(table):
    X = table[0]
    model, _, _ = fitted("plain", *table)
    source, request = prepared(model, X)
    by_c = Bands.of(source.profiles([2])[0], [-9, 0, 2.5, 9])
    groups, each = Groups({"b": (-1, None)}, [(by_c,)]), each_row(model, X)
    masks = [(X["b"] >= -1) & X["c"].between(*ends) for ends in [(-9, 0), (0, 2.5), (2.5, 9)]]
    truths = [each[:, mask].mean(axis=1) for mask in masks]
    runs = [sampling.tally_within(source, request, groups, 0.05, seed) for seed in range(N_RUNS)]
    for group in (0, 1):
        assert sum(misses(run, truths[group], group) for run in runs) <= MOST_MISSES
    assert runs[0].tally.n_rows.tolist() == [*map(sum, masks), 0]
    assert runs[0].n_sampled[2] == masks[2].sum()
    assert not runs[0].errors[0][2].any()
    assert_exact(runs[0].tally.summaries[0].mean[2], truths[2])


def test_a_group_that_outgrows_its_sample_is_taken_whole(table):
    X, weights = table[0], np.random.default_rng(0).random(N_ROWS)
    model, _, _ = fitted("plain", *table)
    source, request = prepared(model, X, sample_weight=weights)
    few = np.arange(N_ROWS) < 2500
    found = sampling.tally_within(source, request, Groups(slices=[few, ~few]), 0.05)
    assert found.n_sampled[0] == 2500
    expected = np.average(each_row(model, X[few]), axis=1, weights=weights[few])
    assert_exact(found.tally.summaries[0].mean[0], expected)
    assert_exact(found.tally.weight, [weights[few].sum(), weights[~few].sum()])


@pytest.mark.parametrize(
    ("case", "summary"), [("three classes", (0, 1)), ("rare large values", (0,))]
)
def test_pairs_and_the_naive_path(table, case, summary):
    (model, _, tolerance), X = fitted(case, *table), table[0][:12_000]
    source, request = prepared(Opaque(model), X, summary)
    assert source.evaluator.method == "naive"
    truth = each_row(model, X, X.columns[list(summary)]).mean(axis=1)
    runs = [sampling.tally_within(source, request, Groups(), 2 * tolerance, s) for s in range(3)]
    assert not any(misses(run, truth) for run in runs)


def test_dask_partitions_draw_apart_and_by_their_weight(table):
    """Eight copies of one table, of which only the last four are in the slice."""
    model, _, _ = fitted("plain", *table)
    X = table[0][:7500].assign(w=lambda t: np.exp(t["c"]))
    copies = pd.concat([X.assign(copy=i) for i in range(8)], ignore_index=True)
    source, request = prepared(model, dd.from_pandas(copies, npartitions=8), sample_weight="w")
    truth = np.average(each_row(model, X[["a", "b", "c"]]), axis=1, weights=X["w"])
    groups = Groups({"copy": (4, None)})
    runs = [sampling.tally_within(source, request, groups, 0.12, seed) for seed in range(30)]
    assert runs[0].tally.n_rows.tolist() == [30_000]
    assert sum(misses(run, truth) for run in runs) <= 4


def test_it_is_seeded_and_exact_when_it_would_need_most_rows(table):
    model, _, _ = fitted("plain", *table)
    source, request = prepared(model, table[0])
    means = [
        sampling.tally_within(source, request, Groups(), 0.1, seed).tally.summaries[0].mean
        for seed in (1, 1, 2)
    ]
    assert np.array_equal(means[0], means[1])
    assert not np.array_equal(means[0], means[2])
    for tolerance in (1e-3, 1e-300):
        exact = sampling.tally_within(source, request, Groups(), tolerance)
        assert (exact.errors, exact.n_sampled[0]) == (None, N_ROWS)
        assert_exact(exact.tally.summaries[0].mean[0], each_row(model, table[0]).mean(axis=1))
    for tolerance in (0, -1, np.nan, np.inf, "0.1", True):
        with pytest.raises(te.InputError, match="tolerance must be a positive number"):
            sampling.tally_within(source, request, Groups(), tolerance)


def test_stages_narrow_and_stop_short_of_most_rows(table):
    model, _, _ = fitted("plain", *table)
    stages = list(sampling.narrowing(*prepared(model, table[0]), Groups()))
    widths = [stage.errors[0].max() for stage in stages]
    assert len(stages) > 1
    assert widths == sorted(widths, reverse=True)
    assert stages[0].n_sampled[0] < 1200 < stages[-1].n_sampled[0] < N_ROWS / 2


@pytest.mark.parametrize("n_rows", [5, 30, 1000])
@pytest.mark.parametrize("weighted", [False, True])
def test_the_band_of_an_even_sample(table, n_rows, weighted):
    X, rng = table[0][:4000], np.random.default_rng(0)
    curves = each_row(fitted("plain", *table)[0], X).transpose(0, 2, 1)
    weights = np.exp(X["c"].to_numpy()) if weighted else np.ones(len(X))
    truth, n_misses = np.average(curves, axis=2, weights=weights), 0
    for _ in range(N_RUNS):
        rows = rng.choice(len(X), n_rows, replace=False)
        mean, error = bands.band(curves[..., rows], weights[rows], len(X))
        n_misses += (np.abs(mean - truth) > error).any()
    assert n_misses <= MOST_MISSES
    assert not bands.band(curves, weights, len(X))[1].any()
    assert np.isinf(bands.band(curves[..., :1], None, len(X))[1]).all()
