"""The names of an export's files, and reading those that describe it."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from zerops_label.errors import UsageError

SPLITS = ("train", "val", "test")
PARTNETE_META = "PartNetE_meta.json"
PARTNETE_LABELS = "label.npy"
PARTNETE_SOURCES = "source.npz"  # ours alone: the way back to the input
SOURCE_ARRAYS = ("source_index", "source_digest")


def card_name(format: str, suffix: str) -> str:
    return f"data-card.{format}.{suffix}"


def index_name(format: str) -> str:
    return f"shapes.{format}.jsonl"


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise UsageError(f"{path} cannot be read as JSON: {error}.") from error


def read_index(root: Path, format: str) -> Iterator[dict[str, Any]]:
    """A line for each exported shape. Nothing if the folder is not our export."""
    path = root / index_name(format)
    if path.is_file():
        with path.open("rb") as lines:
            try:
                yield from (json.loads(line) for line in lines if line.strip())
            except ValueError as error:
                raise UsageError(f"{path} is damaged: {error}.") from error
