"""Single-viewpoint extension (SVE): what a view shows of a group prompts SAM there, and the group grows."""

import numpy as np
import torch

from zerops_label.segment.paper.view import PointView
from zerops_label.shapes.farthest import farthest_points, most_central

_LEAST_SHARE = 0.05  # of a group, for a view to be asked
_FAR_CLICKS = 3
_LEAST_QUALITY = 0.8  # SAM's predicted IoU


def extend_in(view: PointView, groups: np.ndarray) -> None:
    """Grows the groups [G, W] in place. Their prompts go to SAM together."""
    shown = [np.flatnonzero(group[view.shown]) for group in groups]
    asked = [g for g, group in enumerate(groups) if len(shown[g]) >= _LEAST_SHARE * np.count_nonzero(group)]
    if not asked:
        return
    found = view.prompt(np.stack([shown[g][_clicks(view.points[shown[g]])] for g in asked]))
    masks = (view.logits(found) > 0).unflatten(1, (len(asked), -1))
    choice, is_sure = choose_masks(masks.sum(dim=0, dtype=torch.int32), found.quality.view(len(asked), -1))
    chosen = masks[:, is_sure, choice[is_sure]].T.contiguous().cpu().numpy()
    for g, mask in zip(np.compress(is_sure.cpu().numpy(), asked), chosen, strict=True):
        lifted = view.lift(mask)
        # The largest cluster may be something else, which lies behind the group.
        groups[g, lifted] |= groups[g, lifted].any()


def choose_masks(area: torch.Tensor, quality: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Of each prompt's masks [P, 3], the smallest [P], and whether SAM is sure enough of it [P]."""
    smallest = area.argmin(dim=1)
    return smallest, quality.gather(1, smallest[:, None])[:, 0] >= _LEAST_QUALITY


def _clicks(points: np.ndarray) -> np.ndarray:
    return np.append(farthest_points(points, _FAR_CLICKS, 0), most_central(points))
