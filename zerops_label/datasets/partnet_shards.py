"""Reads PartNet's four kinds of HDF5 shard, a row at a time."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import h5py
import numpy as np

from zerops_label.datasets.export_files import SOURCE_ARRAYS, read_json
from zerops_label.datasets.partnet_layout import (
    LEAVES,
    MASKS,
    ONE_HOT,
    SEMANTIC,
    SOURCES,
    Classes,
    category_folder,
    label_ids_name,
    read_classes,
)
from zerops_label.errors import ShapeError
from zerops_label.inputs.parts import MAX_PARTS
from zerops_label.shapes.readers.hdf5 import stored_dataset, used_points
from zerops_label.shapes.readers.limits import check_points

# The datasets that a row's labels come from, for each kind. Those that tell most come first.
_LABELS = {
    LEAVES: ("label",),
    MASKS: ("gt_mask", "gt_mask_label", "gt_mask_valid"),
    ONE_HOT: ("insseg_one_hot", "semseg_one_hot"),
    SEMANTIC: ("label_seg",),
}
_LEVELS = [1, 2, 3]
_WITH_LEVEL = re.compile(r"(.+)-(\d+)")
_SIGNS_OF_DAMAGE = (OSError, ValueError, LookupError, TypeError, RuntimeError, OverflowError)


@dataclass(frozen=True)
class Row:
    points: np.ndarray  # [N, 3]
    semantic: np.ndarray  # [N] int, index into the class names, -1 for other
    instance: np.ndarray  # [N] int, from 0 with no gap, -1 for none
    arrays: dict[str, np.ndarray]  # as stored, by dataset


@dataclass(frozen=True)
class Shard:
    """Holds no open file, so that it can go to another process."""

    path: Path
    kind: str
    rows: int
    category_folder: str
    level: int
    classes: Classes | None  # None where there is no label-id file
    points: int  # in a row
    has_colours: bool
    one_hot_classes: int

    @property
    def class_names(self) -> tuple[str, ...]:
        """Numbers stand in where the file tells how many there are, and nothing names them."""
        numbered = (f"part {number + 1}" for number in range(self.one_hot_classes))
        return self.classes.names if self.classes else tuple(numbered)

    @property
    def split(self) -> str:
        return self.path.stem.rpartition("-")[0]

    @cached_property
    def ids(self) -> np.ndarray:
        """[B, 2] text: each row's anno_id and model_id. Empty if the shard has no JSON."""
        with self._blamed():
            records = read_json(self._json) if self._json.is_file() or self.kind == LEAVES else []
            return np.array([(each.get("anno_id", ""), each.get("model_id", "")) for each in records], str)

    def read(self, row: int, *more: str) -> Row:
        """With any `more` datasets. Raises ShapeError."""
        names = ("data" if self.kind == SEMANTIC else "pts", *_LABELS[self.kind])
        with self._blamed():
            arrays = _read_row(self.path, row, (*names, *more))
            points, *labels = (arrays[name] for name in names)
            if self.kind == SEMANTIC:
                instance, semantic = np.full(len(points), -1), labels[0].astype(np.int64) - 1
            elif self.kind == LEAVES:
                instance, semantic = self._of_leaves(row, *labels)
            elif self.kind == ONE_HOT:
                instance, semantic = map(_position_of_true, labels)
            else:
                masks, mask_class, valid = labels
                instance = _position_of_true(masks.T.astype(bool) & valid.astype(bool))
                semantic = np.append(mask_class.astype(np.int64), -1)[instance]
        return Row(points, semantic, without_gaps(instance), arrays)

    def sources(self, row: int) -> dict[str, np.ndarray]:
        """The way back to the input, which only our own exports have."""
        path = self._twin(SOURCES)
        with self._blamed():
            return _read_row(path, row, SOURCE_ARRAYS) if path.is_file() else {}

    def _of_leaves(self, row: int, leaf: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        leaves, which = np.unique(leaf, return_inverse=True)
        labels = {each: (instance, name) for each, instance, name in self._leaf_tables[row].tolist()}
        instance, semantic = np.array([labels.get(each, (-1, -1)) for each in leaves.tolist()]).T
        return instance[which], semantic[which]

    @cached_property
    def _leaf_tables(self) -> list[np.ndarray]:
        """For each row, [L, 3]: a leaf id, its instance and its class. Far smaller than the JSON."""
        if self.classes is None:
            name = label_ids_name(self.category_folder, self.level)
            raise ShapeError(f"its classes are in {name}, which is in none of the four folders above it")
        number = {path: position for position, path in enumerate(self.classes.paths)}
        tables = []
        for record in read_json(self._json):
            entries = [entry for entry in record["ins_seg"] if entry["part_name"] in number]
            table = [
                (leaf, instance, number[entry["part_name"]])
                for instance, entry in enumerate(entries)
                for leaf in entry["leaf_id_list"]
            ]
            tables.append(np.array(table, np.int32))
        if len(tables) != self.rows:
            raise ShapeError(f"it has {self.rows:,} rows, and {self._json.name} has {len(tables):,}")
        return tables

    @property
    def _json(self) -> Path:
        return (self._twin(LEAVES) if self.kind == SEMANTIC else self.path).with_suffix(".json")

    def _twin(self, kind: str) -> Path:
        """The file of another kind that has the same shapes."""
        root = self.path.parent.parent.parent
        return root / category_folder(kind, self.category_folder, self.level) / self.path.name

    @contextmanager
    def _blamed(self) -> Iterator[None]:
        try:
            yield
        except (*_SIGNS_OF_DAMAGE, AttributeError) as error:
            raise _unreadable(self.path, error) from error


def open_shards(paths: Iterable[Path], level: int | None = None) -> tuple[list[Shard], list[ShapeError]]:
    """The files that hold labels, and the damaged ones.

    The fullest kind comes first, at the level of a run's own parts, or else the coarsest.
    """
    classes_of = cache(read_classes)
    shards, damaged = [], []
    for path in paths:
        try:
            with h5py.File(path, "r", locking=False) as file:
                kind = next((kind for kind, names in _LABELS.items() if names[0] in file), None)
                rows = len(file[_LABELS[kind][0]]) if kind else 0
                points = np.shape(file.get("pts", file.get("data")))[1:2]
                width = np.shape(file.get("semseg_one_hot"))[2:]
                layout = sum(points), "rgb" in file, min(sum(width), MAX_PARTS)
        except _SIGNS_OF_DAMAGE as error:
            damaged.append(_unreadable(path, error))
            continue
        named = None if kind == LEAVES else _WITH_LEVEL.fullmatch(path.parent.name)
        category, levels = (
            (named[1], [int(named[2])]) if named else (path.parent.name, [level] if level else _LEVELS)
        )
        if kind and level in (None, *levels):
            readings = (
                Shard(path, kind, rows, category, each, classes_of(path.parent, category, each), *layout)
                for each in levels
            )
            shards.append(min(readings, key=lambda shard: (not shard.classes, _preference(shard))))
    return sorted(shards, key=_preference), damaged


def _preference(shard: Shard) -> tuple[bool, int, int, Path]:
    is_own = bool(shard.classes and shard.classes.is_own)
    return not is_own, shard.level, list(_LABELS).index(shard.kind), shard.path


def without_gaps(labels: np.ndarray) -> np.ndarray:
    """Numbered from 0 in the same order. -1 stays."""
    return np.unique(np.append(labels, -1), return_inverse=True)[1][:-1] - 1


def _read_row(path: Path, row: int, names: Iterable[str]) -> dict[str, np.ndarray]:
    with h5py.File(path, "r", locking=False) as file:
        arrays = {}
        for name in names:
            dataset = stored_dataset(file, name)
            check_points(dataset.size // len(dataset))
            array = dataset[row]
            arrays[name] = array[: used_points(file, row, len(array))] if "data_num" in file else array
        return arrays


def _position_of_true(one_hot: np.ndarray) -> np.ndarray:
    return np.where(one_hot.any(axis=1), one_hot.argmax(axis=1), -1)


def _unreadable(path: Path, error: Exception) -> ShapeError:
    cause = f"{error} is missing" if isinstance(error, KeyError) else str(error).rstrip(".")
    return ShapeError(f"{path} cannot be read as PartNet labels: {cause}.")
