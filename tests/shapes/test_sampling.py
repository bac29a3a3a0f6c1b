import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st

from zerops_label import ShapeError
from zerops_label.shapes.copies import first_copies
from zerops_label.shapes.sampling import sample_shape
from zerops_label.shapes.shape import Mesh, PointCloud

UP_VECTORS = {
    "x": (1, 0, 0),
    "y": (0, 1, 0),
    "z": (0, 0, 1),
    "-x": (-1, 0, 0),
    "-y": (0, -1, 0),
    "-z": (0, 0, -1),
}


def blob(count=500, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, (count, 3))


@given(st.integers(-6, 6), st.floats(-1e6, 1e6), st.sampled_from(sorted(UP_VECTORS)))
def test_working_points_fill_the_unit_sphere_and_lead_back(exponent, offset, up):
    scale = 10.0**exponent
    points = (blob() + offset) * scale
    sample = sample_shape(PointCloud(points), 300, up)
    working = sample.points.astype(np.float64)

    assert len(working) == 300
    assert np.linalg.norm(working, axis=1).max() == pytest.approx(1, abs=1e-3)
    back = working @ sample.to_input[:3, :3].T + sample.to_input[:3, 3]
    assert np.abs(back - points[sample.source_index]).max() < 1e-3 * scale
    turn = sample.to_input[:3, :3] / np.linalg.norm(sample.to_input[:3, 1])
    assert turn[:, 1] == pytest.approx(UP_VECTORS[up])
    assert np.linalg.det(turn) == pytest.approx(1)  # never mirrored


def test_the_users_up_axis_wins_over_the_formats():
    cloud = PointCloud(blob(), up="z")
    assert sample_shape(cloud, 500, None).to_input[:3, 1].argmax() == 2
    assert sample_shape(cloud, 500, "x").to_input[:3, 1].argmax() == 0


def test_strays_duplicates_and_nan_are_not_working_points():
    points = np.vstack([[np.nan, 0, 0], [1e5, 0, 0], blob(), blob(), [0, np.inf, 0]])
    assert sample_shape(PointCloud(points), 5000, None).source_index.tolist() == list(range(2, 502))


@pytest.mark.parametrize("points", [np.zeros((100, 3)), np.full((100, 3), np.nan), blob(5)])
def test_too_few_distinct_points_are_refused(points):
    with pytest.raises(ShapeError, match="distinct finite points"):
        sample_shape(PointCloud(points), 1000, None)


def test_triangles_get_points_by_area():
    vertices = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 3], [np.nan, 0, 0]])
    faces = np.array([[0, 0, 1], [0, 1, 2], [0, 1, 4], [0, 1, 3]])
    assert np.bincount(sample_shape(Mesh(vertices, faces), 400, None).source_index).tolist() == [
        0,
        100,
        0,
        300,
    ]


def test_a_mesh_with_no_area_is_refused():
    with pytest.raises(ShapeError, match="no surface"):
        sample_shape(Mesh(blob(3), np.array([[0, 0, 1]])), 100, None)


@pytest.mark.parametrize("outer_first", [True, False])
def test_of_two_faces_back_to_back_the_outer_one_gives_the_colour(outer_first):
    ball = trimesh.creation.icosphere(2)
    sides = [ball.faces, ball.faces[:, ::-1]]
    faces = np.vstack(sides if outer_first else sides[::-1])

    def colour_at(face, weights):
        place = np.einsum("kc,kcd->kd", weights, ball.vertices[faces[face]])
        outer = (face < len(ball.faces)) == outer_first
        return np.where(outer[:, None], place * 100 + 100, 255).astype(np.uint8)

    sample = sample_shape(Mesh(ball.vertices, faces, colour_at), 20_000, None)
    assert np.abs(sample.colours - (sample.points.astype(float) * 100 + 100)).max() < 2


@given(st.lists(st.sampled_from([0, 1, 2, 2**63, 2**64 - 1, 2**64 - 2]) | st.integers(0, 2**64 - 1)))
def test_first_copies_are_those_that_a_search_finds(codes):
    assert first_copies(np.array(codes, np.uint64)).tolist() == [codes.index(code) for code in codes]
