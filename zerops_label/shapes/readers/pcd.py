"""The Point Cloud Library's PCD: ascii, binary and binary_compressed."""

import re
import struct
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from zerops_label.errors import ShapeError
from zerops_label.shapes.readers.arrays import make_cloud, points_and_colours
from zerops_label.shapes.readers.colours import unpack_rgb
from zerops_label.shapes.readers.limits import check_bytes, check_points
from zerops_label.shapes.readers.shape_file import HEAD_SIZE, ShapeFile
from zerops_label.shapes.shape import Shape

_PACKED = ("rgb", "rgba")
_USED = ("x", "y", "z", "r", "g", "b", "red", "green", "blue", *_PACKED)
_SIZES = struct.Struct("<II")  # compressed, then not
_BEST_LZF_RATIO = 100


@dataclass(frozen=True)
class _Field:
    name: str
    dtype: np.dtype
    count: int

    @property
    def size(self) -> int:
        return self.dtype.itemsize * self.count

    @property
    def is_used(self) -> bool:
        return self.name in _USED and self.count == 1 and (self.name not in _PACKED or self.size == 4)


def read(file: ShapeFile) -> Shape:
    with file.path.open("rb") as stream:
        head = stream.read(HEAD_SIZE)
    end = re.search(rb"(?i)[\r\n][ \t]*DATA[ \t]+(ascii|binary|binary_compressed)[ \t]*(\r\n|\n|\r|\Z)", head)
    if end is None:
        raise ShapeError("truncated, or not a PCD file: no line says DATA ascii, binary or binary_compressed")
    lines = head[: end.end()].splitlines()
    fields, count = _read_header([line.decode("utf-8-sig", "replace") for line in lines])
    check_points(count)
    if count == 0:
        raise ShapeError("there are no points")
    if end[1].lower() == b"ascii":
        columns = _text_columns(file.path, len(lines), fields, count)
    else:
        data = np.memmap(file.path, mode="r")[end.end() :]
        columns = (_binary_columns if end[1].lower() == b"binary" else _compressed_columns)(
            data, fields, count
        )
    points, colours = points_and_colours(columns)
    packed = next((columns[name] for name in _PACKED if name in columns), None)
    return make_cloud(points, colours if packed is None else unpack_rgb(packed))


def _read_header(lines: list[str]) -> tuple[list[_Field], int]:
    header = {words[0]: words[1:] for line in lines if (words := line.lower().partition("#")[0].split())}
    try:
        names = header["fields"]
        if not set(header["type"]) <= set("fiu") or not "".join(header.get("count", "1")).isdecimal():
            raise ValueError("TYPE or COUNT")
        described = zip(
            names, header["type"], header["size"], header.get("count", "1" * len(names)), strict=True
        )
        fields = [
            _Field(name, np.dtype(f"<{kind}{int(size)}"), int(count)) for name, kind, size, count in described
        ]
        if "points" in header:
            return fields, int(header["points"][0])
        return fields, int(header["width"][0]) * int(header.get("height", "1")[0])
    except (KeyError, IndexError, ValueError, TypeError) as error:
        raise ShapeError(
            "the PCD header's FIELDS, TYPE, SIZE, COUNT or POINTS is missing or not valid"
        ) from error


def _text_columns(path: Path, header_lines: int, fields: list[_Field], count: int) -> dict[str, np.ndarray]:
    from zerops_label.shapes.readers.text import RowReader

    check_bytes(count * sum(field.count for field in fields if field.name != "_"), path.stat().st_size)
    reader = RowReader(path, header_lines)
    columns = {field.name: np.empty(count) for field in fields if field.is_used}
    done = 0
    for rows in reader.take(count, "points"):
        # Some versions of PCL print the padding, and some only list it.
        padded = (rows.counts >= sum(field.count for field in fields)).all()
        place = 0
        for field in fields:
            if field.is_used:
                columns[field.name][done : done + len(rows)] = rows.column(place)
            place += field.count if padded or field.name != "_" else 0
        rows.require(place)
        done += len(rows)
    reader.finish()
    return {name: _printed_bits(values) if name in _PACKED else values for name, values in columns.items()}


def _printed_bits(values: np.ndarray) -> np.ndarray:
    """A packed colour is printed as a whole number, or as the float with its bits, whatever TYPE says."""
    whole = (values == np.round(values)) & (np.abs(values) < 1 << 32)
    with np.errstate(over="ignore"):
        as_floats = np.where(np.isnan(values), 0, values).astype(np.float32).view(np.uint32)
    return np.where(whole, np.where(whole, values, 0).astype(np.int64).astype(np.uint32), as_floats)


def _binary_columns(data: np.ndarray, fields: list[_Field], count: int) -> dict[str, np.ndarray]:
    size = sum(field.size for field in fields)
    check_bytes(count * size, len(data))
    starts = np.cumsum([0, *(field.size for field in fields)])
    used = [(field, start) for field, start in zip(fields, starts, strict=False) if field.is_used]
    return {field.name: np.ndarray((count,), field.dtype, data, start, (size,)) for field, start in used}


def _compressed_columns(data: np.ndarray, fields: list[_Field], count: int) -> dict[str, np.ndarray]:
    import lzf

    check_bytes(_SIZES.size, len(data))
    compressed, size = _SIZES.unpack(data[: _SIZES.size].tobytes())
    check_bytes(_SIZES.size + compressed, len(data))
    if size != count * sum(field.size for field in fields):
        fields = [field for field in fields if field.name != "_"]
    if size != count * sum(field.size for field in fields) or not 0 < size <= _BEST_LZF_RATIO * compressed:
        raise ShapeError(f"the compressed data is not that of the header's {count:,} points")
    raw = lzf.decompress(data[_SIZES.size : _SIZES.size + compressed].tobytes(), size) or b""
    check_bytes(size, len(raw))
    starts = count * np.cumsum([0, *(field.size for field in fields)])
    used = [(field, start) for field, start in zip(fields, starts, strict=False) if field.is_used]
    return {field.name: np.frombuffer(raw, field.dtype, count, start) for field, start in used}
