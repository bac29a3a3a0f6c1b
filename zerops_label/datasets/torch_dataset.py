"""A PartNet export, or PartNet itself, for torch's DataLoader."""

from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils.data import Dataset

from zerops_label.datasets.export_files import SPLITS
from zerops_label.datasets.partnet_layout import LEAVES, label_ids_name, part_of_leaf
from zerops_label.datasets.partnet_shards import open_shards
from zerops_label.errors import UsageError
from zerops_label.inputs.parts import choose_categories


class PartDataset(Dataset[dict[str, Any]]):
    """One split. Each item opens its shard afresh, so workers share no file, forked or spawned."""

    def __init__(
        self,
        export: str | PathLike[str],
        split: str = "train",
        *,
        categories: Iterable[str] = (),
        points: int | None = None,
        level: int | None = None,
    ) -> None:
        if split not in SPLITS:
            raise UsageError(f"`split` is one of {', '.join(SPLITS)}, not {split!r}.")
        if points is not None and points < 1:
            raise UsageError(f"`points` is at least 1, not {points}.")
        shards, damaged = open_shards(Path(export).resolve().glob(f"{LEAVES}/*/[!.]*.h5"), level)
        if damaged:
            raise damaged[0]
        if not shards:
            raise UsageError(f"{export} has no {LEAVES}/<Category>/*.h5. Export with --format partnet.")
        named = [(shard, shard.classes) for shard in shards if shard.classes]
        # PartNet has no finer levels for some categories, and level 1 for all.
        if not named or (level in (None, 1) and len(named) < len(shards)):
            lacking = next(shard.category_folder for shard in shards if not shard.classes)
            raise UsageError(f"{export} has no {label_ids_name(lacking, level or 1)}.")

        names = {classes.category: classes.names for _, classes in named}
        self.categories = choose_categories(categories, names)
        self.part_names = {category: names[category] for category in self.categories}
        self._shards = [
            (shard, self.categories.index(classes.category))
            for shard, classes in named
            if shard.split == split and classes.category in self.categories
        ]
        self._starts = [0, *accumulate(shard.rows for shard, _ in self._shards)]
        self._points = points

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, index: int) -> dict[str, Any]:
        index = range(len(self))[index]
        which = bisect_right(self._starts, index) - 1
        (shard, category), row = self._shards[which], index - self._starts[which]
        labels = shard.read(row, "nor", "rgb")
        if self._points and self._points > len(labels.points):
            raise UsageError(f"{shard.path} has {len(labels.points):,} points a shape, not {self._points:,}.")
        arrays = {
            "points": labels.points,
            "normals": labels.arrays["nor"],
            "colours": labels.arrays["rgb"] / np.float32(255),
            "semantic": labels.semantic,
            "instance": labels.instance,
            "part": part_of_leaf(labels.arrays["label"]),
        }
        tensors = {name: torch.from_numpy(array[: self._points]) for name, array in arrays.items()}
        return {"id": str(shard.ids[row, 0]), "category": category, **tensors}
