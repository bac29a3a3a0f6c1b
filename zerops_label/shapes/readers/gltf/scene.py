"""A glTF scene as one shape: node by node, then primitive by primitive."""

import io
import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
from trimesh.exchange.gltf import load_gltf

from zerops_label.errors import ShapeError
from zerops_label.shapes.readers.arrays import make_cloud, make_mesh, vertex_indices
from zerops_label.shapes.readers.gltf.document import Json, Resolver, read_tree
from zerops_label.shapes.readers.gltf.instances import instance_matrices
from zerops_label.shapes.readers.gltf.materials import base_colour, place_uv, texture_of, to_srgb
from zerops_label.shapes.readers.gltf.request import JOINTS, TINT, UV, WEIGHTS, make_request, table_accessors
from zerops_label.shapes.readers.gltf.skins import joint_matrices, skinned
from zerops_label.shapes.readers.limits import check_points, check_triangles
from zerops_label.shapes.readers.paint import GREY, WHITE, Layer, Material, Paint
from zerops_label.shapes.readers.shape_file import ShapeFile, log
from zerops_label.shapes.shape import Shape


@dataclass(frozen=True)
class _Primitive:
    points: np.ndarray  # [V, 3]
    faces: np.ndarray | None  # [F, 3]; None for points
    tint: np.ndarray | None  # [V, 3] uint8
    uv: np.ndarray | None  # [V, 2]
    material: Material | None
    lacks_texture: bool
    joints: np.ndarray | None  # [V, 4]
    weights: np.ndarray | None  # [V, 4]


@np.errstate(all="ignore")  # coordinates that are not finite keep their place
def read(file: ShapeFile) -> Shape:
    tree, own_start = read_tree(file.path)
    request = make_request(tree)
    resolver = cast(Any, Resolver(file, own_start))
    scene = load_gltf(io.BytesIO(json.dumps(request).encode()), resolver)
    listed = [primitive for mesh in request["meshes"][:-1] for primitive in mesh["primitives"]]
    geometry = list(scene["geometry"].items())
    pairs = zip(geometry[: len(listed)], listed, strict=True)
    primitives = {name: _primitive(tree, primitive, loaded) for (name, loaded), primitive in pairs}
    tables = [loaded["vertices"] for _, loaded in geometry[len(listed) :]]
    placed = list(_placed(tree, scene, primitives, dict(zip(table_accessors(tree), tables, strict=True))))
    if any(primitive.lacks_texture for primitive, _ in placed):
        log.warning("%s: a texture is not a readable image among the inputs, so it is left out", file.path)
    return _joined([pair for pair in placed if pair[0].faces is not None] or placed)


def _primitive(tree: Json, primitive: Json, loaded: Json) -> _Primitive:
    stored = {"POSITION": loaded["vertices"], TINT: loaded.get("vertex_colors")}
    stored |= loaded.get("vertex_attributes", {})

    def attribute(name: str) -> np.ndarray | None:
        if (values := stored.get(name)) is None:
            return None
        if len(values) != len(loaded["vertices"]):
            raise ShapeError("the attributes of a primitive differ in length")
        is_fraction = name == TINT or tree["accessors"][primitive["attributes"][name]].get("normalized")
        if is_fraction and values.dtype.kind != "f":
            return np.maximum(values.astype(np.float32) / np.iinfo(values.dtype).max, -1)
        return values

    points, tint, uv = cast(np.ndarray, attribute("POSITION")), attribute(TINT), attribute(UV)
    if "bufferView" not in tree["accessors"][primitive["attributes"]["POSITION"]] and not points.any():
        raise ShapeError("its Draco data is damaged")  # trimesh leaves zeros in its place
    factor, slot = base_colour(tree["materials"][primitive["material"]] if "material" in primitive else {})
    image = None if uv is None else loaded["visual"].material.baseColorTexture
    colour = to_srgb(np.array(factor, float)[[0, 1, 2]]).tolist() if factor else WHITE
    material = Material(colour, texture_of(tree, slot, image) if image else None)
    return _Primitive(
        points,
        vertex_indices(loaded["faces"], len(points)) if "faces" in loaded else None,
        None if tint is None else (to_srgb(tint[:, [0, 1, 2]]) * 255 + 0.5).astype(np.uint8),
        None if uv is None else place_uv(slot, uv),
        material if factor or image or tint is not None else None,
        lacks_texture=uv is not None and not image,
        joints=attribute(JOINTS),
        weights=attribute(WEIGHTS),
    )


def _placed(
    tree: Json, scene: Json, primitives: dict[str, _Primitive], tables: dict[int, np.ndarray]
) -> Iterator[tuple[_Primitive, np.ndarray]]:
    """Each primitive, with a [4, 4] to the world, as often as the scene shows it."""
    world = {scene["base_frame"]: np.eye(4)}
    for edge in scene["graph"]:
        if edge["frame_to"] in world:
            raise ShapeError(f"nodes[{edge['frame_to']}] is in the scene twice, or is its own ancestor")
        world[edge["frame_to"]] = world[edge["frame_from"]] @ edge["matrix"]
    nodes, points_so_far = {str(index): node for index, node in enumerate(tree.get("nodes", []))}, 0
    for edge in (edge for edge in scene["graph"] if "geometry" in edge):
        primitive = primitives[edge["geometry"]]
        # trimesh numbers the primitives of node 3 as 3_1, 3_2.
        node = nodes.get(edge["frame_to"].partition("_")[0], {})
        instances = instance_matrices(node, tables)
        check_points(points_so_far := points_so_far + len(instances) * len(primitive.points))
        if "skin" not in node or primitive.joints is None or primitive.weights is None:
            yield from ((primitive, matrix) for matrix in world[edge["frame_to"]] @ instances)
            continue
        skin = tree["skins"][node["skin"]]
        matrices = joint_matrices(skin, tables.get(skin.get("inverseBindMatrices")), world)
        points = skinned(primitive.points, primitive.joints, primitive.weights, matrices)
        yield replace(primitive, points=points), np.eye(4)  # the joints alone place it, not its node


def _joined(placed: list[tuple[_Primitive, np.ndarray]]) -> Shape:
    if not placed:
        raise ShapeError("the scene has no triangles and no points")
    shown = [primitive for primitive, _ in placed]
    sizes = [len(primitive.points) for primitive in shown]
    counts = [len(primitive.faces) for primitive in shown if primitive.faces is not None]
    check_triangles(sum(counts))
    points = np.concatenate([p.points @ matrix[:3, :3].T + matrix[:3, 3] for p, matrix in placed])
    tint = _per_vertex([primitive.tint for primitive in shown], sizes, np.full(3, 255, np.uint8))
    if not counts:
        return make_cloud(points, tint, "y")
    faces = np.concatenate(
        [
            # A mirrored copy has its corners reversed, which keeps the front of each face outside.
            cast(np.ndarray, p.faces)[:, [0, 2, 1] if np.linalg.det(matrix) < 0 else slice(None)] + first
            for (p, matrix), first in zip(placed, np.cumsum([0, *sizes]).tolist(), strict=False)
        ]
    )
    if not any(primitive.material for primitive in shown):
        return make_mesh(points, faces, None, "y")
    uv = _per_vertex([primitive.uv for primitive in shown], sizes, np.zeros(2, np.float32))
    paint = Paint(
        [primitive.material or Material(GREY) for primitive in shown],
        np.repeat(np.arange(len(shown), dtype=np.int32), counts),
        *(None if values is None else Layer(values, faces) for values in (uv, tint)),
    )
    return make_mesh(points, faces, paint, "y")


def _per_vertex(pieces: list[np.ndarray | None], sizes: list[int], filler: np.ndarray) -> np.ndarray | None:
    if all(piece is None for piece in pieces):
        return None
    pairs = zip(pieces, sizes, strict=True)
    return np.concatenate([np.tile(filler, (size, 1)) if piece is None else piece for piece, size in pairs])
