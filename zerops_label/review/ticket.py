"""What a task showed. It travels in the task, so that an annotation outlives any change to the run."""

import base64
import hashlib
import json
import zlib
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from zerops_label.errors import ShapeError, UsageError
from zerops_label.labels import Segmentation
from zerops_label.runs import RunFolder, ShapeEntry
from zerops_label.runs.manifest import fingerprint

FORMAT = 1
TICKETS = "tickets"  # in a task's data: its present ticket, after any that it had before
_MOST_BYTES = 1 << 16  # of a part for each superpoint


@dataclass(frozen=True)
class Ticket:
    shape: str
    input_version: str
    surface: str  # the `surface_digest` of the shape
    labels: str  # stands for the labels that were shown
    round: int  # the count of reviews that the shape had before
    views: list[int]
    packed_parts: str
    names: list[str]
    part_name: list[int]
    part_score: list[float]
    outlines: list[list[list[float]]]
    format: int = FORMAT

    @cached_property
    def key(self) -> str:
        return fingerprint(self.surface, self.packed_parts, self.names, self.part_name, self.views)[:6]

    def region_id(self, part: int) -> str:
        return f"part{part}-{self.key}"

    def has_any(self, result: list[dict[str, Any]]) -> bool:
        """Whether an annotation or prediction has a region that was sent with this ticket."""
        return any(str(item.get("id")).endswith(f"-{self.key}") for item in result)

    def checked_parts(self, segmentation: Segmentation) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each superpoint's part, and each part's name and score. Raises ShapeError if they do not fit."""
        with suppress(ValueError, TypeError, zlib.error):
            packed = zlib.decompressobj().decompress(base64.b64decode(self.packed_parts), _MOST_BYTES)
            part, name = np.frombuffer(packed, "<i2"), np.array(self.part_name, np.int16)
            if (
                len(part) == len(segmentation.superpoint_part)
                and set(part) == set(range(len(name))) == set(range(len(self.part_score)))
                and set(name) <= set(range(-1, len(self.names)))
                and set(self.views) <= set(range(len(segmentation.cameras)))
            ):
                return part, name, np.array(self.part_score, np.float32)
        raise ShapeError(f"the task's `{TICKETS}` field does not fit the shape.")


def pack_parts(superpoint_part: np.ndarray) -> str:
    return base64.b64encode(zlib.compress(superpoint_part.astype("<i2").tobytes())).decode()


def surface_digest(segmentation: Segmentation) -> str:
    """Equal for labellings that have the same superpoints, whatever their parts."""
    arrays = (segmentation.points, segmentation.superpoint, segmentation.source_index)
    return hashlib.blake2b(b"".join(map(np.ndarray.tobytes, arrays)), digest_size=8).hexdigest()


def labels_stamp(run: RunFolder, entry: ShapeEntry) -> str:
    return fingerprint(run.labels_key(entry), len(run.reviews.history(entry)))


def write_tickets(tickets: list[Ticket]) -> str:
    """As text, which Label Studio leaves alone."""
    return json.dumps([asdict(ticket) for ticket in tickets], separators=(",", ":"))


def read_tickets(data: Any) -> list[Ticket]:
    """Empty for a task that is not ours."""
    if not isinstance(data, dict) or TICKETS not in data:
        return []
    try:
        stored = json.loads(data[TICKETS])
        if all(each["format"] <= FORMAT for each in stored):
            return [Ticket(**each) for each in stored]
    except (ValueError, KeyError, TypeError) as error:
        raise ShapeError(f"the task's `{TICKETS}` field is damaged ({type(error).__name__}).") from error
    raise UsageError("These tasks were made by a newer zerops-label. Upgrade it.")
