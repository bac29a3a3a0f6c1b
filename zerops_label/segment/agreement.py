"""How well the masks of each view agree with 3D groups."""

from dataclasses import dataclass

import torch

from zerops_label.segment.proposals import Proposals

_LEAST_SHARE = 0.15


@dataclass(frozen=True)
class Matches:
    """Each of G groups against each of V views."""

    mask: torch.Tensor  # [G, V] int64, the view's best mask
    iou: torch.Tensor  # [G, V], with that mask, over what both see
    share: torch.Tensor  # [G, V], how much of the group the view shows, against its best view

    def agreeing(self, least_iou: float) -> torch.Tensor:
        """[G, V] bool: the view shows a fair share of the group, and has a mask for it."""
        return (self.share > _LEAST_SHARE) & (self.iou > least_iou)


class MaskMatcher:
    def __init__(self, proposals: Proposals, area: torch.Tensor) -> None:
        self.proposals, self.area = proposals, area
        # [V, S] in 0..1: a glancing or half-hidden view of a superpoint says less about it.
        self.clarity = proposals.pixels / proposals.pixels.amax(dim=0).clamp(min=1)
        self.clear_masks = proposals.masks * self.clarity[proposals.view]
        self._mask_area = (self.clear_masks * area).T
        views = torch.arange(len(proposals.pixels), device=area.device)
        self._in_view = proposals.view == views[:, None]

    def match(self, members: torch.Tensor, known: torch.Tensor | None = None) -> Matches:
        """members [G, S]. known [G, S] marks where a group has been decided; None is everywhere."""
        common = members @ self._mask_area
        shown = members @ (self.clarity * self.area).T
        mask_size = self._mask_area.sum(dim=0) if known is None else known @ self._mask_area
        iou = common / (shown[:, self.proposals.view] + mask_size - common).clamp(min=1e-9)
        best, mask = (iou[:, None] * self._in_view).max(dim=2)
        return Matches(mask, best, shown / shown.amax(dim=1, keepdim=True).clamp(min=1e-9))
