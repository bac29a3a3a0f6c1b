"""Single-viewpoint extension: a group that one view shows prompts SAM in the next, and grows."""

from typing import Any

import numpy as np
import torch

from zerops_label.cuts import weighted_iou
from zerops_label.models.masks import MaskModel
from zerops_label.segment.agreement import clarity_of
from zerops_label.segment.prompts import superpoint_places
from zerops_label.segment.proposals import lift
from zerops_label.shapes.farthest import farthest_points, most_central

_FAR_CLICKS = 3
_LEAST_SHARE = 0.05  # of the group, for a view to be asked
_LEAST_AGREEMENT = 0.6  # IoU with the group, over what is decided
_START_VOTES, _DECIDED = 3, 0.3


class PromptedViews:
    """Views that can be prompted again and again. Each is encoded once, when it is first asked."""

    def __init__(
        self, model: MaskModel, images: torch.Tensor, superpoint_map: torch.Tensor, centres: np.ndarray
    ) -> None:
        self._model, self._images, self._map, self._centres = model, images, superpoint_map, centres
        self._encoded: dict[int, Any] = {}
        self._pixels, self._places, self._clickable = (
            each.cpu().numpy() for each in superpoint_places(superpoint_map, len(centres))
        )
        self.clarity = clarity_of(torch.from_numpy(self._pixels).double()).numpy()

    def masks(self, view: int, clicks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """SAM's masks [M, S] bool for one prompt of clicks [K, 2], and its estimate of their IoU [M]."""
        superpoint_map = self._map[view, None]
        if view not in self._encoded:
            self._encoded[view] = self._model.encode(self._images[view, None], superpoint_map >= 0)
        prompt = torch.as_tensor(clicks, dtype=torch.float32, device=superpoint_map.device)
        masks = self._model.masks(self._encoded[view], prompt[None, None])
        logits, _ = lift(masks, superpoint_map, len(self._centres))
        return (logits[0] > 0).cpu().numpy(), masks.quality[0].cpu().numpy()

    def clicks_on(self, view: int, members: np.ndarray) -> np.ndarray:
        """[4, 2]: the middle of what the view shows of a group, and three far places. None may be shown."""
        shown = np.flatnonzero(members & self._clickable[view])
        if len(shown) == 0:
            return np.zeros((0, 2))
        # A sliver at an outline is a poor place to click.
        shown = shown[self._pixels[view, shown] >= np.median(self._pixels[view, shown]) / 2]
        centres = self._centres[shown]
        return self._places[view, shown[farthest_points(centres, 1 + _FAR_CLICKS, most_central(centres))]]


def extend(
    views: PromptedViews, start: int, inside: np.ndarray, area: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Grows `inside` [S], as the start view shows it, through the others.

    Returns the votes for each superpoint [S], and all the votes cast on it [S].
    """
    cast = _START_VOTES * views.clarity[start]
    votes, unasked = cast * inside, np.arange(len(views.clarity)) != start
    while unasked.any():
        members = votes > cast / 2
        shown = views.clarity @ (area * members) * unasked
        unasked[view := int(shown.argmax())] = False
        if shown[view] <= _LEAST_SHARE * (area @ members):
            break
        if len(clicks := views.clicks_on(view, members & (cast > _DECIDED))):
            masks, _ = views.masks(view, clicks)
            iou = weighted_iou(masks, members, area * views.clarity[view] * cast.clip(max=1))
            if iou.max() > _LEAST_AGREEMENT:
                vote = views.clarity[view] * iou.max() ** 2
                votes, cast = votes + vote * masks[iou.argmax()], cast + vote
    return votes, cast
