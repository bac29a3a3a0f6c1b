"""What naming asks of an open-vocabulary box detector."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import torch


@dataclass(frozen=True)
class Detections:
    boxes: torch.Tensor  # [K, 4] float32, (left, top, right, bottom) in 0..1
    name: torch.Tensor  # [K] int64, index into the names asked for
    score: torch.Tensor  # [K] float32


class Detector(Protocol):
    least_score: float  # the threshold that suits this model: scores differ in scale from one to the next

    def detect(
        self, images: torch.Tensor, names: Sequence[str], category: str, least_score: float
    ) -> list[Detections]:
        """images: [B, 3, size, size] in 0..1. One entry for each image."""
        ...
