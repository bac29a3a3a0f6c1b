"""Modulated deformable 3x3 convolution, as a weighted look-up and one matrix product.

It equals `torchvision.ops.deform_conv2d`, which has no bfloat16 on a CPU and is several times slower there.
"""

import torch
import torch.nn.functional as F
from torch import nn

_CPU_PLACES_AT_ONCE = 1024  # so that the samples are still in the cache when they are multiplied


def deform_conv(
    features: torch.Tensor, offsets: torch.Tensor, masks: torch.Tensor, conv: nn.Conv2d
) -> torch.Tensor:
    """features: [B, C, H, W]; offsets: [B, 18, h, w] float32; masks: [B, 9, h, w] -> [B, C', h, w]."""
    batch, channels, height, width = features.shape
    corners, shares = _bilinear_taps(offsets, masks, height, width, conv.stride[0])
    table = features.permute(0, 2, 3, 1).reshape(-1, channels)
    kernel = conv.weight.permute(0, 2, 3, 1).flatten(1)
    step = 9 * _CPU_PLACES_AT_ONCE if features.is_cpu else len(corners)
    rows = []
    for some, weights in zip(corners.split(step), shares.to(table.dtype).split(step), strict=True):
        samples = F.embedding_bag(some, table, per_sample_weights=weights, mode="sum")
        rows.append(F.linear(samples.view(-1, 9 * channels), kernel, conv.bias))
    return torch.cat(rows).view(batch, *masks.shape[2:], -1).permute(0, 3, 1, 2)


def _bilinear_taps(
    offsets: torch.Tensor, masks: torch.Tensor, height: int, width: int, stride: int
) -> tuple[torch.Tensor, torch.Tensor]:
    """For each picture, place and tap, four rows of the flattened features and their shares: [B*h*w*9, 4]."""
    batch, _, rows, columns = masks.shape

    def count(number: int) -> torch.Tensor:
        return torch.arange(number, device=masks.device, dtype=torch.int32)

    down, across = offsets.unflatten(1, (9, 2)).permute(2, 0, 3, 4, 1).contiguous()
    row, row_share = _neighbours(down + (count(rows)[:, None, None] * stride + count(9) // 3 - 1), height)
    column, column_share = _neighbours(across + (count(columns)[:, None] * stride + count(9) % 3 - 1), width)
    start = (row + count(batch)[:, None, None, None] * height) * width
    row_share *= masks.permute(0, 2, 3, 1)
    corners, shares = start[:, None] + column, row_share[:, None] * column_share
    return corners.reshape(4, -1).T.contiguous(), shares.reshape(4, -1).T.contiguous()


def _neighbours(position: torch.Tensor, size: int) -> tuple[torch.Tensor, torch.Tensor]:
    """The cells on either side along one axis, and their shares, none for a cell outside: [2, ...]."""
    low = position.floor()
    cells, beyond = torch.stack([low, low + 1]), position - low
    inside = cells.clamp(0, size - 1)
    return inside.int(), torch.stack([1 - beyond, beyond]) * (inside == cells)
