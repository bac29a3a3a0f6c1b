"""LAS and LAZ, through laspy."""

import struct
from pathlib import Path

import laspy
import numpy as np

from zerops_label.errors import ShapeError
from zerops_label.shapes.readers.arrays import make_cloud
from zerops_label.shapes.readers.counted_rows import check_rows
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


def _check_layout(path: Path) -> None:
    """The libraries trust these counts: a wrong one loops for hours, or ends the whole process."""
    data = np.memmap(path, mode="r")
    if data[:4].tobytes() != b"LASF":
        raise ShapeError("not a LAS or LAZ file: it does not begin with 'LASF'")
    check_bytes(_LAYOUT.size, len(data))
    points_start, record_count, point_format = _LAYOUT.unpack_from(data.data)
    check_bytes(max(points_start + 8, record_count * _RECORD_HEADER_SIZE), len(data))
    if point_format & _COMPRESSED:
        (table,) = struct.unpack_from("<q", data.data, points_start)
        if table == -1:  # written to a stream, so its place comes last
            (table,) = struct.unpack_from("<q", data.data, len(data) - 8)
        check_bytes(table + 8, len(data))
        if table > points_start:
            check_bytes(struct.unpack_from("<I", data.data, table + 4)[0], len(data))


def _read(file: ShapeFile) -> Shape:
    # The parallel decoder would take every core from the other actors.
    with laspy.open(file.path, laz_backend=laspy.LazBackend.Lazrs, read_evlrs=False) as reader:
        header, count = reader.header, reader.header.point_count
        check_points(count)
        if not header.are_points_compressed:
            check_bytes(
                header.offset_to_point_data + count * header.point_format.size, file.path.stat().st_size
            )
        points = np.empty((count, 3))
        colours = np.empty((count, 3), np.uint16) if "red" in header.point_format.dimension_names else None
        done = 0
        for chunk in reader.chunk_iterator(_CHUNK):
            here = slice(done, done + len(chunk))
            for axis, (coordinate, channel) in enumerate(zip("xyz", ("red", "green", "blue"), strict=True)):
                points[here, axis] = chunk[coordinate]
                if colours is not None:
                    colours[here, axis] = chunk[channel]
            done += len(chunk)
    check_rows(count, done, "points")
    return make_cloud(points, colours, "z")
