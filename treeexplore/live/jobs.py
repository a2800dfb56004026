"""Background work: a cache with a budget, and the one thread that fills it."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, TypeVar

import numpy as np

from treeexplore import work

Value = TypeVar("Value")

CACHE_BYTES = 384 << 20


@dataclass(frozen=True)
class Job:
    """Computes one value for each of its keys."""

    title: str
    keys: tuple[Hashable, ...]
    run: Callable[[], Sequence[Any]]
    priority: int = 0  # 0: the curves on screen; 1: the rest of the screen; 2: what may come next


def at_priority(priority: int, jobs: Iterable[Job]) -> Iterator[Job]:
    return (replace(job, priority=priority) for job in jobs)


class Cache:
    """Drops what has gone unused for longest."""

    def __init__(self, budget: int = CACHE_BYTES) -> None:
        self.budget, self.n_bytes = budget, 0
        self._entries: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()

    def get(self, key: Hashable) -> Any:
        if key not in self._entries:
            return None
        self._entries.move_to_end(key)
        return self._entries[key][0]

    def put(self, key: Hashable, value: Any) -> None:
        self.n_bytes -= self._entries.pop(key, (None, 0))[1]
        self._entries[key] = value, (size := 1000 + _n_bytes(value))
        self.n_bytes += size
        while self.n_bytes > self.budget and len(self._entries) > 1:
            self.n_bytes -= self._entries.popitem(last=False)[1][1]

    def keep(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """The value, computed at once if it is missing. For what is too quick to be a job."""
        value: Value | None = self.get(key)
        if value is None:
            self.put(key, value := compute())
        return value

    def clear(self) -> None:
        self._entries.clear()
        self.n_bytes = 0


class Worker:
    """Runs the first job that ``wanted`` lists, again and again. Its thread ends when there are
    none. ``wanted`` and ``changed`` are called with ``lock`` held."""

    def __init__(
        self,
        cache: Cache,
        wanted: Callable[[], list[Job]],
        changed: Callable[[], None],
        progressed: Callable[[], None],
        n_jobs: int | None,
    ) -> None:
        self.lock = threading.Condition()
        self.running: Job | None = None
        self.progress = 0.0
        self.failures: dict[Hashable, Exception] = {}
        self._cache, self._wanted, self._n_jobs = cache, wanted, n_jobs
        self._changed, self._progressed = changed, progressed
        self._thread: threading.Thread | None = None
        self._stop = threading.Event()
        self._closed = self._resting = False

    def pending(self) -> list[Job]:
        if self._closed or self._resting:
            return []
        return [job for job in self._wanted() if job.keys[0] not in self.failures]

    def poke(self) -> None:
        """Call when what is wanted may have changed."""
        with self.lock:
            self._resting = False
            jobs = self.pending()
            if self.running is not None:
                own = [job for job in jobs if not set(job.keys).isdisjoint(self.running.keys)]
                if not own or jobs[0].priority < own[0].priority:
                    self._stop.set()
            if jobs and self._thread is None:
                run = work.with_settings(self._work)
                self._thread = threading.Thread(target=run, name="treeexplore", daemon=True)
                self._thread.start()
            self.lock.notify_all()

    def wait(self) -> None:
        with self.lock:
            self.poke()
            while self._thread is not None:
                self.lock.wait(0.2)

    def close(self) -> None:
        self._closed = True
        self.rest()

    def rest(self) -> None:
        """End the thread, until the next ``poke``."""
        with self.lock:
            self._resting, thread = True, self._thread
            self._stop.set()
        if thread is not None and thread is not threading.current_thread():
            thread.join()

    def _work(self) -> None:
        while job := self._next():
            try:
                with work.supervised(self._advance, self._stop), work.limited_to(self._n_jobs):
                    values = job.run()
                with self.lock:
                    for key, value in zip(job.keys, values, strict=True):
                        self._cache.put(key, value)
            except work.Cancelled:
                pass
            except Exception as error:  # shown in the widget, and not tried again unasked
                with self.lock:
                    self.failures.update(dict.fromkeys(job.keys, error))

    def _next(self) -> Job | None:
        with self.lock:
            self.running, self.progress = next(iter(self.pending()), None), 0.0
            self._stop = threading.Event()
            if self.running is None:
                self._thread = None
            if not (self._closed or self._resting):
                self._changed()
            self.lock.notify_all()
            return self.running

    def _advance(self, fraction: float) -> None:
        before, self.progress = self.progress, min(self.progress + fraction, 1.0)
        if int(10 * before) != int(10 * self.progress):
            with self.lock:
                self._progressed()


def _n_bytes(value: Any) -> int:
    if isinstance(value, np.ndarray):
        return value.nbytes
    if is_dataclass(value):
        return sum(_n_bytes(getattr(value, field.name)) for field in fields(value))
    if hasattr(value, "memory_usage"):
        return int(value.memory_usage().sum())
    return sum(map(_n_bytes, value)) if isinstance(value, tuple | list) else 0
