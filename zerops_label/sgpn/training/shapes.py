"""One shape to learn from: where it lies, how far it is trusted, and its labelled points."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from zerops_label.datasets.partnet_layout import LEAVES, part_of_leaf
from zerops_label.datasets.partnet_shards import Shard, without_gaps
from zerops_label.errors import ShapeError
from zerops_label.shapes.sampling import FEWEST_POINTS, GREY, finite_rows


class LabelledCloud(NamedTuple):
    points: np.ndarray  # [N, 3] float
    colours: np.ndarray  # [N, 3] from 0 to 255
    part: np.ndarray  # [N] int64 from 0, named or not; -1 where none is known
    semantic: np.ndarray  # [N] int64, 0 for no name
    trust: np.ndarray  # [N] float32 in 0..1

    def take(self, index: np.ndarray) -> "LabelledCloud":
        return LabelledCloud(*(array.take(index, axis=0) for array in self))


@dataclass(frozen=True, slots=True)
class TrainingShape:
    shard: Shard
    row: int
    category: int
    classes: int  # with "no name"
    trust: float = 1
    part_trust: np.ndarray | None = None  # by the run's part number; None for full trust

    def read(self) -> LabelledCloud:
        """Its distinct finite points, as labelling would see them. Raises ShapeError."""
        row = self.shard.read(self.row, *["rgb"] * self.shard.has_colours)
        points, part, semantic, count = row.points, row.instance, row.semantic + 1, len(row.points)
        colours = row.arrays.get("rgb", np.full((count, 3), GREY, np.uint8))
        where = f"{self.shard.path}, row {self.row},"
        if not (points.shape == colours.shape == (count, 3) and part.shape == semantic.shape == (count,)):
            raise ShapeError(f"{where} does not have one label for each of its points.")
        if semantic.max(initial=0) >= self.classes or semantic.min(initial=0) < 0:
            raise ShapeError(f"{where} has a class that its category's {self.classes - 1} names lack.")
        trust = np.ones(count, np.float32)
        if self.shard.kind == LEAVES:
            leaf = part_of_leaf(row.arrays["label"])
            part = np.where(part >= 0, part, part.max(initial=0) + 1 + leaf - leaf.min(initial=0))
            if self.part_trust is not None:
                trust = self.part_trust.take(leaf, mode="clip")
        part = np.where(part >= 0, part * self.classes + semantic, -1)  # the loss takes it to have one class

        distinct = np.sort(np.unique(points.view(f"V{3 * points.itemsize}"), return_index=True)[1])
        usable = distinct[finite_rows(points[distinct])]
        if len(usable) < FEWEST_POINTS:
            raise ShapeError(f"{where} has {len(usable)} usable points, and training needs {FEWEST_POINTS}.")
        return LabelledCloud(points, colours, without_gaps(part), semantic, trust).take(usable)
