"""From points to parts: the network, GroupMerging, and a part for every point that it leaves out."""

from typing import NamedTuple

import numpy as np
import torch
from scipy.cluster.vq import vq

from zerops_label.models.hardware import Hardware
from zerops_label.sgpn.cloud import Cloud
from zerops_label.sgpn.grouping import LEAST_PROPOSAL, Groups, group_merging
from zerops_label.sgpn.network import Sgpn, as_batch
from zerops_label.sgpn.stored import Category


class Prediction(NamedTuple):
    embedding: np.ndarray  # [N, D] float32
    confidence: np.ndarray  # [N] float32
    probability: np.ndarray  # [N, classes] float32


@torch.inference_mode()
def predict(network: Sgpn, cloud: Cloud[np.ndarray], hardware: Hardware) -> Prediction:
    heads = network(as_batch([cloud], hardware), hardware.dtype)
    outputs = heads.embedding, heads.confidence, heads.logits.softmax(dim=2)
    return Prediction(*(each[0].cpu().numpy() for each in outputs))


def find_parts(prediction: Prediction, category: Category) -> Groups:
    """Every point gets a part. A part's score counts how sure the network is of its class too."""
    embedding, confidence, probability = prediction
    probability = probability[:, : len(category.thresholds)]
    least_size = np.maximum(np.array(category.least_shares) * len(embedding), LEAST_PROPOSAL)
    part, part_class, score = group_merging(
        embedding, confidence, probability.argmax(axis=1), np.array(category.thresholds), least_size
    )
    if not len(score):
        part, part_class = np.zeros_like(part), probability.sum(axis=0).argmax()[None]
        score = confidence.mean()[None]
    if (loose := part < 0).any():
        centres = np.column_stack([_mean_by_part(part, axis) for axis in embedding.T])
        part[loose] = vq(embedding[loose], centres)[0]
    sureness = _mean_by_part(part, probability[np.arange(len(part)), part_class[part]])
    return Groups(part, part_class, score * sureness)


def _mean_by_part(part: np.ndarray, values: np.ndarray) -> np.ndarray:
    return (np.bincount(part + 1, values)[1:] / np.bincount(part + 1)[1:]).astype(np.float32)
