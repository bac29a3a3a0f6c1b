"""Attention both ways between a picture and a caption."""

import torch
from torch import nn

_HEADS, _WIDTH = 8, 2048


class Fusion(nn.Module):
    """As published, every place is projected to 2048 channels twice, and back once.

    A caption has far fewer tokens than a picture has places, so here those three matrices are multiplied
    into the caption's side: the same sums, at T / 256 of the cost for T tokens.
    """

    def __init__(self, channels: int, text_width: int) -> None:
        super().__init__()
        self.layer_norm_v, self.layer_norm_l = nn.LayerNorm(channels), nn.LayerNorm(text_width)
        self.v_proj, self.l_proj = nn.Linear(channels, _WIDTH), nn.Linear(text_width, _WIDTH)
        self.values_v_proj, self.values_l_proj = nn.Linear(channels, _WIDTH), nn.Linear(text_width, _WIDTH)
        self.out_v_proj, self.out_l_proj = nn.Linear(_WIDTH, channels), nn.Linear(_WIDTH, text_width)
        self.gamma_v, self.gamma_l = nn.Parameter(torch.ones(channels)), nn.Parameter(torch.ones(text_width))

    def forward(
        self, levels: list[torch.Tensor], text: torch.Tensor
    ) -> tuple[list[torch.Tensor], torch.Tensor]:
        """levels: each [B, C, h, w]; text: [B, T, E]. Returns the same shapes.

        In the products: b picture, p place, t token, h head, d a head's channel, c a place's channel.
        """
        places = self.layer_norm_v(torch.cat([level.flatten(2).mT for level in levels], dim=1))
        text = self.layer_norm_l(text)

        keys = _by_head(self.l_proj(text)) * (_WIDTH // _HEADS) ** -0.5
        probes = torch.einsum("bthd,chd->bhtc", keys, _by_head(self.v_proj.weight.T))
        base = torch.einsum("bthd,hd->bht", keys, _by_head(self.v_proj.bias))
        logits = probes.flatten(1, 2) @ places.mT  # [B, heads * T, P]

        # A token's base is the same at every place, so this softmax does without it.
        seen = (logits.softmax(dim=2) @ places).unflatten(1, (_HEADS, -1))
        seen = torch.einsum("bhtc,chd->bthd", seen, _by_head(self.values_v_proj.weight.T)).flatten(2)
        text_change = self.out_l_proj(seen + self.values_v_proj.bias)

        values = _by_head(self.values_l_proj(text))
        told = torch.einsum("bthd,chd->bhtc", values, _by_head(self.out_v_proj.weight)).flatten(1, 2)
        heard = (logits.unflatten(1, (_HEADS, -1)) + base[..., None]).softmax(dim=2).flatten(1, 2)
        places = places.addcmul(self.gamma_v, torch.baddbmm(self.out_v_proj.bias, heard.mT, told))

        pieces = places.split([level.shape[2] * level.shape[3] for level in levels], dim=1)
        levels = [piece.mT.unflatten(2, level.shape[2:]) for piece, level in zip(pieces, levels, strict=True)]
        return levels, text.addcmul(self.gamma_l, text_change)


def _by_head(values: torch.Tensor) -> torch.Tensor:
    return values.unflatten(-1, (_HEADS, -1))
