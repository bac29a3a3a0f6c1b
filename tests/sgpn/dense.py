"""SGPN's losses and GroupMerging as they are described, on the whole N x N matrix."""

import numpy as np
import torch
from torch.nn import functional

K1, K2 = 1.0, 2.0


def similarities(embedding):
    lengths = (embedding**2).sum(-1)
    return (K1 * (lengths[..., None] - 2 * embedding @ embedding.mT + lengths[..., None, :])).clip(min=0)


def dense_losses(heads, targets, alpha):
    s = similarities(heads.embedding)
    same_part = targets.part[:, :, None] == targets.part[:, None]
    same_class = targets.semantic[:, :, None] == targets.semantic[:, None]
    pairs = torch.where(same_part, s, torch.where(same_class, alpha * (K1 - s).relu(), (K2 - s).relu()))
    weights = targets.part_weight[:, :, None] * targets.part_weight[:, None]
    similarity = (pairs * weights).sum((1, 2)) / weights.sum((1, 2)).clamp(min=1e-6)

    proposed = s < K1
    iou = (proposed & same_part).sum(2) / (proposed | same_part).sum(2)
    confidence = (heads.confidence - torch.where(targets.part >= 0, iou, 0)) ** 2

    entropy = functional.cross_entropy(heads.logits.mT, targets.semantic, reduction="none")
    semantic = (entropy * targets.semantic_weight).sum(1) / targets.semantic_weight.sum(1).clamp(min=1e-6)
    return similarity.mean(), confidence.mean(), semantic.mean()


def dense_group_merging(embedding, confidence, semantic, threshold, least_size):
    s = similarities(embedding)
    group, classes, scores = np.full(len(s), -1), [], []
    for kind in np.unique(semantic):
        in_class, proposals = semantic == kind, []
        for point in np.flatnonzero(in_class & (confidence > 0.4)):
            proposal = (s[point] < threshold[kind]) & in_class
            size, is_new = proposal.sum(), True
            if size <= 5:
                continue
            for number, kept in enumerate(proposals):
                shared = (proposal & kept).sum()
                if shared / (proposal | kept).sum() > 0.6 or shared / size > 0.8:
                    is_new = False
                    if size > kept.sum():
                        proposals[number] = proposal
            if is_new:
                proposals.append(proposal)
        for proposal in proposals or [in_class]:
            if proposal.sum() >= least_size[kind]:
                group[proposal] = len(classes)
                classes.append(kind)
                scores.append(confidence[proposal].mean())

    kept = [number for number, kind in enumerate(classes) if (group == number).sum() >= least_size[kind]]
    grouped = np.array([kept.index(number) if number in kept else -1 for number in group])
    result = grouped.copy()
    for point in np.flatnonzero(grouped < 0):
        near = grouped[(s[point] < threshold[semantic[point]]) & (grouped >= 0)]
        if len(near):
            result[point] = np.bincount(near).argmax()
    return result, np.array(classes, int)[kept], np.array(scores)[kept]
