"""Opens the files of any of transformers' zero-shot detectors."""

import transformers
from transformers.models.auto.modeling_auto import MODEL_FOR_ZERO_SHOT_OBJECT_DETECTION_MAPPING_NAMES

from zerops_label.errors import UsageError
from zerops_label.models.stock_model import StockModel
from zerops_label.models.weight_files import read_config

_CLASSES = MODEL_FOR_ZERO_SHOT_OBJECT_DETECTION_MAPPING_NAMES


def detector_type(name: str) -> str:
    model_type: str = read_config(name)["model_type"]
    if model_type not in _CLASSES:
        raise UsageError(
            f"{name} is no zero-shot detector: its type is {model_type!r}. "
            f"A detector is glip, glip-tiny, a GLIP .pth file, or a model of type {', '.join(_CLASSES)}."
        )
    return model_type


def open_detector(name: str) -> StockModel:
    model_class = getattr(transformers, _CLASSES[detector_type(name)])
    try:
        return StockModel(name, model_class, kind="a detector", types=_CLASSES)
    except ImportError as error:
        raise UsageError(f"{name} needs a package that is not installed: {str(error).strip()}") from error
