"""PLY clouds and meshes."""

import numpy as np

from zerops_label.errors import ShapeError
from zerops_label.shapes.readers.arrays import Lists, make_shape, named_columns, points_and_colours
from zerops_label.shapes.readers.names import COLOURS
from zerops_label.shapes.readers.paint import GREY, Layer, Material, Paint, Texture
from zerops_label.shapes.readers.ply_tables import Table, read_tables
from zerops_label.shapes.readers.shape_file import ShapeFile, split_header
from zerops_label.shapes.readers.sidecars import ply_textures
from zerops_label.shapes.shape import Shape

_UV = [("textureu", "texturev"), ("s", "t"), ("u", "v")]
_SPLAT_COLOURS = [("fdc0", "fdc1", "fdc2")]
_FIRST_HARMONIC = 0.28209479


def read(file: ShapeFile) -> Shape:
    header, start = split_header(file.path, "end_header")
    tables = read_tables(file.path, header, start)
    if "vertex" not in tables:
        raise ShapeError("there are no points")
    vertex, face = tables["vertex"], tables.get("face")
    points, colours = points_and_colours(vertex.columns)
    if colours is None and (harmonic := named_columns(vertex.columns, _SPLAT_COLOURS)) is not None:
        colours = np.clip(0.5 + _FIRST_HARMONIC * harmonic, 0, 1)
    if face is None:
        return make_shape(points, colours, None)
    polygons = next((lists for name, lists in face.lists.items() if name.startswith("vert")), None)
    if polygons is None:
        raise ShapeError("the faces have no list of vertex_indices")
    textures = [Texture.of(file.find_or_warn(name)) for name in ply_textures(header)]
    paint = _textured(textures, vertex, face, polygons) if any(textures) else None
    return make_shape(points, colours, polygons, named_columns(face.columns, COLOURS), paint)


def _textured(textures: list[Texture | None], vertex: Table, face: Table, polygons: Lists) -> Paint | None:
    if "texcoord" in face.lists:
        uv = _corner_uv(face.lists["texcoord"], polygons)
    elif (vertex_uv := named_columns(vertex.columns, _UV)) is not None:
        uv = Layer(vertex_uv, polygons.fan().clip(0, len(vertex_uv)).astype(np.int32))
    else:
        return None
    materials = [Material(texture=texture) if texture else Material(GREY) for texture in [*textures, None]]
    numbers = face.columns.get("texnumber", np.zeros(len(polygons.counts)))
    numbers = np.where((numbers >= 0) & (numbers < len(textures)), numbers, len(textures))
    return Paint(materials, polygons.per_triangle(numbers.astype(np.int32)), uv)


def _corner_uv(texcoord: Lists, polygons: Lists) -> Layer:
    whole = texcoord.counts == 2 * polygons.counts
    uv = np.full((len(polygons.values), 2), np.nan, np.float32)
    uv[np.repeat(whole, polygons.counts)] = texcoord.values[np.repeat(whole, texcoord.counts)].reshape(-1, 2)
    return Layer(uv, Lists(np.arange(len(uv), dtype=np.int32), polygons.counts).fan())
