"""Cameras around a shape.

A camera is a 4 x 4 matrix. Its first three rows take a point to (right, down, away), in frames from the top
left corner. The fourth gives the divisor of its distance from the frame's centre: 1 if orthographic.
"""

import numpy as np
import torch
from numpy.typing import ArrayLike

_MARGIN = 0.04  # of the frame, on each side
_FAMILIAR_HEIGHT = 0.3  # the sine of the elevation
_FIELD_OF_VIEW = np.radians(60)


def view_directions(count: int) -> np.ndarray:
    """[V, 3] unit vectors from the shape to each camera, spread evenly from above to below.

    A golden-angle spiral has no view along an axis, where a box would show one flat face.
    """
    height = 1 - (2 * np.arange(count) + 1) / count
    azimuth = 0.6 + np.arange(count) * np.pi * (3 - np.sqrt(5))
    ring = np.sqrt(1 - height**2)
    return np.column_stack([ring * np.sin(azimuth), height, ring * np.cos(azimuth)])


def fit_cameras(points: torch.Tensor, directions: np.ndarray, up: ArrayLike = (0, 1, 0)) -> torch.Tensor:
    """[V, 4, 4] float32 orthographic cameras, each fitted to its frame."""
    rotation = torch.as_tensor(_rotations(directions, up)).to(points)
    low, high = torch.aminmax(rotation @ points.T, dim=2)
    scale = (1 - 2 * _MARGIN) / (high - low)[:, :2].amax(dim=1, keepdim=True).clamp(min=1e-3)
    cameras = torch.eye(4, device=points.device).repeat(len(directions), 1, 1)
    cameras[:, :3, :3] = rotation * scale[..., None]
    cameras[:, :3, 3] = 0.5 - scale * (low + high) / 2
    return cameras


def perspective_cameras(directions: np.ndarray, distance: float) -> torch.Tensor:
    """[V, 4, 4] float32: PyTorch3D's `FoVPerspectiveCameras`, placed by `look_at_view_transform`."""
    cameras = np.zeros((len(directions), 4, 4))
    cameras[:, :3, :3] = _rotations(directions, (0, 1, 0)) / (2 * distance * np.tan(_FIELD_OF_VIEW / 2))
    cameras[:, 3, :3] = -directions / distance
    cameras[:, :, 3] = 0.5, 0.5, 0.5, 1
    return torch.as_tensor(cameras).float()


def _rotations(directions: np.ndarray, up: ArrayLike) -> np.ndarray:
    right = np.cross(np.asarray(up), directions)
    right /= np.linalg.norm(right, axis=1, keepdims=True)
    return np.stack([right, np.cross(right, directions), -directions], axis=1)


def project(cameras: torch.Tensor, points: torch.Tensor, size: int) -> torch.Tensor:
    """[3, W] -> [V, 3, W] in pixels: right, down and away."""
    position = cameras[:, :, :3] @ points + cameras[:, :, 3:]
    position[:, :2] += (position[:, :2] - 0.5) * (1 / position[:, 3:] - 1)
    return position[:, :3] * size


def with_z_up(cameras: torch.Tensor, points: torch.Tensor) -> torch.Tensor:
    """The same views of the shape, were it stood up with z as its vertical."""
    if cameras[:, 3, :3].any():  # perspective cameras are not fitted to the shape
        return cameras[..., [0, 2, 1, 3]] * cameras.new_tensor([1, -1, 1, 1])
    x, y, z = camera_directions(cameras).double().cpu().numpy().T
    return fit_cameras(points, np.column_stack([x, -z, y]), up=(0, 0, 1))


def camera_scale(cameras: torch.Tensor) -> torch.Tensor:
    """[V]: frames per unit of length, at the origin."""
    return cameras[:, 0, :3].norm(dim=1)


def camera_directions(cameras: torch.Tensor) -> torch.Tensor:
    """[V, 3] unit vectors from the shape to each camera."""
    return -cameras[:, 2, :3] / camera_scale(cameras)[:, None]


def most_familiar(cameras: torch.Tensor, count: int) -> torch.Tensor:
    return by_familiarity(cameras)[:count].sort().values


def by_familiarity(cameras: torch.Tensor) -> torch.Tensor:
    """The views' indices, from those nearest to how things are photographed: from a little above."""
    return (camera_directions(cameras)[:, 1] - _FAMILIAR_HEIGHT).abs().argsort(stable=True)
