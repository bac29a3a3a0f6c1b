"""SAM 1's image encoder, at any size, without the stock one's gigabyte of attention bias."""

from typing import Any

import torch
import torch.nn.functional as F

from zerops_label.models.attention import attend, attention_pieces
from zerops_label.models.imagenet import MEAN, STD
from zerops_label.models.sam.cells import CELL, CellFeatures, Cells


class VitEncoder:
    def __init__(self, sam: Any, size: int) -> None:
        self._vit = vit = sam.vision_encoder
        side = size // CELL
        self._mean, self._std = torch.tensor([MEAN, STD], device=vit.pos_embed.device)[..., None, None]
        positions = F.interpolate(vit.pos_embed.movedim(3, 1).float(), (side, side), mode="bicubic")
        self._positions = positions.movedim(1, 3).to(vit.pos_embed.dtype)
        self._offsets = [_offsets(layer.attn, layer.window_size or side) for layer in vit.layers]

    def encode(self, images: torch.Tensor, cells: Cells) -> CellFeatures:
        pixels = ((images - self._mean) / self._std).to(self._positions.dtype)
        tokens = (self._vit.patch_embed.projection(pixels).movedim(1, 3) + self._positions).contiguous()
        for layer, offsets in zip(self._vit.layers, self._offsets, strict=True):
            side = layer.window_size or tokens.shape[1]
            windows, padded = layer.window_partition(layer.layer_norm1(tokens), side)
            mixed = layer.window_unpartition(
                _attend(layer.attn, windows, offsets), side, padded, tokens.shape[1:3]
            )
            tokens = layer.attn.proj(mixed).add_(tokens)
            tokens = layer.mlp(layer.layer_norm2(tokens)).add_(tokens)
        coarse = self._vit.neck(tokens).flatten(2).mT
        return CellFeatures(coarse.take_along_dim(cells.index[..., None], dim=1))


def _offsets(attention: Any, side: int) -> list[torch.Tensor]:
    """The embedding of each row's offset from each other, and each column's: two of [side, side, D]."""
    return [
        attention.get_rel_pos(side, side, table.float()).to(table.dtype)
        for table in (attention.rel_pos_h, attention.rel_pos_w)
    ]


def _attend(attention: Any, windows: torch.Tensor, offsets: list[torch.Tensor]) -> torch.Tensor:
    """[W, side, side, C] -> the same."""
    count, side = windows.shape[:2]
    projected = attention.qkv(windows).view(count, side * side, 3, attention.num_attention_heads, -1)
    queries, keys, values = projected.permute(2, 0, 3, 1, 4).contiguous().flatten(1, 2)[:, :, None]
    grid = queries.unflatten(2, (side, side))
    by_row = torch.einsum("noyxd,ykd->noyxk", grid, offsets[0]).flatten(2, 3)[..., None]
    by_column = torch.einsum("noyxd,xkd->noyxk", grid, offsets[1]).flatten(2, 3)[..., None, :]
    mixed = torch.empty_like(queries)
    for piece in attention_pieces(queries, keys):
        bias = (by_row[piece] + by_column[piece]).flatten(3)
        mixed[piece] = attend(queries[piece], keys[piece[0]], values[piece[0]], attention.scale, bias)
    return mixed.view(count, -1, side, side, mixed.shape[-1]).movedim(1, 3).flatten(3)
