"""How much of a GPU's memory one pipeline takes. Imports no torch, so that a driver can ask."""

from zerops_label.models.weights import weight_bytes
from zerops_label.settings import SegmentSettings, Settings

LARGEST_DETECTOR_BYTES = 1.8e9  # GLIP-L. Its file is larger, with an optimiser's state
_BYTES_A_VIEW = 400 * 2**20
_CONTEXT = 0.8e9  # CUDA's own, which the measured peaks leave out
_WORKING = {"fast": 1.6e9, "paper": 2.0e9}  # the peaks in docs/speed.md without the weights, in bfloat16
_TRAINED = 0.3e9  # a generous guess, from the sizes of its arrays
_MARGIN = 1.5  # for other shapes, and for what the allocator holds but cannot use
_LARGEST_FLOAT32_CARD = 35e9  # a V100. A size does not tell whether a smaller card has bfloat16


def views_at_once(gpu_bytes: float) -> int:
    """By the card alone, since the batch changes the rounding. Several actors share it, hence a quarter."""
    return max(1, int(gpu_bytes / 4 / _BYTES_A_VIEW))


def gpu_bytes_needed(
    settings: Settings, gpu_bytes: float, *, segments: bool = True, names: bool = True
) -> float:
    """For one actor with these steps to do, on a card of `gpu_bytes`. Fetches the models of those steps."""
    segment, naming = settings.segment, settings.naming
    if segment.trained:
        return _CONTEXT + _TRAINED
    weights: float = weight_bytes(segment.sam) if segments else 0  # files are in float32
    if names and naming.route == "detector":
        weights += min(weight_bytes(naming.model), LARGEST_DETECTOR_BYTES)
    elif names:
        weights += weight_bytes(naming.model)
    working = _WORKING["paper" if naming.route == "detector" else segment.method]
    if segment.method == "fast":
        pixels = min(segment.views, views_at_once(gpu_bytes)) * segment.image_size**2
        # Some of the work is in pieces of a fixed size, however few the views.
        working *= max(0.5, pixels / (SegmentSettings.views * SegmentSettings.image_size**2))
    in_bfloat16 = weights / 2 + _MARGIN * working
    return _CONTEXT + in_bfloat16 * (2 if gpu_bytes <= _LARGEST_FLOAT32_CARD else 1)
