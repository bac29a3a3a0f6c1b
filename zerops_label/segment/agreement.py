"""How well the masks of each view agree with 3D groups."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from scipy.sparse import csr_array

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


def clarity_of(pixels: torch.Tensor) -> torch.Tensor:
    """[V, S] -> the same in 0..1: a glancing or half-hidden view of a superpoint says less about it."""
    return pixels / pixels.amax(dim=0).clamp(min=1)


class MaskMatcher:
    def __init__(self, proposals: Proposals, area: torch.Tensor) -> None:
        self.proposals, self.area = proposals, area
        self.clarity = clarity_of(proposals.pixels)
        self.clear_masks = proposals.masks * self.clarity[proposals.view]
        self._mask_area = (self.clear_masks * area).T
        self._view_area = (self.clarity * area).T
        # [V, M]: each view's masks, filled up with an empty one after the last.
        count = torch.bincount(proposals.view, minlength=len(proposals.pixels))
        slot = torch.arange(max(1, int(count.max())), device=area.device)
        self._in_view = torch.where(slot < count[:, None], (count.cumsum(0) - count)[:, None] + slot, -1)

    def match(self, members: torch.Tensor, known: torch.Tensor | None = None) -> Matches:
        """members [G, S]. known [G, S] marks where a group has been decided; None is everywhere."""
        return self._matches(members @ self._mask_area, members @ self._view_area, known)

    def match_sparse(self, members: csr_array) -> Matches:
        """For thousands of groups, most of them small."""
        areas = (each.contiguous().cpu().numpy() for each in (self._mask_area, self._view_area))
        common, shown = (torch.tensor(members @ each, device=self.area.device) for each in areas)
        return self._matches(common, shown, None)

    def _matches(self, common: torch.Tensor, shown: torch.Tensor, known: torch.Tensor | None) -> Matches:
        mask_size = self._mask_area.sum(dim=0) if known is None else known @ self._mask_area
        iou = common / (shown[:, self.proposals.view] + mask_size - common).clamp(min=1e-9)
        best, slot = F.pad(iou, (0, 1))[:, self._in_view].max(dim=2)
        mask = self._in_view.T.gather(0, slot).clamp(min=0)
        return Matches(mask, best, shown / shown.amax(dim=1, keepdim=True).clamp(min=1e-9))
