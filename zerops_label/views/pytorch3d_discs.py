"""The disc rasteriser of `--renderer pytorch3d`."""

import torch
from pytorch3d.renderer.points import rasterize_points
from pytorch3d.structures import Pointclouds

# It tries every point at every pixel, minutes a view on a CPU, and its own bins drop points when they
# overflow. So each tile is a picture of its own, of the points that reach it.
_TILE = 16


def draw_discs(position: torch.Tensor, radius: torch.Tensor, size: int) -> torch.Tensor:
    return torch.stack(
        [_draw_view(view.T, float(radius[index]), size) for index, view in enumerate(position)]
    )


def _draw_view(position: torch.Tensor, radius: float, size: int) -> torch.Tensor:
    centres = torch.arange(size // _TILE, device=position.device) * _TILE + _TILE / 2
    in_column, in_row = (position[:, :2].T[:, None] - centres[:, None]).abs() < _TILE / 2 + radius
    members = [
        band[column] for band in (row.nonzero()[:, 0] for row in in_row) for column in in_column[:, band]
    ]
    point = torch.cat(members)
    counts = [len(each) for each in members]
    centre = torch.cartesian_prod(centres, centres).flip(1).repeat_interleave(point.new_tensor(counts), dim=0)
    # Its frame runs from 1 at the left and the top to -1, and it leaves out negative depths.
    depth = position[point, 2:] - position[:, 2].min()
    local = torch.cat([(centre - position[point, :2]) * (2 / _TILE), depth], dim=1)
    clouds = Pointclouds(list(local.split(counts)))
    found = rasterize_points(clouds, _TILE, radius * 2 / _TILE, points_per_pixel=1, bin_size=0)[0].long()
    tiles = torch.cat([point, point.new_tensor([-1])])[found]
    return tiles.view(len(centres), len(centres), _TILE, _TILE).transpose(1, 2).reshape(size, size)
