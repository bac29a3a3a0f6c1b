"""A glTF scene as one shape: node by node, then primitive by primitive, then copy by copy."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from zerops_label.errors import ShapeError
from zerops_label.shapes.readers.arrays import make_cloud, make_mesh
from zerops_label.shapes.readers.gltf.document import Document, Json
from zerops_label.shapes.readers.gltf.materials import Materials
from zerops_label.shapes.readers.gltf.nodes import instances, moved, skinned, walk_scene
from zerops_label.shapes.readers.gltf.primitive import POINTS, Primitive
from zerops_label.shapes.readers.limits import check_points, check_triangles
from zerops_label.shapes.readers.paint import Layer, Paint
from zerops_label.shapes.readers.shape_file import ShapeFile
from zerops_label.shapes.shape import Shape


@dataclass(frozen=True)
class _Placed:
    primitive: Primitive
    matrices: np.ndarray  # [I, 4, 4]
    skin: Json | None


@np.errstate(all="ignore")  # coordinates that are not finite keep their place
def read(file: ShapeFile) -> Shape:
    document = Document(file)
    materials = Materials(document)
    world = walk_scene(document)
    everything = list(_place(document, materials, world))
    surfaces = [placed for placed in everything if placed.primitive.triangle_count > 0]
    shown = surfaces or [placed for placed in everything if placed.primitive.mode == POINTS]
    if not shown:
        raise ShapeError("the scene has no triangles and no points")
    check_points(sum(len(placed.matrices) * placed.primitive.vertex_count for placed in shown))
    check_triangles(sum(len(placed.matrices) * placed.primitive.triangle_count for placed in shown))

    points = np.concatenate([_points(document, world, placed) for placed in shown])
    tint = _per_vertex(shown, lambda primitive: primitive.tint, np.full(3, 255, np.uint8))
    if not surfaces:
        return make_cloud(points, tint, "y")
    faces = np.concatenate(list(_faces(shown)))
    face_material = np.repeat(
        np.array([placed.primitive.material for placed in shown], np.int32),
        [len(placed.matrices) * len(placed.primitive.faces) for placed in shown],
    )
    uv = _per_vertex(shown, lambda primitive: primitive.uv, np.zeros(2, np.float32))
    layers = [None if values is None else Layer(values, faces) for values in (uv, tint)]
    return make_mesh(
        points, faces, Paint(materials.used, face_material, *layers) if materials.any_colour else None, "y"
    )


def _place(document: Document, materials: Materials, world: dict[int, np.ndarray]) -> Iterator[_Placed]:
    @cache
    def primitives(mesh: int) -> list[Primitive]:
        listed = document.item("meshes", mesh).get("primitives", [])
        return [Primitive(document, materials, json) for json in listed if "POSITION" in json["attributes"]]

    nodes = [(document.item("nodes", index), matrix) for index, matrix in world.items()]
    if not document.json.get("nodes"):  # a library of meshes, with no scene
        nodes = [({"mesh": index}, np.eye(4)) for index in range(len(document.json.get("meshes", [])))]
    for node, matrix in nodes:
        if "mesh" in node:
            matrices = instances(document, node, matrix)
            for primitive in primitives(node["mesh"]):
                if "skin" in node and "JOINTS_0" in primitive.attributes:
                    yield _Placed(primitive, matrices[:1], document.item("skins", node["skin"]))
                else:
                    yield _Placed(primitive, matrices, None)


def _points(document: Document, world: dict[int, np.ndarray], placed: _Placed) -> np.ndarray:
    if placed.skin:
        return skinned(document, placed.skin, world, placed.primitive.attribute)
    return moved(placed.primitive.points, placed.matrices)


def _faces(shown: list[_Placed]) -> Iterator[np.ndarray]:
    first = 0
    for placed in shown:
        copies, size = len(placed.matrices), placed.primitive.vertex_count
        starts = first + size * np.arange(copies, dtype=np.int32)
        faces = placed.primitive.faces + starts[:, None, None]
        if not placed.skin and (mirrored := np.linalg.det(placed.matrices) < 0).any():
            faces[mirrored] = faces[mirrored][..., [0, 2, 1]]  # keeps the front of each face outside
        yield faces.reshape(-1, 3)
        first += copies * size


def _per_vertex(
    shown: list[_Placed], values_of: Callable[[Primitive], np.ndarray | None], filler: np.ndarray
) -> np.ndarray | None:
    pieces = [values_of(placed.primitive) for placed in shown]
    if all(piece is None for piece in pieces):
        return None
    return np.concatenate(
        [
            np.tile(filler, (len(placed.matrices) * placed.primitive.vertex_count, 1))
            if piece is None
            else np.tile(piece, (len(placed.matrices), 1))
            for placed, piece in zip(shown, pieces, strict=True)
        ]
    )
