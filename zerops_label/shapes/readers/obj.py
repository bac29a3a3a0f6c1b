"""Wavefront OBJ, with the faces in the file's order whatever their materials and groups.

It is parsed here. trimesh regroups faces by material, or takes quadratic time if kept from it, and resolves
relative indices to the wrong vertices. tinyobjloader has no wheels past Python 3.12, and both it and Lagrange
read NaN, a decimal comma or a missing coordinate as some other number without a word.
"""

import re
from functools import cache

import numpy as np
import pyarrow.compute as pc

from zerops_label.errors import ShapeError
from zerops_label.shapes.readers.arrays import Lists, make_shape, spans
from zerops_label.shapes.readers.colours import join_optional
from zerops_label.shapes.readers.limits import check_points, check_triangles
from zerops_label.shapes.readers.mtl import MtlEntry, find_libraries, read_materials
from zerops_label.shapes.readers.paint import GREY, Layer, Material, Paint, Texture
from zerops_label.shapes.readers.shape_file import ShapeFile, log
from zerops_label.shapes.readers.text import Rows, rows_of, split_words, text_blocks, to_numbers
from zerops_label.shapes.shape import Shape


def read(file: ShapeFile) -> Shape:
    obj = _Contents()
    for text, line in text_blocks(file.path):
        rows = split_words(_join_continued(text), line)
        if not text.endswith("\n"):  # OBJ has no counts, so this is the one sign of a cut
            rows[-1:][rows[-1:].begin_with("f")].require(4)
        obj.add(rows)
    if obj.vertex_count == 0:
        raise ShapeError("not an OBJ mesh: it has no vertices ('v' lines)")
    polygons = Lists.joined(obj.polygons)
    colours = join_optional(obj.colours)
    if colours is not None and colours.min() < -0.05:  # some programs put normals there
        colours = None
    paint = _paint(file, obj, polygons, only_textured=colours is not None)
    return make_shape(np.concatenate(obj.vertices), colours, polygons, paint=paint)


class _Contents:
    """What the blocks of lines have held so far."""

    def __init__(self) -> None:
        self.vertices: list[np.ndarray] = []
        self.colours: list[np.ndarray] = []  # NaN where a vertex has none
        self.uv: list[np.ndarray] = []
        self.polygons: list[Lists] = []
        self.corner_uv: list[np.ndarray] = []  # -1 where a corner has none
        self.polygon_material: list[np.ndarray] = []
        self.material_numbers: dict[str | None, int] = {None: 0}
        self.libraries: list[str] = []
        self.vertex_count = self.uv_count = self._polygon_count = self._material = 0

    def add(self, rows: Rows) -> None:
        is_vertex, is_uv, is_face, is_switch = (rows.begin_with(word) for word in ("v", "vt", "f", "usemtl"))
        vertices_before = self.vertex_count + np.cumsum(is_vertex)[is_face]
        self._add_faces(rows[is_face], vertices_before, self.uv_count + np.cumsum(is_uv)[is_face])
        self._add_vertices(rows[is_vertex])
        self._add_uv(rows[is_uv])
        numbers, names = self.material_numbers, rows[is_switch].rest_of_each()
        in_turn = [self._material, *(numbers.setdefault(name, len(numbers)) for name in names)]
        self.polygon_material.append(np.array(in_turn, np.int32)[np.cumsum(is_switch)[is_face]])
        self._material = in_turn[-1]
        self.libraries += rows[rows.begin_with("mtllib")].rest_of_each()

    def _add_vertices(self, rows: Rows) -> None:
        self.vertex_count += len(rows)
        check_points(self.vertex_count)
        self.vertices.append(rows.columns(1, 3))
        self.colours.append(rows.optional_colours(4))

    def _add_uv(self, rows: Rows) -> None:
        self.uv_count += len(rows)
        uv = np.zeros((len(rows), 2), np.float32)
        for axis in (0, 1):
            given = rows.counts > axis + 1
            uv[given, axis] = rows[given].column(axis + 1).clip(-1e9, 1e9)
        self.uv.append(uv)

    def _add_faces(self, rows: Rows, vertices_before: np.ndarray, uv_before: np.ndarray) -> None:
        self._polygon_count += len(rows)
        check_triangles(self._polygon_count)
        counts = rows.counts - 1
        words = rows.cells.take(spans(rows.starts + 1, counts))
        corners = rows_of(pc.split_pattern(words, "/"), np.repeat(rows.lines, counts))
        vertex = to_numbers(corners.cells.take(corners.starts), corners.lines, "int32")
        self.polygons.append(Lists(_from_zero(vertex, vertices_before, counts), counts))
        has_uv = corners.counts > 1
        has_uv[has_uv] = pc.binary_length(corners.cells).to_numpy()[corners.starts[has_uv] + 1] > 0
        uv = np.zeros(len(corners), np.int32)
        uv[has_uv] = to_numbers(
            corners.cells.take(corners.starts[has_uv] + 1), corners.lines[has_uv], "int32"
        )
        self.corner_uv.append(_from_zero(uv, uv_before, counts))


def _join_continued(text: str) -> str:
    if "\\\n" not in text:
        return text
    # The line ends move behind the joined line, so that later lines keep their numbers.
    return re.sub(
        r"(?m)^[ \t]*(?:f|v|vt)[ \t](?:.*\\\n)+.*",
        lambda found: found[0].replace("\\\n", " ") + "\n" * found[0].count("\n"),
        text,
    )


def _from_zero(indices: np.ndarray, before: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """OBJ counts from 1, or back from the latest."""
    return np.where(indices < 0, indices + np.repeat(before, counts), indices - 1).astype(np.int32)


def _paint(file: ShapeFile, obj: _Contents, polygons: Lists, *, only_textured: bool) -> Paint | None:
    libraries = find_libraries(file, obj.libraries)
    if obj.libraries and not libraries:
        log.warning("%s: its MTL file is not among the inputs, so its colours are left out", file.path)
    entries = read_materials(libraries)
    texture_of = cache(lambda image, library: Texture.of(file.find_or_warn(image, library)))

    def material(entry: MtlEntry | None) -> Material | None:
        # A texture stands alone: exporters leave any Kd beside it, even black.
        if entry and entry.image and obj.uv_count and (texture := texture_of(entry.image, entry.library)):
            return Material(texture=texture, uv_scale=entry.scale, uv_offset=entry.offset)
        return Material(entry.colour) if entry and entry.colour else None

    materials = [material(None if name is None else entries.get(name)) for name in obj.material_numbers]
    if len(materials) == len(entries) == 1:  # scanners name one material and never switch to it
        materials = [material(*entries.values())]
    textured = any(material and material.texture for material in materials)
    if not any(materials) or (only_textured and not textured):
        return None
    face_material = polygons.per_triangle(np.concatenate(obj.polygon_material))
    uv = _uv_layer(obj, polygons) if textured else None
    return Paint([material or Material(GREY) for material in materials], face_material, uv)


def _uv_layer(obj: _Contents, polygons: Lists) -> Layer:
    corners = np.concatenate(obj.corner_uv)
    corners[(corners < 0) | (corners >= obj.uv_count)] = obj.uv_count
    values = np.concatenate([*obj.uv, np.full((1, 2), np.nan, np.float32)])
    return Layer(values, Lists(corners, polygons.counts).fan())
