"""LAS and LAZ, through laspy."""

import laspy
import numpy as np

from zerops_label.errors import ShapeError
from zerops_label.shapes.readers.arrays import make_cloud
from zerops_label.shapes.readers.limits import check_bytes, check_points
from zerops_label.shapes.readers.shape_file import ShapeFile
from zerops_label.shapes.shape import Shape

_CHUNK = 1_000_000


def read(file: ShapeFile) -> Shape:
    with laspy.open(file.path, read_evlrs=False) as reader:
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
    if done < count:
        raise ShapeError(f"truncated: the header announces {count:,} points, and there are {done:,}")
    return make_cloud(points, colours, "z")
