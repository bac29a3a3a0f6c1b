"""Draws coloured points evenly over a mesh."""

import numpy as np

from zerops_label.errors import ShapeError
from zerops_label.shapes.exposure import exposure
from zerops_label.shapes.shape import Mesh

_EVEN_STEPS = (0.7548776662466927, 0.5698402909980532)  # the powers of the plastic number's inverse


def draw_on_mesh(
    mesh: Mesh, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray | None, np.ndarray]:
    """Points [count, 3] float64, their colours, and their triangles."""
    vertices = mesh.vertices.astype(np.float64, copy=False)
    corner = vertices[mesh.faces[:, 0]]
    with np.errstate(invalid="ignore"):
        normals = np.cross(vertices[mesh.faces[:, 1]] - corner, vertices[mesh.faces[:, 2]] - corner)
        area = np.nan_to_num(np.linalg.norm(normals, axis=1), posinf=0)
    place = place_codes(vertices, rng)
    first, last = _first_and_last_copy(place[mesh.faces].sum(axis=1))
    area = np.cumsum(area[first])
    if not (len(area) and area[-1] > 0):
        raise ShapeError("the mesh has no surface: every triangle has zero area")

    # Even steps through the summed area, and a low-discrepancy pattern inside each triangle, leave
    # fewer gaps than independent draws.
    step = np.arange(count)
    drawn = np.searchsorted(area, (step + 0.5) / count * area[-1])
    along = (rng.random(2) + step[:, None] * _EVEN_STEPS) % 1
    along = np.where(along.sum(axis=1, keepdims=True) > 1, 1 - along, along)
    weights = np.column_stack([1 - along.sum(axis=1), along])
    face, reverse = first[drawn], last[drawn]
    points = np.einsum("kc,kcd->kd", weights, vertices[mesh.faces[face]])
    if mesh.colour_at is None:
        return points, None, face

    # Exporters often store a face twice, back to back, with a blank reverse. The outer one has the colour.
    if (face != reverse).any():
        inward = np.bincount(drawn, exposure(points, normals[face], rng))[drawn] < 0
        turned = inward & (face != reverse)
        same_corner = (
            place[mesh.faces[reverse[turned]]][:, :, None] == place[mesh.faces[face[turned]]][:, None]
        )
        weights[turned] = np.einsum("kij,kj->ki", same_corner, weights[turned])
        face = np.where(turned, reverse, face)
    return points, mesh.colour_at(face, weights), face


def place_codes(vertices: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """[V] uint64: a hash of each vertex's position, so that a sum of three stands for a triangle."""
    code = np.zeros(len(vertices), np.uint64)
    for coordinate in (vertices + 0.0).T:  # -0.0 + 0.0 is 0.0
        code ^= coordinate.view(np.uint64)
        for multiplier in rng.integers(2**63, size=2, dtype=np.uint64):
            code = (code ^ code >> 32) * (multiplier | 1)
    return code


def _first_and_last_copy(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each distinct code, in order of appearance, its first and last index."""
    _, first, which = np.unique(codes, return_index=True, return_inverse=True)
    last = np.empty_like(first)
    last[which] = np.arange(len(codes))
    order = first.argsort()
    return first[order], last[order]
