"""Cuts and names one shape after the words alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from zerops_label.cuts import by_size, commonest, members_of
from zerops_label.labels import Naming, Recut, Segmentation
from zerops_label.naming.cnvp import choose_names
from zerops_label.naming.level import cut_for_names
from zerops_label.naming.namer import Namer, PartsInView
from zerops_label.naming.pictures import Pictures
from zerops_label.settings import Granularity, NamingSettings


def unnamed(segmentation: Segmentation, granularity: Granularity) -> tuple[Naming, Recut | None]:
    part = segmentation.level(granularity)
    score = segmentation.scores_of(part)
    return Naming((), np.full(len(score), -1, np.int16), score), _recut(segmentation, part, score)


@dataclass(frozen=True)
class ZeroShot:
    namer: Namer
    settings: NamingSettings
    pictures: Pictures
    stand_up_as: str | None  # where the up axis is in doubt, the category that may settle it

    def name(
        self, names: Sequence[str], category: str, previous: Naming | None
    ) -> tuple[Naming, Recut | None]:
        """Named parts are the same at every granularity, which cuts only what the names leave."""
        shape, key = self.pictures.segmentation, self.namer.features_key(self.stand_up_as)
        fine, area = shape.level("fine"), shape.area
        if previous and previous.features_key == key and len(previous.features) == fine.max() + 1:
            stored = previous.features
        else:
            stored = self.namer.describe(self._in_view(fine)).half().cpu().numpy()
        features = self._tensor(stored).float()

        def pooled(sets: np.ndarray) -> torch.Tensor:
            return self._tensor(sets).float() @ features

        def wanted(sets: np.ndarray, score: np.ndarray) -> np.ndarray:
            size = self._tensor(sets @ np.bincount(fine, area))
            return self.namer.want(pooled(sets), self._tensor(score), size, names, category).cpu().numpy()

        rest = shape.level(self.settings.granularity)
        part = by_size(cut_for_names(shape, area, wanted), area) if shape.has_levels else rest
        sets = members_of(commonest(fine, part, area))
        votes = self.namer.vote(self._in_view(part), pooled(sets), names, category)
        name, vote = (each.cpu().numpy()[part] for each in choose_names(votes, self.settings.cnvp))
        if shape.has_levels:
            part = by_size(np.where(name >= 0, part, -1 - rest), area)

        first, score = np.unique(part, return_index=True)[1], shape.scores_of(part)
        confidence = np.where(name[first] >= 0, np.sqrt(score * vote[first]), score)
        naming = Naming(tuple(names), name[first].astype(np.int16), confidence, stored, key)
        return naming, _recut(shape, part, score)

    def _in_view(self, part: np.ndarray) -> PartsInView:
        shape = self.pictures.segmentation
        point_part, score = self._tensor(part[shape.superpoint]).long(), self._tensor(shape.scores_of(part))
        return PartsInView(point_part, score, self.pictures, self.stand_up_as)

    def _tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.tensor(array, device=self.pictures.device)


def _recut(segmentation: Segmentation, part: np.ndarray, score: np.ndarray) -> Recut | None:
    if np.array_equal(part, segmentation.superpoint_part):
        return None
    return Recut(part.astype(np.int16), score, np.zeros(0, np.int32), np.zeros(0, np.int16))
