"""Requests to a server run on threads: many overlap, and the main thread stays free to take Ctrl-C."""

import threading
import time
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor

from zerops_label.cores import running_ahead
from zerops_label.storage.base import Item, Result

AT_ONCE = 32


_pool = ThreadPoolExecutor(AT_ONCE)
_waiting_since: dict[object, float] = {}


def answer(request: Callable[[], Result]) -> Result:
    """Ctrl-C stops the wait and not the request, so it never cuts an upload short."""

    def timed() -> Result:
        _waiting_since[timed] = time.monotonic()
        try:
            return request()
        finally:
            del _waiting_since[timed]

    is_main = threading.current_thread() is threading.main_thread()
    return _pool.submit(timed).result() if is_main else timed()


def longest_wait() -> float:
    """Seconds since the oldest unanswered request was made."""
    now = time.monotonic()
    return now - min(_waiting_since.copy().values(), default=now)


def overlapping(
    request: Callable[[Item], Result], items: Iterable[Item]
) -> Generator[Callable[[], Result], None, None]:
    """Only a few run ahead of the reader. Each call has its own threads, so a request may make more."""
    pool = ThreadPoolExecutor(AT_ONCE)
    try:
        for future in running_ahead(pool, request, items, AT_ONCE):
            yield future.result
    finally:
        pool.shutdown(wait=False)
