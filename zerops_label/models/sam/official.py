"""Reads the .pth files of Meta's segment-anything package into transformers' SAM 1."""

import re
from pathlib import Path

import torch
from transformers import SamConfig, SamModel

from zerops_label.errors import UsageError
from zerops_label.models.loading import LazyModel
from zerops_label.models.torch_file import read_weights

_HEAD = r"(hypernetworks_mlps\.\d|prediction_head)\.layers"
_RENAMES = [
    (r"^image_encoder", "vision_encoder"),
    (r"\.blocks\.", ".layers."),
    (r"patch_embed\.proj", "patch_embed.projection"),
    (r"\.norm(\d|_final_attn)", r".layer_norm\1"),
    (r"neck\.0", "neck.conv1"),
    (r"neck\.1", "neck.layer_norm1"),
    (r"neck\.2", "neck.conv2"),
    (r"neck\.3", "neck.layer_norm2"),
    (r"mask_downscaling\.0", "mask_embed.conv1"),
    (r"mask_downscaling\.1", "mask_embed.layer_norm1"),
    (r"mask_downscaling\.3", "mask_embed.conv2"),
    (r"mask_downscaling\.4", "mask_embed.layer_norm2"),
    (r"mask_downscaling\.6", "mask_embed.conv3"),
    (r"point_embeddings", "point_embed"),
    (r"^prompt_encoder\.pe_layer\..*", "shared_image_embedding.positional_embedding"),
    (r"output_upscaling\.0", "upscale_conv1"),
    (r"output_upscaling\.1", "upscale_layer_norm"),
    (r"output_upscaling\.3", "upscale_conv2"),
    (_HEAD + r"\.0", r"\1.proj_in"),
    (_HEAD + r"\.1", r"\1.layers.0"),
    (_HEAD + r"\.2", r"\1.proj_out"),
]
# By the number of blocks.
_HIERA_SIZES = {12: "tiny", 16: "small", 24: "base-plus", 48: "large"}


class OfficialCheckpoint(LazyModel):
    def __init__(self, name: str, file: Path) -> None:
        super().__init__(name, kind="a SAM")
        weights = read_weights(file)
        if blocks := _count(weights, r"image_encoder\.trunk\.blocks\.\d+\.norm1\.weight"):
            raise UsageError(
                f"{name} is a SAM 2 in Meta's own format, which is read only for SAM 1. "
                f"Use facebook/sam2.1-hiera-{_HIERA_SIZES.get(blocks, 'tiny')}, or a folder that holds it."
            )
        self._weights = {transformers_key(key): weight for key, weight in weights.items()}
        with self.explaining_errors(), torch.device("meta"):
            self.model = SamModel(self._config()).eval()

    def _find(self, key: str) -> torch.Tensor | None:
        return self._weights.get(key)

    def _config(self) -> SamConfig:
        """The file holds no settings, but the shapes of its weights tell them."""
        mlp_width, width = self.read("vision_encoder.layers.0.mlp.lin1.weight").shape
        depth = _count(self._weights, r"vision_encoder\.layers\.\d+\.layer_norm1\.weight")
        offsets = [self.read(f"vision_encoder.layers.{layer}.attn.rel_pos_h").shape for layer in range(depth)]
        vision = {
            "hidden_size": width,
            "mlp_dim": mlp_width,
            "num_hidden_layers": depth,
            "num_attention_heads": width // offsets[0][1],
            "global_attn_indexes": [layer for layer in range(depth) if offsets[layer] != offsets[0]],
        }
        # The official decoder's norms have PyTorch's default epsilon, unlike the hub's copy.
        return SamConfig(vision_config=vision, mask_decoder_config={"layer_norm_eps": 1e-5})


def transformers_key(official_key: str) -> str:
    for pattern, replacement in _RENAMES:
        official_key = re.sub(pattern, replacement, official_key)
    return official_key


def _count(weights: dict[str, torch.Tensor], pattern: str) -> int:
    return sum(bool(re.fullmatch(pattern, key)) for key in weights)
