"""Against a real PyTorch3D. conda-forge's build needs an older Python, so it gets a process of its own."""

import importlib.util
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch

import zerops_label.views
from benchmarks.servers.conda_forge import installed
from zerops_label import Labeller, Settings, UsageError
from zerops_label.views.cameras import project
from zerops_label.views.cube import ANGLES, cube_cameras
from zerops_label.views.discs import draw_discs

SIZE = 96


@pytest.fixture(scope="module")
def python():
    if not (folder := installed("pytorch3d", "pytorch3d=*=cpu*")):
        pytest.skip("no micromamba on PATH to install PyTorch3D with")
    return folder / "bin" / "python"


@pytest.fixture(scope="module")
def drawn(python, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pytorch3d")
    points = (
        torch.rand(3000, 3, generator=torch.Generator().manual_seed(0)) * torch.tensor([1.4, 0.8, 0.5]) - 0.5
    )
    position, radius = project(cube_cameras(), points.T, SIZE), torch.linspace(0.6, 4, len(ANGLES))
    np.savez(folder / "job", points=points, position=position, radius=radius, size=SIZE, angles=ANGLES)
    back_end = Path(zerops_label.views.__file__).with_name("pytorch3d_discs.py")
    script = Path(__file__).with_name("pytorch3d_maps.py")
    subprocess.run([python, "-I", script, back_end, folder / "job.npz", folder / "out.npz"], check=True)
    return position, draw_discs(position, radius, SIZE).numpy(), dict(np.load(folder / "out.npz"))


def test_points_land_where_its_cameras_put_them(drawn):
    position, _, theirs = drawn
    assert np.abs(position[:, :2].numpy() - theirs["places"]).max() < 1e-3


@pytest.mark.parametrize("which", ["maps", "back_end"])
def test_the_index_maps_are_the_same(drawn, which):
    _, ours, theirs = drawn
    assert (ours >= 0).mean() > 0.1
    # A pixel's centre can lie within rounding of a disc's rim.
    assert (ours != theirs[which]).sum() <= 5


@pytest.mark.skipif(bool(importlib.util.find_spec("pytorch3d")), reason="PyTorch3D is installed")
def test_without_it_the_message_says_what_to_do():
    labeller = Labeller(Settings().with_options(renderer="pytorch3d"))
    with pytest.raises(UsageError, match=r"needs PyTorch3D.*INSTALL"):
        labeller.label(np.random.default_rng(0).random((100, 3)))
