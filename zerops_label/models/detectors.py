"""Chooses a detector's implementation by its files."""

from zerops_label.models.detector import Detector
from zerops_label.models.hardware import Hardware
from zerops_label.models.weights import fetch_model


def load_detector(name: str, hardware: Hardware) -> Detector:
    """name: anything that `fetch_model` takes. A single file is GLIP's; a folder is transformers'."""
    if file := fetch_model(name).file:
        from zerops_label.models.glip.detector import load_glip

        return load_glip(file, hardware)

    from zerops_label.models.zero_shot import detector_type

    model_type = detector_type(name)
    if model_type in ("owlvit", "owlv2"):
        from zerops_label.models.owlvit import OwlVit

        return OwlVit(name, hardware)

    from zerops_label.models.stock_detectors import GroundingDino, StockDetector

    return (GroundingDino if model_type.endswith("grounding-dino") else StockDetector)(name, hardware)
