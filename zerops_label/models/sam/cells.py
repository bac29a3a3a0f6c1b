"""Chooses the cells of a view that SAM's decoder reads and draws, and says what an encoder gives for them."""

from dataclasses import dataclass
from typing import Protocol

import torch
import torch.nn.functional as F

CELL = 16  # pixels of one decoder token
_GRID = 4  # pixels of one mask logit
# The processor's library compiles and keeps a kernel for every size of product, so sizes come in steps.
_CELL_STEP = 32


@dataclass(frozen=True)
class Cells:
    """T cells in each of B views. Masks are drawn on the first N, which hold all the near ones."""

    near: torch.Tensor  # [B, side, side] bool, on or beside the foreground
    index: torch.Tensor  # [B, T] int64, in the flattened grid
    drawn: int  # N
    padding: torch.Tensor | None  # [B, T] bool, cells that are there only to fill the batch

    @property
    def row_and_column(self) -> tuple[torch.Tensor, torch.Tensor]:
        return self.index // self.near.shape[1], self.index % self.near.shape[1]

    def centres(self) -> torch.Tensor:
        """[B, T, 2], as (x, y) in 0..1."""
        return (torch.stack(self.row_and_column[::-1], dim=-1) + 0.5) / self.near.shape[1]

    def logit_rows(self) -> torch.Tensor:
        """As `MaskLogits.row`, for logits that come by view, by cell and then in Z-order."""
        views, side, _ = self.near.shape
        device = self.near.device
        place = z_order(torch.arange(16, device=device).view(1, 4, 4, 1)).flatten().argsort().view(4, 1, 4)
        slot = (self.near.flatten(1).cumsum(dim=1) - 1).clamp(min=0)
        slot += torch.arange(views, device=device)[:, None] * self.drawn
        return (slot.view(views, side, 1, side, 1) * 16 + place).view(views, 4 * side, 4 * side)


@dataclass(frozen=True)
class CellFeatures:
    coarse: torch.Tensor  # [B, T, 256]
    # SAM 2 alone has these, in Z-order.
    middle: torch.Tensor | None = None  # [B, N, 4, 64]
    fine: torch.Tensor | None = None  # [B, N, 16, 32]


class Encoder(Protocol):
    def encode(self, images: torch.Tensor, cells: Cells) -> CellFeatures:
        """images: [B, 3, size, size] in 0..1."""
        ...


def choose_cells(foreground: torch.Tensor, *, with_background: bool) -> Cells:
    # The margin takes in every logit that a foreground pixel interpolates from.
    near = F.max_pool2d(foreground.float(), CELL + _GRID, CELL, padding=_GRID // 2) > 0
    flat = near.flatten(1)
    counts = flat.sum(dim=1).clamp(min=1)  # even an empty view keeps a cell for the tokens to attend to
    drawn = min(round_up(int(counts.max()), _CELL_STEP), flat.shape[1])
    index = flat.byte().argsort(dim=1, descending=True, stable=True)
    if with_background:
        return Cells(near, index, drawn, None)
    padding = torch.arange(drawn, device=near.device) >= counts[:, None]
    return Cells(near, index[:, :drawn], drawn, padding)


def round_up(count: int, step: int) -> int:
    return -(-count // step) * step


def z_order(grid: torch.Tensor) -> torch.Tensor:
    """[T, n, n, C] -> [T, n * n, C] for n a power of two. Every 2 x 2 block is four neighbouring rows."""
    levels = grid.shape[1].bit_length() - 1
    bits = grid.reshape(len(grid), *[2] * (2 * levels), -1)
    interleaved = [axis for level in range(1, levels + 1) for axis in (level, level + levels)]
    return bits.permute(0, *interleaved, -1).reshape(len(grid), -1, grid.shape[-1])
