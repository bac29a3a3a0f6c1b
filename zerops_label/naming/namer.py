"""The protocol that every naming route follows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import torch

from zerops_label.naming.pictures import Pictures
from zerops_label.naming.repeats import kinds_of
from zerops_label.shapes.moments import measure_moments


@dataclass(frozen=True)
class PartsInView:
    point_part: torch.Tensor  # [W] int64
    score: torch.Tensor  # [P] float32
    pictures: Pictures
    stand_up_as: str | None  # where the up axis is in doubt, the category that may settle it

    @property
    def count(self) -> int:
        return len(self.score)

    def kinds(self) -> torch.Tensor:
        """[P] int64, equal for copies of one part."""
        shape = self.pictures.segmentation
        moments = measure_moments(shape.points, shape.colours, self.point_part.cpu().numpy())
        return torch.tensor(kinds_of(moments), device=self.score.device)


class Namer(Protocol):
    def load(self) -> None:
        """Loads now what `describe` would load on its first call."""

    def features_key(self, stand_up_as: str | None) -> str:
        """Equal for two namers that describe a segmentation alike."""
        ...

    def describe(self, parts: PartsInView) -> torch.Tensor:
        """[P, D] features, which add up over a union of parts. D may be 0.

        They do not depend on the names, and are stored with the result.
        """
        ...

    def want(
        self,
        features: torch.Tensor,
        score: torch.Tensor,
        area: torch.Tensor,
        names: Sequence[str],
        category: str,
    ) -> torch.Tensor:
        """[K]: how many of the names each of K overlapping sets is expected to be the part for."""
        ...

    def vote(
        self, parts: PartsInView, features: torch.Tensor, names: Sequence[str], category: str
    ) -> torch.Tensor:
        """[C, P] in 0..1: the evidence for each name on each part."""
        ...
