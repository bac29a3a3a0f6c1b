import pytest
import torch

from zerops_label.examples import example_clouds
from zerops_label.shapes.sampling import sample_shape
from zerops_label.shapes.shape import PointCloud
from zerops_label.shapes.surface import fit_surface
from zerops_label.views.cameras import fit_cameras, view_directions
from zerops_label.views.render import render


@pytest.fixture(scope="session")
def chair_views():
    """Two views of the example chair, at a given size."""
    chair = next(cloud for cloud in example_clouds() if cloud.category == "Chair")
    sample = sample_shape(PointCloud(chair.points, chair.colours), 100_000, None)
    surface = fit_surface(sample.points, sample.colours, 1)
    cameras = fit_cameras(torch.as_tensor(surface.points), view_directions(14)[[3, 6]])
    return lambda size=448: render(surface, cameras, size, 1)


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield
