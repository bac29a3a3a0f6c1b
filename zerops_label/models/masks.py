"""What the segmenting stage asks of a promptable mask model."""

from dataclasses import dataclass
from typing import Any, Protocol

import torch


@dataclass(frozen=True)
class MaskLogits:
    """M masks in each of B views, on a coarse grid that is stored only near the foreground."""

    logits: torch.Tensor  # [R, M] float32, positive inside a mask
    row: torch.Tensor  # [B, n, n] int64, each grid pixel's row of `logits`
    quality: torch.Tensor  # [B, M] float32, the model's own estimate of each mask's IoU


class MaskModel(Protocol):
    def encode(self, images: torch.Tensor, foreground: torch.Tensor) -> Any:
        """images: [B, 3, size, size] in 0..1, white outside `foreground` [B, size, size]."""
        ...

    def masks(self, encoded: Any, prompts: torch.Tensor) -> MaskLogits:
        """prompts: [B, P, K, 2], K clicks each, as (x, y) in 0..1. Each gives M / P neighbouring masks."""
        ...
