"""Tasks in lots that one request or one file can hold."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

Task = dict[str, Any]


def batches(tasks: Iterable[Task], most_bytes: int, most_tasks: int) -> Iterator[list[tuple[Task, bytes]]]:
    """Each task comes with its JSON."""
    batch, size = list[tuple[Task, bytes]](), 0
    for task in tasks:
        text = json.dumps(task).encode()
        if batch and (size + len(text) > most_bytes or len(batch) == most_tasks):
            yield batch
            batch, size = [], 0
        batch.append((task, text))
        size += len(text)
    if batch:
        yield batch
