"""SAM 2.1 as a mask model: chooses the tiles and cells to compute, and joins encoder and decoder."""

from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from transformers import Sam2Model

from zerops_label.models.hardware import Hardware
from zerops_label.models.loading import Checkpoint
from zerops_label.models.masks import MaskLogits
from zerops_label.models.sam.decoder import FoldedDecoder
from zerops_label.models.sam.hiera import TILE, TileEncoder, round_up, z_order
from zerops_label.timing import StageTimer

_CELL = 16  # pixels of one decoder token
_GRID = 4  # pixels of one mask logit
# The processor's library compiles and keeps a kernel for every size of product, so sizes come in steps.
_TILE_STEP, _CELL_STEP = 8, 32


@dataclass(frozen=True)
class EncodedViews:
    cells: tuple[torch.Tensor, ...]  # all that the decoder takes before the clicks
    row: torch.Tensor  # as in MaskLogits


class Sam:
    @torch.inference_mode()
    def __init__(
        self, name_or_folder: str, size: int, hardware: Hardware, timer: StageTimer, exact: bool
    ) -> None:
        self._timer, self._exact = timer, exact
        checkpoint = Checkpoint(name_or_folder, Sam2Model, kind="a SAM 2.1", types=["sam2", "sam2_video"])
        sam = checkpoint.fill("", hardware)
        # Rounded frequencies would shift the phase of every position.
        checkpoint.fill("shared_image_embedding", replace(hardware, dtype=torch.float32))
        self._encoder = TileEncoder(sam, size)
        self._decoder = FoldedDecoder(sam)
        order = z_order(torch.arange(16, device=hardware.device).view(1, 4, 4, 1)).flatten()
        self._place_in_cell = order.argsort().view(4, 4)

    @torch.inference_mode()
    def encode(self, images: torch.Tensor, foreground: torch.Tensor) -> EncodedViews:
        with self._timer.stage("encode"):
            # The margin takes in every logit that a foreground pixel interpolates from.
            near = F.max_pool2d(foreground.float(), _CELL + _GRID, _CELL, padding=_GRID // 2) > 0
            near |= self._exact
            tiles = _with_spare_tiles(F.max_pool2d(near.float(), TILE // _CELL) > 0)
            features = self._encoder.encode(images, tiles)

            views, side, _ = near.shape
            cells = round_up(int(near.sum(dim=(1, 2)).max()), _CELL_STEP)
            cell = near.flatten(1).byte().argsort(dim=1, descending=True, stable=True)[:, :cells]
            row, column = cell // side, cell % side
            tile = (tiles.flatten().cumsum(0) - 1).clamp(min=0).view(views, -1)
            source = tile.gather(1, row // 2 * (side // 2) + column // 2) * 4 + row % 2 * 2 + column % 2
            inputs = (
                features.coarse[source],
                features.middle[source],
                features.fine[source],
                (torch.stack([column, row], dim=-1) + 0.5) / side,
                near.flatten(1).gather(1, cell),
            )
            slot = (near.flatten(1).cumsum(dim=1) - 1).clamp(min=0)
            slot += torch.arange(views, device=slot.device)[:, None] * cell.shape[1]
            grid_row = slot.view(views, side, 1, side, 1) * 16 + self._place_in_cell[:, None]
            return EncodedViews(inputs, grid_row.view(views, 4 * side, 4 * side))

    @torch.inference_mode()
    def masks(self, encoded: EncodedViews, prompts: torch.Tensor) -> MaskLogits:
        with self._timer.stage("decode"):
            coarse, middle, fine, centres, real = encoded.cells
            decoded = [
                self._decoder.decode(coarse, middle, fine, centres, real, some)
                for some in prompts.split(4 if self._exact else prompts.shape[1], dim=1)
            ]
            logits, quality = (torch.cat(parts, dim=1) for parts in zip(*decoded, strict=True))
            return MaskLogits(
                logits=logits.flatten(1, 2).transpose(1, 2).flatten(0, 1).float().contiguous(),
                row=encoded.row,
                quality=quality.flatten(1),
            )


def _with_spare_tiles(tiles: torch.Tensor) -> torch.Tensor:
    """[B, n, n] bool, with empty tiles added until each view's count is a multiple of the step."""
    flat = tiles.flatten(1)
    spare = -flat.sum(dim=1, keepdim=True) % _TILE_STEP
    return (flat | ((~flat).cumsum(dim=1) <= spare)).view_as(tiles)
