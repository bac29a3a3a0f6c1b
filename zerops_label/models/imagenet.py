"""The colour statistics that SAM and DINOv2 both normalise their pictures by."""

import torch

_MEAN, _STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def normalised(images: torch.Tensor) -> torch.Tensor:
    """[B, 3, height, width] in 0..1."""
    mean, deviation = images.new_tensor([_MEAN, _STD])[..., None, None]
    return (images - mean).div_(deviation)
