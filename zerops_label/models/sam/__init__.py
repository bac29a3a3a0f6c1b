"""SAM 1 and SAM 2.1 as mask models, from weights in transformers' layout or SAM 1's official one."""

import torch

from zerops_label.models.hardware import Hardware
from zerops_label.models.layers import Weights
from zerops_label.models.masks import MaskModel
from zerops_label.models.sam.decoder import Decoder
from zerops_label.models.sam.hiera import TileEncoder
from zerops_label.models.sam.model import Sam
from zerops_label.models.sam.official import OfficialFile
from zerops_label.models.sam.vit import VitEncoder
from zerops_label.models.weight_files import ModelFolder
from zerops_label.models.weights import fetch_model
from zerops_label.timing import StageTimer

_TYPES = ("sam", "sam2", "sam2_video")


@torch.inference_mode()
def load_sam(
    name: str, size: int, hardware: Hardware, timer: StageTimer, *, exact: bool = False
) -> MaskModel:
    """`name` is a hub name, a folder or an official SAM 1 file.

    With `exact`, the background takes part as it does in the stock model, and nothing is in int8.
    """
    file = fetch_model(name).file
    files = OfficialFile(name, file) if file else ModelFolder(name, kind="a SAM", types=_TYPES)
    is_first = files.config["model_type"] == "sam"
    weights = Weights(files, hardware).unrounded() if exact or is_first else Weights(files, hardware)
    with files.loading():
        if is_first:
            # Beside its encoder the background costs SAM 1 little, and its parts are worse without it.
            return Sam(VitEncoder(weights, size), Decoder(weights), reads_background=True, timer=timer)
        return Sam(TileEncoder(weights, size, exact), Decoder(weights), reads_background=exact, timer=timer)
