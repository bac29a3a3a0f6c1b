"""A backbone and SGPN's three heads."""

from collections.abc import Sequence
from typing import Any, Generic, NamedTuple

import torch
from torch import Tensor, nn
from torch.utils.data import default_collate

from zerops_label.models.hardware import Hardware
from zerops_label.sgpn.backbones import BACKBONES, WIDTH
from zerops_label.sgpn.cloud import Array, Cloud

EMBEDDING = 12
_HEAD_WIDTH = 64


class Heads(NamedTuple, Generic[Array]):
    embedding: Array  # [Q, EMBEDDING] float32; the similarity of two points is their squared distance
    confidence: Array  # [Q] in 0..1
    logits: Array  # [Q, classes]; class 0 is "no name", and then come the category's names


class Sgpn(nn.Module):
    def __init__(self, backbone: str, names_by_category: Sequence[int]) -> None:
        super().__init__()
        self.backbone = BACKBONES[backbone](len(names_by_category))
        self.hidden = nn.Linear(WIDTH, 4 * _HEAD_WIDTH)
        self.similarity = nn.Linear(2 * _HEAD_WIDTH, EMBEDDING)
        self.confidence = nn.Linear(_HEAD_WIDTH, 1)
        # A last layer for each category, so that the work does not grow with their number.
        classes = 1 + max(names_by_category)
        self.semantic = nn.Parameter(torch.zeros(len(names_by_category), _HEAD_WIDTH, classes))
        lacks = torch.arange(classes) > torch.tensor(names_by_category)[:, None]
        self.semantic_bias = nn.Parameter(torch.zeros(lacks.shape).masked_fill(lacks, -1e4))
        # Repeated parts differ in nothing but their place, so the embedding starts from it.
        self.of_place = nn.Parameter(3 * torch.eye(3, EMBEDDING))

    def forward(self, cloud: Cloud[Tensor], dtype: torch.dtype) -> Heads[Tensor]:
        return self.answer(self.read(cloud, dtype), cloud, slice(None), dtype)

    def read(self, cloud: Cloud[Tensor], dtype: torch.dtype) -> Tensor:
        with _precision(cloud, dtype):
            return self.backbone.read(cloud)

    def answer(self, read: Tensor, cloud: Cloud[Tensor], asked: slice, dtype: torch.dtype) -> Heads[Tensor]:
        """For some of the queries."""
        with _precision(cloud, dtype):
            hidden = self.hidden(self.backbone.answer(read, cloud, asked)).relu_()
        similar, confident, semantic = hidden.float().split(
            [2 * _HEAD_WIDTH, _HEAD_WIDTH, _HEAD_WIDTH], dim=2
        )
        return Heads(
            self.similarity(similar) + cloud.queries[:, asked, :3] @ self.of_place,
            self.confidence(confident)[..., 0].sigmoid(),
            torch.baddbmm(self.semantic_bias[cloud.category, None], semantic, self.semantic[cloud.category]),
        )


def _precision(cloud: Cloud[Tensor], dtype: torch.dtype) -> torch.autocast:
    return torch.autocast(cloud.context.device.type, torch.bfloat16, enabled=dtype == torch.bfloat16)


def as_batch(shapes: Sequence[tuple], hardware: Hardware) -> Any:
    """Named tuples of arrays, as one of stacked tensors on the device."""
    return torch.utils._pytree.tree_map(lambda each: each.to(hardware.device), default_collate(list(shapes)))
