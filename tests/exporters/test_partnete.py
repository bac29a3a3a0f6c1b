import json
import pickletools

import numpy as np
import trimesh

from tests.made_runs import made_cloud, make_run
from zerops_label.datasets.export_files import read_index
from zerops_label.exporters import ExportOptions, export_run

NAMES = ("seat cushion", "arm/rest", "座面")


def export(folder, shapes, **options):
    export_run(make_run(folder / "run", shapes), "partnete", folder / "out", ExportOptions(**options))
    return [folder / "out" / line["folder"] for line in read_index(folder / "out", "partnete")]


def test_a_shape_is_its_own_coloured_cloud_and_a_pickled_dict(tmp_path):
    shape = made_cloud(tmp_path, "Chair/179", [50, 30, 20, 10], [2, -1, 0, 2], NAMES)
    (folder,) = export(tmp_path, [shape], split="0/0/100")
    assert folder == tmp_path / "out/data/test/Chair/179"
    assert json.loads((tmp_path / "out/PartNetE_meta.json").read_text("ascii")) == {"Chair": list(NAMES)}
    cloud, source = trimesh.load(folder / "pc.ply", process=False), np.load(shape.path)
    assert np.array_equal(cloud.vertices, source["points"].astype(np.float32))
    assert np.array_equal(cloud.colors[:, :3], source["colours"])
    labels = np.load(folder / "label.npy", allow_pickle=True).item()
    assert list(labels) == ["semantic_seg", "instance_seg"]
    assert np.array_equal(labels["semantic_seg"], shape.result.semantic_seg)
    assert np.array_equal(labels["instance_seg"], np.array([0, -1, 1, 2])[shape.result.instance_seg])
    assert np.array_equal(np.load(folder / "source.npz")["part"], shape.result.instance_seg)


def test_the_pickle_names_only_what_numpy_1_has(tmp_path):
    (folder,) = export(tmp_path, [made_cloud(tmp_path, "a", [20], [0], NAMES)])
    pickled = (folder / "label.npy").read_bytes().split(b"\n", 1)[1]
    asked = {name for code, name, _ in pickletools.genops(pickled) if "GLOBAL" in code.name}
    assert asked == {"numpy.core.multiarray _reconstruct", "numpy ndarray", "numpy dtype"}


def test_every_shape_gets_one_folder_two_below_its_split(tmp_path):
    ids = ["Chair/1", "1", "Chair/deep/1", "Chair/deep_1"]
    folders = export(tmp_path, [made_cloud(tmp_path, id, [20], [-1]) for id in ids], split="100/0/0")
    assert [folder.name for folder in folders] == ["1", "1~2", "deep_1", "deep_1~2"]
    assert sorted(tmp_path.glob("out/data/few_shot/Chair/*")) == sorted(folders)
    assert json.loads((tmp_path / "out/PartNetE_meta.json").read_bytes()) == {"Chair": ["part"]}


def test_a_sample_keeps_the_inputs_order_and_every_part(tmp_path):
    shape = made_cloud(tmp_path, "a", [5000, 1], [0, 1], NAMES)
    (folder,) = export(tmp_path, [shape], points=100)
    index = np.load(folder / "source.npz")["source_index"]
    assert len(index) == 100 and (np.diff(index) > 0).all()
    assert set(np.load(folder / "label.npy", allow_pickle=True).item()["semantic_seg"]) == {0, 1}
