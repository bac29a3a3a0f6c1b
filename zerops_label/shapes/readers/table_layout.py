"""How a text table of points is laid out, judged from its first lines. Loads no library."""

import re
from collections import Counter
from dataclasses import dataclass

from zerops_label.errors import ShapeError
from zerops_label.shapes.readers.names import COORDINATES, find_columns

_SEPARATORS = (";", "\t", ",", "|", None)  # None: any run of blanks
_NUMBER = re.compile(r"[-+]?((\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?|nan|inf(inity)?)", re.IGNORECASE)
_SAMPLE_LINES = 300
_SHORTEST_COUNTER = 8


@dataclass(frozen=True)
class Layout:
    separator: str | None
    skip_lines: int  # titles, headers and counts
    width: int
    names: list[str]  # empty without a header that names the coordinates
    coordinates: list[int]
    announced: int | None  # the count on a line of its own, as in PTS


def find_layout(lines: list[str]) -> Layout | None:
    """None if the lines are not mostly rows of three or more numbers."""
    filled = [(place, line) for place, line in enumerate(lines) if line.strip(' \t;,|"')]
    plain = [item for item in filled if not item[1].lstrip().startswith(("#", "//", "%"))][:_SAMPLE_LINES]
    separator = max(
        _SEPARATORS, key=lambda each: sum(_is_data(_cells(line, each)) for _, line in plain[-30:])
    )
    split = [(place, _cells(line, separator)) for place, line in plain]
    data = [(place, cells) for place, cells in split if _is_data(cells)]
    if not data:
        return None
    width = Counter(len(cells) for _, cells in data).most_common(1)[0][0]
    start = _first_row(data, separator)
    names, header_line = _header([item for item in filled if item[0] < start], separator)
    if names:  # what follows a header is a point, even one with no coordinates
        start = min(
            [start, *(place for place, cells in split if place > header_line and _is_blank_point(cells))]
        )
    body = [cells for place, cells in split if place >= start]
    if 2 * sum(map(_is_data, body)) < len(body) and not names:
        return None
    rows = [cells for place, cells in data if place >= start]
    if len(names) == width - 1 and _counts_rows(rows):  # R leaves its row names out of the header
        names = ["", *names]
    coordinates = find_columns(names, COORDINATES) or _unnamed_coordinates(rows, width)
    if coordinates is None:
        return None
    before = [cells for place, cells in split if place < start]
    announced = int(before[-1][0]) if before and len(before[-1]) == 1 and before[-1][0].isdecimal() else None
    return Layout(separator, start, max(width, len(names)), names, coordinates, announced)


def check_decimal_commas(layout: Layout, lines: list[str]) -> None:
    rows = lines[layout.skip_lines :][:_SAMPLE_LINES]
    if (
        layout.separator == ","
        and 0 < len(layout.names) < layout.width
        and not any("." in row for row in rows)
    ):
        raise ShapeError(
            f"the rows have {layout.width} values under {len(layout.names)} names; "
            "with decimal commas, separate the values by semicolons"
        )


def _cells(line: str, separator: str | None) -> list[str]:
    pieces = (
        re.findall(rf'(?:^|[{separator}])(\s*"[^"]*"|[^{separator}]*)', separator + line)
        if separator
        else line.split()
    )
    cells = [piece.strip(' \t"') for piece in pieces[1 if separator else 0 :]]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _is_data(cells: list[str]) -> bool:
    return sum(1 for cell in cells if _NUMBER.fullmatch(cell)) >= 3


def _is_blank_point(cells: list[str]) -> bool:
    return len(cells) > 1 and all(
        _NUMBER.fullmatch(cell) or cell.upper() in ("", "NA", "#N/A") for cell in cells
    )


def _first_row(data: list[tuple[int, list[str]]], separator: str | None) -> int:
    def numbers_at(cells: list[str]) -> list[int]:
        return [place for place, cell in enumerate(cells) if _NUMBER.fullmatch(cell)][:3]

    usual = Counter(tuple(numbers_at(cells)) for _, cells in data).most_common(1)[0][0]
    fractions = any("." in cell for _, cells in data for cell in cells)
    for place, cells in data:
        is_title = any(len(cells) > at and cells[at] and not _NUMBER.fullmatch(cells[at]) for at in usual[:1])
        named = [cell for cell in cells if cell]
        # pandas names columns 0, 1, 2, ... when they have no names.
        is_pandas_header = separator == "," and fractions and named == [str(n) for n in range(len(named))]
        if not is_title and not (is_pandas_header and place == data[0][0]):
            return place
    return data[0][0]


def _header(lines: list[tuple[int, str]], separator: str | None) -> tuple[list[str], int]:
    for place, line in reversed(lines):
        line = re.sub(r"^\s*(#+|//|%)\s*(\w+:\s+)?|\s*[\[(][^\])]*[\])]", "", line)
        for names in (_cells(line, separator), re.split(r"[\s,;]+", line.strip())):
            if find_columns(names, COORDINATES):
                return names, place
    return [], -1


def _counts_rows(rows: list[list[str]]) -> bool:
    """Whether the first column is a row number."""
    firsts = [cells[0] for cells in rows]
    if len(firsts) < _SHORTEST_COUNTER or not all(first.isdecimal() and len(first) < 19 for first in firsts):
        return False
    return list(map(int, firsts)) == list(range(int(firsts[0]), int(firsts[0]) + len(firsts)))


def _unnamed_coordinates(rows: list[list[str]], width: int) -> list[int] | None:
    def is_numeric(column: int) -> bool:
        return 2 * sum(1 for cells in rows if column < len(cells) and _NUMBER.fullmatch(cells[column])) > len(
            rows
        )

    first = 1 if not is_numeric(0) or (width not in (3, 6) and _counts_rows(rows)) else 0
    columns = [first, first + 1, first + 2]
    return columns if all(map(is_numeric, columns)) else None
