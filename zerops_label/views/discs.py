"""Draws every point as a disc, the nearest on top, as PyTorch3D's point rasteriser does."""

import math
from collections.abc import Callable

import torch

from zerops_label.errors import UsageError
from zerops_label.settings import INDEX_BITS, MOST_POINTS

# position [B, 3, W] in pixels (right, down, away), radius [B] in pixels, size
# -> [B, size, size] int64, the point at each pixel or -1
DiscRasteriser = Callable[[torch.Tensor, torch.Tensor, int], torch.Tensor]
_EMPTY = torch.iinfo(torch.int64).max


def pytorch3d_discs() -> DiscRasteriser:
    try:
        from zerops_label.views.pytorch3d_discs import draw_discs as draw_by_pytorch3d
    except ImportError as error:
        raise UsageError(
            f"The renderer pytorch3d needs PyTorch3D, built for this PyTorch: {error}. "
            "See https://github.com/facebookresearch/pytorch3d/blob/main/INSTALL.md, or use the renderer "
            "own, which needs nothing."
        ) from error
    return draw_by_pytorch3d


def draw_discs(position: torch.Tensor, radius: torch.Tensor, size: int) -> torch.Tensor:
    views, _, points = position.shape
    # Floats that are not negative sort as their bits do, so one minimum finds both a depth and its point.
    depth = position[:, 2] - position[:, 2].amin(dim=1, keepdim=True)
    keys = depth.view(torch.int32).long() << INDEX_BITS | torch.arange(points, device=position.device)

    radius = radius[:, None, None]
    steps = torch.arange(math.ceil(2 * float(radius.max())), device=position.device)[:, None]
    lines = (position[:, :2] - radius + 0.5).floor()[:, :, None] + steps  # [B, 2, steps, W]
    gaps = (lines + 0.5 - position[:, :2, None]).square().masked_fill((lines < 0) | (lines >= size), math.inf)
    columns, rows = lines.clamp(0, size - 1).long().unbind(1)
    front = keys.new_full((views, size * size), _EMPTY)
    for row, gap in zip(rows.split(1, dim=1), gaps[:, 1].split(1, dim=1), strict=True):
        covering = torch.where(gaps[:, 0] + gap < radius**2, keys[:, None], _EMPTY)
        front.scatter_reduce_(1, (row * size + columns).flatten(1), covering.flatten(1), "amin")
    return torch.where(front < _EMPTY, front & MOST_POINTS - 1, -1).view(views, size, size)
