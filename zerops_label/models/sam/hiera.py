"""The Hiera image encoder, computed only on the tiles that show something.

A tile is 32 x 32 pixels: 8 x 8 tokens in the first stage and one in the last. Its tokens are kept in
Z-order, so that every 2 x 2 block is four neighbouring rows. The early blocks attend inside a tile, so
skipping empty tiles changes nothing. In the later blocks an empty tile lends the keys and values that
it has in an empty picture, which is the one approximation. The exact encoder does without it: as soon as
an empty tile shares a window with a live one, it joins in, from where it stands in the empty picture.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F

from zerops_label.models.attention import attend_by_heads
from zerops_label.models.imagenet import normalised
from zerops_label.models.int8 import sample_picture
from zerops_label.models.layers import Layer, Linear, Weights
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


@dataclass(frozen=True)
class _Block:
    window: int  # tokens a side; 0 for the whole picture
    heads: int
    width: int
    pools: bool  # the first of a stage, which takes each 2 x 2 tokens to one of twice the width
    ends_stage: bool
    inputs: Layer  # to queries, keys and values, and where it pools, to the wider token
    outside: torch.Tensor  # the keys and values of a place past the picture's edge, which holds zeros
    output: Layer
    mlp: Layer


def _read_blocks(backbone: Weights, config: dict[str, Any]) -> Iterator[_Block]:
    eps, depths = config["layer_norm_eps"], config["blocks_per_stage"]
    places = [(stage, place) for stage, depth in enumerate(depths) for place in range(depth)]
    for number, (stage, place) in enumerate(places):
        block, pools = backbone / "blocks" / number, stage > 0 and place == 0
        if stage - pools == 0:  # so narrow that integers gain no time, and cost the most accuracy
            block = block.unrounded()
        bias, is_global = block["attn.qkv.bias"], number in config["global_attention_blocks"]
        yield _Block(
            window=0 if is_global else config["window_size_per_stage"][stage - pools],
            heads=config["num_attention_heads_per_stage"][stage],
            width=len(bias) // 3,
            pools=pools,
            ends_stage=place == depths[stage] - 1,
            inputs=block.quick("attn.qkv", *["proj"] * pools, after=block.norm("layer_norm1", eps)),
            outside=bias[len(bias) // 3 :],
            output=block.quick("attn.proj"),
            mlp=block.mlp("mlp.proj_in", "mlp.proj_out", after=block.norm("layer_norm2", eps)),
        )


class TileEncoder:
    def __init__(self, sam: Weights, size: int, exact: bool) -> None:
        backbone = sam / "vision_encoder.backbone"
        self._exact, self._side = exact, size // TILE
        self._patches = backbone.linear("patch_embed.projection")
        self._positions = _positions(backbone, size, exact)
        config = sam.files.config["vision_config"]["backbone_config"]
        self._blocks = list(_read_blocks(backbone, config))
        coarsest, coarse, middle, fine = (sam.linear(f"vision_encoder.neck.convs.{n}") for n in range(4))
        self._laterals = (
            fine.then(sam.linear("mask_decoder.conv_s0")),
            middle.then(sam.linear("mask_decoder.conv_s1")),
            Linear(coarse.weight, coarse.bias + sam["no_memory_embedding"].flatten()),
            coarsest,
        )
        self._blank_keys: dict[int, torch.Tensor] = {}
        self._blank_tokens: dict[int, torch.Tensor] = {}
        if sam.hardware.int8:
            self._run_whole(sample_picture(size))
            self._blank_keys.clear()
        # After the first global block, the exact encoder has no empty tiles left.
        depth = min(config["global_attention_blocks"]) + 1 if exact else None
        self._run_whole(torch.ones(1, 3, size, size, device=sam.hardware.device), depth)

    def encode(self, images: torch.Tensor, cells: Cells) -> CellFeatures:
        live = F.max_pool2d(cells.near.float(), TILE // CELL) > 0
        if self._exact:
            marked = F.pad((images != 1).any(dim=1).float(), (_OVERLAP, 0, _OVERLAP, 0))
            live |= F.max_pool2d(marked, TILE + _OVERLAP, TILE) > 0
        live = _with_spare_tiles(live)
        fine, middle, coarse, coarsest = self._stages(self._embed(images, live), live)

        laterals = self._laterals
        drawn = _rows_of(cells, live)[:, : cells.drawn]
        read = _rows_of(cells, torch.ones_like(live)) if self._exact else drawn
        return CellFeatures(
            (laterals[2](coarse) + laterals[3](coarsest)).flatten(0, 1)[read],
            laterals[1](middle.view(-1, 4, middle.shape[2]))[drawn],
            laterals[0](fine.view(-1, 16, fine.shape[2]))[drawn],
        )

    def _run_whole(self, image: torch.Tensor, depth: int | None = None) -> None:
        everywhere = torch.ones(1, self._side, self._side, dtype=torch.bool, device=image.device)
        self._stages(self._embed(image, everywhere), everywhere, depth)

    def _embed(self, images: torch.Tensor, live: torch.Tensor) -> torch.Tensor:
        """The tokens [T, 64, C] of the tiles in live [B, side, side], in its order."""
        view, row, column = live.nonzero(as_tuple=True)
        pixels = F.pad(normalised(images).to(self._positions.dtype), (_OVERLAP, 0, _OVERLAP, 0))
        tiles = pixels.unfold(2, TILE + _OVERLAP, TILE).unfold(3, TILE + _OVERLAP, TILE)[view, :, row, column]
        # The 7 x 7 convolution as a product, which needs no plan for each new count of tiles.
        patches = tiles.unfold(2, 7, 4).unfold(3, 7, 4).movedim(1, 3).flatten(3)
        return z_order(self._patches(patches)).add_(self._positions[row * self._side + column])

    def _stages(
        self, tokens: torch.Tensor, live: torch.Tensor, depth: int | None = None
    ) -> list[torch.Tensor]:
        """The live tiles' tokens at the end of each stage."""
        layouts: dict[int, _Windows] = {}
        stages = []
        reach = 1
        for number, block in enumerate(self._blocks[:depth]):
            tile_side = int(tokens.shape[1] ** 0.5)
            span = block.window // tile_side if block.window else self._side
            if self._exact and reach < (wanted := min(span, self._side)):
                tokens, live = self._widen(number, tokens, live, wanted)
                reach, layouts = wanted, {}
            if span > 1 and span not in layouts:
                layouts[span] = self._lay_out(live, span)
            tokens = self._block(number, tokens, layouts.get(span), len(live))
            if block.ends_stage:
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
        block = self._blocks[number]
        queries, keys, wider = block.inputs(tokens).tensor_split([block.width, 3 * block.width], dim=-1)
        if block.pools:
            tokens, queries = _pool(wider), _pool(queries)
        if windows is None:
            mixed = _attend(queries, keys, block.heads)
        else:
            padded = queries.new_zeros(views * windows.count * windows.most_live, *queries.shape[1:])
            padded[windows.query_slot] = queries
            all_keys = self._with_blank_keys(number, keys, windows, views)
            by_window = (views * windows.count, -1)
            mixed = _attend(
                padded.view(*by_window, block.width), all_keys.view(*by_window, keys.shape[-1]), block.heads
            )
            mixed = mixed.reshape(padded.shape)[windows.query_slot]
        tokens = block.output(mixed).add_(tokens)
        return block.mlp(tokens).add_(tokens)

    def _with_blank_keys(
        self, number: int, keys: torch.Tensor, windows: _Windows, views: int
    ) -> torch.Tensor:
        if number in self._blank_keys:
            all_keys = self._blank_keys[number].repeat(views, 1, 1)
        else:
            all_keys = self._blocks[number].outside.repeat(
                views * windows.count * windows.tiles, keys.shape[1], 1
            )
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


def _positions(backbone: Weights, size: int, exact: bool) -> torch.Tensor:
    """[tiles, 64, C], in Z-order."""
    table, side = backbone["pos_embed"], size // TILE
    # Base-plus has the one fine table of positions, and loses most parts if that is shrunk to fit.
    extent = max(size, _TRAINED_SIZE) if not exact and table.shape[-1] > _COARSE_TABLE else size
    grid = F.interpolate(table, extent // 4, mode="bicubic")[0, :, : size // 4, : size // 4].movedim(0, 2)
    tiles = grid.reshape(side, 8, side, 8, -1).transpose(1, 2).flatten(0, 1)
    return z_order(tiles + backbone["pos_embed_window"].movedim(1, 3))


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
