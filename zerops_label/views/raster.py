"""Which point each pixel shows.

Drawing a disc for every point costs points x disc area, and lets near discs spill over their
neighbours. Here each point is written to one pixel, and minimum filters do the rest: wide discs only
decide which points are hidden, and then each pixel takes the nearest point that is not.
"""

import math

import torch
import torch.nn.functional as F

from zerops_label.settings import INDEX_BITS, MOST_POINTS

# A pixel holds (rank << INDEX_BITS | point) as an int32, so one minimum finds both the rank and its point.
_RANKS = 1 << 13
_EMPTY = _RANKS << INDEX_BITS


def rasterise(position: torch.Tensor, normals: torch.Tensor, radius: torch.Tensor, size: int) -> torch.Tensor:
    """[B, size, size] int64: the point at each pixel, -1 for background.

    position: [B, 3, W] in pixels (right, down, away). normals: [B, 3, W] in the same axes.
    radius: [B] in pixels, wide enough for discs to leave no holes.
    """
    views, _, points = position.shape
    column, row = position[:, :2].long().clamp(0, size - 1).unbind(1)
    pixel = row * size + column
    depth = position[:, 2] - position[:, 2].amin(dim=1, keepdim=True)
    index = torch.arange(points, dtype=torch.int32, device=position.device)
    keys = (depth * ((_RANKS - 1) / depth.amax(dim=1, keepdim=True).clamp(min=1))).int() << INDEX_BITS | index
    empty = torch.full((views, size * size), _EMPTY, dtype=torch.int32, device=position.device)
    front = empty.scatter_reduce(1, pixel, keys, "amin").view(views, size, size)

    reach = radius.round().int()[:, None, None]
    discs = _window_minimum(front, reach, by_distance=False)
    cover = (discs.view(views, -1).gather(1, pixel) & MOST_POINTS - 1).long()[:, None].expand(-1, 3, -1)
    offset = position - position.gather(2, cover)
    # On a slope the covering point is nearer without hiding anything: ask for depth behind its plane.
    behind_plane = (offset * normals.gather(2, cover)).sum(dim=1).abs()
    slack = radius[:, None]
    shown = (behind_plane < 0.45 * slack) & (offset[:, 2] < 15 * slack) | (offset[:, 2] < 0.45 * slack)

    front = empty.scatter_reduce(1, pixel, torch.where(shown, keys, _EMPTY), "amin").view(views, size, size)
    sites = torch.where(front < _EMPTY, front & MOST_POINTS - 1, _EMPTY)
    nearest = _window_minimum(sites, 2 * reach, by_distance=True)
    nearest = torch.where(nearest < _EMPTY, nearest, discs)

    # The discs close the gaps between points; their overhang past the outline is taken back.
    inside = _window_minimum((discs < _EMPTY).int(), (reach * 0.7).int(), by_distance=False) > 0
    return torch.where(inside, nearest & MOST_POINTS - 1, -1).long()


def _window_minimum(keys: torch.Tensor, reach: torch.Tensor, *, by_distance: bool) -> torch.Tensor:
    """The least key within `reach` [B, 1, 1] pixels along each axis, or the nearest if `by_distance`."""
    widest = min(int(reach.max()), math.isqrt(_RANKS // 2 - 1))
    shifts = torch.arange(1, widest + 1, dtype=torch.int32, device=keys.device)[:, None, None, None]
    # Views of one batch have their own reach; a shift past it is priced out.
    prices = torch.where(shifts <= reach, (shifts * shifts << INDEX_BITS) * by_distance, _EMPTY - 1)
    for axis, padding in ((2, (widest, widest)), (1, (0, 0, widest, widest))):
        padded = F.pad(keys, padding, value=_EMPTY)
        length = keys.shape[axis]
        for shift, price in enumerate(prices, start=1):
            either = padded.narrow(axis, widest - shift, length).minimum(
                padded.narrow(axis, widest + shift, length)
            )
            keys = keys.minimum(either.add_(price))
    return keys
