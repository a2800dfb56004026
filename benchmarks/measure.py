"""Timing, memory and the lines of the report."""

import multiprocessing
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from statistics import median

import numpy as np
import psutil

from treeexplore import work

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
