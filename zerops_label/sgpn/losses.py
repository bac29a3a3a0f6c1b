"""SGPN's three losses, as PartNet's version has them, in memory that is linear in the points."""

from typing import Generic, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from zerops_label.sgpn.cloud import Array
from zerops_label.sgpn.network import Heads

SAME_CLASS_MARGIN, OTHER_CLASS_MARGIN = 1.0, 2.0  # K1 and K2, as squared distances
_LEAST_WEIGHT = 1e-6
_PAIRS_AT_ONCE = {"cpu": 2**17, "cuda": 2**24}  # to stay in a processor's cache, or keep a GPU busy


class Targets(NamedTuple, Generic[Array]):
    part: Array  # [Q] int64, -1 where none is known
    semantic: Array  # [Q] int64, 0 for no name
    part_weight: Array  # [Q] float32, 0 where no part is known
    semantic_weight: Array  # [Q] float32


class Losses(NamedTuple):
    similarity: Tensor
    confidence: Tensor
    semantic: Tensor


def sgpn_losses(heads: Heads[Tensor], targets: Targets[Tensor], alpha: float) -> Losses:
    """Each is a mean over the batch. `alpha` weighs pairs from two parts of one class."""
    shapes = zip(heads.embedding.detach(), targets.part, targets.semantic, targets.part_weight, strict=True)
    over_pairs = [_over_pairs(*shape, alpha) for shape in shapes]
    value, gradient, proposal_iou = map(torch.stack, zip(*over_pairs, strict=True))
    # Worth `value`, with `gradient` for its slope.
    similarity = value + ((heads.embedding - heads.embedding.detach()) * gradient).sum(dim=(1, 2))

    weight = targets.semantic_weight
    entropy = functional.cross_entropy(
        heads.logits.flatten(0, 1), targets.semantic.flatten(), reduction="none"
    )
    semantic = (entropy.view_as(weight) * weight).sum(dim=1) / weight.sum(dim=1).clamp(min=_LEAST_WEIGHT)
    return Losses(similarity.mean(), functional.mse_loss(heads.confidence, proposal_iou), semantic.mean())


def _over_pairs(
    embedding: Tensor, part: Tensor, semantic: Tensor, weight: Tensor, alpha: float
) -> tuple[Tensor, Tensor, Tensor]:
    """The similarity loss, its gradient, and the IoU of each point's proposal with its part.

    The gradient is worked out with each band of rows, since autograd would keep every band.
    """
    embedding = embedding - embedding.mean(dim=0)  # far from the origin, the distances would be all rounding
    lengths = embedding.square().sum(dim=1)
    weight = weight / weight.sum().clamp(min=_LEAST_WEIGHT**0.5)
    weighted = torch.cat([embedding * weight[:, None], weight[:, None]], dim=1)
    # Every comparison is of floats and gives floats: a CPU vectorises nothing else.
    part, semantic = part.to(weight), semantic.to(weight)
    loss, gradient, iou = torch.empty_like(weight), torch.empty_like(embedding), torch.empty_like(weight)

    height = max(1, _PAIRS_AT_ONCE[embedding.device.type] // len(embedding))
    for rows in (slice(start, start + height) for start in range(0, len(embedding), height)):
        distance = torch.addmm(lengths, embedding[rows], embedding.T, alpha=-2).add_(lengths[rows, None])
        same_part = torch.eq(part[rows, None], part, out=torch.empty_like(distance))
        same_class = torch.eq(semantic[rows, None], semantic, out=torch.empty_like(distance))
        proposed = torch.lt(distance, SAME_CLASS_MARGIN, out=torch.empty_like(distance))
        sizes = proposed.sum(dim=1) + same_part.sum(dim=1)
        shared = proposed.mul_(same_part).sum(dim=1)
        iou[rows] = shared / (sizes - shared)

        # A pair's loss is max(0, slope x (distance - margin)), and a part's own points are of its class.
        distance.sub_(OTHER_CLASS_MARGIN).add_(same_class, alpha=OTHER_CLASS_MARGIN - SAME_CLASS_MARGIN)
        distance.add_(same_part, alpha=SAME_CLASS_MARGIN)
        slope = same_class.mul_(1 - alpha).sub_(1).add_(same_part, alpha=1 + alpha)
        excess = distance.mul_(slope).relu_()
        loss[rows] = excess @ weight
        pull = slope.mul_(excess.sign_()) @ weighted
        gradient[rows] = pull[:, -1:] * embedding[rows] - pull[:, :-1]
    return loss @ weight, 4 * weight[:, None] * gradient, iou * (part >= 0)
