"""From a mark in one view to the superpoints that it means, on every side."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import torch

from zerops_label.cuts import weighted_iou
from zerops_label.editing.edits import Click, Outline, Redrawing
from zerops_label.editing.scene import VIEW_SIZE, Scene
from zerops_label.labels import Segmentation
from zerops_label.models.masks import MaskModel
from zerops_label.segment.extend import PromptedViews, extend
from zerops_label.segment.spreading import spread
from zerops_label.views.coverage import count_pixels
from zerops_label.views.polygons import fill

_CLICK_REACH = 8  # pixels: a click beside a thin part still means it
_SMALLER_IS_BETTER = 0.05  # of predicted IoU, for each factor of e in size: missed parts are small
_NOTHING_NEW = 0.8  # the share of the view, or the IoU with the part under the click
_MARK_HOLD, _CONTRAST, _GROUP_BORDER = 33, 5, 2
_WALK_VOTES = 0.3  # where no other view decides, the walk does
_LEAST_BELIEF = 0.65


class Lifter:
    def __init__(self, segmentation: Segmentation, scene: Scene, sam: Callable[[], MaskModel]) -> None:
        self._segmentation, self._scene, self._sam = segmentation, scene, sam
        self._lifted: dict[Click | Outline, np.ndarray] = {}
        self.graph = scene.graph

    def lift(self, mark: Click | Outline) -> np.ndarray:
        """[S] bool, all false if the mark misses the shape."""
        if mark not in self._lifted:
            self._lifted[mark] = self._clicked(mark) if isinstance(mark, Click) else self._outlined(mark)
        return self._lifted[mark]

    def moved_border(self, part: int, redrawing: Redrawing) -> tuple[np.ndarray, np.ndarray]:
        """What a part gains [S] and loses [S]. A hidden superpoint follows its part's nearest in view."""
        owner, view = self._segmentation.superpoint_part, redrawing.after.view
        was_in, is_in = (self._share_inside(each) > 0.5 for each in (redrawing.before, redrawing.after))
        gained, lost = is_in & ~was_in & (owner != part), was_in & ~is_in & (owner == part)
        guide = self.graph.within(owner).nearest(count_pixels([self._maps[view]], len(owner))[0] > 0)
        follows = owner[guide] == owner
        return gained[guide] & follows, lost[guide] & follows

    def _outlined(self, outline: Outline) -> np.ndarray:
        share = self._share_inside(outline)
        # An outline smaller than a superpoint still takes one.
        inside = (share > 0) & (share >= min(0.5, share.max()))
        return self._on_every_side(outline.view, inside) if inside.any() else inside

    def _share_inside(self, outline: Outline) -> np.ndarray:
        shown = self._maps[outline.view]
        inside, whole = count_pixels(
            [shown[fill(outline.corners, VIEW_SIZE)], shown], self._scene.superpoints
        )
        return inside / whole.clip(min=1)

    def _clicked(self, click: Click) -> np.ndarray:
        shown = self._maps[click.view]
        places = (np.argwhere(shown >= 0)[:, ::-1] + 0.5) / VIEW_SIZE
        gap = np.linalg.norm(places - click.place, axis=1) * VIEW_SIZE
        if gap[nearest := gap.argmin()] > _CLICK_REACH:
            return np.zeros(self._scene.superpoints, bool)
        under = shown[shown >= 0][nearest]
        members = self._on_every_side(click.view, self._best_mask(click.view, places[nearest], under))
        piece = self.graph.pieces(members[None])[0]  # SAM can take in the part's twins too
        return piece == piece[under] if members[under] else members

    def _best_mask(self, view: int, place: np.ndarray, under: int) -> np.ndarray:
        masks, quality = self._views.masks(view, place[None])
        masks[:, under] = True
        owner, weight = self._segmentation.superpoint_part, self.graph.area * self._views.clarity[view]
        size = masks @ weight / weight.sum()
        is_old = np.maximum(size, weighted_iou(masks, owner == owner[under], weight)) > _NOTHING_NEW
        return masks[(quality - _SMALLER_IS_BETTER * np.log(size) - is_old * (1 + size)).argmax()]

    def _on_every_side(self, view: int, inside: np.ndarray) -> np.ndarray:
        """SAM in the other views and a walk along the surface each overreach, but in other places."""
        walk = self._walk(view, inside)
        votes, cast = extend(self._views, view, inside, self.graph.area)
        members = (walk + (votes + _WALK_VOTES * walk) / (cast + _WALK_VOTES)) / 2 > _LEAST_BELIEF
        return members if members.any() else inside

    def _walk(self, view: int, inside: np.ndarray) -> np.ndarray:
        """[S]: the chance that a random walk meets the view's marked surface before its unmarked."""
        hold, shape = _MARK_HOLD * self._views.clarity[view] ** 2, (self._segmentation, self.graph)
        return spread(inside[:, None], hold, *shape, contrast=_CONTRAST, group_border=_GROUP_BORDER)[:, 0]

    @cached_property
    def _drawn(self) -> tuple[torch.Tensor, torch.Tensor]:
        return self._scene.draw(list(range(len(self._segmentation.cameras))))

    @cached_property
    def _maps(self) -> np.ndarray:
        return self._drawn[1].cpu().numpy()

    @cached_property
    def _views(self) -> PromptedViews:
        return PromptedViews(self._sam(), *self._drawn, self.graph.centres)
