"""Walks folders for shapes. Paths are strings here: a million `Path`s take several times as long."""

import os
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from zerops_label.inputs.kinds import ARRAYS, GENERAL_TEXT, UNREADABLE_3D, is_shape
from zerops_label.shapes.readers import READERS

CLOUD_FILE = "pc.ply"
RUN_MARKER = "zerops-label.json"
EXPORT_MARKER = ".zerops-label-export"
_ALWAYS_SHAPES = READERS.keys() - ARRAYS - GENERAL_TEXT
_OUTPUT_MARKERS = {RUN_MARKER, EXPORT_MARKER}
_SYSTEM_FOLDERS = {"__MACOSX", "lost+found", "$RECYCLE.BIN", "System Volume Information", "@eaDir"}


@dataclass(slots=True)
class Found:
    """A shape's file, before it has an id."""

    path: str
    real_path: str  # the same for one file reached two ways
    base: str  # the folder that `name` starts from
    name: str  # "/"-separated, without the suffix
    suffix: str  # empty for a folder with pc.ply
    root: str
    category: str | None = None


@dataclass
class Walker:
    outputs: list[str] = field(default_factory=list)  # the run and export folders that were passed over
    unreadable: Counter[str] = field(default_factory=Counter)  # by suffix
    _seen: set[str] = field(default_factory=set)

    def walk(self, root: str) -> Iterator[Found]:
        """The shapes below a folder. If the folder is itself one shape, that has an empty name."""
        real_root = os.path.realpath(root)
        waiting = deque([(root, real_root, "", False)])
        while waiting:
            folder, real, name, in_shape = waiting.popleft()
            if real in self._seen:
                continue
            self._seen.add(real)
            try:
                with os.scandir(folder) as listing:
                    entries = {entry.name: entry for entry in listing}
            except OSError:  # it becomes a shape that fails, with the cause
                yield Found(folder, real, root, name or "folder", "", root)
                continue
            if not _OUTPUT_MARKERS.isdisjoint(entries):
                self.outputs.append(folder)
                continue
            if cloud := min((each for each in entries if each.lower() == CLOUD_FILE), default=None):
                in_shape = True  # below it, only another pc.ply is a shape
                yield Found(entries[cloud].path, f"{real}{os.sep}{cloud}", root, name, "", root)
            prefix, files = f"{name}/" if name else "", []
            for each in sorted(entries.keys() - _SYSTEM_FOLDERS):
                entry = entries[each]
                if each[0] == ".":
                    continue
                if not _is_folder(entry):
                    files.append(each)
                elif not entry.is_symlink():
                    waiting.appendleft((entry.path, f"{real}{os.sep}{each}", prefix + each, in_shape))
                elif not _holds_any(target := os.path.realpath(entry.path), real, real_root):
                    # Links wait until last, so that a folder keeps its own name.
                    waiting.append((entry.path, target, prefix + each, in_shape))
            for stem, suffix in () if in_shape else self._shape_files(folder, files):
                path = entries[stem + suffix].path
                real_path = path if real == folder else f"{real}{os.sep}{stem}{suffix}"
                yield Found(path, real_path, root, prefix + stem, suffix, root)

    def _shape_files(self, folder: str, names: list[str]) -> Iterator[tuple[str, str]]:
        split = [(stem, dot + kind) for stem, dot, kind in (name.rpartition(".") for name in names) if stem]
        stems = {stem for stem, suffix in split if suffix.lower() in _ALWAYS_SHAPES}
        for stem, suffix in split:
            if suffix in _ALWAYS_SHAPES or is_shape(folder, stem, suffix, stems):
                yield stem, suffix
            elif suffix.lower() in UNREADABLE_3D and stem not in stems:
                self.unreadable[suffix.lower()] += 1


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # a link to itself
        return False


def _holds_any(outer: str, *folders: str) -> bool:
    return any((folder + os.sep).startswith(outer.rstrip(os.sep) + os.sep) for folder in folders)
