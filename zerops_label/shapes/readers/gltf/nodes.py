"""Where a glTF scene puts its meshes."""

from collections.abc import Callable

import numpy as np

from zerops_label.errors import ShapeError
from zerops_label.shapes.readers.gltf.accessors import as_fraction, read_accessor
from zerops_label.shapes.readers.gltf.document import Document, Json


def walk_scene(document: Document) -> dict[int, np.ndarray]:
    """Node -> [4, 4] to the world: depth first through the default scene, a parent before its children."""
    if document.json.get("scenes"):
        roots = document.item("scenes", document.json.get("scene", 0)).get("nodes", [])
    else:
        nodes = document.json.get("nodes", [])
        children = {child for node in nodes for child in node.get("children", [])}
        roots = [index for index in range(len(nodes)) if index not in children]
    world: dict[int, np.ndarray] = {}
    waiting = [(index, np.eye(4)) for index in reversed(roots)]
    while waiting:
        index, parent = waiting.pop()
        node = document.item("nodes", index)
        if index in world:
            raise ShapeError(f"nodes[{index}] is in the scene twice, or is its own ancestor")
        if "matrix" in node:
            world[index] = parent @ np.array(node["matrix"], float).reshape(4, 4).T
        elif node.keys() & {"translation", "rotation", "scale"}:
            world[index] = (
                parent @ _compose({key: np.array([node[key]], float) for key in _NO_MOVE if key in node})[0]
            )
        else:
            world[index] = parent
        waiting += [(child, world[index]) for child in reversed(node.get("children", []))]
    return world


_NO_MOVE = {"translation": [[0.0, 0, 0]], "rotation": [[0.0, 0, 0, 1]], "scale": [[1.0, 1, 1]]}


def instances(document: Document, node: Json, to_world: np.ndarray) -> np.ndarray:
    """[I, 4, 4]: one for each copy of the node's mesh."""
    attributes = node.get("extensions", {}).get("EXT_mesh_gpu_instancing", {}).get("attributes", {})
    moves = {
        key: read_accessor(document, attributes[key.upper()]) for key in _NO_MOVE if key.upper() in attributes
    }
    return to_world @ _compose(moves) if moves else to_world[None]


def moved(points: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    """[V, 3] by each of [I, 4, 4] -> [I * V, 3]."""
    result = points @ matrices[:, :3, :3].transpose(0, 2, 1)
    result += matrices[:, None, :3, 3]
    return result.reshape(-1, 3)


def skinned(
    document: Document, skin: Json, world: dict[int, np.ndarray], attribute: Callable[[str], np.ndarray]
) -> np.ndarray:
    """[V, 3]: a skinned mesh follows its joints, not its own node."""
    joints = np.array([world.get(joint, np.eye(4)) for joint in skin["joints"]])
    if "inverseBindMatrices" in skin:
        binds = read_accessor(document, skin["inverseBindMatrices"])[: len(joints)]
        joints = joints @ binds.reshape(-1, 4, 4).transpose(0, 2, 1)
    points = np.pad(attribute("POSITION"), ((0, 0), (0, 1)), constant_values=1)
    result = np.zeros(points.shape)
    for joint, weight in zip(attribute("JOINTS_0").T, as_fraction(attribute("WEIGHTS_0")).T, strict=True):
        result += weight[:, None] * np.einsum("vij,vj->vi", joints[joint], points)
    return result[:, :3] / result[:, 3:]


def _compose(given: dict[str, np.ndarray]) -> np.ndarray:
    """[I, 3] translations, [I, 4] quaternions and [I, 3] scales -> [I, 4, 4]."""
    translation, rotation, scale = (
        np.asarray(given.get(key, still), float) for key, still in _NO_MOVE.items()
    )
    x, y, z, w = rotation.T / np.maximum(np.linalg.norm(rotation, axis=1), 1e-30)
    turn = np.array(
        [
            [1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w)],
            [2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w)],
            [2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y)],
        ]
    )
    matrices = np.tile(np.eye(4), (max(len(translation), len(rotation), len(scale)), 1, 1))
    matrices[:, :3, :3] = turn.transpose(2, 0, 1) * scale[:, None, :]
    matrices[:, :3, 3] = translation
    return matrices
