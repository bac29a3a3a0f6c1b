"""The Hiera image encoder, computed only on the tiles that show something.

A tile is 32 x 32 pixels: 8 x 8 tokens in the first stage and one in the last. Its tokens are kept in
Z-order, so that every 2 x 2 block is four neighbouring rows. The early blocks attend inside a tile, so
skipping empty tiles changes nothing. In the later blocks an empty tile lends the keys and values that
it has in an empty picture, which is the one approximation.
"""

from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F

from zerops_label.models.attention import attend_by_heads
from zerops_label.models.imagenet import MEAN, STD

TILE = 32


@dataclass(frozen=True)
class TileFeatures:
    """Features of the four 16-pixel cells of each of T tiles."""

    coarse: torch.Tensor  # [4T, 256]
    middle: torch.Tensor  # [4T, 4, 64], Z-order
    fine: torch.Tensor  # [4T, 16, 32], Z-order


@dataclass(frozen=True)
class _Windows:
    """Where the live tiles sit among the attention windows of a batch."""

    count: int  # windows in one view
    key_slot: torch.Tensor  # [T] among all the tiles of all windows
    query_slot: torch.Tensor  # [T] among the live tiles, padded to `most_live` a window
    tiles: int  # in a window
    most_live: int


def round_up(count: int, step: int) -> int:
    return -(-count // step) * step


def z_order(grid: torch.Tensor) -> torch.Tensor:
    """[T, n, n, C] -> [T, n * n, C] for n a power of two."""
    levels = grid.shape[1].bit_length() - 1
    bits = grid.reshape(len(grid), *[2] * (2 * levels), -1)
    interleaved = [axis for level in range(1, levels + 1) for axis in (level, level + levels)]
    return bits.permute(0, *interleaved, -1).reshape(len(grid), -1, grid.shape[-1])


class TileEncoder:
    def __init__(self, sam: Any, size: int) -> None:
        self._sam = sam
        self._backbone = sam.vision_encoder.backbone
        self._side = side = size // TILE
        weight = self._backbone.pos_embed
        self._mean, self._std = torch.tensor([MEAN, STD], device=weight.device)[..., None, None]
        positions = self._backbone._get_pos_embed((size // 4, size // 4))
        self._positions = z_order(positions.reshape(side, 8, side, 8, -1).transpose(1, 2).flatten(0, 1))
        self._blank_keys: dict[int, torch.Tensor] = {}
        blank = torch.ones(1, 3, size, size, device=weight.device)
        self.encode(blank, torch.ones(1, side, side, dtype=torch.bool, device=weight.device))

    def encode(self, images: torch.Tensor, live: torch.Tensor) -> TileFeatures:
        """images: [B, 3, size, size] in 0..1. live: [B, side, side] bool. Tiles come in `live`'s order."""
        view, row, column = live.nonzero(as_tuple=True)
        convolution = self._backbone.patch_embed.projection
        pixels = F.pad(((images - self._mean) / self._std).to(convolution.weight.dtype), (3, 0, 3, 0))
        tiles = pixels.unfold(2, TILE + 3, TILE).unfold(3, TILE + 3, TILE)[view, :, row, column]
        # The 7 x 7 convolution as a product, which needs no plan for each new count of tiles.
        patches = tiles.unfold(2, 7, 4).unfold(3, 7, 4).movedim(1, 3).flatten(3)
        tokens = F.linear(patches, convolution.weight.flatten(1), convolution.bias)
        tokens = z_order(tokens) + self._positions[row * self._side + column]

        layouts: dict[int, _Windows] = {}
        stages = []
        for number, block in enumerate(self._backbone.blocks):
            tile_side = int(tokens.shape[1] ** 0.5)
            span = block.window_size // tile_side if block.window_size else self._side
            if span > 1 and span not in layouts:
                layouts[span] = self._lay_out(live, span)
            tokens = self._block(number, tokens, layouts.get(span), len(images))
            if number in self._backbone.stage_ends:
                stages.append(tokens)
        return self._neck(*stages)

    def _block(self, number: int, tokens: torch.Tensor, windows: _Windows | None, views: int) -> torch.Tensor:
        block = self._backbone.blocks[number]
        normed = block.layer_norm1(tokens)
        if block.dim != block.dim_out:
            tokens = block.proj(normed)
        queries, keys = block.attn.qkv(normed).split([block.dim_out, 2 * block.dim_out], dim=-1)
        if block.query_stride:
            tokens, queries = _pool(tokens), _pool(queries)
        heads = block.attn.num_attention_heads
        if windows is None:
            mixed = _attend(queries, keys, heads)
        else:
            padded = queries.new_zeros(views * windows.count * windows.most_live, *queries.shape[1:])
            padded[windows.query_slot] = queries
            all_keys = self._with_blank_keys(number, keys, windows, views)
            by_window = (views * windows.count, -1)
            mixed = _attend(
                padded.view(*by_window, block.dim_out), all_keys.view(*by_window, keys.shape[-1]), heads
            )
            mixed = mixed.reshape(padded.shape)[windows.query_slot]
        tokens = block.attn.proj(mixed).add_(tokens)
        return block.mlp(block.layer_norm2(tokens)).add_(tokens)

    def _with_blank_keys(
        self, number: int, keys: torch.Tensor, windows: _Windows, views: int
    ) -> torch.Tensor:
        if number in self._blank_keys:
            all_keys = self._blank_keys[number].repeat(views, 1, 1)
        else:
            # The first picture is the blank one. Windows past its edge hold zeros, which project to the bias.
            bias = self._backbone.blocks[number].attn.qkv.bias[-keys.shape[-1] :]
            all_keys = self._blank_keys[number] = bias.repeat(windows.count * windows.tiles, keys.shape[1], 1)
        all_keys[windows.key_slot] = keys
        return all_keys

    def _lay_out(self, live: torch.Tensor, span: int) -> _Windows:
        across = round_up(self._side, span) // span
        extra = across * span - self._side
        padded = F.pad(live, (0, extra, 0, extra)).view(-1, across, span, across, span)
        rank = padded.transpose(2, 3).reshape(-1, span * span).cumsum(dim=1)
        most_live = min(round_up(int(rank.max()), 8), span * span)
        view, row, column = live.nonzero(as_tuple=True)
        window = (view * across + row // span) * across + column // span
        place = row % span * span + column % span
        query_slot = window * most_live + rank[window, place] - 1
        return _Windows(across * across, window * span * span + place, query_slot, span * span, most_live)

    def _neck(self, *stages: torch.Tensor) -> TileFeatures:
        laterals, decoder = self._sam.vision_encoder.neck.convs[::-1], self._sam.mask_decoder
        coarse = _pointwise(stages[2], laterals[2]) + _pointwise(stages[3], laterals[3])
        return TileFeatures(
            coarse=(coarse + self._sam.no_memory_embedding).flatten(0, 1),
            middle=_pointwise(stages[1], laterals[1], decoder.conv_s1).unflatten(1, (4, 4)).flatten(0, 1),
            fine=_pointwise(stages[0], laterals[0], decoder.conv_s0).unflatten(1, (4, 16)).flatten(0, 1),
        )


def _pool(tokens: torch.Tensor) -> torch.Tensor:
    a, b, c, d = tokens.unflatten(1, (-1, 4)).unbind(2)
    return torch.maximum(torch.maximum(a, b), torch.maximum(c, d))


def _attend(queries: torch.Tensor, keys_and_values: torch.Tensor, heads: int) -> torch.Tensor:
    keys, values = keys_and_values.chunk(2, dim=-1)
    return attend_by_heads(queries, keys, values, heads)


def _pointwise(tokens: torch.Tensor, first: Any, second: Any = None) -> torch.Tensor:
    """One or two 1 x 1 convolutions, as a single matrix product."""
    weight, bias = first.weight.flatten(1), first.bias
    if second is not None:
        weight, bias = (
            second.weight.flatten(1) @ weight,
            F.linear(bias, second.weight.flatten(1), second.bias),
        )
    return F.linear(tokens, weight, bias)
