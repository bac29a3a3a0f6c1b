"""LAS and LAZ, through laspy."""

import struct
from typing import Any

import laspy
import numpy as np
from lazrs import LazrsError

from zerops_label.errors import ShapeError
from zerops_label.shapes.readers.arrays import make_cloud
from zerops_label.shapes.readers.counted_rows import check_rows
from zerops_label.shapes.readers.input_path import InputPath
from zerops_label.shapes.readers.limits import check_bytes, check_points
from zerops_label.shapes.readers.shape_file import ShapeFile
from zerops_label.shapes.shape import Shape

_CHUNK = 250_000
_LAYOUT = struct.Struct("<96xIIB")
_RECORD_HEADER_SIZE = 54
_COMPRESSED = 0x80


def read(file: ShapeFile) -> Shape:
    _check_layout(file.path)
    try:
        return _read(file)
    except BaseException as error:
        if type(error).__name__ == "PanicException":  # from the Rust decoder, and not an Exception
            raise ShapeError(f"the compressed points are damaged ({error})") from error
        raise


def _check_layout(path: InputPath) -> None:
    """The libraries trust these counts: a wrong one loops for hours, or ends the whole process."""
    size = path.stat().st_size

    def unpack(layout: str, start: int) -> tuple[Any, ...]:
        with path.open("rb") as stream:
            stream.seek(start)
            return struct.unpack(layout, stream.read(struct.calcsize(layout)))

    if size < 4 or unpack("4s", 0) != (b"LASF",):
        raise ShapeError("not a LAS or LAZ file: it does not begin with 'LASF'")
    check_bytes(_LAYOUT.size, size)
    points_start, record_count, point_format = unpack(_LAYOUT.format, 0)
    check_bytes(max(points_start + 8, record_count * _RECORD_HEADER_SIZE), size)
    if point_format & _COMPRESSED:
        (table,) = unpack("<q", points_start)
        if table == -1:  # written to a stream, so its place comes last
            (table,) = unpack("<q", size - 8)
        check_bytes(table + 8, size)
        if table > points_start:
            check_bytes(unpack("<I", table + 4)[0], size)


def _read(file: ShapeFile) -> Shape:
    # The parallel decoder would take every core from the other actors.
    with laspy.open(file.path.open("rb"), laz_backend=laspy.LazBackend.Lazrs, read_evlrs=False) as reader:
        header, count = reader.header, reader.header.point_count
        check_points(count)
        if not header.are_points_compressed:
            check_bytes(
                header.offset_to_point_data + count * header.point_format.size, file.path.stat().st_size
            )
        # Nothing is set aside beforehand: only decoding shows how many points a LAZ file really has.
        points, colours = [np.empty((0, 3))], []
        try:
            for chunk in reader.chunk_iterator(_CHUNK):
                points.append(np.column_stack([chunk.x, chunk.y, chunk.z]))
                if "red" in header.point_format.dimension_names:
                    colours.append(np.column_stack([chunk.red, chunk.green, chunk.blue]))
        except LazrsError as error:
            raise ShapeError(f"truncated or damaged: it announces {count:,} points ({error})") from error
    check_rows(count, sum(map(len, points)), "points")
    return make_cloud(np.concatenate(points), np.concatenate(colours) if colours else None, "z")
