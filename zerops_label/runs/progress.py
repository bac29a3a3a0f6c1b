"""Lets a caller follow a pass over a run's shapes."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

Item = TypeVar("Item")
OnProgress = Callable[[int, int], None]  # given the counts of finished and of all shapes


def reporting(items: Sequence[Item], on_progress: OnProgress | None) -> Iterator[Item]:
    for finished, item in enumerate(items, 1):
        yield item
        if on_progress:
            on_progress(finished, len(items))
