"""SAM 1 and SAM 2.1 as mask models. The weights and layers are those of transformers."""

from dataclasses import replace

import torch
from transformers import Sam2Model, SamModel

from zerops_label.models.hardware import Hardware
from zerops_label.models.loading import Checkpoint
from zerops_label.models.masks import MaskModel
from zerops_label.models.sam.decoder import Decoder
from zerops_label.models.sam.hiera import TileEncoder
from zerops_label.models.sam.model import Sam
from zerops_label.models.sam.official import OfficialCheckpoint
from zerops_label.models.sam.vit import VitEncoder
from zerops_label.models.weights import fetch_model
from zerops_label.timing import StageTimer

_CLASSES = {"sam": SamModel, "sam2": Sam2Model, "sam2_video": Sam2Model}


@torch.inference_mode()
def load_sam(
    name: str, size: int, hardware: Hardware, timer: StageTimer, *, exact: bool = False
) -> MaskModel:
    """`name` is a hub name, a folder or an official SAM 1 file.

    With `exact`, the background takes part as it does in the stock model. Without, SAM 2.1 skips it.
    """
    file = fetch_model(name).file
    checkpoint = (
        OfficialCheckpoint(name, file) if file else Checkpoint(name, _CLASSES, kind="a SAM", types=_CLASSES)
    )
    # A second name for the frequencies below, which SAM 1's files leave out.
    del checkpoint.model.prompt_encoder.shared_embedding
    sam = checkpoint.fill("", hardware)
    # Rounded frequencies would shift the phase of every position.
    checkpoint.fill("shared_image_embedding", replace(hardware, dtype=torch.float32))
    if isinstance(sam, SamModel):
        # Beside its encoder the background costs SAM 1 little, and its parts are worse without it.
        return Sam(VitEncoder(sam, size), Decoder(sam), reads_background=True, timer=timer)
    return Sam(TileEncoder(sam, size, exact), Decoder(sam), reads_background=exact, timer=timer)
