"""Long work: spread over the cores, with progress, and quick to stop."""

import contextvars
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
BAR_DELAY_SECONDS = 2.0


class Cancelled(Exception):  # noqa: N818 - control flow, not an error
    """Unwinds work whose result is no longer wanted."""


@dataclass(frozen=True)
class _Scope:
    """The surroundings of the running code. ``share`` is its part of the whole job."""

    report: Callable[[float], None] | None = None
    share: float = 1.0
    stops: tuple[threading.Event, ...] = ()
    threads: int = field(default=CORES)


_scope = contextvars.ContextVar("treeexplore_work", default=_Scope())  # noqa: B039 - frozen


@contextmanager
def _within(**changes: Any) -> Iterator[None]:
    token = _scope.set(replace(_scope.get(), **changes))
    try:
        yield
    finally:
        _scope.reset(token)


def checkpoint() -> None:
    """Leave the running work if it has been cancelled."""
    if any(stop.is_set() for stop in _scope.get().stops):
        raise Cancelled


def advance(fraction: float) -> None:
    """Report that this fraction of the current part is done."""
    checkpoint()
    scope = _scope.get()
    if scope.report is not None:
        scope.report(fraction * scope.share)


@contextmanager
def part(fraction: float) -> Iterator[None]:
    """Run code that makes up this fraction of the current part."""
    with _within(share=_scope.get().share * fraction):
        yield


@contextmanager
def supervised(report: Callable[[float], None], stop: threading.Event) -> Iterator[None]:
    """Send progress to ``report`` instead of a bar, and cancel once ``stop`` is set."""
    with _within(report=report, share=1.0, stops=(stop,)):
        yield


@contextmanager
def single_threaded() -> Iterator[None]:
    """For code that already runs on one of several workers. Its caller reports the progress."""
    with _within(threads=1, report=lambda _: None):
        yield


@contextmanager
def progress_bar(title: str) -> Iterator[None]:
    """Show a bar once the work has lasted a while, unless an outer scope reports it."""
    if _scope.get().report is not None:
        yield
        return
    started, done, bar = time.monotonic(), 0.0, None

    def report(fraction: float) -> None:
        nonlocal done, bar
        done = min(done + fraction, 1.0)
        if bar is None and time.monotonic() - started > BAR_DELAY_SECONDS:
            from tqdm.auto import tqdm  # noqa: PLC0415 - loads ipywidgets in a notebook

            layout = "{l_bar}{bar}| {remaining} left"
            bar = tqdm(desc=title, total=1.0, initial=done, bar_format=layout, leave=False)
        if bar is not None:
            bar.update(done - bar.n)

    try:
        with _within(report=report):
            yield
    finally:
        if bar is not None:
            bar.close()


def in_parallel(
    function: Callable[[Item], Result], items: Sequence[Item], *, threaded: bool = True
) -> Iterator[Result]:
    """Yield ``function(item)`` in order. Only a few results wait in memory at a time.

    Work that is too light to be ``threaded`` runs in the caller's thread.
    """
    threads = min(_scope.get().threads, len(items))
    if threads <= 1 or not threaded:
        for item in items:
            checkpoint()
            yield function(item)
        return
    stop = threading.Event()
    inner = replace(_scope.get(), stops=(*_scope.get().stops, stop), threads=1, report=None)
    pool = ThreadPoolExecutor(threads, "treeexplore", initializer=_scope.set, initargs=(inner,))
    waiting: deque[Future[Result]] = deque()
    try:
        for item in items:
            checkpoint()
            waiting.append(pool.submit(function, item))
            if len(waiting) > 2 * threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)
