"""SAM 1's image encoder, at any size, without the stock one's gigabyte of attention bias."""

import torch
import torch.nn.functional as F

from zerops_label.models.attention import attend, attention_pieces
from zerops_label.models.imagenet import normalised
from zerops_label.models.layers import Chain, Weights
from zerops_label.models.sam.cells import CELL, CellFeatures, Cells, round_up

_EPS = 1e-6


class VitEncoder:
    def __init__(self, sam: Weights, size: int) -> None:
        vit, side = sam / "vision_encoder", size // CELL
        self._embed, trained = vit.linear("patch_embed.projection"), vit["pos_embed"]
        positions = F.interpolate(trained.movedim(3, 1).float(), (side, side), mode="bicubic")
        self._positions = positions.movedim(1, 3).to(trained.dtype)
        self.blocks = [_Block(layer, trained.shape[1], side) for layer in vit.numbered("layers")]
        self._neck = [(vit[f"neck.conv{n}.weight"], vit.norm(f"neck.layer_norm{n}", _EPS)) for n in (1, 2)]

    def encode(self, images: torch.Tensor, cells: Cells) -> CellFeatures:
        patches = F.pixel_unshuffle(normalised(images), CELL).movedim(1, 3).to(self._positions.dtype)
        tokens = Chain(*self.blocks)(self._embed(patches) + self._positions)
        for kernel, norm in self._neck:
            tokens = norm(F.conv2d(tokens.movedim(3, 1), kernel, padding="same").movedim(1, 3))
        return CellFeatures(tokens.flatten(1, 2).take_along_dim(cells.index[..., None], dim=1))


class _Block:
    def __init__(self, layer: Weights, trained_side: int, side: int) -> None:
        """Its tables of offsets tell how far it attends, and with how many heads."""
        tables = [layer[f"attn.rel_pos_{axis}"] for axis in "hw"]
        reach = (len(tables[0]) + 1) // 2
        self.window = side if reach == trained_side else reach
        self._offsets = [_offsets(table, self.window) for table in tables]
        self._norm, self._qkv = layer.norm("layer_norm1", _EPS), layer.linear("attn.qkv")
        self._output = layer.linear("attn.proj")
        self._mlp = layer.mlp("mlp.lin1", "mlp.lin2", after=layer.norm("layer_norm2", _EPS))
        self.heads = len(self._output.weight) // tables[0].shape[1]

    def __call__(self, tokens: torch.Tensor) -> torch.Tensor:
        """[B, n, n, C] -> the same."""
        side, window = tokens.shape[1], self.window
        whole = round_up(side, window)
        padded = F.pad(self._norm(tokens), (0, 0, 0, whole - side, 0, whole - side))
        windows = padded.unflatten(2, (-1, window)).unflatten(1, (-1, window)).transpose(2, 3)
        mixed = self._attend(windows.flatten(0, 2)).view(windows.shape).transpose(2, 3).reshape(padded.shape)
        tokens = self._output(mixed[:, :side, :side]).add_(tokens)
        return self._mlp(tokens).add_(tokens)

    def _attend(self, windows: torch.Tensor) -> torch.Tensor:
        """[W, side, side, C] -> the same."""
        count, side = windows.shape[:2]
        projected = self._qkv(windows).view(count, side * side, 3, self.heads, -1)
        queries, keys, values = projected.permute(2, 0, 3, 1, 4).contiguous().flatten(1, 2)[:, :, None]
        grid, scale = queries.unflatten(2, (side, side)), queries.shape[-1] ** -0.5
        by_row = torch.einsum("noyxd,ykd->noyxk", grid, self._offsets[0]).flatten(2, 3)[..., None]
        by_column = torch.einsum("noyxd,xkd->noyxk", grid, self._offsets[1]).flatten(2, 3)[..., None, :]
        mixed = torch.empty_like(queries)
        for piece in attention_pieces(queries, keys):
            bias = (by_row[piece] + by_column[piece]).flatten(3)
            mixed[piece] = attend(queries[piece], keys[piece[0]], values[piece[0]], scale, bias)
        return mixed.view(count, -1, side, side, mixed.shape[-1]).movedim(1, 3).flatten(3)


def _offsets(table: torch.Tensor, side: int) -> torch.Tensor:
    """[side, side, D]: the embedding of each row's offset from each other, or each column's."""
    stretched = F.interpolate(table.float().T[None], 2 * side - 1, mode="linear")[0].T
    steps = torch.arange(side, device=table.device)
    return stretched[steps[:, None] - steps + side - 1].to(table.dtype)
