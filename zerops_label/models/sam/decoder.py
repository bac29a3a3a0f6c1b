"""SAM's mask decoder over foreground cells, with its attention folded.

The stock decoder projects every image token six times for each prompt. A prompt has about eight tokens,
so here the projections are folded into those instead. The arithmetic is the same.

Letters: B views, P prompts a view, T cells, Q tokens of a prompt, H heads, C channels.
"""

from typing import Any

import torch
import torch.nn.functional as F

from zerops_label.models.attention import attend, attend_by_heads

_CELLS_IN_CACHE = 2048  # prompts x cells whose upscaled features stay in a processor's cache


class FoldedDecoder:
    def __init__(self, sam: Any) -> None:
        self._prompts = sam.prompt_encoder
        self._decoder = decoder = sam.mask_decoder
        self._frequencies = sam.shared_image_embedding.positional_embedding
        outputs = [decoder.obj_score_token, decoder.iou_token, decoder.mask_tokens]
        self._output_tokens = torch.cat([token.weight for token in outputs])
        # A 2 x 2 transposed convolution of stride 2 is one linear map to four children in Z-order.
        self._first_upscale = decoder.upscale_conv1.weight.permute(0, 2, 3, 1).flatten(1)
        self._second_upscale = decoder.upscale_conv2.weight.permute(0, 2, 3, 1).flatten(1)

    def decode(
        self,
        coarse: torch.Tensor,
        middle: torch.Tensor,
        fine: torch.Tensor,
        centres: torch.Tensor,
        real: torch.Tensor,
        clicks: torch.Tensor,
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Three masks for each prompt: logits [B, P, 3, T * 16], and predicted IoU [B, P, 3].

        coarse [B, T, 256], middle [B, T, 4, 64] and fine [B, T, 16, 32] are the cells' features. centres
        [B, T, 2] and clicks [B, P, K, 2] are (x, y) in 0..1. real [B, T] is false for padding.
        """
        decoder, transformer = self._decoder, self._decoder.transformer
        places = self._encode_place(centres).to(coarse.dtype)
        padding = torch.where(real, 0, -torch.inf).to(coarse.dtype)[:, None, None]
        click = self._encode_place(clicks).to(coarse.dtype) + self._prompts.point_embed.weight[1]
        prompt = torch.cat(
            [
                self._output_tokens.expand(*click.shape[:2], -1, -1),
                click,
                self._prompts.not_a_point_embed.weight.expand(*click.shape[:2], -1, -1),
            ],
            dim=2,
        )

        # All prompts share one copy of the image until they first write to it.
        image = (coarse + self._prompts.no_mask_embed.weight)[:, None]
        tokens = prompt
        for layer in transformer.layers:
            if layer.skip_first_layer_pe:
                tokens = layer.self_attn(tokens, tokens, tokens)[0]
            else:
                tokens = tokens + layer.self_attn(tokens + prompt, tokens + prompt, tokens)[0]
            tokens = layer.layer_norm1(tokens)
            placed = image + places[:, None]
            read = _read_image(layer.cross_attn_token_to_image, tokens + prompt, placed, image, padding)
            tokens = layer.layer_norm2(tokens + read)
            tokens = layer.layer_norm3(tokens + layer.mlp(tokens))
            written = _write_image(layer.cross_attn_image_to_token, placed, tokens + prompt, tokens)
            image = layer.layer_norm4(written.add_(image))
        placed = image + places[:, None]
        read = _read_image(transformer.final_attn_token_to_image, tokens + prompt, placed, image, padding)
        tokens = transformer.layer_norm_final_attn(tokens + read)

        # Mask 0 is for unambiguous prompts. The other three leave the choice of scale to the caller.
        heads = decoder.output_hypernetworks_mlps
        kernels = torch.stack([heads[mask](tokens[:, :, 2 + mask]) for mask in (1, 2, 3)], dim=2)
        middle, fine = middle + decoder.upscale_conv1.bias, fine + decoder.upscale_conv2.bias
        at_once = image.shape[1] if image.is_cuda else max(1, _CELLS_IN_CACHE // image.shape[2])
        logits = torch.cat(
            [
                some_kernels @ self._upscale(some_images, middle, fine).transpose(2, 3)
                for some_kernels, some_images in zip(
                    kernels.split(at_once, 1), image.split(at_once, 1), strict=True
                )
            ],
            dim=1,
        )
        return logits, decoder.iou_prediction_head(tokens[:, :, 1])[..., 1:].float()

    def _upscale(self, image: torch.Tensor, middle: torch.Tensor, fine: torch.Tensor) -> torch.Tensor:
        """[B, P, T, 256] -> [B, P, T * 16, 32]."""
        norm = self._decoder.upscale_layer_norm
        doubled = (image @ self._first_upscale).unflatten(-1, (4, -1))
        doubled += middle[:, None]
        doubled = F.gelu(F.layer_norm(doubled, norm.normalized_shape, norm.weight, norm.bias, norm.eps))
        quadrupled = (doubled @ self._second_upscale).view(*image.shape[:2], -1, fine.shape[-1])
        quadrupled += fine.flatten(1, 2)[:, None]
        return F.gelu(quadrupled)

    def _encode_place(self, xy: torch.Tensor) -> torch.Tensor:
        angles = 2 * torch.pi * (2 * xy - 1) @ self._frequencies
        return torch.cat([angles.sin(), angles.cos()], dim=-1)


def _fold(per_head: torch.Tensor, weight: torch.Tensor, heads: int) -> torch.Tensor:
    """Each head's slice of [B, P, Q, H * D] through its own rows of [H * D, C]: [B, P, H * Q, C]."""
    folded = torch.einsum(
        "bpqhd,hdc->bphqc", per_head.unflatten(-1, (heads, -1)), weight.unflatten(0, (heads, -1))
    )
    return folded.flatten(2, 3)


def _read_image(
    attention: Any, tokens: torch.Tensor, placed: torch.Tensor, image: torch.Tensor, padding: torch.Tensor
) -> torch.Tensor:
    """Tokens [B, P, Q, C] attend to the image [B, P or 1, T, C]."""
    heads = attention.num_attention_heads
    queries = attention.q_proj(tokens)
    if image.shape[1] == 1:
        keys, values = attention.k_proj(placed[:, 0]), attention.v_proj(image[:, 0])
        return attention.o_proj(
            attend_by_heads(queries.flatten(1, 2), keys, values, heads, padding).view_as(queries)
        )
    # The keys' bias shifts every score of a row alike, so the softmax ignores it.
    folded = _fold(queries, attention.k_proj.weight, heads)
    mixed = attend(folded, placed, image, attention.scaling, padding)
    values = attention.v_proj.weight.unflatten(0, (heads, -1))
    mixed = torch.einsum("bphqc,hdc->bpqhd", mixed.unflatten(2, (heads, -1)), values).flatten(3)
    return attention.o_proj(mixed + attention.v_proj.bias)


def _write_image(
    attention: Any, placed: torch.Tensor, placed_tokens: torch.Tensor, tokens: torch.Tensor
) -> torch.Tensor:
    """The image [B, P or 1, T, C] attends to the tokens [B, P, Q, C]: [B, P, T, C]."""
    heads = attention.num_attention_heads
    keys = attention.k_proj(placed_tokens) * attention.scaling
    folded = _fold(keys, attention.q_proj.weight, heads)
    if placed.shape[1] == 1:
        scores = (folded.flatten(1, 2) @ placed[:, 0].transpose(1, 2)).unflatten(1, folded.shape[1:3])
    else:
        scores = folded @ placed.transpose(2, 3)
    scores += _fold(keys, attention.q_proj.bias[:, None], heads)
    # Cells run along the last axis, so the softmax over eight tokens vectorises well.
    weights = scores.unflatten(2, (heads, -1)).softmax(dim=3).flatten(2, 3)
    # Each head's weights sum to one, which lets the output bias ride along in the values.
    values = _fold(attention.v_proj(tokens), attention.o_proj.weight.T, heads) + attention.o_proj.bias / heads
    return weights.transpose(2, 3) @ values
