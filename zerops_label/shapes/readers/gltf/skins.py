"""Puts a rigged mesh where its joints hold it, as a viewer does when no animation plays."""

import numpy as np

from zerops_label.errors import ShapeError
from zerops_label.shapes.readers.gltf.document import Json


def joint_matrices(skin: Json, inverse_binds: np.ndarray | None, world: dict[str, np.ndarray]) -> np.ndarray:
    """[J, 4, 4] from the stored vertices to the world. `inverse_binds` is column-major, as in the file."""
    if any(str(joint) not in world for joint in skin["joints"]):
        raise ShapeError("a joint of its skin is not in the scene")
    joints = np.stack([world[str(joint)] for joint in skin["joints"]])
    return joints if inverse_binds is None else joints @ inverse_binds[: len(joints)].transpose(0, 2, 1)


def skinned(points: np.ndarray, joints: np.ndarray, weights: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    """points [V, 3], each moved by its joints [V, 4] in proportion to its weights [V, 4]."""
    weights = np.where(weights.any(axis=1, keepdims=True), weights, [1, 0, 0, 0])
    moved = np.zeros(points.shape)
    for joint, weight in zip(joints.T, weights.T, strict=True):
        for axis, coordinate in enumerate([*points.T, 1]):
            moved += matrices[joint, :3, axis] * (weight * coordinate)[:, None]
    return moved / weights.sum(axis=1, keepdims=True)
