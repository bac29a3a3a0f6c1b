"""STL, binary or text. Text files with several solids give them in turn."""

from pathlib import Path

import numpy as np

from zerops_label.errors import ShapeError
from zerops_label.shapes.readers.arrays import Lists, make_shape
from zerops_label.shapes.readers.limits import check_bytes, check_triangles
from zerops_label.shapes.readers.shape_file import ShapeFile
from zerops_label.shapes.shape import Shape

_HEADER_SIZE = 84
_TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])


def read(file: ShapeFile) -> Shape:
    with file.path.open("rb") as stream:
        head = stream.read(_HEADER_SIZE)
    # Binary files may begin with "solid" too, but their count of triangles is never four letters.
    if all(byte >= ord("\t") for byte in head[-4:]):
        corners, colours = _text_corners(file.path), None
    else:
        count = int.from_bytes(head[80:], "little")
        check_bytes(_HEADER_SIZE + count * _TRIANGLE.itemsize, file.path.stat().st_size)
        check_triangles(count)
        if file.path.stat().st_size >= _HEADER_SIZE + (count + 1) * _TRIANGLE.itemsize + _HEADER_SIZE:
            raise ShapeError(
                f"not an STL file, or it holds more than the {count:,} triangles that it announces"
            )
        triangles = np.fromfile(file.path, _TRIANGLE, count, offset=_HEADER_SIZE)
        corners, colours = triangles["corners"].reshape(-1, 3), _colours(head, triangles["attribute"])
    return make_shape(
        corners, None, Lists.of_rows(np.arange(len(corners), dtype=np.int32).reshape(-1, 3)), colours
    )


def _text_corners(path: Path) -> np.ndarray:
    from zerops_label.shapes.readers.text import split_words, text_blocks

    blocks, facets, ended = [np.empty((0, 3))], 0, False
    for rows in filter(None, (split_words(*block) for block in text_blocks(path))):
        facets += int(rows.begin_with("endfacet").sum())
        check_triangles(facets)
        blocks.append(rows[rows.begin_with("vertex")].columns(1, 3))
        ended = rows[-1:].begin_with("endsolid")[0] or rows[-1:].begin_with("end")[0]
    corners = np.concatenate(blocks)
    if len(corners) == 0:
        raise ShapeError("not an STL mesh: it has no triangles")
    if not ended or len(corners) != 3 * facets:
        raise ShapeError("truncated: it has no 'endsolid', or a facet without three vertices")
    return corners


def _colours(head: bytes, attributes: np.ndarray) -> np.ndarray | None:
    """Five bits a channel. The two conventions differ in their order, and in what the top bit means."""
    channels = (attributes[:, None] >> np.array([0, 5, 10], np.uint16) & 31).astype(np.float32) / 31
    top_bit = attributes >> 15 == 1
    if (place := head[:74].find(b"COLOR=")) >= 0:  # Materialise
        default = np.frombuffer(head, np.uint8, 3, place + 6) / 255
        return np.where(top_bit[:, None] | ~attributes.any(), default, channels)
    return channels[:, ::-1] if top_bit.all() else None
