"""The result of scoring. Metrics are percentages, and None where they do not apply."""

from dataclasses import asdict, dataclass, field
from typing import Any

METRICS = {"average_iou": "Average IoU", "miou": "mIoU", "map50": "mAP50"}  # each field's title


@dataclass(frozen=True)
class CategoryScores:
    average_iou: float | None
    miou: float | None
    map50: float | None
    shapes: int


@dataclass(frozen=True)
class SizeRecall:
    size: str  # a true part's share of its shape
    parts: int
    recall: float | None  # those that some part matches, whatever its name


@dataclass(frozen=True)
class LeftOut:
    id: str
    reason: str


@dataclass(frozen=True)
class Scores:
    """Each metric is the unweighted mean over the categories where it applies."""

    average_iou: float | None
    miou: float | None
    map50: float | None
    shapes: int
    categories: dict[str, CategoryScores]
    sizes: list[SizeRecall]
    left_out: list[LeftOut] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # where the run's part names differ from the truth's

    def as_json(self) -> dict[str, Any]:
        return asdict(self)
