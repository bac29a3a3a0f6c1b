"""Noise, strays, ground, and the pieces of a mesh."""

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.spatial.transform import Rotation

from zerops_label.cuts import members_of
from zerops_label.shapes.ground import without_ground
from zerops_label.shapes.mesh_pieces import mesh_pieces
from zerops_label.shapes.moments import measure_moments
from zerops_label.shapes.shape import Mesh, PointCloud
from zerops_label.shapes.superpoints import find_superpoints
from zerops_label.shapes.surface import fit_surface


def ball(count, radius=1.0):
    points = np.random.default_rng(0).normal(size=(count, 3))
    return radius * points / np.linalg.norm(points, axis=1, keepdims=True)


def surface_of(points):
    return fit_surface(points, np.zeros(points.shape, np.uint8), 1)


def test_a_clean_cloud_is_not_moved_and_its_creases_stay_sharp():
    box = trimesh.creation.box()
    points, face = trimesh.sample.sample_surface(box, 30_000, seed=0)
    surface = surface_of(points)
    assert np.array_equal(surface.points, points.astype(np.float32))
    assert (np.abs((surface.normals * box.face_normals[face]).sum(axis=1)) > 0.99).mean() > 0.98


def test_noise_and_strays_are_moved_onto_the_surface():
    rng = np.random.default_rng(1)
    points = ball(40_000) + rng.normal(0, 0.01, (40_000, 3))
    points[:400] = rng.uniform(-1, 1, (400, 3))
    error = np.abs(np.linalg.norm(surface_of(points).points, axis=1) - 1)
    assert np.median(error) < 0.003
    assert (error[:400] < 0.05).mean() > 0.95


@given(st.integers(0, 1000))
def test_pooled_moments_are_those_of_the_points(seed):
    rng = np.random.default_rng(seed)
    points, colours = rng.normal(size=(120, 3)), rng.integers(256, size=(120, 3), dtype=np.uint8)
    small, large = np.arange(120) % 12, rng.permutation(12) % 3
    each = measure_moments(points, colours, small)
    pooled = each.pooled(csr_array(members_of(large) * each.area))
    for name, wanted in vars(measure_moments(points, colours, large[small])).items():
        assert np.allclose(getattr(pooled, name), wanted, atol=1e-4), name


def scan(rng):
    """A ball that hovers over a rough floor."""
    floor = np.column_stack([rng.uniform(-1, 1, 6000), rng.normal(0, 0.002, 6000), rng.uniform(-1, 1, 6000)])
    return np.vstack([ball(3000, 0.3) + np.array([0.1, 0.33, 0]), floor])


@pytest.mark.parametrize("seed", range(4))
def test_a_floor_goes_however_the_scan_is_turned_and_wherever_it_lies(seed):
    rng = np.random.default_rng(seed)
    points = Rotation.random(rng=rng).apply(scan(rng)) * 40 + [500_000, 4_000_000, 0]
    is_gone = np.isnan(without_ground(PointCloud(points), None).points).all(axis=1)
    assert not is_gone[:3000].any()
    assert is_gone[3000:].mean() > 0.999


def test_a_wall_is_no_floor_where_up_is_known(caplog):
    cloud = PointCloud(scan(np.random.default_rng(0)))
    assert without_ground(cloud, "x") is cloud
    assert "No ground" in caplog.text


@pytest.mark.parametrize(
    "points",
    [
        ball(5000),
        ball(20),
        ball(500) * [1, 0, 1],
        ball(500) * [1, 0, 0],
        ball(9000) / np.abs(ball(9000)).max(axis=1)[:, None],
    ],
    ids=["ball", "few", "sheet", "line", "box"],
)
def test_an_object_on_no_ground_is_left_whole(points):
    cloud = PointCloud(points)
    assert without_ground(cloud, None) is cloud


def test_a_meshs_floor_goes_and_its_triangles_keep_their_order():
    box = trimesh.creation.icosphere(2, 0.3).apply_translation([0, 0.35, 0])
    floor = trimesh.Trimesh([[-1, 0, -1], [1, 0, -1], [1, 0, 1], [-1, 0, 1]], [[0, 1, 2], [0, 2, 3]])
    mesh = floor + box
    left = without_ground(Mesh(mesh.vertices, mesh.faces), "y")
    assert np.isnan(left.vertices[left.faces[:2]]).all()
    assert np.array_equal(left.vertices[left.faces[2:]], mesh.triangles[2:])


def test_pieces_follow_places_and_materials_and_shards_are_none():
    one = trimesh.creation.icosphere(1)
    corners = np.vstack([one.triangles, one.triangles + 0.5]).reshape(-1, 3)
    faces, every = np.arange(len(corners)).reshape(-1, 3), np.arange(160)
    assert mesh_pieces(Mesh(corners, faces), every).tolist() == [0] * 80 + [1] * 80
    painted = Mesh(corners, faces, material=(every >= 120).astype(np.int32))
    assert np.bincount(mesh_pieces(painted, every)).tolist() == [80, 40, 40]
    shattered = corners + np.random.default_rng(0).normal(0, 1e-6, corners.shape)
    assert not mesh_pieces(Mesh(shattered, faces), every).any()


def test_superpoints_keep_within_the_pieces():
    points = ball(5000)
    piece = (points[:, 0] > 0.3).astype(int)
    superpoint = find_superpoints(surface_of(points), 50, piece)
    assert set(np.bincount(superpoint, piece) / np.bincount(superpoint)) == {0, 1}
