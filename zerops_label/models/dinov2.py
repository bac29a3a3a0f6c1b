"""DINOv2, whose patch features find the same place on another object."""

import torch
import torch.nn.functional as F
from transformers import Dinov2Model

from zerops_label.models.attention import prefers_plain_products
from zerops_label.models.batches import spread
from zerops_label.models.hardware import Hardware
from zerops_label.models.imagenet import normalised
from zerops_label.models.stock_model import StockModel

_SIDE = 16  # patches; 32 takes three times as long and names no better


class Dinov2:
    def __init__(self, name_or_folder: str, hardware: Hardware) -> None:
        checkpoint = StockModel(name_or_folder, Dinov2Model, kind="a DINOv2", types=["dinov2"])
        self._model = checkpoint.load_whole(hardware)
        if prefers_plain_products(hardware.device, hardware.dtype):
            self._model.set_attn_implementation("eager")

    @torch.inference_mode()
    def embed_patches(self, images: torch.Tensor, foreground: torch.Tensor) -> torch.Tensor:
        """[B, 3, size, size] in 0..1 -> [B, n, n, D] float32 unit vectors.

        Only the patches that touch `foreground` [B, size, size] go through the model. The others are 0.
        """
        model = self._model
        pixels = normalised(F.interpolate(images, _SIDE * model.config.patch_size, mode="area"))
        tokens = model.embeddings(pixels)
        live = F.pad(F.adaptive_max_pool2d(foreground.float(), _SIDE).flatten(1), (1, 0), value=1) > 0
        features = torch.zeros_like(tokens)

        def embed(view: int) -> None:
            hidden = tokens[view, live[view]][None]
            for layer in model.encoder.layer:
                hidden = layer(hidden)
            features[view, live[view]] = model.layernorm(hidden)[0]

        spread(embed, range(len(images)))
        return F.normalize(features[:, 1:].float(), dim=-1).unflatten(1, (_SIDE, _SIDE))
