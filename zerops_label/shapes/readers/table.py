"""Point clouds as text, a point to a line: XYZ, PTS, TXT and CSV."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from zerops_label.errors import ShapeError
from zerops_label.shapes.readers.arrays import make_cloud
from zerops_label.shapes.readers.colours import guess_colours
from zerops_label.shapes.readers.input_path import InputPath
from zerops_label.shapes.readers.limits import MAX_POINTS, check_points
from zerops_label.shapes.readers.names import COLOURS, find_columns
from zerops_label.shapes.readers.shape_file import ShapeFile, head_lines
from zerops_label.shapes.readers.table_layout import Layout, check_decimal_commas, find_layout
from zerops_label.shapes.readers.text import Rows, rows_of, split_lines, text_blocks
from zerops_label.shapes.shape import Shape

_MOST_UNNAMED = 8  # intensity, a label, normals and colours
_THOUSANDS = re.compile(r"\d[,'\xa0\u202f]\d{3}\.\d|\d[.'\xa0\u202f]\d{3},\d+(?![\d.])")
_SPARE_LINES = 100_000  # for headers and comments


def read(file: ShapeFile) -> Shape:
    head = head_lines(file.path)
    layout = find_layout(head)
    if layout is None:
        next(text_blocks(file.path), None)  # refuses binary data with a better message
        example = next((line for line in reversed(head) if line.strip()), "")
        if _THOUSANDS.search(example):
            raise ShapeError(
                f"its numbers, as in {example[:60]!r}, have thousands separators; save them without"
            )
        raise ShapeError(
            f"not a point cloud: its lines, such as {example[:60]!r}, are not numbers x, y and z"
        )
    check_decimal_commas(layout, head)
    is_pts = file.path.suffix.lower() == ".pts"
    if is_pts:
        check_points(layout.announced or 0)
    named_colours = find_columns(layout.names, COLOURS)
    first_unnamed = max(len(layout.names), max(layout.coordinates) + 1)
    extra_columns = named_colours or list(range(first_unnamed, layout.width))[:_MOST_UNNAMED]
    points, extra = _read_columns(file.path, layout, extra_columns if len(extra_columns) >= 3 else [])
    return make_cloud(points, extra if named_colours else guess_colours(extra, intensity_first=is_pts))


def _read_columns(path: InputPath, layout: Layout, extra_columns: list[int]) -> tuple[np.ndarray, np.ndarray]:
    room = _most_rows(path)
    points, extra = np.empty((room, 3)), np.empty((room, len(extra_columns)), np.float32)
    count, announced = 0, layout.announced or 0
    marks = _DecimalMarks()
    for rows in _rows(path, layout):
        if layout.announced is not None:  # PTS has a count before each scan
            is_count = rows.counts == 1
            announced += int(np.nan_to_num(rows[is_count].column(0)).clip(0, MAX_POINTS).sum())
            rows = rows[~is_count]
        check_points(count + len(rows))
        rows = marks.as_points(rows, layout.coordinates)
        here = slice(count, count + len(rows))
        for axis, column in enumerate(layout.coordinates):
            points[here, axis] = rows.column(column)
        for place, column in enumerate(extra_columns):
            extra[here, place] = _extra_column(rows, column, is_named=column < len(layout.names))
        count += len(rows)
    if count < announced and path.suffix.lower() == ".pts":
        raise ShapeError(f"truncated: it announces {announced:,} points, and there are {count:,}")
    return points[:count], extra[:count]


def _extra_column(rows: Rows, column: int, *, is_named: bool) -> np.ndarray:
    try:
        return rows.column(column).clip(-1e30, 1e30)
    except ShapeError:
        if is_named:
            raise
        return np.full(len(rows), -1)  # words, so no part of a colour


def _most_rows(path: InputPath) -> int:
    """Counting the lines first spares a second copy of the points, and finds a file too large at once."""
    lines = 1
    with path.open("rb") as stream:
        while lines <= MAX_POINTS + _SPARE_LINES and (block := stream.read(1 << 18)):
            codes = np.frombuffer(block, np.uint8)
            is_end = (codes == ord("\n")) | (codes == ord("\r"))
            lines += int(is_end[0]) + int(np.count_nonzero(is_end[1:] > is_end[:-1]))
    if lines > MAX_POINTS + _SPARE_LINES:
        raise ShapeError(f"it has more than the limit of {MAX_POINTS:,} points; thin or split the shape")
    return lines


def _rows(path: InputPath, layout: Layout) -> Iterator[Rows]:
    separator = layout.separator
    padding = f' \t\n"{separator or ""}'
    for text, first_line in text_blocks(path, layout.skip_lines):
        text = text.replace("\N{MINUS SIGN}", "-")
        if "/" in text or "%" in text:
            text = re.sub(r"(?m)^[ \t]*(//|%).*", "", text)
        if separator and '"' in text and re.search(rf'(?m)(^|[{separator}])"[^"\n]*[{separator}]', text):
            text = _hide_quoted_separators(text, separator)
        lines, numbers = split_lines(text, first_line, padding)
        if separator:
            cells = pc.split_pattern(lines, separator)
        else:
            cells = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines))
        rows = rows_of(cells, numbers)
        if separator or '"' in text:
            rows = Rows(pc.ascii_trim(rows.cells, ' \t\n"'), rows.starts, rows.counts, numbers)
        yield _checked(rows, layout)


def _hide_quoted_separators(text: str, separator: str) -> str:
    # A quoted comma is a decimal comma, or else part of a word that is not read.
    stand_in = "\x1f" if separator == "," else " "
    return re.sub(r'"[^"\n]*"', lambda quoted: quoted[0].replace(separator, stand_in), text)


def _checked(rows: Rows, layout: Layout) -> Rows:
    """A row of another width would put its values in the wrong columns."""
    if (rows.counts == layout.width).all():
        return rows
    filled = np.flatnonzero(pc.binary_length(rows.cells).to_numpy())
    used = filled[np.searchsorted(filled, rows.starts + rows.counts) - 1] - rows.starts + 1
    is_count = (used == 1) & (layout.announced is not None)
    rows.refuse(used > layout.width, f"has more than the {layout.width} values of the other rows")
    rows[~is_count].require(layout.width)
    return Rows(rows.cells, rows.starts, np.where(is_count, 1, rows.counts), rows.lines)


class _DecimalMarks:
    """Turns decimal commas into points, unless the file has both: then 1,234 may be a thousand."""

    def __init__(self) -> None:
        self._first_lines: dict[str, int] = {}

    def as_points(self, rows: Rows, columns: list[int]) -> Rows:
        text = rows.cells.buffers()[2].to_pybytes() if len(rows) else b""
        commas = [comma for comma in ",\x1f" if comma.encode() in text]
        for mark in {".", *commas} - self._first_lines.keys():
            for column in columns:
                has_mark = pc.match_substring(rows.cells.take(rows.starts + column), mark)
                if has_mark.true_count:
                    self._first_lines.setdefault(mark, rows.lines[pc.index(has_mark, True).as_py()])
        if len(self._first_lines) > 1:
            raise ShapeError(
                f"line {max(self._first_lines.values()):,}: the numbers have both points and commas; "
                "save them with one decimal mark and no thousands separator"
            )
        for comma in commas:
            rows = Rows(pc.replace_substring(rows.cells, comma, "."), rows.starts, rows.counts, rows.lines)
        return rows
