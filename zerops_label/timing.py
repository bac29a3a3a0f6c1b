"""Seconds spent in each stage of labelling."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class StageTimer:
    def __init__(self, wait_for_device: Callable[[], None] = lambda: None) -> None:
        self._wait_for_device = wait_for_device
        self._seconds: dict[str, float] = defaultdict(float)
        self._total = 0.0

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """Time a stage, leaving out the stages nested in it."""
        start, counted_before = time.perf_counter(), self._total
        yield
        self._wait_for_device()
        own = time.perf_counter() - start - (self._total - counted_before)
        self._seconds[name] += own
        self._total += own

    def take(self) -> dict[str, float]:
        """The seconds of each stage since the last call."""
        seconds, self._seconds = dict(self._seconds), defaultdict(float)
        return seconds
