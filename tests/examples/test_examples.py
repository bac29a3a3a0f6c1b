import json

import numpy as np
import pytest
import trimesh
from scipy.spatial import KDTree

from zerops_label.examples import example_clouds, write_examples
from zerops_label.examples.objects import build_examples


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_examples(tmp_path_factory.mktemp("examples")).parent


@pytest.fixture(scope="module")
def clouds():
    return {cloud.category: cloud for cloud in example_clouds()}


def files(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


def test_every_category_has_a_shape_and_part_names(folder, clouds):
    names = json.loads((folder / "parts.json").read_text())
    assert names == {category: list(cloud.part_names) for category, cloud in clouds.items()}
    suffixes = {path.parent.name: path.suffix for path in folder.glob("*/*")}
    assert suffixes == {"Cabinet": ".glb", "Chair": ".glb", "Lamp": ".ply", "Teapot": ".ply"}


def test_writing_again_gives_the_same_bytes_and_touches_nothing(folder):
    before = [(path, path.stat().st_mtime_ns, path.read_bytes()) for path in files(folder)]
    write_examples(folder)
    assert [(path, path.stat().st_mtime_ns, path.read_bytes()) for path in files(folder)] == before


def test_clouds_have_every_part_and_every_name(clouds):
    for example in build_examples():
        cloud = clouds[example.category]
        assert cloud.points.shape == cloud.colours.shape == (30_000, 3)
        assert np.bincount(cloud.instance_seg, minlength=len(example.parts)).min() >= 100
        for number, part in enumerate(example.parts):
            assert set(cloud.semantic_seg[cloud.instance_seg == number]) == {
                cloud.part_names.index(part.name)
            }


def test_solids_are_closed_and_know_their_inside():
    for solid in (solid for example in build_examples() for part in example.parts for solid in part.solids):
        assert solid.surface.is_volume
        points, faces = trimesh.sample.sample_surface(solid.surface, 300, seed=0)
        half_thickness = solid.surface.volume / solid.surface.area
        step = min(0.002, half_thickness) * solid.surface.face_normals[faces]
        assert solid.contains(points - step).mean() > 0.9
        assert solid.contains(points + step).mean() < 0.05


def test_no_point_is_buried_in_the_teapot(clouds):
    teapot = clouds["Teapot"]
    x, y, z = teapot.points.T
    assert np.hypot(x, z)[(y > 0.03) & (y < 0.09)].min() > 0.076
    assert np.hypot(x, z)[(y > 0.11) & (y < 0.13)].min() > 0.04


def test_ply_files_are_the_clouds(folder, clouds):
    written = trimesh.load(folder / "Teapot" / "teapot.ply")
    assert np.array_equal(written.vertices, clouds["Teapot"].points)
    assert np.array_equal(written.colors[:, :3], clouds["Teapot"].colours)


def test_meshes_match_their_clouds_in_place_and_colour(folder, clouds):
    chair = clouds["Chair"]
    for surface in trimesh.load_scene(folder / "Chair" / "armchair.glb").geometry.values():
        surface.visual.material = surface.visual.material.to_simple()
        points, _, colours = trimesh.sample.sample_surface(surface, 500, sample_color=True, seed=1)
        distance, nearest = KDTree(chair.points).query(points)
        assert np.median(distance) < 0.005
        assert np.median(np.abs(colours[:, :3].astype(int) - chair.colours[nearest])) < 6
