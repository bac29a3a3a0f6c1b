"""Reads Label Studio's JSON export."""

import json
from pathlib import Path
from typing import Any

from zerops_label.errors import UsageError

MOST_BYTES = 2 << 30  # about 10,000 tasks


def read_export(path: Path) -> list[dict[str, Any]]:
    try:
        if path.stat().st_size > MOST_BYTES:
            raise UsageError(f"{path} is over {MOST_BYTES >> 30} GB. Export fewer tasks, or pull with --url.")
        tasks = json.loads(path.read_bytes())
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not JSON: {error}. In Label Studio, export as JSON.") from error
    tasks = tasks if isinstance(tasks, list) else [tasks]
    if not all(isinstance(task, dict) and isinstance(task.get("data"), dict) for task in tasks):
        raise UsageError(f"{path} is not a list of tasks. In Label Studio, export as JSON, not JSON-MIN.")
    return tasks
