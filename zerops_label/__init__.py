"""Part labels for 3D objects, with no training."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from zerops_label.errors import ShapeError, UsageError
from zerops_label.settings import ExampleSettings, NamingSettings, SegmentSettings, Settings, preset_settings

if TYPE_CHECKING:
    from zerops_label.datasets.torch_dataset import PartDataset
    from zerops_label.labeller import Labeller
    from zerops_label.labels import LabelledShape

__all__ = [
    "ExampleSettings",
    "LabelledShape",
    "Labeller",
    "NamingSettings",
    "PartDataset",
    "SegmentSettings",
    "Settings",
    "ShapeError",
    "UsageError",
    "preset_settings",
]

# Imported on first use: torch takes seconds, and an actor sets its thread counts before NumPy loads.
_HEAVY = {"LabelledShape": "labels", "Labeller": "labeller", "PartDataset": "datasets.torch_dataset"}


def __getattr__(name: str) -> Any:
    if name not in _HEAVY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HEAVY[name]}"), name)
