import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from zerops_label.shapes.surface import fit_surface
from zerops_label.views.cameras import (
    camera_directions,
    fit_cameras,
    most_familiar,
    view_directions,
    with_z_up,
)
from zerops_label.views.render import render


def ball(count, radius=1.0, seed=0):
    points = np.random.default_rng(seed).normal(size=(count, 3))
    return radius * points / np.linalg.norm(points, axis=1, keepdims=True)


def look(points, directions, colour=128, size=128, batch=1):
    surface = fit_surface(points, np.full(points.shape, colour, np.uint8), 1)
    cameras = fit_cameras(torch.as_tensor(surface.points), np.array(directions, float))
    return render(surface, cameras, size, batch)


def test_a_camera_in_front_has_x_to_the_right_and_y_up():
    corners = torch.tensor([[-1.0, -1, 0], [1, 1, 1]])
    camera = fit_cameras(corners, np.array([[0.0, 0, 1]]))[0]
    low, high = corners @ camera[:3, :3].T + camera[:3, 3]
    assert low[:2].tolist() == pytest.approx([0.04, 0.96])
    assert high[:2].tolist() == pytest.approx([0.96, 0.04])
    assert high[2] < low[2]


@given(st.integers(1, 40))
def test_cameras_remember_their_directions(count):
    cameras = fit_cameras(torch.as_tensor(ball(50)).float(), view_directions(count))
    assert np.allclose(camera_directions(cameras), view_directions(count), atol=1e-5)


def test_z_up_cameras_see_a_z_up_shape_as_the_usual_ones_see_it_upright():
    upright = torch.as_tensor(ball(50)).float() * torch.tensor([1, 2, 3])
    lying = upright[:, [0, 2, 1]] * torch.tensor([1, -1, 1])
    cameras = fit_cameras(upright, view_directions(5))
    turned = with_z_up(cameras, lying)
    assert torch.allclose(turned[:, :3, :3] @ lying.T, cameras[:, :3, :3] @ upright.T, atol=1e-5)


def test_naming_looks_from_a_little_above():
    cameras = fit_cameras(torch.as_tensor(ball(50)).float(), view_directions(14))
    assert most_familiar(cameras, 6).tolist() == [2, 3, 4, 5, 6, 7]


@pytest.mark.parametrize("count", [500, 5000, 50_000])
def test_a_ball_has_no_holes_and_hides_its_back_and_its_core(count):
    points = np.vstack([ball(count), ball(count // 4, 0.4)])
    point = look(points, [[0, 0, 1]]).point[0].numpy()
    from_centre = np.hypot(*np.mgrid[-63.5:64, -63.5:64])
    middle = point[from_centre < 45]
    assert middle.min() >= 0
    assert np.mean((middle < count) & (points[middle, 2] > 0)) > 0.99
    assert (point[from_centre > 72] == -1).all()


def test_a_pixel_shows_a_point_that_lies_at_it():
    points = ball(20_000)
    point = look(points, [[0, 0, 1]]).point[0].numpy()
    row, column = np.nonzero(point >= 0)
    offset = (
        np.column_stack([column, row]) + 0.5 - (64 + points[point[row, column], :2] * [1, -1] * 64 * 0.92)
    )
    assert np.linalg.norm(offset, axis=1).mean() < 1
    assert np.abs(offset.mean(axis=0)).max() < 0.1


def test_a_floor_seen_at_a_glancing_angle_is_whole():
    floor = np.random.default_rng(0).uniform(-1, 1, (20_000, 3)) * [1, 0, 1]
    assert (look(floor, [[0, np.sin(0.1), np.cos(0.1)]]).point[0, 60:68, 10:118] >= 0).all()


@pytest.mark.parametrize("colour", [0, 255])
def test_black_and_white_shapes_are_shaded_on_a_pure_white_ground(colour):
    views = look(ball(20_000), [[0, 0, 1]], colour)
    inside = views.images[0, 0, 30:98, 30:98]
    assert inside.max() - inside.min() > 0.05
    assert inside.max() < 0.97
    assert (views.images[0, :, :8, :8] == 1).all()


def test_views_do_not_depend_on_their_batch():
    points = ball(3000) * [1, 0.2, 0.3]  # so that each view has a scale, and a disc radius, of its own
    alone, together = (look(points, view_directions(6), batch=batch) for batch in (1, 6))
    assert (alone.point == together.point).float().mean() > 0.9999
    assert (alone.images - together.images).abs().mean() < 1e-5
