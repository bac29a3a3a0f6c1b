"""The text-image route: patch features pooled over each part, compared with the names."""

from collections.abc import Sequence
from typing import Protocol

import torch
import torch.nn.functional as F

from zerops_label.naming.namer import PartsInView
from zerops_label.naming.pictures import patch_cover
from zerops_label.naming.words import spoken
from zerops_label.views.render import Views

_PLAIN_SURFACES = ("body", "base", "side")  # what any object has, and a name must stand out from
_SHARPNESS = 55
# Of the score and the area: a name leans to sure parts, and to whole ones over scraps.
_NAME_POWERS, _LEVEL_POWERS = (0.7, 0.12), (2.0, 0.35)
_PIXELS_A_UNIT = 256  # keeps the stored sums within float16
_LEAST_CONTRAST, _CONTRAST_SPREAD = -0.012, 0.009  # in cosine
_LEAST_GAIN_TO_TURN = 0.003  # in cosine


class TextImageModel(Protocol):
    def load_vision(self) -> object:
        """Else `embed_patches` does it. Naming from stored features needs only the texts."""

    def embed_patches(self, images: torch.Tensor) -> torch.Tensor:
        """[B, 3, size, size] in 0..1 -> [B, n, n, D] unit vectors."""
        ...

    def embed_texts(self, texts: Sequence[str]) -> torch.Tensor:
        """[len(texts), D] unit vectors."""
        ...


class TextImageNamer:
    def __init__(self, model: TextImageModel, recipe: tuple[object, ...]) -> None:
        """`recipe` is all that the features depend on, besides the shape."""
        self._model, self._recipe = model, recipe

    def load(self) -> None:
        self._model.load_vision()

    def features_key(self, stand_up_as: str | None) -> str:
        return repr((*self._recipe, stand_up_as))

    def describe(self, parts: PartsInView) -> torch.Tensor:
        views = parts.pictures.usual()
        patches = self._model.embed_patches(views.images)
        if parts.stand_up_as:
            # A chair on its back looks less like a chair, and its parts are named badly. Two views tell.
            probe = slice(len(views) // 2, len(views) // 2 + 2)
            turned = parts.pictures.z_up(probe)
            gain = _whole(turned, self._model.embed_patches(turned.images)) - _whole(
                views[probe], patches[probe]
            )
            if gain @ self._model.embed_texts([spoken(parts.stand_up_as)])[0] > _LEAST_GAIN_TO_TURN:
                views = parts.pictures.z_up()
                patches = self._model.embed_patches(views.images)
        cover = patch_cover(views.paint(parts.point_part), parts.count, patches.shape[1])
        return cover @ patches.flatten(0, 2) / _PIXELS_A_UNIT

    def want(
        self,
        features: torch.Tensor,
        score: torch.Tensor,
        area: torch.Tensor,
        names: Sequence[str],
        category: str,
    ) -> torch.Tensor:
        return self._votes(features, _prior(score, area, *_LEVEL_POWERS), names, category).sum(dim=0)

    def vote(
        self, parts: PartsInView, features: torch.Tensor, names: Sequence[str], category: str
    ) -> torch.Tensor:
        kind = parts.kinds()
        copies = F.one_hot(kind).T.float()
        area = copies @ torch.bincount(parts.point_part, minlength=parts.count).float()
        prior = _prior(copies @ parts.score / copies.sum(dim=1), area, *_NAME_POWERS)
        return self._votes(copies @ features, prior, names, category)[:, kind]

    def _votes(
        self, features: torch.Tensor, prior: torch.Tensor, names: Sequence[str], category: str
    ) -> torch.Tensor:
        features = F.normalize(features, dim=1)
        names, category = [spoken(name) for name in names], spoken(category)
        surfaces = [name for name in _PLAIN_SURFACES if name not in names]
        phrases = self._model.embed_texts([f"{category} {name}" for name in [*names, *surfaces]])
        plain = torch.cat([phrases[len(names) :], self._model.embed_texts([category])]).mean(dim=0)
        contrast = (phrases[: len(names)] - plain) @ features.T
        match = contrast + self._model.embed_texts(names) @ features.T / 2

        # Cosines mean little across names, so each name compares the parts with each other.
        votes = (_SHARPNESS * match + prior).softmax(dim=1) * features.any(dim=1)

        # A softmax always has a winner, even for a name that the object lacks.
        margin = contrast.amax(dim=1, keepdim=True) - _LEAST_CONTRAST
        return votes * (margin > 0) * torch.sigmoid(margin / _CONTRAST_SPREAD)


def _prior(score: torch.Tensor, area: torch.Tensor, score_power: float, area_power: float) -> torch.Tensor:
    return score_power * score.clamp(min=0.03).log() + area_power * area.float().log()


def _whole(views: Views, patches: torch.Tensor) -> torch.Tensor:
    """[D]: the features pooled over the whole shape."""
    cover = patch_cover(views.point.clamp(max=0), 1, patches.shape[1])
    return F.normalize(cover @ patches.flatten(0, 2))[0]
