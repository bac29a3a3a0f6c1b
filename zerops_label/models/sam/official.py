"""Reads the .pth files of Meta's segment-anything package under transformers' names."""

import re
from pathlib import Path

import torch

from zerops_label.errors import UsageError
from zerops_label.models.torch_file import read_weights
from zerops_label.models.weight_files import WeightFiles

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
    (r"point_embeddings", "point_embed"),
    (r"^prompt_encoder\.pe_layer\..*", "shared_image_embedding.positional_embedding"),
    (r"output_upscaling\.0", "upscale_conv1"),
    (r"output_upscaling\.1", "upscale_layer_norm"),
    (r"output_upscaling\.3", "upscale_conv2"),
    (_HEAD + r"\.0", r"\1.proj_in"),
    (_HEAD + r"\.1", r"\1.layers.0"),
    (_HEAD + r"\.2", r"\1.proj_out"),
]
_HIERA_BLOCK = r"image_encoder\.trunk\.blocks\.\d+\.norm1\.weight"
# By the number of blocks.
_HIERA_SIZES = {12: "tiny", 16: "small", 24: "base-plus", 48: "large"}


class OfficialFile(WeightFiles):
    keys: dict[str, torch.Tensor]

    def __init__(self, name: str, file: Path) -> None:
        super().__init__(name, kind="a SAM")
        weights = read_weights(file)
        if blocks := sum(bool(re.fullmatch(_HIERA_BLOCK, key)) for key in weights):
            raise UsageError(
                f"{name} is a SAM 2 in Meta's own format, which is read only for SAM 1. "
                f"Use facebook/sam2.1-hiera-{_HIERA_SIZES.get(blocks, 'tiny')}, or a folder that holds it."
            )
        self.keys = {transformers_key(key): weight for key, weight in weights.items()}
        # The official decoder's norms have PyTorch's default epsilon, unlike the hub's copy.
        self.config = {"model_type": "sam", "mask_decoder_config": {"layer_norm_eps": 1e-5}}

    def _read(self, key: str) -> torch.Tensor:
        return self.keys[key]


def transformers_key(official_key: str) -> str:
    for pattern, replacement in _RENAMES:
        official_key = re.sub(pattern, replacement, official_key)
    return official_key
