"""A folder of true labels: `<id>/label.npz` or `<id>.npz`, with part names in the files or in parts.json."""

import os
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from zerops_label.errors import ShapeError, UsageError
from zerops_label.inputs import parts_for, read_parts_file
from zerops_label.runs import ShapeEntry

MAX_LABEL = 65_535

_LABEL_FILE = "label.npz"
_CLOUD_FILE = "pc.ply"
_PARTS_FILE = "parts.json"


@dataclass(frozen=True)
class Truth:
    category: str
    part_names: tuple[str, ...]  # empty if it has none
    semantic: np.ndarray  # [N] int32, index into part_names, -1 for none
    instance: np.ndarray  # [N] int32, from 0, -1 for none


class TruthFolder:
    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise UsageError(f"{folder} is not a folder of true labels.")
        self._root = folder.resolve()
        self.files = _label_files(self._root)
        if not self.files:
            raise UsageError(f"{folder} holds no true labels: no <id>/{_LABEL_FILE} and no <id>.npz.")
        # The folder may be one category, or one shape, of a larger set.
        homes = [home for home in (self._root, *self._root.parents[:2]) if (home / _PARTS_FILE).is_file()]
        self._parts_home = homes[0] if homes else self._root
        self._parts = read_parts_file(homes[0] / _PARTS_FILE) if homes else {}

    def find(self, entry: ShapeEntry) -> str | None:
        """The key in `files` of a shape's truth: the one beside its input, or else that of its id."""
        path = entry.path.parent.resolve() / entry.path.name
        place = path.parent if path.name.lower() == _CLOUD_FILE else path.with_suffix("")
        if entry.row is not None:
            place /= str(entry.row)
        beside = [place.relative_to(self._root).as_posix()] if place.is_relative_to(self._root) else []
        # A run of a sub-folder has shorter ids, and the input's path has the folders that they lack.
        above = place.parts[1 : -len(entry.id.split("/"))]
        longer = ["/".join([*above[start:], entry.id]) for start in reversed(range(len(above)))]
        return next((key for key in (*beside, entry.id, *longer) if key in self.files), None)

    def load(self, key: str, category: str) -> Truth:
        """`category` stands unless parts.json lists the file's first folder. Raises ShapeError."""
        path = Path(self.files[key])
        first_folder = path.relative_to(self._parts_home).parts[0]
        if parts_for(first_folder, self._parts) is not None:
            category = first_folder
        try:
            with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
                instance = _labels(arrays, "instance_seg", MAX_LABEL)
                own_names = arrays.get("part_names")
                listed = parts_for(category, self._parts) or ()
                names = listed if own_names is None else tuple(own_names.astype(str).ravel().tolist())
                if not names or "semantic_seg" not in arrays:
                    return Truth(category, (), np.full_like(instance, -1), instance)
                return Truth(category, names, _labels(arrays, "semantic_seg", len(names) - 1), instance)
        except (OSError, EOFError, ValueError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
            raise ShapeError(f"{path} cannot be read as true labels: {str(error).rstrip('.')}.") from error


def _label_files(root: Path) -> dict[str, str]:
    """Paths by id."""
    found = {}
    for folder, _, names in os.walk(root, followlinks=True):
        place = Path(folder).relative_to(root)
        for name in sorted(names):
            if name.lower() == _LABEL_FILE:
                found[place.as_posix()] = f"{folder}/{name}"
            elif name.lower().endswith(".npz") and not name.startswith("."):
                found[(place / name[:-4]).as_posix()] = f"{folder}/{name}"
    return found


def _labels(arrays: np.lib.npyio.NpzFile, name: str, highest: int) -> np.ndarray:
    if name not in arrays:
        raise ValueError(f"it has no {name}")
    labels = np.atleast_1d(arrays[name].squeeze())
    if labels.ndim != 1 or labels.dtype.kind not in "iuf":
        raise ValueError(f"{name} must be one number a point, and is {labels.dtype} of shape {labels.shape}")
    wrong = (labels < -1) | (labels > highest) | (labels != labels.round())
    if wrong.any():
        raise ValueError(f"{name} must hold whole numbers from -1 to {highest}, and has {labels[wrong][0]}")
    return labels.astype(np.int32)
