"""How many cores this process may use, and work shared among them."""

import gc
import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from typing import TypeVar

from threadpoolctl import threadpool_limits

Item = TypeVar("Item")
Result = TypeVar("Result")
_MOST_THREADS = 8


def allowed_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def calm_idle_threads() -> None:
    """Call before torch loads.

    By default its threads spin while they wait for each other, and one busy neighbour on the machine then
    makes a shape ten times slower.
    """
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")


def collect_garbage_seldom() -> None:
    """For a process of our own. At the usual pace, a quarter of the time of importing goes to that."""
    gc.set_threshold(20_000)


class _OneBlasThread:
    """BLAS has one count for the whole process, so the last thread to leave puts it back."""

    def __init__(self) -> None:
        self._turn, self._inside, self._limit = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._turn:
            if not self._inside:
                self._limit.enter_context(threadpool_limits(1, "blas"))
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        with self._turn:
            self._inside -= 1
            if not self._inside:
                self._limit.close()


one_blas_thread = _OneBlasThread()


def in_threads(
    work: Callable[[Item], Result], items: Iterable[Item]
) -> Generator[Future[Result], None, None]:
    """In order. Only a few run ahead of the reader, so that memory does not grow with the items."""
    threads = min(allowed_cores(), _MOST_THREADS)
    with one_blas_thread, ThreadPoolExecutor(threads) as pool:  # idle BLAS threads spin
        try:
            yield from running_ahead(pool, work, items, threads + 1)
        finally:
            pool.shutdown(cancel_futures=True)


def running_ahead(
    pool: ThreadPoolExecutor, work: Callable[[Item], Result], items: Iterable[Item], most: int
) -> Iterator[Future[Result]]:
    ahead: deque[Future[Result]] = deque()
    for item in items:
        ahead.append(pool.submit(work, item))
        if len(ahead) == most:
            yield ahead.popleft()
    while ahead:
        yield ahead.popleft()
