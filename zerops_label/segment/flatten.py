"""Overlapping groups in, at most one group for each superpoint out."""

import torch
import torch.nn.functional as F


def flatten(members: torch.Tensor, score: torch.Tensor, area: torch.Tensor, part_cost: float) -> torch.Tensor:
    """[S] int64: the group that owns each superpoint, or G for none.

    Groups are painted small over large. Painting all of them would cut good parts into scraps, so they
    are added one at a time, each time the one that leaves the likely groups best matched by some part,
    until no addition gains `part_cost`.
    """
    groups = len(members)
    # Superpoints that lie in the same groups always share a fate, and there are few such kinds.
    kinds, kind = members.T.unique(dim=0, return_inverse=True)
    kind_area = area.new_zeros(len(kinds)).index_add_(0, kind, area)
    # The last column is the whole shape, so that the products below also give each part's size.
    overlap = F.pad(kinds, (0, 1), value=1) * kind_area[:, None]
    size = overlap.sum(dim=0)

    def match(common: torch.Tensor) -> torch.Tensor:
        """[..., G + 1] overlaps of parts -> [..., G] IoU."""
        return common[..., :-1] / (size[:-1] + common[..., -1:] - common[..., :-1])

    owner = torch.full((len(kinds),), groups, device=area.device)
    worth = match(size) ** 2 @ score
    for _ in range(groups):
        taken = kinds.T * (size[:-1, None] < size[owner])  # [G, kinds], were each group added
        owners, part = owner.unique(return_inverse=True)
        by_part = F.one_hot(part, len(owners))[..., None] * overlap[:, None]
        remaining = ((1 - taken) @ by_part.flatten(1)).view(groups, len(owners), -1)
        best = torch.maximum(match(remaining).amax(dim=1), match(taken @ overlap))
        new_worth, group = (best**2 @ score).max(dim=0)
        if new_worth <= worth + part_cost:
            break
        owner, worth = torch.where(taken[group] > 0, group, owner), new_worth
    return owner[kind]
