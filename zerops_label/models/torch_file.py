"""Reads the weights in a PyTorch checkpoint without running anything that it holds."""

import pickle
import re
import threading
import warnings
import zipfile
from pathlib import Path
from typing import Any

import torch

from zerops_label.errors import UsageError


class _Skipped:
    """Stands in for an object that is of no use for inference, so that its own code need not be trusted."""

    def __init__(self, *arguments: object) -> None:
        pass

    def __setstate__(self, state: object) -> None:
        pass


# Trainers save scores and schedules beside the weights, often as NumPy values.
_SKIPPED: list[Any] = [
    (_Skipped, name)
    for name in (
        "argparse.Namespace",
        "numpy.dtype",
        "numpy.ndarray",
        "numpy.core.multiarray.scalar",
        "numpy.core.multiarray._reconstruct",
        "numpy._core.multiarray.scalar",
        "numpy._core.multiarray._reconstruct",
    )
]
_one_at_a_time = threading.Lock()  # both of the settings below hold for the whole process


def read_weights(path: Path) -> dict[str, torch.Tensor]:
    """On the CPU, and mapped where the format allows, so that an optimiser's state is never read."""
    try:
        with (
            _one_at_a_time,
            torch.serialization.safe_globals(_SKIPPED),
            warnings.catch_warnings(action="ignore"),
        ):
            saved = torch.load(path, map_location="cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise UsageError(f"{path} cannot be read as PyTorch weights: {_cause(error)}.") from error
    if isinstance(saved, dict) and isinstance(saved.get("model"), dict):
        saved = saved["model"]
    entries = saved.items() if isinstance(saved, dict) else ()
    weights = {key: value for key, value in entries if isinstance(key, str) and torch.is_tensor(value)}
    if not weights:
        raise UsageError(f"{path} cannot be read as PyTorch weights: it holds no named tensors.")
    if all(key.startswith("module.") for key in weights):
        return {key.removeprefix("module."): value for key, value in weights.items()}
    return weights


def _cause(error: Exception) -> str:
    """In our words: PyTorch's own message advises loading the file unsafely."""
    if isinstance(error, pickle.UnpicklingError) and (called := re.search(r"GLOBAL (\S+)", str(error))):
        return f"it asks for {called[1]}, and a file is never allowed to run code"
    if isinstance(error, PermissionError | FileNotFoundError | IsADirectoryError):
        return str(error.strerror)
    return "it is damaged, cut short or of another format"
