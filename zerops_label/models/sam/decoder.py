"""The prompt encoder and mask decoder of both SAMs. The arithmetic is the stock one, in another order.

Letters: B views, P prompts a view, T cells of which N are drawn, Q tokens of a prompt.
"""

from dataclasses import dataclass, replace
from typing import Any

import torch
import torch.nn.functional as F

from zerops_label.models.hardware import in_pieces
from zerops_label.models.sam.cells import CellFeatures, Cells
from zerops_label.models.sam.image import Projection, PromptedImage, SharedImage, Spread, split_heads

# Mask 0 is for unambiguous prompts. The other three leave the choice of scale to the caller.
_MASKS = (1, 2, 3)


@dataclass(frozen=True)
class _Reading:
    keys: Projection
    values: Projection
    padding: torch.Tensor | None  # [B, 1, 1, 1, T], to add to the scores


@dataclass(frozen=True)
class _Writing:
    queries: Projection
    spread: Spread


@dataclass(frozen=True)
class PreparedViews:
    """All of the decoder's work that no prompt changes."""

    layers: list[tuple[_Reading, _Writing]]
    last_reading: _Reading
    doubled: SharedImage  # the drawn cells through the first upscaling
    fine: torch.Tensor  # [B, 1, N * 4 or 1, 128], added in the second


class Decoder:
    def __init__(self, sam: Any) -> None:
        self._prompts = sam.prompt_encoder
        self._decoder = decoder = sam.mask_decoder
        self._frequencies = sam.shared_image_embedding.positional_embedding
        # A softmax ignores the keys' bias, and SAM 1's is so large that in bfloat16 it would drown the keys.
        for name, parameter in decoder.named_parameters():
            if name.endswith("k_proj.bias"):
                parameter.zero_()
        # Row 1 marks a click inside the mask. SAM 1 keeps each row as a table of its own.
        self._inside = torch.cat(list(self._prompts.point_embed.parameters()))[1]
        presence = [decoder.obj_score_token] if hasattr(decoder, "obj_score_token") else []
        outputs = [*presence, decoder.iou_token, decoder.mask_tokens]
        self._output_tokens = torch.cat([token.weight for token in outputs])
        answers = [len(presence), *(len(presence) + 1 + mask for mask in _MASKS)]
        self._answers = torch.tensor(answers, device=self._inside.device)
        # A 2 x 2 transposed convolution of stride 2 is one linear map to four children in Z-order.
        self._first_upscale = decoder.upscale_conv1.weight.permute(2, 3, 1, 0).flatten(0, 2)
        self._second_upscale = decoder.upscale_conv2.weight.permute(2, 3, 1, 0).flatten(0, 2)

    def prepare(self, features: CellFeatures, cells: Cells) -> PreparedViews:
        decoder, coarse = self._decoder, features.coarse
        places = self._encode_place(cells.centres())
        padding = None
        if cells.padding is not None:
            padding = torch.where(cells.padding, -torch.inf, 0).to(coarse.dtype)[:, None, None, None]

        def reading(attention: Any, image: SharedImage) -> _Reading:
            heads = attention.num_attention_heads
            keys = Projection.of(image, attention.k_proj, heads, places).levelled()
            return _Reading(keys, Projection.of(image, attention.v_proj, heads), padding)

        image = SharedImage(coarse, (), self._prompts.no_mask_embed.weight[0])
        layers = []
        for layer in decoder.transformer.layers:
            attention, norm = layer.cross_attn_image_to_token, layer.layer_norm4
            queries = Projection.of(image, attention.q_proj, attention.num_attention_heads, places)
            written = image.written(_output_layer(attention), attention.num_attention_heads)
            writing = _Writing(queries, Spread.of(written, norm.eps))
            layers.append((reading(layer.cross_attn_token_to_image, image), writing))
            image = written.normed(norm)

        middle, fine = (
            (bias.repeat(1, 1, 4) if extra is None else (extra + bias).view(len(extra), -1, 4 * len(bias)))
            for extra, bias in [
                (features.middle, decoder.upscale_conv1.bias),
                (features.fine, decoder.upscale_conv2.bias),
            ]
        )
        doubled = replace(image, cells=image.cells[:, : cells.drawn]).project(self._first_upscale, middle)
        last_reading = reading(decoder.transformer.final_attn_token_to_image, image)
        return PreparedViews(layers, last_reading, doubled, fine[:, None])

    def decode(self, views: PreparedViews, clicks: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """For clicks [B, P, K, 2] in 0..1: logits [B, N * 16, P, 3] and predicted IoU [B, P, 3], float32."""
        batch, count = clicks.shape[:2]
        prompts = torch.cat(
            [
                self._output_tokens.expand(batch, count, -1, -1),
                self._encode_place(clicks) + self._inside,
                self._prompts.not_a_point_embed.weight.expand(batch, count, -1, -1),
            ],
            dim=2,
        )
        _, heads, _, cells = views.last_reading.keys.cells.shape
        drawn = views.doubled.cells.shape[1]
        logits = torch.empty(batch, count, len(_MASKS), drawn * 16, device=clicks.device, dtype=prompts.dtype)
        quality = torch.empty(batch, count, len(_MASKS), device=clicks.device)
        hypernetworks = [self._decoder.output_hypernetworks_mlps[mask] for mask in _MASKS]
        for some in in_pieces(count, batch * heads * prompts.shape[2] * cells, clicks.device):
            image = PromptedImage()
            iou_token, *mask_tokens = self._transform(views, prompts[:, some], image).unbind(2)
            quality[:, some] = self._decoder.iou_prediction_head(iou_token)[..., _MASKS[0] :]
            kernels = torch.stack([net(x) for net, x in zip(hypernetworks, mask_tokens, strict=True)], dim=2)
            for few in in_pieces(kernels.shape[1], batch * drawn * 4 * views.fine.shape[-1], clicks.device):
                upscaled = self._upscale(image.cells(views.doubled, few), views.fine)
                logits[:, some][:, few] = kernels[:, few] @ upscaled.mT
        return logits.flatten(1, 2).mT.contiguous().float().unflatten(2, (count, len(_MASKS))), quality

    def _transform(self, views: PreparedViews, prompt: torch.Tensor, image: PromptedImage) -> torch.Tensor:
        """The two-way transformer. It writes to `image`, and gives the IoU's and the masks' tokens."""
        transformer, tokens = self._decoder.transformer, prompt
        for layer, (reading, writing) in zip(transformer.layers, views.layers, strict=True):
            if layer.skip_first_layer_pe:
                tokens = layer.self_attn(tokens, tokens, tokens)[0]
            else:
                tokens = tokens + layer.self_attn(tokens + prompt, tokens + prompt, tokens)[0]
            tokens = layer.layer_norm1(tokens)
            read = _read(layer.cross_attn_token_to_image, tokens + prompt, image, reading)
            tokens = layer.layer_norm2(tokens + read)
            tokens = layer.layer_norm3(tokens + layer.mlp(tokens))
            _write(layer.cross_attn_image_to_token, tokens + prompt, tokens, image, writing)
        tokens, prompt = tokens[:, :, self._answers], prompt[:, :, self._answers]
        read = _read(transformer.final_attn_token_to_image, tokens + prompt, image, views.last_reading)
        return transformer.layer_norm_final_attn(tokens + read)

    def _upscale(self, doubled: torch.Tensor, fine: torch.Tensor) -> torch.Tensor:
        """[B, P, N, 4 * 64] -> [B, P, N * 16, 32]."""
        norm, batch = self._decoder.upscale_layer_norm, doubled.shape[:2]
        doubled = doubled.view(*batch, -1, *norm.normalized_shape)
        doubled = F.gelu(F.layer_norm(doubled, norm.normalized_shape, norm.weight, norm.bias, norm.eps))
        return F.gelu(F.linear(doubled, self._second_upscale).add_(fine)).view(
            *batch, -1, fine.shape[-1] // 4
        )

    def _encode_place(self, xy: torch.Tensor) -> torch.Tensor:
        angles = 2 * torch.pi * (2 * xy - 1) @ self._frequencies
        return torch.cat([angles.sin(), angles.cos()], dim=-1).to(self._inside.dtype)


def _read(attention: Any, tokens: torch.Tensor, image: PromptedImage, reading: _Reading) -> torch.Tensor:
    """Tokens [B, P, Q, C] attend to the image."""
    queries = split_heads(attention.q_proj(tokens) * attention.scaling, attention.num_attention_heads)
    scores = image.scores(queries, reading.keys)
    if reading.padding is not None:
        scores += reading.padding
    mixed = image.mix(scores.softmax(dim=4), reading.values)
    return _output_layer(attention)(mixed.transpose(2, 3).flatten(3))


def _write(
    attention: Any, placed: torch.Tensor, tokens: torch.Tensor, image: PromptedImage, writing: _Writing
) -> None:
    """The image attends to the tokens [B, P, Q, C]."""
    heads = attention.num_attention_heads
    keys = split_heads(attention.k_proj(placed) * attention.scaling, heads)
    weights = image.scores(keys, writing.queries).softmax(dim=3)
    image.write(weights, split_heads(attention.v_proj(tokens), heads), writing.spread)


def _output_layer(attention: Any) -> Any:
    return attention.o_proj if hasattr(attention, "o_proj") else attention.out_proj
