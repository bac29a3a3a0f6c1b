"""How many cores this process may use, and work shared among them."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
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


def in_threads(
    work: Callable[[Item], Result], items: Iterable[Item]
) -> Generator[Future[Result], None, None]:
    """In order. Only a few run ahead of the reader, so that memory does not grow with the items."""
    threads = min(allowed_cores(), _MOST_THREADS)
    ahead: deque[Future[Result]] = deque()
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(threads) as pool:  # idle BLAS threads spin
        try:
            for item in items:
                ahead.append(pool.submit(work, item))
                if len(ahead) > threads:
                    yield ahead.popleft()
            yield from ahead
        finally:
            pool.shutdown(cancel_futures=True)
