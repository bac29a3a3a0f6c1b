"""EXT_mesh_gpu_instancing: one node that shows its mesh in many places."""

import numpy as np
from scipy.spatial.transform import Rotation

from zerops_label.errors import ShapeError
from zerops_label.shapes.readers.gltf.document import Json

_TABLES = ("TRANSLATION", "ROTATION", "SCALE")


def instance_accessors(node: Json) -> dict[str, int]:
    given = node.get("extensions", {}).get("EXT_mesh_gpu_instancing", {}).get("attributes", {})
    return {name: given[name] for name in _TABLES if name in given}


def instance_matrices(node: Json, accessors: dict[int, np.ndarray]) -> np.ndarray:
    """[K, 4, 4], to apply before the node's own. A node with no instances has the one identity."""
    tables = {name: accessors[index].astype(float) for name, index in instance_accessors(node).items()}
    if len(counts := {len(each) for each in tables.values()} or {1}) > 1:
        raise ShapeError("the attributes of a node's instances differ in length")
    matrices = np.tile(np.eye(4), (counts.pop(), 1, 1))
    if "ROTATION" in tables:  # whole numbers need no scaling: a quaternion is normalised
        matrices[:, :3, :3] = Rotation.from_quat(tables["ROTATION"]).as_matrix()
    if "SCALE" in tables:
        matrices[:, :3, :3] *= tables["SCALE"][:, None]
    matrices[:, :3, 3] = tables.get("TRANSLATION", 0)
    return matrices
