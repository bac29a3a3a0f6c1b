"""Grows each mask into a 3D group, by association with the masks of the other views."""

import numpy as np
import torch

from zerops_label.segment.agreement import MaskMatcher
from zerops_label.segment.sets import pairwise_iou, suppress
from zerops_label.settings import SegmentSettings
from zerops_label.shapes.graph import SuperpointGraph

_SAME_GROUP = 0.9  # IoU
_LEAST_PIECE = 0.15  # of a group's largest piece


def grow_groups(matcher: MaskMatcher, settings: SegmentSettings) -> torch.Tensor:
    """[G, S] of 0 or 1. In each round a group reaches every view that shows what it already holds."""
    members = matcher.proposals.masks
    known = (matcher.clarity[matcher.proposals.view] > 0).float()
    for _ in range(settings.growth_rounds):
        matches = matcher.match(members, known)
        vote = matches.agreeing(settings.agreement) * matches.iou
        mask_votes = vote.new_zeros(len(vote), len(matcher.clear_masks)).scatter_add_(1, matches.mask, vote)
        cast = vote @ matcher.clarity
        members = (mask_votes @ matcher.clear_masks > settings.least_vote * cast).float()
        support = (vote * matches.share).sum(dim=1) / matches.share.sum(dim=1).clamp(min=1e-9)
        kept = suppress(pairwise_iou(members, matcher.area) > _SAME_GROUP, support, members.any(dim=1))
        members, known = members[kept], (cast[kept] > 0).float()
    return members


def connected_groups(inside: np.ndarray, graph: SuperpointGraph) -> np.ndarray:
    """Each sizeable connected piece as a group: one mask over two wheels gives two, and specks go."""
    row, column = np.divmod(np.flatnonzero(inside), inside.shape[1])
    piece = graph.pieces(inside)[row, column]
    ids = np.unique(piece)
    piece = ids.searchsorted(piece)
    size, group = np.bincount(piece, graph.area[column]), ids // inside.shape[1]
    largest = np.zeros(len(inside))
    np.maximum.at(largest, group, size)
    is_kept = size > _LEAST_PIECE * largest[group]
    # The specks all go to one last row, which is dropped.
    groups = np.zeros((is_kept.sum() + 1, inside.shape[1]), bool)
    groups[np.where(is_kept, is_kept.cumsum() - 1, -1)[piece], column] = True
    return groups[:-1]
