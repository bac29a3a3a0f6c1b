from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.made_runs import labelled
from zerops_label.shapes.graph import build_graph
from zerops_label.shapes.planes import fit_normals
from zerops_label.shapes.sampling import sample_shape
from zerops_label.shapes.shape import Mesh, PointCloud
from zerops_label.shapes.superpoints import find_superpoints
from zerops_label.shapes.surface import fit_surface
from zerops_label.shapes.transfer import input_superpoints, with_cut


def grey(points):
    return fit_surface(points, np.full(points.shape, 128, np.uint8), 1)


def sheet(count, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, (count, 3)) * [1, 1, 0]


@given(st.integers(0, 1000))
def test_normals_are_those_of_an_eigendecomposition(seed):
    rng = np.random.default_rng(seed)
    points = (sheet(300, seed) + rng.normal(0, 0.005, (300, 3))) @ np.linalg.qr(rng.normal(size=(3, 3)))[0]
    surface = grey(points)
    neighbourhoods = np.column_stack([np.arange(300), surface.neighbours]).astype(np.int32)
    around = points[neighbourhoods]
    around -= around.mean(axis=1, keepdims=True)
    wanted = np.linalg.eigh(around.transpose(0, 2, 1) @ around)[1][..., 0]
    assert np.abs((wanted * fit_normals(surface.points, neighbourhoods)).sum(axis=1)).min() > 0.999


def test_points_on_a_line_get_unit_normals_across_it():
    normals = grey(np.linspace(0, 1, 50)[:, None] * [1, 0, 0]).normals
    assert np.allclose(np.linalg.norm(normals, axis=1), 1, atol=1e-5)
    assert np.abs(normals[:, 0]).max() < 1e-3


def test_spacing_is_the_side_of_a_points_share_of_the_surface():
    assert 0.9 < grey(sheet(10_000)).spacing / np.sqrt(4 / 10_000) < 1.2


def test_a_spot_smaller_than_a_superpoint_keeps_its_border():
    points = sheet(10_000)
    spot = np.linalg.norm(points, axis=1) < 0.08
    surface = fit_surface(points, np.where(spot[:, None], [0, 0, 0], 255).astype(np.uint8), 1)
    superpoint = find_superpoints(surface, 100)
    assert superpoint.max() + 1 == 100
    assert not set(superpoint[spot]) & set(superpoint[~spot])


def test_separate_surfaces_are_separate_pieces_of_the_graph():
    surface = grey(np.vstack([sheet(2000), sheet(2000) + np.array([0, 0, 0.5])]))
    superpoint = find_superpoints(surface, 60)
    graph = build_graph(surface, superpoint)
    piece = graph.pieces(np.ones((1, 60)))[0][superpoint]
    assert graph.area.sum() == 4000
    assert len(set(piece[:2000])) == len(set(piece[2000:])) == 1
    assert piece[0] != piece[-1]


def nearest_of(sample, superpoint):
    tree = grey(sample.points).tree
    return lambda places: superpoint[tree.query(places)[1]]


def test_a_triangle_takes_the_part_that_covers_most_of_it():
    vertices = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0.95, 0, 0], [np.nan, 0, 0]])
    mesh = Mesh(vertices, np.array([[0, 1, 2], [3, 3, 1], [0, 1, 4]]))
    sample = sample_shape(mesh, 1000, None)
    tip = (sample.points[:, 0] > 0).astype(np.int32)
    for superpoint, wanted in ((tip, [0, 1, -1]), (1 - tip, [1, 0, -1])):
        found = input_superpoints(
            mesh, sample, superpoint, np.arange(2)[None], nearest_of(sample, superpoint)
        )
        assert found.tolist() == wanted


@pytest.mark.parametrize("count", [200_000, 1_200_000])
def test_every_point_of_a_dense_cloud_takes_the_superpoint_that_it_lies_in(count):
    points = sheet(count)
    points[7], points[8] = np.nan, [1e300, 0, 0]
    cloud = PointCloud(points)
    sample = sample_shape(cloud, 50_000, None)
    right = (sample.points[:, 0] > 0).astype(np.int32)
    found = input_superpoints(cloud, sample, right, np.arange(2)[None], nearest_of(sample, right))
    assert np.flatnonzero(found < 0).tolist() == [7]
    clear = np.abs(points[:, 0]) > 0.03
    assert np.array_equal(found[clear], points[clear, 0] > 0)


def test_a_triangle_keeps_its_part_unless_a_fine_part_on_it_is_divided():
    # One triangle, with three points of one fine part and two each of two more.
    superpoint = np.int16([0, 0, 0, 1, 1, 2, 2])
    machine = replace(
        labelled([0], [-1], is_mesh=True).segmentation,
        superpoint=superpoint,
        source_index=np.zeros(7, np.int32),
        seen=np.ones(3, bool),
        superpoint_part=np.int16([0, 1, 1]),
        levels=np.int16([[0, 0, 0], [0, 1, 1], [0, 1, 2]]),
        input_superpoint=np.int16([1]),
    )
    assert with_cut(machine, np.int16([0, 1, 2])).input_superpoint.tolist() == [1]
    one_level = replace(machine, levels=machine.levels[:0])
    assert with_cut(one_level, np.int16([0, 1, 2])).input_superpoint.tolist() == [0]
