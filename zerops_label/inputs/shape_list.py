"""A CSV of paths and categories."""

import csv
import os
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
    path: str  # may be missing
    category: str | None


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
    folder, listed = str(path.parent), []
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
                listed.append(Listed(_locate(folder, cells[columns.path]), category))
    except (UnicodeDecodeError, csv.Error) as error:
        raise UsageError(f"The list of shapes {path} is not UTF-8 CSV: {error}.") from error
    return listed


def _locate(folder: str, name: str) -> str:
    """Relative to the list's folder, or else to the working folder. Windows writes backslashes."""
    portable = name.replace("\\", "/").replace("\0", "")
    beside = portable if os.path.isabs(portable) else f"{folder}{os.sep}{portable}"  # noqa: PTH117
    return next(filter(os.path.lexists, (beside, portable)), beside)


def _find_columns(path: Path, lines: list[str]) -> _Columns | None:
    def exists(cell: str) -> bool:
        return cell.strip("./ ") != "" and os.path.lexists(_locate(str(path.parent), cell))

    body = [line for line in lines if line.strip(' \t,;|"') and not line.startswith("#")][-10:]
    separator = max("\t;,|", key=lambda each: sum(each in line for line in body))
    split = (next(csv.reader([line], delimiter=separator, skipinitialspace=True), []) for line in lines)
    rows = [[cell.strip() for cell in row] for row in split]
    for line, row in enumerate(rows):
        names = [plain(cell) for cell in row]
        files = [place for place, cell in enumerate(row) if Path(cell).suffix.lower() in READERS]
        if not files and (headed := [names.index(name) for name in _PATH_NAMES if name in names]):
            below = [dict(enumerate(later)) for later in rows[line + 1 :]]
            place = max(headed, key=lambda each: sum(exists(cells.get(each, "")) for cells in below))
            category = next((names.index(name) for name in _CATEGORY_NAMES if name in names), None)
            return _Columns(separator, line + 1, place, _other(place, row) if category is None else category)
        places = files or [place for place, cell in enumerate(row) if exists(cell)]
        if places and not row[0].startswith("#"):
            # A category may be the name of a folder too.
            place = max(places, key=lambda each: len(row[each]))
            return _Columns(separator, line, place, _other(place, row))
    return None


def _other(place: int, row: list[str]) -> int | None:
    """The category, where no header names it: the second of two columns."""
    return 1 - place if len([cell for cell in row if cell]) <= 2 and place < 2 else None
