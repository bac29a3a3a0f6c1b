"""The Hiera image encoder, computed only on the tiles that show something.

A tile is 32 x 32 pixels: 8 x 8 tokens in the first stage and one in the last. Its tokens are kept in
Z-order, so that every 2 x 2 block is four neighbouring rows. The early blocks attend inside a tile, so
skipping empty tiles changes nothing. In the later blocks an empty tile lends the keys and values that
it has in an empty picture, which is the one approximation. The exact encoder does without it: as soon as
an empty tile shares a window with a live one, it joins in, from where it stands in the empty picture.
"""

from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F

from zerops_label.models.attention import attend_by_heads
from zerops_label.models.imagenet import MEAN, STD
from zerops_label.models.sam.cells import CELL, CellFeatures, Cells, round_up, z_order

TILE = 32
_OVERLAP = 3  # pixels above and to the left of a tile that its first convolution sees
_TRAINED_SIZE, _COARSE_TABLE = 1024, 7
_TILE_STEP = 8  # as for cells, few sizes of product mean few kernels to compile


@dataclass(frozen=True)
class _Windows:
    """Where the live tiles sit among the attention windows of a batch."""

    count: int  # windows in one view
    key_slot: torch.Tensor  # [T] among all the tiles of all windows
    query_slot: torch.Tensor  # [T] among the live tiles, padded to `most_live` a window
    tiles: int  # in a window
    most_live: int


class TileEncoder:
    def __init__(self, sam: Any, size: int, exact: bool) -> None:
        self._sam, self._exact = sam, exact
        self._backbone = sam.vision_encoder.backbone
        self._side = side = size // TILE
        weight = self._backbone.pos_embed
        self._mean, self._std = torch.tensor([MEAN, STD], device=weight.device)[..., None, None]
        # Base-plus has the one fine table of positions, and loses most parts if that is shrunk to fit.
        cropped = not exact and weight.shape[-1] > _COARSE_TABLE
        extent = max(size, _TRAINED_SIZE) if cropped else size
        positions = self._backbone._get_pos_embed((extent // 4, extent // 4))[:, : size // 4, : size // 4]
        self._positions = z_order(positions.reshape(side, 8, side, 8, -1).transpose(1, 2).flatten(0, 1))
        self._blank_keys: dict[int, torch.Tensor] = {}
        self._blank_tokens: dict[int, torch.Tensor] = {}
        blank = torch.ones(1, 3, size, size, device=weight.device)
        everywhere = torch.ones(1, side, side, dtype=torch.bool, device=weight.device)
        # After the first global block, the exact encoder has no empty tiles left.
        depth = min(self._backbone.config.global_attention_blocks) + 1 if exact else None
        self._stages(self._embed(blank, everywhere), everywhere, depth)

    def encode(self, images: torch.Tensor, cells: Cells) -> CellFeatures:
        live = F.max_pool2d(cells.near.float(), TILE // CELL) > 0
        if self._exact:
            marked = F.pad((images != 1).any(dim=1).float(), (_OVERLAP, 0, _OVERLAP, 0))
            live |= F.max_pool2d(marked, TILE + _OVERLAP, TILE) > 0
        live = _with_spare_tiles(live)
        fine, middle, coarse, coarsest = self._stages(self._embed(images, live), live)

        laterals, decoder = self._sam.vision_encoder.neck.convs[::-1], self._sam.mask_decoder
        joined = _pointwise(coarse, laterals[2]) + _pointwise(coarsest, laterals[3])
        drawn = _rows_of(cells, live)[:, : cells.drawn]
        read = _rows_of(cells, torch.ones_like(live)) if self._exact else drawn
        return CellFeatures(
            (joined + self._sam.no_memory_embedding).flatten(0, 1)[read],
            _pointwise(middle.reshape(-1, 4, middle.shape[2])[drawn], laterals[1], decoder.conv_s1),
            _pointwise(fine.reshape(-1, 16, fine.shape[2])[drawn], laterals[0], decoder.conv_s0),
        )

    def _embed(self, images: torch.Tensor, live: torch.Tensor) -> torch.Tensor:
        """The tokens [T, 64, C] of the tiles in live [B, side, side], in its order."""
        view, row, column = live.nonzero(as_tuple=True)
        convolution = self._backbone.patch_embed.projection
        pixels = F.pad(
            ((images - self._mean) / self._std).to(convolution.weight.dtype), (_OVERLAP, 0, _OVERLAP, 0)
        )
        tiles = pixels.unfold(2, TILE + _OVERLAP, TILE).unfold(3, TILE + _OVERLAP, TILE)[view, :, row, column]
        # The 7 x 7 convolution as a product, which needs no plan for each new count of tiles.
        patches = tiles.unfold(2, 7, 4).unfold(3, 7, 4).movedim(1, 3).flatten(3)
        tokens = F.linear(patches, convolution.weight.flatten(1), convolution.bias)
        return z_order(tokens) + self._positions[row * self._side + column]

    def _stages(
        self, tokens: torch.Tensor, live: torch.Tensor, depth: int | None = None
    ) -> list[torch.Tensor]:
        """The live tiles' tokens at the end of each stage."""
        layouts: dict[int, _Windows] = {}
        stages = []
        reach = 1
        for number, block in enumerate(self._backbone.blocks[:depth]):
            tile_side = int(tokens.shape[1] ** 0.5)
            span = block.window_size // tile_side if block.window_size else self._side
            if self._exact and reach < (wanted := min(span, self._side)):
                tokens, live = self._widen(number, tokens, live, wanted)
                reach, layouts = wanted, {}
            if span > 1 and span not in layouts:
                layouts[span] = self._lay_out(live, span)
            tokens = self._block(number, tokens, layouts.get(span), len(live))
            if number in self._backbone.stage_ends:
                stages.append(tokens)
        return stages

    def _widen(
        self, number: int, tokens: torch.Tensor, live: torch.Tensor, span: int
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Makes every window that has a live tile wholly live."""
        windows = F.max_pool2d(live.float(), span, ceil_mode=True) > 0
        window = torch.arange(self._side, device=live.device) // span
        wider = windows[:, window[:, None], window]
        # The first picture is the blank one.
        widened = self._blank_tokens.setdefault(number, tokens)[wider.flatten(1).nonzero()[:, 1]]
        widened[live[wider]] = tokens
        return widened, wider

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
            # Windows past the picture's edge hold zeros, which project to the bias.
            bias = self._backbone.blocks[number].attn.qkv.bias[-keys.shape[-1] :]
            all_keys = bias.repeat(views * windows.count * windows.tiles, keys.shape[1], 1)
            if not self._exact:
                self._blank_keys[number] = all_keys  # the first picture is the blank one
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


def _with_spare_tiles(tiles: torch.Tensor) -> torch.Tensor:
    """[B, n, n] bool, with empty tiles added until each view's count is a positive multiple of the step."""
    flat = tiles.flatten(1)
    count = flat.sum(dim=1, keepdim=True)
    spare = torch.where(count > 0, -count % _TILE_STEP, _TILE_STEP)
    return (flat | ((~flat).cumsum(dim=1) <= spare)).view_as(tiles)


def _rows_of(cells: Cells, live: torch.Tensor) -> torch.Tensor:
    """[B, T]: where each cell comes among the live tiles' cells. One of an empty tile gets some other's."""
    row, column = cells.row_and_column
    tile = (live.flatten().cumsum(0) - 1).clamp(min=0).view(len(live), -1)
    return tile.gather(1, row // 2 * live.shape[2] + column // 2) * 4 + row % 2 * 2 + column % 2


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
