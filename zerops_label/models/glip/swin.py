"""GLIP's Swin backbone: torchvision's blocks, around an attention that shifts as GLIP's does."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import torch
import torch.nn.functional as F
from torch import nn
from torchvision.models.swin_transformer import PatchMerging, SwinTransformerBlock

from zerops_label.models.attention import attend

_HEAD_WIDTH = 32
_APART = -100.0  # between places that only the cyclic shift has made neighbours


class Swin(nn.Module):
    def __init__(self, width: int, depths: Sequence[int], window: int) -> None:
        super().__init__()
        self.widths = widths = [width << stage for stage in range(len(depths))]
        self.embed, self.embed_norm = nn.Conv2d(3, width, 4, stride=4), nn.LayerNorm(width)
        self.stages = nn.ModuleList(
            nn.Sequential(*(_block(width, window, shift=at % 2 * (window // 2)) for at in range(depth)))
            for width, depth in zip(widths, depths, strict=True)
        )
        self.merges = nn.ModuleList(map(PatchMerging, widths[:-1]))
        self.norms = nn.ModuleList([nn.Identity(), *map(nn.LayerNorm, widths[1:])])

    def forward(self, pixels: torch.Tensor) -> list[torch.Tensor]:
        """[B, 3, H, W] -> each stage's [B, C, h, w], at strides 4 to 32."""
        tokens = self.embed_norm(self.embed(pixels).permute(0, 2, 3, 1))
        maps = []
        for at, (stage, norm) in enumerate(zip(self.stages, self.norms, strict=True)):
            tokens = stage(self.merges[at - 1](tokens) if at else tokens)
            maps.append(norm(tokens).permute(0, 3, 1, 2))
        return maps


def _block(width: int, window: int, shift: int) -> nn.Module:
    def attention(*_: object, **__: object) -> nn.Module:
        return WindowAttention(width, window, shift)

    return SwinTransformerBlock(width, width // _HEAD_WIDTH, [window] * 2, [shift] * 2, attn_layer=attention)


class WindowAttention(nn.Module):
    """torchvision's stops shifting once a map fits one window, and projects its padding too."""

    relative_position_index: torch.Tensor

    def __init__(self, width: int, window: int, shift: int) -> None:
        super().__init__()
        self._window, self._shift, self._heads = window, shift, width // _HEAD_WIDTH
        self.qkv, self.proj = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.relative_position_bias_table = nn.Parameter(torch.zeros((2 * window - 1) ** 2, self._heads))
        self.register_buffer("relative_position_index", torch.zeros(window**2, window**2, dtype=torch.int64))

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        """[B, H, W, C] -> the same."""
        batch, height, width, channels = tokens.shape
        layout = _lay_out(height, width, self._window, self._shift, tokens.device)
        # The padding is zeros, which project to the bias.
        qkv = torch.cat([self.qkv(tokens).flatten(1, 2), self.qkv.bias.expand(batch, 1, -1)], dim=1)
        bias = self.relative_position_bias_table.T[:, self.relative_position_index][None]
        attended = []
        for places, apart in layout.groups:
            windows = qkv.index_select(1, places).view(-1, self._window**2, 3, self._heads, _HEAD_WIDTH)
            queries, keys, values = windows.permute(2, 0, 3, 1, 4)
            mixed = attend(
                queries, keys, values, _HEAD_WIDTH**-0.5, (bias + apart.to(bias.dtype)).contiguous()
            )
            attended.append(mixed.transpose(1, 2).reshape(batch, -1, channels))
        return self.proj(torch.cat(attended, dim=1).index_select(1, layout.slot)).view_as(tokens)


@dataclass(frozen=True)
class _Layout:
    """Windows of N slots, grouped by their mask, so that no mask is ever repeated for each window."""

    groups: list[tuple[torch.Tensor, torch.Tensor]]  # each slot's place, H * W for padding; the mask [N, N]
    slot: torch.Tensor  # [H * W], each place's slot, over all groups


@lru_cache(maxsize=32)
def _lay_out(height: int, width: int, window: int, shift: int, device: torch.device) -> _Layout:
    def in_windows(grid: torch.Tensor) -> torch.Tensor:
        rolled = grid.roll((-shift, -shift), dims=(0, 1))
        return rolled.unfold(0, window, window).unfold(1, window, window).reshape(-1, window**2)

    count = height * width
    place = F.pad(
        torch.arange(count).view(height, width), (0, -width % window, 0, -height % window), value=count
    )
    wraps_down, wraps_across = (torch.arange(side) < shift for side in place.shape)
    kinds, kind = in_windows(2 * wraps_down[:, None] + wraps_across).unique(dim=0, return_inverse=True)
    places = [in_windows(place)[kind == at].flatten() for at in range(len(kinds))]
    masks = _APART * (kinds[:, :, None] != kinds[:, None])
    groups = [(some.to(device), mask.to(device)) for some, mask in zip(places, masks, strict=True)]
    return _Layout(groups, torch.cat(places).argsort()[:count].to(device))
