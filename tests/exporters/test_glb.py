import json
from dataclasses import replace

import numpy as np
import pytest
import trimesh

from tests.made_runs import Made, labelled, make_run
from zerops_label.examples import write_examples
from zerops_label.exporters import export_run
from zerops_label.report.palette import PALETTE
from zerops_label.shapes.readers import read_shape
from zerops_label.shapes.readers.gltf.materials import to_srgb

NAMES = ('<b>"a&b"</b> /', "座面")


def exported(folder, shape):
    summary = export_run(make_run(folder / "run", [shape]), "glb", folder / "out")
    assert summary.failures == []
    path = folder / "out" / f"{shape.id}.glb"
    content = path.read_bytes()
    return json.loads(content[20 : 20 + int.from_bytes(content[12:16], "little")]), trimesh.load(
        path, process=False
    )


def test_a_mesh_has_its_own_faces_in_a_named_and_coloured_node_for_each_part(tmp_path):
    source = write_examples(tmp_path / "examples").parent / "Chair" / "armchair.glb"
    mesh = read_shape(source)
    triangles = mesh.vertices[mesh.faces]
    instance = np.arange(len(triangles)) % 4
    result = labelled(instance, [0, -1, 1, 1], NAMES, is_mesh=True, scores=[0.5, 0.25, 1, 0])
    tree, scene = exported(tmp_path, Made("chair", result, path=source))
    nodes = [f"{NAMES[0]}_0", "part_1", "座面_2", "座面_3"]
    assert [node["name"] for node in tree["nodes"]] == nodes
    assert tree["nodes"][1]["extras"] == {"part": 1, "name": None, "confidence": 0.25}
    for part, node in enumerate(nodes):
        transform, name = scene.graph[node]
        assert np.array_equal(transform, np.eye(4))
        assert np.array_equal(scene.geometry[name].triangles, triangles[instance == part].astype(np.float32))
        colour = tree["materials"][part]["pbrMetallicRoughness"]["baseColorFactor"][:3]
        assert to_srgb(np.array(colour)) * 255 == pytest.approx(PALETTE[part], abs=2)


def test_a_z_up_survey_cloud_stands_upright_and_keeps_its_millimetres(tmp_path):
    points = np.random.default_rng(0).normal(size=(40, 3)) + np.array([500_000.123, 5_400_000.456, 100])
    points[7] = np.nan
    instance = np.where(np.isnan(points[:, 0]), -1, np.arange(40) % 2)
    np.save(tmp_path / "scan.npy", points)
    result = labelled(instance, [0, 1], NAMES, points=points)
    z_up = result.segmentation.to_input[:, [0, 2, 1, 3]] * [1, 1, -1, 1]
    result = replace(result, segmentation=replace(result.segmentation, to_input=z_up))
    tree, scene = exported(tmp_path, Made("scan", result, path=tmp_path / "scan.npy"))
    assert [mesh["primitives"][0]["mode"] for mesh in tree["meshes"]] == [0, 0]
    transform, name = scene.graph["座面_1"]
    placed = trimesh.transform_points(scene.geometry[name].vertices, transform)
    assert np.allclose(placed, points[instance == 1][:, [0, 2, 1]] * [1, 1, -1], rtol=0, atol=1e-5)
