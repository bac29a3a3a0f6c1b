"""Meshes against their own clouds, each scored on the cloud's points."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from zerops_label import Labeller
from zerops_label.evaluation.metrics import iou_table
from zerops_label.shapes.mesh_points import draw_on_mesh
from zerops_label.shapes.readers import read_shape
from zerops_label.shapes.shape import Mesh

_POINTS_FOR_NEAREST_FACES = 2_000_000


def welded(mesh: Mesh) -> Mesh:
    """One surface of one material: triangles with no area tie all the others to one corner."""
    ties = np.column_stack([mesh.faces[:, 0], mesh.faces[:, 0], np.full(len(mesh.faces), mesh.faces[0, 0])])
    return replace(mesh, faces=np.vstack([mesh.faces, ties]), material=None)


def shattered(mesh: Mesh) -> Mesh:
    """Loose triangles of one material, no two of which have a corner in the very same place."""
    corners = mesh.vertices[mesh.faces].reshape(-1, 3).astype(float)
    corners += np.random.default_rng(0).normal(0, 1e-6 * np.ptp(corners), corners.shape)
    return replace(mesh, vertices=corners, faces=np.arange(len(corners)).reshape(-1, 3), material=None)


def report_meshes(data: Path, meshes: Path, labeller: Labeller) -> None:
    """The files in `meshes` are `<Category>_<id>`, in the frame of that object's cloud."""
    rows = []
    print("cloud, mesh, welded, shattered")
    for file in sorted(file for file in meshes.iterdir() if file.suffix in (".glb", ".obj", ".stl")):
        folder, mesh = data / file.stem.replace("_", "/"), read_shape(file)
        cloud, truth = read_shape(folder / "pc.ply"), np.load(folder / "label.npz")["instance_seg"]
        bare = replace(mesh, colour_at=None)
        points, _, face = draw_on_mesh(bare, _POINTS_FOR_NEAREST_FACES, np.random.default_rng(1))
        nearest = face[KDTree(points, balanced_tree=False).query(cloud.points, workers=-1)[1]]
        found = [labeller.label(each).instance_seg[nearest] for each in (mesh, welded(mesh), shattered(mesh))]
        found.insert(0, labeller.label(cloud).instance_seg)
        rows.append([100 * iou_table(truth, each)[0].max(axis=1).mean() for each in found])
        print(np.round(rows[-1], 1), file.name, flush=True)
    print(np.mean(rows, axis=0).round(1), "mean")
