"""GLIP's layers, from pixels and tokens to each place's box and its match with each token."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import nn
from torchvision.ops.feature_pyramid_network import FeaturePyramidNetwork, LastLevelP6P7
from transformers import BertConfig, BertModel
from transformers.models.bert.modeling_bert import BertLayer

from zerops_label.models.glip.dyconv import DyConv
from zerops_label.models.glip.fusion import Fusion
from zerops_label.models.glip.swin import Swin

STRIDES = (8, 16, 32, 64, 128)
_CHANNELS = 256


@dataclass(frozen=True)
class Size:
    width: int  # of Swin's first stage
    depths: tuple[int, ...]
    window: int
    head_layers: int


TINY = Size(96, (2, 2, 6, 2), window=7, head_layers=6)
LARGE = Size(192, (2, 2, 18, 2), window=12, head_layers=8)


@dataclass(frozen=True)
class Predictions:
    """Of one level, in float32."""

    deltas: torch.Tensor  # [B, h, w, 4], from each place's anchor to its box
    centredness: torch.Tensor  # [B, h, w] logits
    tokens: torch.Tensor  # [B, h, w, T] logits


class GlipNetwork(nn.Module):
    def __init__(self, size: Size) -> None:
        super().__init__()
        # The defaults are BERT-base. A caption is too short to gain from a fused attention.
        bert = BertConfig.from_dict({}, attn_implementation="eager")
        self.swin = Swin(size.width, size.depths, size.window)
        self.fpn = FeaturePyramidNetwork(self.swin.widths[1:], _CHANNELS, LastLevelP6P7(_CHANNELS, _CHANNELS))
        self.bert = BertModel(bert, add_pooling_layer=False)
        layers = range(size.head_layers)
        self.fusions = nn.ModuleList(Fusion(_CHANNELS, bert.hidden_size) for _ in layers)
        self.text_layers = nn.ModuleList(BertLayer(bert) for _ in layers)
        self.dyconvs = nn.ModuleList(DyConv(_CHANNELS) for _ in layers)
        self.outputs = _Outputs(bert.hidden_size)

    def read(self, tokens: torch.Tensor) -> torch.Tensor:
        """[T] int64 -> [T, E]."""
        position = torch.arange(len(tokens), device=tokens.device)[None]
        encoded = self.bert(tokens[None], position_ids=position, token_type_ids=torch.zeros_like(position))
        return encoded.last_hidden_state[0]

    def look(self, pixels: torch.Tensor) -> list[torch.Tensor]:
        """[B, 3, H, W], normalised and padded -> [B, C, h, w] at each of `STRIDES`."""
        stages = self.swin(pixels.contiguous(memory_format=torch.channels_last))[1:]
        return list(self.fpn({str(at): stage for at, stage in enumerate(stages)}).values())

    def ground(self, levels: list[torch.Tensor], text: torch.Tensor) -> list[Predictions]:
        """Takes what `look` and `read` give."""
        text = text.expand(len(levels[0]), -1, -1)
        for fusion, text_layer, dyconv in zip(self.fusions, self.text_layers, self.dyconvs, strict=True):
            levels, text = fusion(levels, text)
            levels, text = dyconv(levels), text_layer(text)
        return self.outputs(levels, text)


class _Outputs(nn.Module):
    """Always in float32: bfloat16 cannot place a box to within a pixel."""

    def __init__(self, text_width: int) -> None:
        super().__init__()
        self.bbox_pred, self.centerness = nn.Conv2d(_CHANNELS, 4, 1), nn.Conv2d(_CHANNELS, 1, 1)
        self.scales = nn.ParameterList(torch.ones(1) for _ in STRIDES)
        self.dot_product_projection_text = nn.Linear(text_width, _CHANNELS)
        self.log_scale, self.bias0 = nn.Parameter(torch.zeros(1)), nn.Parameter(torch.zeros(1))
        self.bias_lang = nn.Parameter(torch.zeros(text_width))

    def forward(self, levels: list[torch.Tensor], text: torch.Tensor) -> list[Predictions]:
        text = F.normalize(text.float(), dim=-1)
        probes = self.dot_product_projection_text(text / 2) / self.log_scale.exp()
        bias = (text @ self.bias_lang + self.bias0)[:, None, None]
        return [
            Predictions(
                (self.bbox_pred(level) * scale).permute(0, 2, 3, 1),
                self.centerness(level)[:, 0],
                torch.einsum("bchw,btc->bhwt", level, probes) + bias,
            )
            for level, scale in zip((level.float() for level in levels), self.scales, strict=True)
        ]
