"""From points to parts: the network, GroupMerging, and the tidying of its groups."""

from typing import NamedTuple

import numpy as np
import torch

from zerops_label.models.batches import spread
from zerops_label.models.hardware import Hardware, in_pieces
from zerops_label.sgpn.cloud import Cloud
from zerops_label.sgpn.grouping import LEAST_PROPOSAL, Groups, group_merging
from zerops_label.sgpn.network import Sgpn, as_batch
from zerops_label.sgpn.stored import Category

_SAME_PART = 0.6  # the squared distance between the centres of two groups, under which they are one
_TIDYING_ROUNDS = 2
_NUMBERS_A_QUERY = 1024  # alive at once in the last layers
_MOST_SEEDS = 1500  # of a class. The points come in random order, and more would repeat the same proposals


class Prediction(NamedTuple):
    embedding: np.ndarray  # [N, D] float32
    confidence: np.ndarray  # [N] float32
    probability: np.ndarray  # [N, classes] float32


@torch.inference_mode()
def predict(network: Sgpn, cloud: Cloud[np.ndarray], hardware: Hardware) -> Prediction:
    batch = as_batch([cloud], hardware)
    read = network.read(batch, hardware.dtype)

    def answer(asked: slice) -> tuple[torch.Tensor, ...]:
        heads = network.answer(read, batch, asked, hardware.dtype)
        return heads.embedding[0], heads.confidence[0], heads.logits[0].softmax(dim=1)

    pieces = spread(answer, in_pieces(len(cloud.queries), _NUMBERS_A_QUERY, hardware.device))
    return Prediction(*(torch.cat(each).cpu().numpy() for each in zip(*pieces, strict=True)))


def find_parts(prediction: Prediction, category: Category) -> Groups:
    """Every point gets a part. Its score is the mean of its points' confidence times its class's chance."""
    embedding, confidence, probability = prediction
    probability = probability[:, : len(category.thresholds)]
    least_size = np.maximum(np.array(category.least_shares) * len(embedding), LEAST_PROPOSAL)
    semantic, proposing = probability.argmax(axis=1), confidence.copy()
    for kind in np.flatnonzero(np.bincount(semantic) > _MOST_SEEDS):
        proposing[np.flatnonzero(semantic == kind)[_MOST_SEEDS:]] = 0
    part, part_class, _ = group_merging(
        embedding, proposing, semantic, np.array(category.thresholds), least_size
    )
    if not len(part_class):
        part, part_class = np.zeros_like(part), probability.sum(axis=0).argmax()[None]
    surprise = -np.log(probability + np.float32(1e-9))
    for _round in range(_TIDYING_ROUNDS):
        part, part_class = _regrouped(embedding, surprise, part, part_class, least_size)
    score = _mean_by_part(part, confidence * probability[np.arange(len(part)), part_class[part]])
    return Groups(part, part_class, score)


def _regrouped(
    embedding: np.ndarray,
    surprise: np.ndarray,
    part: np.ndarray,
    part_class: np.ndarray,
    least_size: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Each point goes to the part that suits it best.

    GroupMerging can keep two proposals of one part. The later one then leaves the other a speckled rim.
    """
    centres = np.column_stack([_mean_by_part(part, axis) for axis in embedding.T])
    sizes = np.bincount(part + 1)[1:]
    largest, *others = np.argsort(-sizes, kind="stable")
    kept = [largest]
    for each in others:
        is_twin = np.square(centres[kept] - centres[each]).sum(axis=1) < _SAME_PART
        if sizes[each] >= least_size[part_class[each]] and part_class[each] not in part_class[kept][is_twin]:
            kept.append(each)
    centres, part_class = centres[kept], part_class[kept]
    cost = np.square(centres).sum(axis=1) - 2 * embedding @ centres.T + surprise[:, part_class]
    used, part = np.unique(cost.argmin(axis=1), return_inverse=True)
    return part, part_class[used]


def _mean_by_part(part: np.ndarray, values: np.ndarray) -> np.ndarray:
    return (np.bincount(part + 1, values)[1:] / np.bincount(part + 1)[1:]).astype(np.float32)
