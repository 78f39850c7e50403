"""Runs independent tasks on local threads or on a Dask cluster, with a progress bar."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")

#: Whether long work draws progress bars on standard error. The command line turns it on.
show_progress = ContextVar("show_progress", default=False)
_client: ContextVar[Any] = ContextVar("client", default=None)
_abandoned: ContextVar[threading.Event | None] = ContextVar("abandoned", default=None)

_BLAS_TURN, _BLAS_LIMIT, _blas_users = threading.Lock(), ExitStack(), 0


def cores() -> int:
    """Return how many processors this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@contextmanager
def running_on(client: Any) -> Iterator[None]:
    """Send the tasks of this block to a Dask client. None leaves things as they are."""
    token = _client.set(client or _client.get())
    try:
        yield
    finally:
        _client.reset(token)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Multiply matrices on one thread each, whose sums do not depend on the number of cores.

    Ours are small, so BLAS's own threads would only spin, and take the cores from our tasks.
    """
    global _blas_users
    from threadpoolctl import threadpool_limits

    with _BLAS_TURN:  # the limit is the whole process's, so overlapping blocks share one
        if not _blas_users:
            _BLAS_LIMIT.enter_context(threadpool_limits(1, "blas"))
        _blas_users += 1
    try:
        yield
    finally:
        with _BLAS_TURN:
            _blas_users -= 1
            if not _blas_users:
                _BLAS_LIMIT.close()


def is_remote() -> bool:
    """Tell whether tasks go to a Dask client."""
    return _client.get() is not None


def run(
    function: Callable[..., Result],
    tasks: Sequence[Task],
    *shared: Any,
    label: str,
    keeping_all: bool = False,
) -> Iterator[Result]:
    """Yield `function(task, *shared)` for each task, in order, with only a few in flight.

    If the caller is `keeping_all` results anyway, threads go on past a task that takes long.
    """
    client = _client.get()
    if client is not None:
        results = _on_cluster(client, function, tasks, shared)
    elif len(tasks) <= 1:
        return (function(task, *shared) for task in tasks)
    else:
        results = _on_threads(function, tasks, shared, len(tasks) if keeping_all else 4 * cores())
    return track(results, len(tasks), label)


def begin(job: Callable[[], Result]) -> Future[Result]:
    """Start a job on a local thread of its own, with no progress bar, and go on meanwhile."""
    pool = ThreadPoolExecutor(1, initializer=_client.set, initargs=(_client.get(),))
    future = pool.submit(job)
    pool.shutdown(wait=False)
    return future


def run_here(jobs: Sequence[Callable[[], Result]], label: str) -> list[Result]:
    """Return what a few long jobs return. All begin at once, so no core waits for the last."""
    abandoned = threading.Event()

    def attend(job: Callable[[], Result]) -> Result:
        _abandoned.set(abandoned)
        return job()

    try:
        futures = [begin(partial(attend, job)) for job in jobs]
        return list(track(map(_await, futures), len(jobs), label))
    finally:
        abandoned.set()


def _await(future: Future[Result]) -> Result:
    """Wait in short spells. With Polars' handler in place, Ctrl-C does not end an endless wait."""
    while not wait([future], timeout=0.1).done:
        pass
    return future.result()


def stop_if_abandoned() -> None:
    """End a job of `run_here` whose caller has given up, as on Ctrl-C. Call it often."""
    if (abandoned := _abandoned.get()) and abandoned.is_set():
        raise CancelledError


def track(results: Iterator[Result], total: int, label: str) -> Iterator[Result]:
    """Pass results through, drawing a progress bar if those are on."""
    if not show_progress.get():
        return results
    from rich import console, progress

    stderr = console.Console(stderr=True)
    return iter(progress.track(results, label, total=total, console=stderr, transient=True))


def show_status(text: str) -> None:
    """Replace the terminal's last line, if progress is shown. No text leaves it empty."""
    if show_progress.get():
        print(f"\r{text:40}\r", end="", file=sys.stderr, flush=True)


def _on_threads(
    function: Callable[..., Result], tasks: Sequence[Task], shared: tuple[Any, ...], ahead: int
) -> Iterator[Result]:
    with ThreadPoolExecutor(cores()) as pool:
        yield from _in_order(lambda task: pool.submit(function, task, *shared), tasks, ahead)


def _on_cluster(
    client: Any, function: Callable[..., Result], tasks: Sequence[Task], shared: tuple[Any, ...]
) -> Iterator[Result]:
    # Scattered data dies with its worker; the result of a task is made again on another.
    common = client.submit(_Parcel.open, _Parcel(shared), pure=False)
    yield from _in_order(
        lambda task: client.submit(_call, function, _Parcel(task), common, pure=False),
        tasks,
        4 * max(sum(client.nthreads().values()), 1),
    )


def _in_order(submit: Callable[[Task], Any], tasks: Sequence[Task], ahead: int) -> Iterator[Any]:
    pending: deque[Any] = deque()
    try:
        for task in tasks:
            pending.append(submit(task))
            if len(pending) >= ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


class _Parcel:
    """Keeps Dask from looking for tasks and keys inside a value."""

    def __init__(self, contents: Any) -> None:
        self.contents = contents

    def open(self) -> Any:
        return self.contents


def _call(function: Callable[..., Result], task: _Parcel, shared: tuple[Any, ...]) -> Result:
    return function(task.open(), *shared)
