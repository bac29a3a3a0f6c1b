"""Set algebra on superpoints, as matrix products."""

import torch


def pairwise_iou(sets: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    """sets [..., K, S] of 0 or 1 and weight [..., S] -> [..., K, K]."""
    common = (sets * weight[..., None, :]) @ sets.transpose(-1, -2)
    size = common.diagonal(dim1=-2, dim2=-1)
    return common / (size[..., None] + size[..., None, :] - common).clamp(min=1e-9)


def suppress(overlapping: torch.Tensor, score: torch.Tensor, eligible: torch.Tensor) -> torch.Tensor:
    """Greedy non-maximum suppression: [..., K] bool. Of equal scores the first wins.

    Iterating to a fixed point gives the greedy answer in a few batched steps, not K serial ones.
    """
    rank = score.argsort(dim=-1, descending=True, stable=True).argsort(dim=-1)
    beaten_by = (overlapping & (rank[..., None, :] < rank[..., None])).float()
    kept = eligible
    while True:
        survivors = eligible & ((beaten_by @ kept[..., None].float())[..., 0] == 0)
        if torch.equal(survivors, kept):
            return kept
        kept = survivors
