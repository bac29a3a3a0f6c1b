"""Chooses a detector's implementation by its files."""

from zerops_label.models.detector import Detector
from zerops_label.models.hardware import Hardware


def load_detector(name: str, hardware: Hardware) -> Detector:
    """name: anything that `fetch_model` takes."""
    from zerops_label.models.owlvit import OwlVit

    return OwlVit(name, hardware)
