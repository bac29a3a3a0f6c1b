"""A layer of the dynamic head: each level of the pyramid is mixed with the two beside it."""

import torch
import torch.nn.functional as F
from torch import nn

from zerops_label.models.glip.deformable import deform_conv


class DyConv(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.offset = nn.Conv2d(channels, 27, 3, padding=1)
        self.coarser, self.same, self.finer = (_Branch(channels, stride) for stride in (1, 1, 2))
        self.weigh = nn.Conv2d(channels, 1, 1)
        self.slopes = nn.Sequential(
            nn.Linear(channels, channels // 4), nn.ReLU(), nn.Linear(channels // 4, 4 * channels)
        )

    def forward(self, levels: list[torch.Tensor]) -> list[torch.Tensor]:
        """Each [B, C, h, w], finest first -> the same shapes."""
        return [self._activate(self._mix(levels, at)) for at in range(len(levels))]

    def _mix(self, levels: list[torch.Tensor], at: int) -> torch.Tensor:
        offsets, masks = self.offset(levels[at]).float().split([18, 9], dim=1)
        masks = masks.sigmoid()
        branches = [self.same(levels[at], offsets, masks)]
        if at > 0:
            branches.append(self.finer(levels[at - 1], offsets, masks))
        if at + 1 < len(levels):
            coarser = levels[at + 1]
            coarser = self.coarser(coarser, _misread(offsets, coarser), _misread(masks, coarser))
            branches.append(F.interpolate(coarser, masks.shape[2:], mode="bilinear", align_corners=True))
        mixed = torch.zeros_like(branches[0])
        for branch in branches:
            weight = F.hardsigmoid(self.weigh(F.adaptive_avg_pool2d(branch, 1)).relu())
            mixed.addcmul_(branch, weight / len(branches))
        return mixed

    def _activate(self, level: torch.Tensor) -> torch.Tensor:
        """DyReLU: the greater of two lines, which each channel draws from the level's mean."""
        lines = F.hardsigmoid(self.slopes(F.adaptive_avg_pool2d(level, 1).flatten(1)).float()) - 0.5
        slope, lift, other_slope, other_lift = lines[..., None, None].to(level.dtype).chunk(4, dim=1)
        return torch.maximum(lift.addcmul(level, 2 * slope + 1), other_lift.addcmul(level, 2 * other_slope))


class _Branch(nn.Module):
    def __init__(self, channels: int, stride: int) -> None:
        super().__init__()
        self.conv, self.bn = nn.Conv2d(channels, channels, 3, stride, padding=1), nn.GroupNorm(16, channels)

    def forward(self, level: torch.Tensor, offsets: torch.Tensor, masks: torch.Tensor) -> torch.Tensor:
        return self.bn(deform_conv(level, offsets, masks, self.conv))


def _misread(values: torch.Tensor, level: torch.Tensor) -> torch.Tensor:
    """The start of each picture's values, taken to have a smaller level's shape.

    The official kernel reads a buffer that is too large in this way, and the weights were trained with it.
    """
    shape = torch.Size([values.shape[1], *level.shape[2:]])
    return values.flatten(1)[:, : shape.numel()].unflatten(1, shape)
