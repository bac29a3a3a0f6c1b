"""The detector route: a box votes for a part when 2D and 3D agree on which part it holds."""

from collections.abc import Sequence

import torch
from torchvision.ops import box_iou

from zerops_label.models.batches import batches, spread
from zerops_label.models.detector import Detections, Detector
from zerops_label.naming.namer import PartsInView
from zerops_label.naming.words import spoken
from zerops_label.settings import NamingSettings

_WHOLE_OBJECT = 0.98  # a box with more of the points than this names the object, not a part


class BoxNamer:
    def __init__(self, detector: Detector, settings: NamingSettings, batch: int) -> None:
        self._detector, self._weigh, self._batch = detector, settings.weigh_boxes, batch
        least = settings.least_box_score
        self._least_score = detector.least_score if least is None else least

    def load(self) -> None:
        pass

    def features_key(self, stand_up_as: str | None) -> str:
        return ""

    def describe(self, parts: PartsInView) -> torch.Tensor:
        return torch.zeros(parts.count, 0)

    def want(
        self,
        features: torch.Tensor,
        score: torch.Tensor,
        area: torch.Tensor,
        names: Sequence[str],
        category: str,
    ) -> torch.Tensor:
        return torch.zeros_like(score)

    def vote(
        self, parts: PartsInView, features: torch.Tensor, names: Sequence[str], category: str
    ) -> torch.Tensor:
        views = parts.pictures.usual()
        words = [*map(spoken, names)]

        def detect(some: slice) -> list[Detections]:
            return self._detector.detect(views.images[some], words, self._least_score)

        # The first goes alone: it reads the names for all, and sets up a tokenizer that threads cannot share.
        first, *others = batches(len(views.images), self._batch)
        detections = detect(first) + [found for batch in spread(detect, others) for found in batch]
        votes, point_part = views.images.new_zeros(len(names), parts.count), parts.point_part
        for found, point_map, places in zip(detections, views.point, views.places, strict=True):
            # What no group claimed has no score, and is no part for a box to name.
            fit = check_boxes(found.boxes, point_map, places, point_part, parts.score > 0)
            weights = fit * found.score[:, None] if self._weigh else fit.sign()
            votes += torch.eye(len(names), device=votes.device)[:, found.name] @ weights
        return votes / (1 + votes.max())


def check_boxes(
    boxes: torch.Tensor,
    point_map: torch.Tensor,
    places: torch.Tensor,
    point_part: torch.Tensor,
    nameable: torch.Tensor,
) -> torch.Tensor:
    """The two-dimensional check in one view: [K, P], each box's 2D IoU with the part it votes for, else 0.

    boxes [K, 4] and places [2, W] are in 0..1, and point_map [size, size] has the point at each pixel.
    Only the parts that are `nameable` [P] compete.
    """
    parts = len(nameable)
    low, high = (
        places.new_zeros(2, parts).scatter_reduce_(
            1, point_part.expand(2, -1), places, how, include_self=False
        )
        for how in ("amin", "amax")
    )
    iou_2d = box_iou(boxes, torch.cat([low, high]).T).nan_to_num(0) * nameable

    inside = ((places >= boxes[:, :2, None]) & (places <= boxes[:, 2:, None])).all(dim=1)
    visible = point_map[point_map >= 0].unique()
    common = boxes.new_zeros(len(boxes), parts).index_add_(1, point_part[visible], inside[:, visible].float())
    boxed = common.sum(dim=1, keepdim=True)
    iou_3d = nameable * common / (boxed + torch.bincount(point_part, minlength=parts) - common)

    part = iou_3d.argmax(dim=1, keepdim=True)
    is_part = (iou_3d.gather(1, part) > 0) & (
        inside.sum(dim=1, keepdim=True) <= _WHOLE_OBJECT * len(point_part)
    )
    passed = is_part & (part == iou_2d.argmax(dim=1, keepdim=True))
    return torch.zeros_like(iou_2d).scatter_(1, part, passed * iou_2d.gather(1, part))
