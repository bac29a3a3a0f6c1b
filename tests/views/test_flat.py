import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from zerops_label.shapes.surface import fit_surface
from zerops_label.views.cameras import camera_directions, project, with_z_up
from zerops_label.views.cube import START_ORDER, cube_cameras, extension_sequence, view_graph
from zerops_label.views.discs import draw_discs
from zerops_label.views.flat import render_flat

COSINES = (camera_directions(cube_cameras()) @ camera_directions(cube_cameras()).T).numpy()


def test_the_graph_is_a_cubes_corners_and_edges():
    graph = view_graph()
    corners = np.flatnonzero(graph.sum(axis=1) == 3)
    assert sorted(START_ORDER[:8]) == corners.tolist()
    assert sorted(START_ORDER) == list(range(20))
    assert graph.sum() == 2 * 24
    assert not graph[corners][:, corners].any()
    assert COSINES[graph].min() == pytest.approx(np.cos(np.radians(45)))


@pytest.mark.parametrize("start", range(20))
def test_a_sequence_goes_breadth_first_through_every_other_view(start):
    sequence, graph = [start, *extension_sequence(start)], view_graph()
    assert sorted(sequence) == list(range(20))
    steps = {start: 0}
    for view in sequence[1:]:
        steps[view] = 1 + min(steps[other] for other in steps if graph[view, other])
    assert list(steps.values()) == sorted(steps.values())


def test_with_z_up_the_views_are_those_of_the_shape_stood_up():
    x, y, z = points = torch.rand(3, 10, generator=torch.Generator().manual_seed(0)) - 0.5
    turned = project(with_z_up(cube_cameras(), points.T), points, 100)
    assert torch.allclose(turned, project(cube_cameras(), torch.stack([x, z, -y]), 100), atol=1e-4)


@given(st.integers(0, 1000), st.floats(0.3, 5))
def test_a_pixel_shows_the_nearest_disc_over_its_centre(seed, radius):
    position = torch.rand(2, 3, 60, generator=torch.Generator().manual_seed(seed)) * 24 - 4
    radii = torch.tensor([radius, radius / 2])
    centres = torch.cartesian_prod(torch.arange(16), torch.arange(16)).flip(1) + 0.5
    covers = (centres[..., None] - position[:, None, :2]).square().sum(dim=2) < radii[:, None, None] ** 2
    nearest = torch.where(covers, position[:, None, 2], torch.inf).argmin(dim=2)
    assert torch.equal(
        draw_discs(position, radii, 16).flatten(1), torch.where(covers.any(dim=2), nearest, -1)
    )


@pytest.mark.parametrize("count", [2_000, 50_000])
def test_colours_are_drawn_as_they_are_and_the_far_side_stays_hidden(count):
    points = np.random.default_rng(0).normal(size=(count, 3))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    cameras = cube_cameras()[:1]
    views = render_flat(fit_surface(points, np.tile(np.uint8([255, 51, 0]), (count, 1)), 1), cameras, 800, 1)
    pixels, point = views.images[0].permute(1, 2, 0), views.point[0]
    assert pixels[point >= 0].unique(dim=0).tolist() == [pytest.approx([1, 0.2, 0])]
    assert (pixels[point < 0] == 1).all()
    assert (points[point[point >= 0]] @ camera_directions(cameras)[0].numpy() < 0).mean() < 0.06
