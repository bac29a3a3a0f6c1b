"""OFF, with its variants for normals and colours."""

import re

import numpy as np

from zerops_label.errors import ShapeError
from zerops_label.shapes.readers.arrays import Lists, make_shape
from zerops_label.shapes.readers.colours import guess_colours, join_optional
from zerops_label.shapes.readers.limits import check_points, check_triangles
from zerops_label.shapes.readers.shape_file import ShapeFile, head_lines
from zerops_label.shapes.readers.text import RowReader
from zerops_label.shapes.shape import Shape

# ModelNet runs the keyword and the first count together.
_HEADER = re.compile(r"\s*(?:ST)?(C?N?|NC)OFF\s*(\d+)[ \t]+(\d+).*", re.IGNORECASE)


def read(file: ShapeFile) -> Shape:
    header = _HEADER.match("\n".join(line.partition("#")[0] for line in head_lines(file.path)))
    if header is None:
        raise ShapeError(
            "not an OFF text file: it does not begin with OFF and the counts of vertices and faces"
        )
    kind, vertex_count, face_count = header[1].upper(), int(header[2]), int(header[3])
    check_points(vertex_count)
    check_triangles(face_count)
    reader = RowReader(file.path, header[0].count("\n") + 1)
    points, colours = [np.empty((0, 3))], [np.empty((0, 3), np.float32)]
    for rows in filter(None, reader.take(vertex_count, "vertices")):
        points.append(rows.columns(0, 3))
        colours.append(rows.optional_colours(6 if "N" in kind else 3))
    polygons, face_colours = [Lists.of_rows(np.empty((0, 3)))], colours[:1]
    for rows in filter(None, reader.take(face_count, "faces")):
        polygons.append(rows.counted_lists(0))
        face_colours.append(rows.optional_colours(polygons[-1].counts + 1))
    reader.finish()
    vertex_colours = join_optional(colours)
    if vertex_colours is not None and "C" not in kind:
        vertex_colours = guess_colours(vertex_colours)
    return make_shape(
        np.concatenate(points), vertex_colours, Lists.joined(polygons), join_optional(face_colours)
    )
