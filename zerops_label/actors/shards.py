"""Deals tasks into shards, and hands them out one at a time."""

from collections import deque
from collections.abc import Hashable, Sequence
from typing import Generic, TypeVar

Item = TypeVar("Item")


class Shards(Generic[Item]):
    """Each taker works through a shard of its own. When none is left, it helps with the longest."""

    def __init__(self, items: Sequence[Item], count: int) -> None:
        count = min(count, len(items))
        self._untouched = deque(deque(items[index::count]) for index in range(count))
        self._held: dict[Hashable, deque[Item]] = {}

    def take(self, taker: Hashable) -> Item | None:
        if not self._held.get(taker):
            longest = max(self._held.values(), key=len, default=deque())
            self._held[taker] = self._untouched.popleft() if self._untouched else longest
        shard = self._held[taker]
        return shard.popleft() if shard else None
