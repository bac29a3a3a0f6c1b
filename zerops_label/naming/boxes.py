"""The detector route: a box votes for a part when 2D and 3D agree on which part it holds."""

from collections.abc import Sequence

import torch
from torchvision.ops import box_iou

from zerops_label.models.detector import Detections, Detector
from zerops_label.naming.namer import PartsInView
from zerops_label.naming.words import spoken

_WHOLE_OBJECT = 0.98  # a box with more of the visible points than this names the object, not a part


class BoxNamer:
    def __init__(self, detector: Detector, least_score: float, batch: int) -> None:
        self._detector, self._least_score, self._batch = detector, least_score, batch

    def describe(self, parts: PartsInView) -> torch.Tensor:
        return torch.zeros(parts.count + len(parts.groups), 0)

    def vote(
        self, parts: PartsInView, features: torch.Tensor, names: Sequence[str], category: str
    ) -> torch.Tensor:
        views = parts.pictures.usual()
        detections = [
            found
            for images in views.images.split(self._batch)
            for found in self._detector.detect(
                images, [*map(spoken, names)], spoken(category), self._least_score
            )
        ]
        votes = views.images.new_zeros(len(names), parts.count)
        for found, point_map in zip(detections, views.point, strict=True):
            weights = check_boxes(found, point_map, parts.point_part, parts.count)
            votes += torch.eye(len(names), device=votes.device)[:, found.name] @ weights
        return votes / (1 + votes.max())


def check_boxes(
    found: Detections, point_map: torch.Tensor, point_part: torch.Tensor, parts: int
) -> torch.Tensor:
    """The two-dimensional check in one view: [K, P], each box's vote, weighted by score x box IoU."""
    size = len(point_map)
    row, column = (point_map >= 0).nonzero(as_tuple=True)
    point = point_map[row, column]
    pixel = torch.stack([column, row], dim=1).float() / size
    low, high = (_reduce(pixel, point_part[point], parts, how) for how in ("amin", "amax"))
    iou_2d = box_iou(found.boxes, torch.cat([low, high + 1 / size], dim=1))

    visible, which = point.unique(return_inverse=True)
    place = _reduce(pixel, which, len(visible), "amin") + 0.5 / size
    inside = ((place >= found.boxes[:, None, :2]) & (place <= found.boxes[:, None, 2:])).all(dim=2).float()
    common = inside.new_zeros(len(inside), parts).index_add_(1, point_part[visible], inside)
    boxed = common.sum(dim=1, keepdim=True)
    iou_3d = common / (boxed + torch.bincount(point_part, minlength=parts) - common)

    part = iou_3d.argmax(dim=1, keepdim=True)
    passed = (
        (part == iou_2d.argmax(dim=1, keepdim=True)) & (boxed > 0) & (boxed <= _WHOLE_OBJECT * len(visible))
    )
    return torch.zeros_like(iou_2d).scatter_(1, part, passed * found.score[:, None] * iou_2d.gather(1, part))


def _reduce(values: torch.Tensor, owner: torch.Tensor, owners: int, how: str) -> torch.Tensor:
    """[N, 2] -> [owners, 2]; an owner with no value lies outside the picture."""
    outside = values.new_full((owners, 2), -1)
    return outside.scatter_reduce_(0, owner[:, None].expand(-1, 2), values, how, include_self=False)
