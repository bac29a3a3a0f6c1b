"""What naming asks of an open-vocabulary box detector."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, Self

import torch
from torchvision.ops import box_convert


@dataclass(frozen=True)
class Detections:
    boxes: torch.Tensor  # [K, 4] float32, (left, top, right, bottom) in 0..1
    name: torch.Tensor  # [K] int64, index into the names asked for
    score: torch.Tensor  # [K] float32

    @classmethod
    def joined(cls, several: Sequence[Self]) -> Self:
        return cls(*map(torch.cat, zip(*((one.boxes, one.name, one.score) for one in several), strict=True)))


class Detector(Protocol):
    least_score: float  # the threshold that suits this model: scores differ in scale from one to the next

    def detect(self, images: torch.Tensor, names: Sequence[str], least_score: float) -> list[Detections]:
        """images: [B, 3, size, size], RGB in 0..1. One entry for each image."""
        ...


def best_names(
    boxes: torch.Tensor, scores: torch.Tensor, least_score: float, first_name: int = 0
) -> list[Detections]:
    """Each box under its likeliest name. boxes: [B, K, 4] (centre, extent) in 0..1; scores: [B, K, N]."""
    corners = box_convert(boxes, "cxcywh", "xyxy").clamp(0, 1)
    score, name = scores.max(dim=-1)
    return [
        Detections(corners[view, kept], name[view, kept] + first_name, score[view, kept])
        for view, kept in enumerate(score > least_score)
    ]
