"""The text-image route: patch features pooled over each part, compared with the names."""

from collections.abc import Sequence
from typing import Protocol

import torch
import torch.nn.functional as F

from zerops_label.naming.namer import PartsInView
from zerops_label.naming.words import spoken

_PLAIN_SURFACES = ("body", "base", "side")  # what any object has, and a name must stand out from
_SHARPNESS = 45
_SCORE_POWER, _AREA_POWER = 0.25, 0.12  # a name leans to sure parts, and to whole ones over scraps
_LEAST_CONTRAST, _CONTRAST_SPREAD = -0.012, 0.009  # in cosine


class TextImageModel(Protocol):
    def embed_patches(self, images: torch.Tensor) -> torch.Tensor:
        """[B, 3, size, size] in 0..1 -> [B, n, n, D] unit vectors."""
        ...

    def embed_texts(self, texts: Sequence[str]) -> torch.Tensor:
        """[len(texts), D] unit vectors."""
        ...


class TextImageNamer:
    def __init__(self, model: TextImageModel) -> None:
        self._model = model

    def describe(self, parts: PartsInView) -> torch.Tensor:
        views = parts.render()
        patches = self._model.embed_patches(views.images)
        cover = _patch_cover(views.paint(parts.superpoint), len(parts.superpoint_part), patches.shape[1])
        sets = torch.cat([F.one_hot(parts.superpoint_part, parts.count).T, parts.groups]).float()
        return F.normalize(sets @ cover @ patches.flatten(0, 2), dim=1)

    def vote(
        self, parts: PartsInView, features: torch.Tensor, names: Sequence[str], category: str
    ) -> torch.Tensor:
        features = features[: parts.count]
        names, category = [spoken(name) for name in names], spoken(category)
        surfaces = [name for name in _PLAIN_SURFACES if name not in names]
        phrases = self._model.embed_texts([f"{category} {name}" for name in [*names, *surfaces]])
        plain = torch.cat([phrases[len(names) :], self._model.embed_texts([category])]).mean(dim=0)
        contrast = (phrases[: len(names)] - plain) @ features.T
        match = contrast + self._model.embed_texts(names) @ features.T / 2

        # Cosines mean little across names, so each name compares the parts with each other.
        area = torch.bincount(parts.point_part, minlength=parts.count)
        prior = _SCORE_POWER * parts.score.clamp(min=1e-3).log() + _AREA_POWER * area.log()
        votes = (_SHARPNESS * match + prior).softmax(dim=1) * features.any(dim=1)

        # A softmax always has a winner, even for a name that the object lacks.
        margin = contrast.amax(dim=1, keepdim=True) - _LEAST_CONTRAST
        return votes * (margin > 0) * torch.sigmoid(margin / _CONTRAST_SPREAD)


def _patch_cover(superpoint_map: torch.Tensor, superpoints: int, side: int) -> torch.Tensor:
    """[S, V * side * side]: the pixels that each superpoint has in each patch of the map [V, size, size]."""
    views, size, _ = superpoint_map.shape
    view, row, column = (superpoint_map >= 0).nonzero(as_tuple=True)
    patch = (view * side + row * side // size) * side + column * side // size
    cover = torch.zeros(superpoints, views * side * side, device=patch.device)
    return cover.index_put_((superpoint_map[view, row, column], patch), cover.new_ones(1), accumulate=True)
