import csv

import numpy as np
import pytest
from scipy.spatial import KDTree

from zerops_label.inputs import find_shapes
from zerops_label.shapes.readers import read_shape
from zerops_label.shapes.shape import Mesh


def test_every_sample_is_found_and_has_its_count(shared_data):
    with (shared_data / "formats" / "SOURCES.tsv").open() as stream:
        rows = [row for row in csv.DictReader(stream, delimiter="\t") if row["count"]]
    expected = {}
    for row in rows:
        faces = row["note"].partition("faces ")[2].partition(";")[0]
        expected[row["file"]] = int(faces or 0) or int(row["count"])
    expected["CesiumMilkTruck.glb"] += 768  # the scene shows its mesh of wheels twice
    counts = {}
    for source in find_shapes([shared_data / "formats"], category=None, by_folder=False):
        shape = read_shape(source.path)
        counts[source.path.name] = len(shape.faces if isinstance(shape, Mesh) else shape.points)
    assert counts == expected


def test_one_bottle_has_the_same_colours_in_three_files(shared_data, face_colours):
    names = ("fuze.obj", "fuze.ply", "fuze_ascii.ply")
    first, *others = (np.array(face_colours(read_shape(shared_data / "formats" / name))) for name in names)
    assert first.std(axis=0).min() > 20
    assert all(np.abs(other - first).mean() < 1 for other in others)


@pytest.mark.parametrize("name", ["Stapler_103299", "FoldingChair_100568"])
def test_a_mesh_has_the_colours_of_its_cloud(shared_data, face_colours, name):
    mesh = read_shape(shared_data / "meshes" / f"{name}.obj")
    cloud = read_shape(shared_data / "dev" / name.replace("_", "/") / "pc.ply")
    distance, nearest = KDTree(cloud.points).query(mesh.vertices[mesh.faces].mean(axis=1))
    difference = np.abs(np.array(face_colours(mesh)) - cloud.colours[nearest])[distance < 0.004]
    assert np.median(difference.max(axis=1)) <= 1
