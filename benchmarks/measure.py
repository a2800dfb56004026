"""Timing, memory and the lines of the report."""

import multiprocessing
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from statistics import median

import numpy as np
import pandas as pd
import psutil

import treeexplore as te
from treeexplore import work

MEMORY_TARGET = 600  # MB above the inputs

missed = []


def timed(job, repeats=1):
    """The median seconds and the last result. Progress bars are kept out of the report."""
    seconds = []
    for _ in range(repeats):
        with work.supervised(lambda _: None, threading.Event()):
            start = time.perf_counter()
            result = job()
            seconds.append(time.perf_counter() - start)
    return median(seconds), result


def report(name, detail, value=None, target=None, unit="x", *, at_most=False):
    verdict = (
        "" if value is None else f"{value:,.3g}{unit}" if value < 100 else f"{value:,.0f}{unit}"
    )
    if target is not None:
        met = value <= target if at_most else value >= target
        verdict += f" (target {'≤' if at_most else '≥'} {target:g}{unit}){'' if met else ' MISSED'}"
        missed.extend([name] * (not met))
    print(f"{name:<46}{detail:<50}{verdict}", flush=True)


def report_ratio(name, ours, baseline, theirs, target=None):
    report(name, f"{ours:.3g} s; {baseline} {theirs:.4g} s", theirs / ours, target)


def report_predicts(name, seconds, model, X, target=None):
    """As so many calls of the model's own predict over the same rows."""
    predict, _ = timed(lambda: response(model, X), 5)
    detail = f"{seconds:.3g} s; one predict {predict:.3g} s"
    report(name, detail, seconds / predict, target, " predicts", at_most=True)


def report_memory(name, function, *arguments):
    """``function`` gives ``peak_megabytes``, in a process of its own."""
    report(name, "", in_fresh_process(function, *arguments), MEMORY_TARGET, " MB", at_most=True)


def response(model, X):
    """(rows, outputs), with one column for a binary classifier."""
    if not hasattr(model, "predict_proba"):
        return model.predict(X).reshape(len(X), -1)
    answers = model.predict_proba(X)
    return answers[:, 1:] if answers.shape[1] == 2 else answers


def brute_force(model, X, result, n_points=12, weights=None):
    """The seconds that predict would take over a result's whole grid. It is timed at some points,
    spread over the grid, and the result must agree with it at each."""
    shape, seconds = tuple(map(len, result.grid)), []
    size = int(np.prod(shape))
    for cell in np.unique(np.linspace(0, size - 1, n_points).astype(int)):
        place, rows = np.unravel_index(cell, shape), X.copy()
        for feature, points, i in zip(result.features, result.grid, place):
            dtype = X[feature].dtype
            rows[feature] = pd.Series(points[i], X.index, None if dtype.kind in "iu" else dtype)
        spent, answers = timed(partial(response, model, rows))
        seconds.append(spent)
        ours = result.values[(..., *place)]
        theirs = answers.T if ours.ndim == 2 else np.average(answers.astype(float), 0, weights)
        agree(ours, theirs, 1e-5 if "XGB" in repr(model) else 1e-9)
    return size * median(seconds)


def report_all_curves(name, model, X, target, weights=None):
    """Every curve on the default grid, from the fitted model, beside one predict a point."""
    ours, results = timed(lambda: te.Explorer(model, X, weights).dependences())
    first = next(iter(results.values()))
    n_points = sum(len(result.grid[0]) for result in results.values())
    predict = brute_force(model, X, first, 3, weights) / len(first.grid[0])
    report_ratio(name, ours, f"{n_points:,} predicts", n_points * predict, target)


def agree(ours, theirs, tolerance=1e-5):
    np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance)


def peak_megabytes(job):
    """The most resident memory that the job adds to this process."""
    process, done = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch():
        while not done.wait(0.005):
            sizes.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        timed(job)
    finally:
        done.set()
        watcher.join()
    return (max(sizes) - sizes[0]) / 1e6


def in_fresh_process(function, *arguments):
    """So that memory left over from earlier work cannot hide a peak."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()
