"""The protocol that every naming route follows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import torch

from zerops_label.naming.pictures import Pictures


@dataclass(frozen=True)
class PartsInView:
    superpoint: torch.Tensor  # [W] int64
    superpoint_part: torch.Tensor  # [S] int64
    score: torch.Tensor  # [P] float32
    kind: torch.Tensor  # [P] int64, equal for copies of one part
    pictures: Pictures
    stand_up_as: str | None  # where the up axis is in doubt, the category that may settle it

    @property
    def count(self) -> int:
        return len(self.score)

    @property
    def point_part(self) -> torch.Tensor:
        return self.superpoint_part[self.superpoint]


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
