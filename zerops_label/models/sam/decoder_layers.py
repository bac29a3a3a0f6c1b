"""The layers of the mask decoder, which the two SAMs name a little differently."""

from dataclasses import dataclass

import torch

from zerops_label.models.attention import attend_by_heads
from zerops_label.models.layers import Chain, Layer, Linear, Norm, Weights

# Mask 0 is for unambiguous prompts. The other three leave the choice of scale to the caller.
MASKS = (1, 2, 3)
_HEADS = 8
_TORCH_EPS, _SAM_EPS = 1e-5, 1e-6


@dataclass(frozen=True)
class Attention:
    queries: Linear
    keys: Linear
    values: Linear
    output: Linear
    heads: int

    @property
    def scale(self) -> float:
        return float((len(self.keys.weight) // self.heads) ** -0.5)

    def __call__(self, placed: torch.Tensor, tokens: torch.Tensor) -> torch.Tensor:
        """A prompt's tokens [B, P, Q, C] attend to each other."""
        placed, values = placed.flatten(0, 1), self.values(tokens.flatten(0, 1))
        mixed = attend_by_heads(self.queries(placed), self.keys(placed), values, self.heads)
        return self.output(mixed).view_as(tokens)


@dataclass(frozen=True)
class TwoWayBlock:
    own: Attention
    read: Attention  # tokens to image
    mlp: Layer
    write: Attention  # image to tokens
    norms: list[Norm]  # one after each


@dataclass(frozen=True)
class DecoderLayers:
    is_second: bool  # SAM 2
    blocks: list[TwoWayBlock]
    last_read: Attention
    last_norm: Norm
    upscales: list[Linear]  # from a cell to its four children in Z-order, and from each of those to its own
    upscale_norm: Norm
    hypernetworks: list[Layer]  # for each of MASKS
    quality: Layer


def read_decoder(sam: Weights) -> DecoderLayers:
    decoder, config = sam / "mask_decoder", sam.files.config.get("mask_decoder_config", {})
    is_second = sam.files.config["model_type"] != "sam"
    eps = _TORCH_EPS if is_second else config.get("layer_norm_eps", _SAM_EPS)
    mlp, output = (("proj_in", "proj_out"), "o_proj") if is_second else (("lin1", "lin2"), "out_proj")

    def attention(module: Weights) -> Attention:
        queries, keys, values = (module.linear(f"{letter}_proj") for letter in "qkv")
        # A softmax ignores the keys' bias, and SAM 1's is so large that in bfloat16 it would drown the keys.
        keys.bias.zero_()
        return Attention(
            queries, keys, values, module.linear(output), config.get("num_attention_heads", _HEADS)
        )

    blocks = [
        TwoWayBlock(
            attention(layer / "self_attn"),
            attention(layer / "cross_attn_token_to_image"),
            _perceptron(layer / "mlp", *mlp),
            attention(layer / "cross_attn_image_to_token"),
            [layer.norm(f"layer_norm{number}", eps) for number in range(1, 5)],
        )
        for layer in decoder.numbered("transformer.layers")
    ]
    head = "proj_in", "layers.0", "proj_out"
    quality = _perceptron(decoder / "iou_prediction_head", *head)
    return DecoderLayers(
        is_second,
        blocks,
        attention(decoder / "transformer.final_attn_token_to_image"),
        decoder.norm("transformer.layer_norm_final_attn", _TORCH_EPS),
        [_upscale(decoder / f"upscale_conv{number}") for number in (1, 2)],
        decoder.norm("upscale_layer_norm", _SAM_EPS),
        [_perceptron(decoder / "output_hypernetworks_mlps" / mask, *head) for mask in MASKS],
        Chain(quality, torch.sigmoid) if is_second else quality,
    )


def _perceptron(module: Weights, *names: str) -> Layer:
    return Chain(*[layer for name in names for layer in (module.linear(name), torch.relu_)][:-1])


def _upscale(convolution: Weights) -> Linear:
    """A 2 x 2 transposed convolution of stride 2 is one linear map."""
    return Linear(convolution["weight"].permute(2, 3, 1, 0).flatten(0, 2), convolution["bias"].repeat(4))
