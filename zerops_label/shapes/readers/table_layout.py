"""How a text table of points is laid out, judged from its first lines. Loads no library."""

import re
from collections import Counter
from dataclasses import dataclass

from zerops_label.errors import ShapeError
from zerops_label.shapes.readers.names import COORDINATES, find_columns

_SEPARATORS = (";", "\t", ",", "|", None)  # None: any run of blanks
_NUMBER = re.compile(r"[-+\u2212]?((\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?|nan|inf(inity)?)", re.IGNORECASE)
_NEARLY_NUMBER = re.compile(r"|#?n/?a|null|none|[^\w:/]*\d([^\w:/]|\d)*", re.IGNORECASE)
_COMMENT = re.compile(r"\s*(//|%|#(?!N/A|[A-Z/0]+[!?]))")
_SAMPLE_LINES = 200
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
    plain = [item for item in filled if not _COMMENT.match(item[1])][:_SAMPLE_LINES]
    separator = max(
        _SEPARATORS, key=lambda each: sum(_is_data(_cells(line, each)) for _, line in plain[-10:])
    )
    split = [(place, _cells(line, separator)) for place, line in plain]
    data = [(place, cells) for place, cells in split if _is_data(cells)]
    if not data:
        return None
    start = _first_row(data, separator)
    rows = [cells for place, cells in data if place >= start]
    width = Counter(map(len, rows)).most_common(1)[0][0]
    names, header_line = _header([item for item in filled if item[0] < start], separator, width)
    if len(names) == width - 1 and _counts_rows(rows):  # R leaves its row names out of the header
        names = ["", *names]
    # Taking a flawed first point for a title would shift every label by one.
    before = [(place, cells) for place, cells in split if place < start]
    while before and before[-1][0] > header_line and _is_flawed_point(before[-1][1], width):
        start = before.pop()[0]
    last = before[-1][1] if before else []
    coordinates = find_columns(names, COORDINATES)
    if coordinates is None:
        if 2 * len(rows) < len(split) - len(before):
            return None
        if not _is_numeric(rows, 0) and len(last) == width:  # a table of something else, by name
            return None
        first = int(not _is_numeric(rows, 0) or (width not in (3, 6) and _counts_rows(rows)))
        coordinates = [first, first + 1, first + 2]
    if not all(_is_numeric(rows, column) for column in coordinates):
        return None
    announced = int(last[0]) if len(last) == 1 and re.fullmatch(r"[0-9]{1,18}", last[0]) else None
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
    if separator and '"' in line:
        pieces = re.findall(rf'[{separator}](\s*"[^"]*"|[^{separator}]*)', separator + line)
    else:
        pieces = line.split(separator)
    cells = [piece.strip(' \t"') for piece in pieces]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _is_data(cells: list[str]) -> bool:
    return sum(1 for cell in cells if _NUMBER.fullmatch(cell)) >= 3


def _is_flawed_point(cells: list[str], width: int) -> bool:
    numbers = sum(1 for cell in cells if _NUMBER.fullmatch(cell) or _NEARLY_NUMBER.fullmatch(cell))
    mostly_numbers = len(cells) == width and 2 * numbers > width
    return (mostly_numbers or numbers == len(cells) > 1) and not _is_pandas_header(cells)


def _is_pandas_header(cells: list[str]) -> bool:
    """pandas calls columns 0, 1, 2, ... when they have no names."""
    named = [cell for cell in cells if cell]
    return len(named) > 2 and named == [str(number) for number in range(len(named))]


def _first_row(data: list[tuple[int, list[str]]], separator: str | None) -> int:
    """The line of the first whole point. A title may hold numbers too, but it begins with a word."""
    rows = [cells for _, cells in data]
    has_fractions = any("." in cell for cells in rows for cell in cells)
    if separator == "," and has_fractions and _is_pandas_header(rows[0]):
        data = data[1:]
    first = 0 if _is_numeric(rows, 0) else 1
    return next((place for place, cells in data if _NUMBER.fullmatch(cells[first])), data[0][0])


def _header(lines: list[tuple[int, str]], separator: str | None, width: int) -> tuple[list[str], int]:
    """The names of the columns, and their line. A sentence that mentions x, y and z is not that."""
    for place, line in reversed(lines):
        line = re.sub(r"^\s*(#+|//|%)\s*(\w+:\s+)?|\s*[\[(][^\])]*[\])]", "", line)
        cells, words = _cells(line, separator), re.split(r"[\s,;]+", line.strip())
        for names in (cells, words):
            columns = find_columns(names, COORDINATES)
            may_be_wider = separator is not None and names is cells  # its last columns may be empty
            if columns and (
                len(names) == width or (min(columns) == 0 if len(names) < width else may_be_wider)
            ):
                return names, place
    return [], -1


def _counts_rows(rows: list[list[str]]) -> bool:
    """Whether the first column is a row number."""
    firsts = [cells[0] for cells in rows]
    if len(firsts) < _SHORTEST_COUNTER or not all(first.isdecimal() and len(first) < 19 for first in firsts):
        return False
    return list(map(int, firsts)) == list(range(int(firsts[0]), int(firsts[0]) + len(firsts)))


def _is_numeric(rows: list[list[str]], column: int) -> bool:
    return 2 * sum(1 for cells in rows if column < len(cells) and _NUMBER.fullmatch(cells[column])) > len(
        rows
    )
