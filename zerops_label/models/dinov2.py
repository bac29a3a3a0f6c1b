"""DINOv2, whose patch features find the same place on another object."""

import torch
import torch.nn.functional as F

from zerops_label.models.batches import spread
from zerops_label.models.hardware import Hardware
from zerops_label.models.imagenet import normalised
from zerops_label.models.int8 import sample_picture
from zerops_label.models.layers import Block, Chain, Layer, Weights
from zerops_label.models.weight_files import ModelFolder

_SIDE = 16  # patches; 32 takes three times as long and names no better


class Dinov2:
    def __init__(self, name_or_folder: str, hardware: Hardware) -> None:
        files = ModelFolder(name_or_folder, kind="a DINOv2", types=["dinov2"])
        weights = Weights(files, hardware)
        with files.loading():
            self._patch = files.config["patch_size"]
            self._embed = weights.linear("embeddings.patch_embeddings.projection")
            positions = weights["embeddings.position_embeddings"][0]
            self._first = weights["embeddings.cls_token"][0] + positions[:1]
            grid = positions[1:].T.unflatten(1, (round((len(positions) - 1) ** 0.5), -1))[None].float()
            self._positions = F.interpolate(grid, _SIDE, mode="bicubic")[0].flatten(1).T.to(positions)
            last_norm = weights.norm("layernorm", files.config["layer_norm_eps"])
            self._encoder = Chain(*map(_block, weights.numbered("encoder.layer")), last_norm)
            if hardware.int8:
                picture = sample_picture(_SIDE * self._patch)
                self.embed_patches(picture, picture[:, 0] < 1)

    @torch.inference_mode()
    def embed_patches(self, images: torch.Tensor, foreground: torch.Tensor) -> torch.Tensor:
        """[B, 3, size, size] in 0..1 -> [B, n, n, D] float32 unit vectors.

        Only the patches that touch `foreground` [B, size, size] go through the model. The others are 0.
        """
        features = images.new_zeros(len(images), *self._positions.shape)

        def embed(view: int) -> None:
            pixels = normalised(F.interpolate(images[view, None], _SIDE * self._patch, mode="area"))
            patches = F.pixel_unshuffle(pixels[0], self._patch).flatten(1).T.to(self._positions.dtype)
            live = F.adaptive_max_pool2d(foreground[view, None].float(), _SIDE).flatten() > 0
            tokens = torch.cat([self._first, self._embed(patches[live]) + self._positions[live]])
            features[view, live] = F.normalize(self._encoder(tokens[None])[0, 1:].float())

        spread(embed, range(len(images)))
        return features.unflatten(1, (_SIDE, _SIDE))


def _block(layer: Weights) -> Block:
    config = layer.files.config
    first, second = (layer.norm(f"norm{number}", config["layer_norm_eps"]) for number in (1, 2))
    mlp: Layer
    if config.get("use_swiglu_ffn"):  # the giant
        mlp = Chain(layer.quick("mlp.weights_in", after=second), _gated, layer.quick("mlp.weights_out"))
    else:
        mlp = layer.mlp("mlp.fc1", "mlp.fc2", after=second)
    return Block(
        (layer / "attention.attention").quick("query", "key", "value", after=first),
        config["num_attention_heads"],
        Chain(layer.quick("attention.output.dense"), layer["layer_scale1.lambda1"].mul),
        Chain(mlp, layer["layer_scale2.lambda1"].mul),
    )


def _gated(both: torch.Tensor) -> torch.Tensor:
    gate, value = both.chunk(2, dim=-1)
    return F.silu(gate) * value
