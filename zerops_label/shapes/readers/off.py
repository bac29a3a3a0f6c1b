"""OFF, with its variants for normals and colours.

The faces are parsed here: trimesh drops OFF's colours and moves quads behind triangles, and meshio reads
only triangles.
"""

import re
from array import array
from collections.abc import Iterator
from itertools import islice

import numpy as np

from zerops_label.errors import ShapeError
from zerops_label.shapes.readers.arrays import Lists, make_shape
from zerops_label.shapes.readers.colours import guess_colours, join_optional
from zerops_label.shapes.readers.counted_rows import check_end, check_rows, number_rows
from zerops_label.shapes.readers.limits import check_points, check_triangles
from zerops_label.shapes.readers.shape_file import ShapeFile, head_lines, open_text
from zerops_label.shapes.shape import Shape

# ModelNet runs the keyword and the first count together.
_HEADER = re.compile(r"\s*(?:ST)?(C?N?|NC)OFF\s*(\d+)[ \t]+(\d+).*", re.IGNORECASE)
_NO_COLOUR = [np.nan] * 3


def read(file: ShapeFile) -> Shape:
    header = _HEADER.match("\n".join(line.partition("#")[0] for line in head_lines(file.path)))
    if header is None:
        raise ShapeError("not an OFF text file: it does not begin with OFF and two counts")
    kind, vertex_count, face_count = header[1].upper(), int(header[2]), int(header[3])
    check_points(vertex_count)
    check_triangles(face_count)
    with open_text(file.path, header[0].count("\n") + 1) as stream:
        lines = filter(str.strip, (line.partition("#")[0] for line in stream))
        rows = number_rows(lines, vertex_count, "vertices")
        polygons, face_colours = _faces(lines, face_count)
        check_end(lines)
    if rows.shape[1] < 3:
        raise ShapeError("truncated or damaged: a vertex has fewer than three coordinates")
    extra = rows[:, 6 if "N" in kind else 3 :][:, :3]
    colours = None if extra.shape[1] < 3 else extra if "C" in kind else guess_colours(extra)
    return make_shape(rows[:, :3], colours, polygons, join_optional([face_colours]))


def _faces(lines: Iterator[str], count: int) -> tuple[Lists, np.ndarray]:
    """Each line has a count, that many corners, and perhaps a colour."""
    corners, counts, colours = array("q"), array("q"), array("f")
    for line in islice(lines, count):
        words = line.split()
        end = int(words[0]) + 1
        if not 0 < end <= len(words):
            raise ShapeError(f"truncated or damaged: face {len(counts):,} lacks some of its corners")
        corners.extend(map(int, words[1:end]))
        counts.append(end - 1)
        colours.extend(map(float, words[end : end + 3]) if len(words) >= end + 3 else _NO_COLOUR)
    check_rows(count, len(counts), "faces")
    return Lists(np.asarray(corners), np.asarray(counts)), np.asarray(colours).reshape(-1, 3)
