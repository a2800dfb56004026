"""Long work: spread over the cores, with progress, and quick to stop."""

import contextvars
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, ParamSpec, TypeVar

import joblib

from treeexplore.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")
Arguments = ParamSpec("Arguments")

CORES: int = joblib.cpu_count()  # within the process's affinity and its container's quota
BAR_DELAY_SECONDS = 2.0


class Cancelled(Exception):  # noqa: N818 - control flow, not an error
    """Unwinds work whose result is no longer wanted."""


@dataclass(frozen=True)
class _Scope:
    """The surroundings of the running code. ``share`` is its part of the whole job."""

    report: Callable[[float], None] | None = None
    share: float = 1.0
    stops: tuple[threading.Event, ...] = ()
    threads: int = CORES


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


def count_threads(n_jobs: int | None = None) -> int:
    """The threads that ``n_jobs`` stands for: -1 is every core, -2 all but one, and None as many
    as the running code may use."""
    if n_jobs is None:
        return _scope.get().threads
    if isinstance(n_jobs, bool) or not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise InputError(f"n_jobs must be None or an integer other than 0, not {n_jobs!r}.")
    return int(n_jobs if n_jobs > 0 else max(1, CORES + 1 + n_jobs))


@contextmanager
def limited_to(n_jobs: int | None) -> Iterator[None]:
    """Run code on so many threads, each with working memory of its own.

    Work is cut into the same pieces whatever their number, so it changes no bit of a result.
    """
    with _within(threads=count_threads(n_jobs)):
        yield


def with_settings(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """``function`` for another thread to run under this one's settings: the scope of its work,
    NumPy's ``errstate`` and scikit-learn's configuration."""
    context, sklearn = contextvars.copy_context(), sys.modules.get("sklearn")
    config = sklearn.get_config() if sklearn else {}

    def run(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        with sklearn.config_context(**config) if sklearn else nullcontext():
            return context.copy().run(function, *args, **kwargs)

    return run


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
            from tqdm import tqdm  # noqa: PLC0415 - slow to import

            # Text even in a notebook, where a closed widget would leave an error in the saved file.
            file = sys.stdout if "ipykernel" in sys.modules else sys.stderr
            layout = "{l_bar}{bar}| {remaining} left"
            bar = tqdm(
                desc=title, total=1.0, initial=done, bar_format=layout, leave=False, file=file
            )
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
    with _within(stops=(*_scope.get().stops, stop), threads=1, report=None):
        function = with_settings(function)
    pool = ThreadPoolExecutor(threads, "treeexplore")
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
