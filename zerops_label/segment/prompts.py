"""Where to click in each view."""

import numpy as np
import torch

from zerops_label.shapes.graph import SuperpointGraph


def superpoint_places(
    superpoint_map: torch.Tensor, superpoints: int
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Each superpoint's pixels [V, S], their centre [V, S, 2] in 0..1, and whether that lies on it [V, S]."""
    views, size, _ = superpoint_map.shape
    steps = torch.arange(size, device=superpoint_map.device)
    flat = superpoint_map.flatten(1) + 1
    pixels, x, y = (
        flat.new_zeros(views, superpoints + 1).scatter_add_(1, flat, value.flatten().expand_as(flat))[:, 1:]
        for value in (torch.ones_like(flat[0]), steps.expand(size, -1), steps[:, None].expand(-1, size))
    )
    centres = (torch.stack([x, y], dim=-1) / pixels.clamp(min=1)[..., None] + 0.5) / size
    under_centre = flat.gather(1, (centres[..., 1] * size).long() * size + (centres[..., 0] * size).long())
    return pixels, centres, under_centre == torch.arange(1, superpoints + 1, device=superpoint_map.device)


def spread_clicks(superpoint_map: torch.Tensor, graph: SuperpointGraph, count: int) -> torch.Tensor:
    """[V, count, 2] (x, y) in 0..1: the centres of visible superpoints, by farthest-point sampling.

    superpoint_map: [V, size, size], -1 for background. Distance is in place and colour, so that a patch
    of another colour gets a click however small it is.
    """
    traits = torch.as_tensor(np.hstack([graph.centres, graph.colours]), device=superpoint_map.device)
    pixels, centres, usable = superpoint_places(superpoint_map, len(traits))

    # A sliver at an outline is a poor place to click, and farthest points are drawn to outlines.
    typical = (pixels.sum(dim=1) / (pixels > 0).sum(dim=1).clamp(min=1))[:, None]
    appeal = usable * (pixels / (typical / 2)).clamp(max=1)
    gap = torch.full_like(appeal, 1e9)
    chosen = [(pixels * usable).argmax(dim=1)]
    for _ in range(count - 1):
        gap = gap.minimum(
            torch.cdist(traits[chosen[-1]], traits, compute_mode="donot_use_mm_for_euclid_dist")
        )
        chosen.append((gap * appeal).argmax(dim=1))
    return centres.gather(1, torch.stack(chosen, dim=1)[..., None].expand(-1, -1, 2))
