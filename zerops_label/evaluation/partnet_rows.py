"""True labels in PartNet's HDF5 shards."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from zerops_label.datasets.partnet_layout import SEMANTIC, label_ids_name
from zerops_label.datasets.partnet_shards import Shard, open_shards
from zerops_label.errors import ShapeError
from zerops_label.evaluation.truth import (
    MAX_LABEL,
    Truth,
    checked_labels,
    exported_indices,
    place_of,
    possible_ids,
)
from zerops_label.inputs.parts import fold
from zerops_label.runs import ShapeEntry


class PartNetRows:
    """A key is `<Category>/<shard>/<row>`, whichever kinds of file have that row."""

    def __init__(self, files: Iterable[str], level: int | None) -> None:
        shards, self.damaged = open_shards(map(Path, files), level)
        self._by_file = {shard.path.resolve(): shard for shard in shards}
        self.keys: dict[str, tuple[Shard, int]] = {}
        self._by_id: dict[str, list[str]] = defaultdict(list)
        for shard in shards:
            if _key(shard, 0) in self.keys:
                continue
            self.keys |= {_key(shard, row): (shard, row) for row in range(shard.rows)}
            try:
                for row, ids in enumerate(shard.ids[: shard.rows].tolist()):
                    for each in set(ids):
                        self._by_id[each].append(_key(shard, row))
            except ShapeError as error:
                self.damaged.append(error)

    def find(self, entry: ShapeEntry) -> str | None:
        """The row that was the input, or else the one with its id, or its place in a like-named file."""
        if shard := self._own_shard(entry):
            return _key(shard, entry.row or 0)
        for shape_id in possible_ids(entry, place_of(entry)):
            if len(keys_of_id := self._by_id.get(shape_id, [])) == 1:
                return keys_of_id[0]
        if entry.row is not None:
            folder = entry.path.parent.name
            categories = (folder, folder.rpartition("-")[0], entry.category)
            keys = (f"{category}/{entry.path.stem}/{entry.row}" for category in categories)
            return next((key for key in keys if key in self.keys), None)
        # PartNet's own meshes and clouds lie in a folder that has the id, or in a file that does.
        for name in reversed(entry.id.split("/")):
            keys_of_name = self._by_id.get(name, [])
            if len(keys_of_name) > 1:
                keys_of_name = [
                    key for key in keys_of_name if fold(key).startswith(fold(f"{entry.category}/"))
                ]
            if keys_of_name:
                return keys_of_name[0]
        return None

    def load(self, key: str, entry: ShapeEntry, input_digest: str | None) -> Truth:
        own = self._own_shard(entry)
        shard, row = (own, entry.row or 0) if own else self.keys[key]
        labels, classes, where = shard.read(row), shard.classes, f"Row {row} of {shard.path}"
        if classes is None and shard.kind == SEMANTIC:
            raise ShapeError(
                f"{where} needs the names in {label_ids_name(shard.category_folder, shard.level)}."
            )
        names = classes.names if classes else ()
        try:
            instance = checked_labels("the instances", labels.instance, MAX_LABEL)
            semantic = checked_labels("the classes", labels.semantic, len(names) - 1) if names else None
            if labels.points.shape != (len(instance), 3) or not np.isfinite(labels.points).all():
                raise ValueError("it must have one finite point for each label")
        except ValueError as error:
            raise ShapeError(f"{where} cannot be read as true labels: {error}.") from error
        return Truth(
            where,
            classes.category if classes else shard.category_folder,
            names,
            np.full_like(instance, -1) if semantic is None else semantic,
            instance,
            source_index=None if own else exported_indices(shard.sources(row), input_digest),
            points=None if own else labels.points,
        )

    def _own_shard(self, entry: ShapeEntry) -> Shard | None:
        return None if entry.row is None else self._by_file.get(entry.path.resolve())


def _key(shard: Shard, row: int) -> str:
    return f"{shard.category_folder}/{shard.path.stem}/{row}"
