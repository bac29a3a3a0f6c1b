"""Builds the network from weights under their official names."""

import re
from collections.abc import Callable, Mapping

import torch

from zerops_label.errors import UsageError
from zerops_label.models.glip.network import LARGE, TINY, GlipNetwork
from zerops_label.models.hardware import Hardware

_FIRST_KEY = "backbone.body.patch_embed.proj.weight"
_TOWER = ["fusions", "text_layers", "dyconvs"]  # one list in the file, in turns
_BRANCHES = ["coarser", "same", "finer"]

# Our name -> the official one. Every rule that matches is applied, in this order.
_RENAMES: dict[str, str | Callable[[re.Match[str]], str]] = {
    r"^swin\.embed\.": "swin.patch_embed.proj.",
    r"^swin\.embed_norm\.": "swin.patch_embed.norm.",
    r"^swin\.stages\.(\d)": r"swin.layers.\1.blocks",
    r"^swin\.merges\.(\d)": r"swin.layers.\1.downsample",
    r"^swin\.norms\.": "swin.norm",
    r"\.mlp\.0\.": ".mlp.fc1.",
    r"\.mlp\.3\.": ".mlp.fc2.",
    r"^swin\.": "backbone.body.",
    r"^fpn\.(inner|layer)_blocks\.(\d)\.0": lambda found: f"backbone.fpn.fpn_{found[1]}{int(found[2]) + 2}",
    r"^fpn\.extra_blocks": "backbone.fpn.top_blocks",
    r"^bert\.": "language_backbone.body.model.",
    r"^(fusions\.\d+)\.(\w+_proj)": r"\1.attn.\2",
    r"^(fusions\.\d+)": r"\1.b_attn",
    rf"\.({'|'.join(_BRANCHES)})\.": lambda found: f".DyConv.{_BRANCHES.index(found[1])}.",
    r"\.weigh\.": ".AttnConv.1.",
    r"\.slopes\.": ".relu.fc.",
    rf"^({'|'.join(_TOWER)})\.(\d+)": lambda found: (
        f"rpn.head.dyhead_tower.{3 * int(found[2]) + _TOWER.index(found[1])}"
    ),
    r"^(outputs\.scales\.\d)": r"\1.scale",
    r"^outputs\.": "rpn.head.",
}


def official_key(key: str) -> str:
    for pattern, replacement in _RENAMES.items():
        key = re.sub(pattern, replacement, key)
    return key


def build_network(weights: Mapping[str, torch.Tensor], hardware: Hardware, name: str) -> GlipNetwork:
    """Tiny or large, as the weights say. Keys that inference has no use for are ignored."""

    def refusal(cause: str) -> UsageError:
        return UsageError(f"{name} cannot be loaded as GLIP-T or GLIP-L: {cause}.")

    is_large = _FIRST_KEY in weights and weights[_FIRST_KEY].shape[:1] == (LARGE.width,)
    with torch.device("meta"):
        network = GlipNetwork(LARGE if is_large else TINY)
    state = {}
    for key, wanted in network.state_dict().items():
        if (official := official_key(key)) not in weights:
            raise refusal(f"its weights lack {official}")
        if (given := weights[official]).shape != wanted.shape:
            raise refusal(f"{official} is {list(given.shape)}, not {list(wanted.shape)}")
        is_rounded = wanted.is_floating_point() and not key.startswith("outputs.")
        state[key] = given.to(
            hardware.device,
            hardware.dtype if is_rounded else wanted.dtype,
            copy=True,
            memory_format=torch.channels_last if given.ndim == 4 else torch.contiguous_format,
        )
    network.load_state_dict(state, assign=True)
    return network.eval().requires_grad_(False)
