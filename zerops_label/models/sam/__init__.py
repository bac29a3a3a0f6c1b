"""SAM as a mask model. The weights and layers are those of transformers."""

from zerops_label.models.hardware import Hardware
from zerops_label.models.masks import MaskModel
from zerops_label.models.sam.model import Sam
from zerops_label.timing import StageTimer


def load_sam(
    name: str, size: int, hardware: Hardware, timer: StageTimer, *, exact: bool = False
) -> MaskModel:
    """With `exact`, the background takes part as it does in the stock model; without, it is skipped."""
    return Sam(name, size, hardware, timer, exact)
