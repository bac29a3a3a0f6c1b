"""A shape with true labels, and what is kept of it. NumPy only, so that planning loads no torch."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from zerops_label.labels import LabelledShape, Segmentation
from zerops_label.naming.words import positions
from zerops_label.shapes.shape import Shape


@dataclass(frozen=True)
class KnownShape:
    """The labels are for each superpoint of a segmentation, or for each point of a shape."""

    shape: Segmentation | Shape
    names: tuple[str, ...]
    semantic: np.ndarray  # int, index into names, -1 for none
    instance: np.ndarray  # int, from 0, -1 where it is not known

    @classmethod
    def of(cls, reviewed: LabelledShape, machine: Segmentation | None = None) -> "KnownShape":
        """The machine's groups describe it where they can, as they will the shapes that it teaches."""
        segmentation, part = reviewed.segmentation, reviewed.segmentation.superpoint_part
        if machine and np.array_equal(machine.superpoint, segmentation.superpoint):
            segmentation = machine
        return cls(segmentation, reviewed.part_names, reviewed.naming.part_name[part], part)

    @property
    def shown(self) -> list[str]:
        return _shown(self.names, self.semantic)


@dataclass(frozen=True)
class Example:
    """K places on a shape with true labels. See `Traits` for what describes them."""

    names: tuple[str, ...]  # that the shape was checked for
    summary: np.ndarray  # [D] float16
    look: np.ndarray  # [K, D] float16
    context: np.ndarray  # [K, D + 4] float16
    pose: np.ndarray  # [K, 6] float16
    weight: np.ndarray  # [K] float32, the share of the surface that each place stands for
    name: np.ndarray  # [K] int16, index into names, -1 for none
    instance: np.ndarray  # [K] int32, -1 where it is not known
    part_share: np.ndarray  # [K] float32, the share of the surface that its part has
    in_pieces: np.ndarray  # [K] bool, whether its part is several pieces

    @cached_property
    def shown(self) -> set[str]:
        return set(_shown(self.names, self.name))

    def spelt_as(self, names: Sequence[str], category: str) -> "Example":
        """With those of its names that are among these, in their spelling."""
        found = positions(self.names, names, category)
        kept = [at for at, position in enumerate(found) if position >= 0]
        renumbered = np.full(len(found) + 1, -1, np.int16)  # the last is for no name
        renumbered[kept] = range(len(kept))
        return replace(self, names=tuple(names[found[at]] for at in kept), name=renumbered[self.name])


def _shown(names: Sequence[str], labels: np.ndarray) -> list[str]:
    return [names[index] for index in np.unique(labels) if index >= 0]
