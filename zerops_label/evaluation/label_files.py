"""True labels with a file for each shape: `<id>.npz`, `<id>/label.npz` or PartNetE's `label.npy`."""

import zipfile
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from zerops_label.datasets.export_files import PARTNETE_LABELS, PARTNETE_META, PARTNETE_SOURCES, read_index
from zerops_label.datasets.label_pickle import read_labels
from zerops_label.errors import ShapeError
from zerops_label.evaluation.truth import MAX_LABEL, Truth, checked_labels
from zerops_label.inputs import parts_for, read_parts_file
from zerops_label.inputs.walk import CLOUD_FILE
from zerops_label.runs import ShapeEntry

_LABEL_FILES = ("label.npz", PARTNETE_LABELS)
_SIGNS_OF_DAMAGE = (OSError, EOFError, ValueError, KeyError, MemoryError, zipfile.BadZipFile, zlib.error)


class LabelFiles:
    def __init__(self, root: Path, files: Iterable[str]) -> None:
        self._root = root
        self.keys = _by_id(root, files)
        # The folder may be one split, one category or one shape of a larger set.
        places = [home / "parts.json" for home in (root, *root.parents[:2])]
        places += [home / PARTNETE_META for home in (root, *root.parents[:4])]
        lists = sorted(filter(Path.is_file, places), key=lambda path: -len(path.parts))
        self._home = lists[0].parent if lists else root
        self._parts = read_parts_file(lists[0]) if lists else {}

        partnete = {
            Path(file).parent: key for key, file in self.keys.items() if file.lower().endswith(".npy")
        }
        self._aliases = {"/".join(folder.parts[-2:]): key for folder, key in partnete.items()}
        self._exported_as = {
            partnete[folder]: (line["id"], line["category"])
            for line in read_index(self._home, "partnete")
            if (folder := self._home / line["folder"]) in partnete
        }
        self._aliases |= {shape_id: key for key, (shape_id, _) in self._exported_as.items()}

    def find(self, entry: ShapeEntry) -> str | None:
        """The truth beside the shape's input, or else that of its id."""
        place = _place_of(entry)
        if (
            place.is_relative_to(self._root)
            and (key := place.relative_to(self._root).as_posix()) in self.keys
        ):
            return key
        # A run of a sub-folder has shorter ids, and the input's path has the folders that they lack.
        above = place.parts[1 : -len(entry.id.split("/"))]
        longer = ["/".join([*above[start:], entry.id]) for start in reversed(range(len(above)))]
        keys = (self._aliases.get(id, id) for id in (entry.id, *longer, f"{entry.category}/{entry.id}"))
        return next((key for key in keys if key in self.keys), None)

    def load(self, key: str, entry: ShapeEntry) -> Truth:
        """The run's category stands unless the part list has the file's own."""
        path = Path(self.keys[key])
        is_partnete = path.suffix.lower() == ".npy"
        folder = path.parent.parent.name if is_partnete else path.relative_to(self._home).parts[0]
        category = entry.category if parts_for(folder, self._parts) is None else folder
        names = parts_for(category, self._parts) or ()
        try:
            arrays = read_labels(path) if is_partnete else _read_npz(path)
            if "instance_seg" not in arrays:
                raise ValueError("it has no instance_seg")
            instance = checked_labels("instance_seg", arrays["instance_seg"], MAX_LABEL)
            if "part_names" in arrays:
                names = tuple(arrays["part_names"].astype(str).ravel().tolist())
            if names and "semantic_seg" in arrays:
                semantic = checked_labels("semantic_seg", arrays["semantic_seg"], len(names) - 1)
            else:
                names, semantic = (), np.full_like(instance, -1)
            sources = None
            if key in self._exported_as:
                category = self._exported_as[key][1]
                if _place_of(entry) != path.parent:
                    stored = _read_npz(path.with_name(PARTNETE_SOURCES), ("source_index", "source_size"))
                    sources = stored["source_index"], int(stored["source_size"])
        except _SIGNS_OF_DAMAGE as error:
            raise ShapeError(f"{path} cannot be read as true labels: {str(error).rstrip('.')}.") from error
        return Truth(str(path), category, names, semantic, instance, sources)


def _by_id(root: Path, files: Iterable[str]) -> dict[str, str]:
    found = {}
    for file in files:
        place = Path(file).relative_to(root)
        if place.name.lower() in _LABEL_FILES:
            found[place.parent.as_posix()] = file
        elif place.suffix.lower() == ".npz" and not (
            place.name == PARTNETE_SOURCES and place.parent.as_posix() in found
        ):
            found[place.with_suffix("").as_posix()] = file
    return found


def _place_of(entry: ShapeEntry) -> Path:
    """Where the input is, spelt as an id is."""
    path = entry.path.parent.resolve() / entry.path.name
    place = path.parent if path.name.lower() == CLOUD_FILE else path.with_suffix("")
    return place if entry.row is None else place / str(entry.row)


def _read_npz(
    path: Path, names: Iterable[str] = ("instance_seg", "semantic_seg", "part_names")
) -> Mapping[str, np.ndarray]:
    with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
        return {name: arrays[name] for name in names if name in arrays}
