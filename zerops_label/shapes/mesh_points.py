"""Draws coloured points evenly over a mesh."""

import numpy as np

from zerops_label.errors import ShapeError
from zerops_label.shapes.copies import first_copies, place_codes
from zerops_label.shapes.exposure import exposure
from zerops_label.shapes.shape import Mesh

_BLOCK = 1 << 13  # triangles, whose arrays fit the processor's cache
_EVEN_STEPS = (0.7548776662466927, 0.5698402909980532)  # the powers of the plastic number's inverse


def draw_on_mesh(
    mesh: Mesh, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray | None, np.ndarray]:
    """Points [count, 3] float64, their colours, and their triangles."""
    vertices = mesh.vertices.astype(np.float64, copy=False)
    blocks = np.split(mesh.faces, range(_BLOCK, len(mesh.faces), _BLOCK))
    area = np.concatenate([np.linalg.norm(area_normals(vertices, block), axis=1) for block in blocks])
    area = np.nan_to_num(area, copy=False, posinf=0)
    place = place_codes(vertices, rng)
    first, last = _first_and_last_copy(np.add.reduce(place.take(mesh.faces.T)))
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
        inward = (
            np.bincount(drawn, exposure(points, area_normals(vertices, mesh.faces[face]), rng))[drawn] < 0
        )
        turned = inward & (face != reverse)
        same_corner = (
            place[mesh.faces[reverse[turned]]][:, :, None] == place[mesh.faces[face[turned]]][:, None]
        )
        weights[turned] = np.einsum("kij,kj->ki", same_corner, weights[turned])
        face = np.where(turned, reverse, face)
    return points, mesh.colour_at(face, weights), face


def _first_and_last_copy(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each distinct code, in order of appearance, its first and last index."""
    copy_of, own = first_copies(codes), np.arange(len(codes))
    first, last = np.flatnonzero(copy_of == own), np.empty_like(own)
    last[copy_of] = own
    return first, last[first]


def area_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """[F, 3] float64, each twice as long as its triangle is large."""
    a, b, c = (vertices.take(corner, axis=0).astype(np.float64, copy=False) for corner in faces.T)
    with np.errstate(invalid="ignore"):
        return np.cross(b - a, c - a)
