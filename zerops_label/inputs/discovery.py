"""From the paths that the user gave to the shapes that they mean."""

# A list may name a million files, and strings are several times faster than `Path`s.
# ruff: noqa: PTH100, PTH112, PTH118, PTH119, PTH120, PTH122, PTH206

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from zerops_label.errors import UsageError
from zerops_label.inputs.ids import give_ids
from zerops_label.inputs.kinds import ARRAYS, GENERAL_TEXT, SIDECARS, holds_points, is_notes, is_shape
from zerops_label.inputs.parts import fold, tidy
from zerops_label.inputs.shape_list import Listed, read_shape_list
from zerops_label.inputs.source import ShapeSource
from zerops_label.inputs.walk import CLOUD_FILE, Found, Walker
from zerops_label.settings import DEFAULT_CATEGORY
from zerops_label.shapes.readers import READERS

log = logging.getLogger(__name__)


def find_shapes(
    inputs: Sequence[Path], *, category: str | None, by_folder: bool, known: Iterable[str] = ()
) -> list[ShapeSource]:
    """The shapes in files, folders and CSV lists, by id.

    With `by_folder`, a shape's category is its first folder. `known`, the categories of the parts file,
    lets the input folder's own name stand in where that first folder is not one of them.
    """
    walker = Walker()
    files: dict[str, Found] = {}
    # Folders come first, the outermost first, so that an id does not depend on the order of the inputs.
    for path in sorted(
        {_existing(path) for path in inputs}, key=lambda path: (not path.is_dir(), path.parts)
    ):
        for file in _shapes_at(path, walker, by_folder):
            _add(files, file)
    _report_passed_over(walker, inputs, any_found=bool(files))

    found = list(files.values())
    rows = [_count_rows(file) for file in found]
    categories = _Categories(tidy(category or ""), by_folder, known)
    roots = {root: Path(root) for root in {file.root for file in found}}
    sources = []
    for file, id, count in zip(found, give_ids(found, rows), rows, strict=True):
        path, name, root = Path(file.path), file.category or categories.of(file), roots[file.root]
        if count is None:
            sources.append(ShapeSource(id, path, None, name, root))
        else:
            sources += [ShapeSource(f"{id}/{row}", path, row, name, root) for row in range(count)]
    return sorted(sources, key=lambda source: source.id)


def _existing(path: Path) -> Path:
    if not os.path.lexists(path):
        raise UsageError(f"There is no file or folder {path}.")
    return Path(_absolute(path))


def _absolute(path: Path | str) -> str:
    """Links keep their names, unless `..` makes it matter where they lead."""
    folder, name = os.path.split(path)
    if ".." in folder.split(os.sep) or name == "..":
        folder = os.path.realpath(folder)
    return os.path.abspath(os.path.join(folder, name))


def _shapes_at(path: Path, walker: Walker, by_folder: bool) -> Iterator[Found]:
    suffix = path.suffix.lower()
    if path.is_dir():
        for file in walker.walk(str(path)):
            if not file.suffix and (not file.name or (by_folder and "/" not in file.name)):
                file = _single(file.path, root=file.root)
            yield file
    elif suffix in GENERAL_TEXT and is_notes(path.stem) and not path.stem.endswith("_files"):
        return
    elif suffix in GENERAL_TEXT and (listed := _as_list(path)) is not None:
        for entry in listed:
            yield from _listed_shapes(str(path.parent), entry)
    # A shell's `*` names materials, textures and labels too. Any other file fails by name.
    elif suffix not in SIDECARS and (
        suffix not in ARRAYS or is_shape(str(path.parent), path.stem, path.suffix)
    ):
        yield _single(str(path))


def _as_list(path: Path) -> list[Listed] | None:
    try:
        return read_shape_list(path) if path.is_file() and not holds_points(path) else None
    except OSError:
        return None


def _listed_shapes(home: str, entry: Listed) -> Iterator[Found]:
    """Named from the list's folder if they lie below it, and else as if the user had given each."""
    path = _absolute(entry.path)
    is_inside = path.startswith(home + os.sep)
    if os.path.isdir(path):
        base = home if is_inside else os.path.dirname(path)
        files = [_single(file.path, base, home if is_inside else path) for file in Walker().walk(path)]
    elif os.path.splitext(path)[1].lower() in SIDECARS:
        files = []
    else:
        files = [_single(path, home, home) if is_inside else _single(path)]
    for file in files:
        file.category = entry.category
        yield file


def _single(path: str, base: str | None = None, root: str | None = None) -> Found:
    """A file, named from `base` or its own folder. A pc.ply has at least `<Category>/<id>`."""
    folder, name = os.path.split(path)
    place, suffix = os.path.splitext(path)
    base = base or folder
    if name.lower() == CLOUD_FILE and os.path.basename(folder):
        place, suffix = folder, ""
        base = min(base, os.path.dirname(os.path.dirname(folder)), key=len)
    id = place[len(base) :].replace(os.sep, "/").lstrip("/")
    return Found(path, f"{os.path.realpath(folder)}{os.sep}{name}", base, id, suffix, root or folder)


def _add(files: dict[str, Found], file: Found) -> None:
    first = files.setdefault(file.real_path, file)
    if first.category and file.category and fold(first.category) != fold(file.category):
        raise UsageError(f"{file.path} is listed as both {first.category!r} and {file.category!r}.")
    first.category = first.category or file.category


def _report_passed_over(walker: Walker, inputs: Sequence[Path], *, any_found: bool) -> None:
    counts = ", ".join(f"{count:,} {suffix}" for suffix, count in sorted(walker.unreadable.items()))
    unreadable = f"Files of types that cannot be read were left out ({counts}); convert them to GLB or PLY."
    if any_found:
        if counts:
            log.warning(unreadable)
        return
    if walker.outputs:
        hint = f"{walker.outputs[0]} is a run folder or an export. Give a folder of shapes inside it."
    else:
        hint = unreadable if counts else f"These types are read: {' '.join(sorted(READERS))}."
    raise UsageError(f"There are no shapes in {', '.join(map(str, inputs[:5])) or 'the inputs'}. {hint}")


def _count_rows(file: Found) -> int | None:
    if READERS.get(file.suffix.lower()) != "hdf5":
        return None
    from zerops_label.shapes.readers.hdf5 import count_rows

    return count_rows(Path(file.path))


class _Categories:
    def __init__(self, given: str, by_folder: bool, known: Iterable[str]) -> None:
        self._given, self._by_folder = given, by_folder
        self._known = {fold(tidy(name)) for name in known}
        self._chosen: dict[tuple[str, str], str] = {}

    def of(self, file: Found) -> str:
        if not self._by_folder:
            return self._given or DEFAULT_CATEGORY
        first, slash, _ = file.name.partition("/")
        key = (file.base, first if slash else "")
        if key not in self._chosen:
            base = Path(file.base)
            # Nearest first: `run DATA/Chair` and `run DATA/Chair/2490` name their category too.
            names = [name for name in (key[1], self._given, base.name, base.parent.name) if name]
            chosen = next((name for name in names if fold(tidy(name)) in self._known), None)
            self._chosen[key] = (chosen or [*names, DEFAULT_CATEGORY][0]).encode(errors="replace").decode()
        return self._chosen[key]
