"""A CSV of paths and categories."""

import csv
from dataclasses import dataclass
from pathlib import Path

from zerops_label.errors import UsageError
from zerops_label.inputs.parts import tidy
from zerops_label.shapes.readers import READERS
from zerops_label.shapes.readers.names import plain
from zerops_label.shapes.readers.shape_file import head_lines

_PATH_NAMES = ("path", "paths", "filepath", "file", "filename", "shape", "mesh", "model", "folder")
_CATEGORY_NAMES = ("category", "categories", "categoryname", "class", "classname", "cat", "label", "type")
_SAMPLE_LINES = 40


@dataclass(frozen=True)
class Listed:
    path: Path  # may be missing
    category: str | None
    line: int


@dataclass(frozen=True)
class _Columns:
    separator: str
    skip_lines: int
    path: int
    category: int | None


def read_shape_list(path: Path) -> list[Listed] | None:
    """None if the file is not a list of shapes."""
    columns = _find_columns(path, head_lines(path)[:_SAMPLE_LINES])
    if columns is None:
        return None
    listed = []
    try:
        with path.open(encoding="utf-8-sig", newline="") as stream:
            rows = csv.reader(stream, delimiter=columns.separator, skipinitialspace=True)
            for row in rows:
                cells = dict(enumerate(cell.strip() for cell in row))
                if rows.line_num <= columns.skip_lines or not any(cells.values()) or cells[0].startswith("#"):
                    continue
                if not cells.get(columns.path):
                    raise UsageError(f"Line {rows.line_num} of {path} has no path.")
                category = None if columns.category is None else tidy(cells.get(columns.category, "")) or None
                listed.append(Listed(_locate(path, cells[columns.path]), category, rows.line_num))
    except (UnicodeDecodeError, csv.Error) as error:
        raise UsageError(f"The list of shapes {path} is not UTF-8 CSV: {error}.") from error
    return listed


def _locate(list_path: Path, name: str) -> Path:
    """Relative to the list, or else to the working folder. Windows writes backslashes."""
    written = [Path(spelling) for spelling in (name, name.replace("\\", "/"))]
    places = [place for path in written for place in (list_path.parent / path, path.absolute())]
    return next((place for place in places if _exists(place)), places[2])


def _exists(path: Path) -> bool:
    try:
        return path.exists()
    except (OSError, ValueError):
        return False


def _find_columns(path: Path, lines: list[str]) -> _Columns | None:
    def names_shape(cell: str) -> bool:
        return Path(cell).suffix.lower() in READERS or (
            cell.strip("./ ") != "" and _exists(_locate(path, cell))
        )

    body = [line for line in lines if line.strip(' \t,;|"') and not line.startswith("#")][-10:]
    separator = max("\t;,|", key=lambda each: sum(each in line for line in body))
    rows = [
        [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]
        for line in lines
    ]
    for line, row in enumerate(rows):
        names = [plain(cell) for cell in row]
        place = next((names.index(name) for name in _PATH_NAMES if name in names), None)
        if (
            place is not None
            and not names_shape(row[place])
            and not any(Path(cell).suffix.lower() in READERS for cell in row)
        ):
            category = next((names.index(name) for name in _CATEGORY_NAMES if name in names), None)
            return _Columns(separator, line + 1, place, _other(place, row) if category is None else category)
        places = [place for place, cell in enumerate(row) if names_shape(cell) and not row[0].startswith("#")]
        if places:
            # A category may be the name of a folder too.
            place = max(places, key=lambda each: len(row[each]))
            return _Columns(separator, line, place, _other(place, row))
    return None


def _other(place: int, row: list[str]) -> int | None:
    """The category, where no header names it: the second of two columns."""
    return 1 - place if len([cell for cell in row if cell]) <= 2 and place < 2 else None
