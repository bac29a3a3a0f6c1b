"""SAM's masks in every view, lifted to superpoints."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F

from zerops_label.models.masks import MaskLogits
from zerops_label.segment.sets import pairwise_iou, suppress
from zerops_label.settings import SegmentSettings

_STRIDE = 2  # every other pixel is still finer than the mask grid


@dataclass(frozen=True)
class Proposals:
    masks: torch.Tensor  # [K, S] float32, 0 or 1
    view: torch.Tensor  # [K] int64, rising
    quality: torch.Tensor  # [K] float32
    pixels: torch.Tensor  # [V, S] float32, how much of each superpoint each view shows


def lift(
    masks: MaskLogits, superpoint_map: torch.Tensor, superpoints: int
) -> tuple[torch.Tensor, torch.Tensor]:
    """The mean logit over each superpoint's pixels [B, M, S], and the count of those pixels [B, S].

    Logits are interpolated at the foreground pixels alone, never at full resolution.
    """
    views, size, _ = superpoint_map.shape
    sparse_map = superpoint_map[:, ::_STRIDE, ::_STRIDE]
    view, y, x = (sparse_map >= 0).nonzero(as_tuple=True)
    bag, order = (view * superpoints + sparse_map[view, y, x]).sort(stable=True)
    rows, weights = bilinear_taps(masks.row, view[order], torch.stack([y, x])[:, order] * _STRIDE, size)

    pixels = torch.bincount(bag, minlength=views * superpoints)
    sums = F.embedding_bag(
        rows.flatten(),
        masks.logits,
        (pixels.cumsum(0) - pixels) * 4,
        mode="sum",
        per_sample_weights=weights.flatten(),
    )
    means = (sums / pixels.clamp(min=1)[:, None]).view(views, superpoints, -1).transpose(1, 2)
    return means, pixels.view(views, superpoints).float()


def bilinear_taps(
    row: torch.Tensor, view: torch.Tensor, pixels: torch.Tensor, size: int
) -> tuple[torch.Tensor, torch.Tensor]:
    """The rows of logits [N, 4] and their weights [N, 4] for pixels [2, N], as (y, x), of views [N]."""
    side = row.shape[1]
    place = ((pixels + 0.5) * (side / size) - 0.5).clamp(0, side - 1)
    before = place.long()
    ends = torch.stack([before, (before + 1).clamp(max=side - 1)], dim=-1)
    shares = torch.stack([1 - place.frac(), place.frac()], dim=-1)
    rows = row[view[:, None, None], ends[0, :, :, None], ends[1, :, None]]
    return rows.flatten(1), (shares[0, :, :, None] * shares[1, :, None]).flatten(1)


def select(
    logits: torch.Tensor, pixels: torch.Tensor, quality: torch.Tensor, settings: SegmentSettings
) -> Proposals:
    """The sure, stable and distinct masks among logits [B, M, S] with quality [B, M]."""
    weight = pixels[..., None]
    stability = ((logits > 1).float() @ weight) / ((logits > -1).float() @ weight).clamp(min=1)
    eligible = (quality > settings.least_mask_quality) & (stability[..., 0] > settings.least_mask_stability)
    masks = (logits > 0).float()
    kept = suppress(pairwise_iou(masks, pixels) > settings.mask_overlap, quality, eligible)
    return Proposals(masks[kept], kept.nonzero()[:, 0], quality[kept], pixels)


def join(batches: list[Proposals]) -> Proposals:
    views, first = [], 0
    for batch in batches:
        views.append(batch.view + first)
        first += len(batch.pixels)
    return Proposals(
        torch.cat([batch.masks for batch in batches]),
        torch.cat(views),
        torch.cat([batch.quality for batch in batches]),
        torch.cat([batch.pixels for batch in batches]),
    )
