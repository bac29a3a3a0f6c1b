"""Set algebra on superpoints, as matrix products."""

import numpy as np
import torch
from scipy.sparse import csr_array


def pairwise_iou(sets: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    """sets [..., K, S] of 0 or 1 and weight [..., S] -> [..., K, K]."""
    common = (sets * weight[..., None, :]) @ sets.transpose(-1, -2)
    size = common.diagonal(dim1=-2, dim2=-1)
    return common / (size[..., None] + size[..., None, :] - common).clamp(min=1e-9)


def distinct(
    members: csr_array, area: np.ndarray, score: np.ndarray, overlap: float, most: int
) -> np.ndarray:
    """Of the `most` best sets [G, S], best first, those that have at most this IoU with any better one."""
    best = np.argsort(-score, kind="stable")[:most]
    members = members[best]
    common = members @ (members.toarray() * area).T
    size = common.diagonal()
    overlapping = torch.as_tensor(common > overlap * (size + size[:, None] - common))
    return best[
        suppress(overlapping, -torch.arange(len(best)), torch.ones(len(best), dtype=torch.bool)).numpy()
    ]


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
