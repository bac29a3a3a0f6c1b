"""From the network's predictions to scored boxes, by GLIP's rules for evaluation."""

import math
from collections.abc import Sequence

import torch
from torchvision.ops import batched_nms

from zerops_label.models.captions import Caption
from zerops_label.models.detector import Detections
from zerops_label.models.glip.network import STRIDES, Predictions

_LEAST_MATCH = 0.05  # of a place with a name, before its centredness counts
_CANDIDATES_A_LEVEL = 1000
_MOST_OVERLAP = 0.6
_MOST_BOXES = 100
_ANCHOR_STRIDES = 8  # an anchor's side
_MOST_GROWTH = math.log(1000 / 16)


def find_boxes(
    levels: Sequence[Predictions], caption: Caption, height: int, width: int, least_score: float
) -> list[Detections]:
    """For each picture, best first. `height` and `width` are the picture's before it was padded."""
    candidates = [_candidates(level, stride, caption) for level, stride in zip(levels, STRIDES, strict=True)]
    boxes, names, scores = (torch.cat(parts, dim=1) for parts in zip(*candidates, strict=True))
    extent = boxes.new_tensor([width, height, width, height])
    boxes = boxes.clamp(min=0).minimum(extent - 1)
    # GLIP's corners are pixels that belong to the box; torchvision's far corner lies just outside.
    outlines = boxes + boxes.new_tensor([0, 0, 1, 1])
    found = []
    for box, outline, name, score in zip(boxes / extent, outlines, names, scores, strict=True):
        # A box is only suppressed by a better one, so the threshold may come first.
        kept = (score > max(least_score, 0)).nonzero()[:, 0]
        kept = kept[batched_nms(outline[kept], score[kept], name[kept], _MOST_OVERLAP)]
        if len(kept) > _MOST_BOXES:
            kept = kept[score[kept] >= score[kept[_MOST_BOXES - 1]]]
        found.append(Detections(box[kept], name[kept] + caption.first, score[kept]))
    return found


def _candidates(level: Predictions, stride: int, caption: Caption) -> tuple[torch.Tensor, ...]:
    """The best pairs of place and name: boxes [B, K, 4] in pixels, names [B, K], and scores, 0 for none."""
    match = level.tokens.sigmoid() @ (caption.owned / caption.owned.sum(dim=1, keepdim=True)).T
    product = (match * (match > _LEAST_MATCH) * level.centredness.sigmoid()[..., None]).flatten(1)
    product, pair = product.topk(min(_CANDIDATES_A_LEVEL, product.shape[1]))
    _, _, columns, names = match.shape
    place = pair // names
    shift, growth = level.deltas.flatten(1, 2).take_along_dim(place[..., None], dim=1).split(2, dim=-1)

    side = _ANCHOR_STRIDES * stride
    anchor = torch.stack([place % columns, place // columns], dim=-1) * stride + (stride - 1) / 2
    centre = anchor + shift / 10 * side
    half = (side * (growth / 5).clamp(max=_MOST_GROWTH).exp() - 1) / 2
    return torch.cat([centre - half, centre + half], dim=-1), pair % names, product.sqrt()
