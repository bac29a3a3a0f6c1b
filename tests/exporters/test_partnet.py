"""The facts that PartNet's own loaders and preparation scripts rely on."""

import json
import tempfile
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest
import trimesh
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.made_runs import Made, labelled, made_cloud, make_run
from zerops_label.datasets.export_files import read_index
from zerops_label.datasets.partnet_shards import open_shards
from zerops_label.errors import ShapeError, UsageError
from zerops_label.exporters import ExportOptions, export_run
from zerops_label.exporters.cloud import draw_points
from zerops_label.inputs import clean_part_names

NAMES = ("back", "leg", "seat")
FOLDERS = ("sem_seg_h5/Chair-2", "ins_seg_h5/Chair", "ins_seg_h5_for_sgpn/Chair-2", "ins_seg_h5_gt/Chair-2")


def export(folder, shapes, points=256):
    options = ExportOptions(split="100/0/0", points=points)
    return export_run(make_run(folder / "run", shapes), "partnet", folder / "out", options)


def shard(folder, kind, name="train-00", level=2):
    at_level = "" if kind in ("ins_seg_h5", "source_h5") else f"-{level}"
    (path,) = folder.glob(f"out/{kind}/*{at_level}/{name}.h5")
    with h5py.File(path) as file:
        return {name: dataset[:] for name, dataset in file.items()}


def records(folder):
    (path,) = folder.glob("out/ins_seg_h5/*/train-00.json")
    return json.loads(path.read_bytes())


def class_paths(folder, level=2):
    (path,) = folder.glob(f"out/stats/after_merging_label_ids/*-{level}.txt")
    return [line.rstrip().split()[1] for line in path.read_bytes().decode("ascii").splitlines()]


def instances_by_the_json(folder, level=2):
    """[B, N] classes and instance numbers, worked out from the leaf ids as the format defines them."""
    leaves, paths = shard(folder, "ins_seg_h5")["label"], class_paths(folder, level)
    semantic, instance = np.full((2, *leaves.shape), -1)
    for row, record in enumerate(records(folder)):
        at_level = [entry for entry in record["ins_seg"] if entry["part_name"] in paths]
        for number, entry in enumerate(at_level):
            inside = np.isin(leaves[row], entry["leaf_id_list"])
            semantic[row, inside], instance[row, inside] = paths.index(entry["part_name"]), number
    return semantic, instance


@pytest.fixture(scope="module")
def chairs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("chairs")
    shapes = [
        made_cloud(folder, "Chair/with other", [9000, 3000, 1, 5000, 2000], [2, 1, 1, -1, -1], NAMES),
        made_cloud(folder, "Chair/all named", [6000, 4000, 700], [1, 2, 1], NAMES, seed=1),
    ]
    export(folder, shapes, points=None)
    return folder, shapes


def test_the_files_have_partnets_names_types_shapes_and_compression(chairs):
    out, points = chairs[0] / "out", ("float32", (2, 10_000, 3))
    wanted = [
        {"data": points, "data_num": ("int32", (2,)), "label_seg": ("int32", (2, 10_000))},
        {
            "pts": points,
            "nor": points,
            "rgb": ("uint8", (2, 10_000, 3)),
            "opacity": ("float32", (2, 10_000)),
            "label": ("int32", (2, 10_000)),
        },
        {
            "pts": points,
            "semseg_one_hot": ("bool", (2, 10_000, 3)),
            "insseg_one_hot": ("bool", (2, 10_000, 200)),
            "semseg_mask": ("float32", (2, 10_000)),
            "insseg_mask": ("float32", (2, 10_000)),
        },
        {
            "pts": points,
            "gt_mask": ("bool", (2, 200, 10_000)),
            "gt_mask_label": ("uint8", (2, 200)),
            "gt_mask_valid": ("bool", (2, 200)),
            "gt_mask_other": ("bool", (2, 10_000)),
        },
    ]
    for folder, datasets in zip(FOLDERS, wanted, strict=True):
        with h5py.File(out / folder / "train-00.h5") as file:
            assert {name: (each.dtype.name, each[:].shape) for name, each in file.items()} == datasets
            assert {(each.compression, each.compression_opts) for each in file.values()} == {("gzip", 4)}
    assert len({(out / folder / "train-00.json").read_bytes() for folder in FOLDERS[1:]}) == 1
    assert [list(record) for record in records(chairs[0])] == [["model_id", "anno_id", "ins_seg"]] * 2
    lists = [(out / FOLDERS[0] / f"{split}_files.txt").read_text() for split in ("train", "val", "test")]
    assert lists == ["./train-00.h5\n", "", ""]
    label_ids = (out / "stats/after_merging_label_ids/Chair-level-2.txt").read_text()
    assert label_ids == "5 chair/back subcomponents\n6 chair/leg subcomponents\n7 chair/seat subcomponents\n"


def test_rows_are_normalised_and_lead_back_to_their_inputs(chairs):
    folder, shapes = chairs
    leaves, semantic, sources = (shard(folder, kind) for kind in ("ins_seg_h5", "sem_seg_h5", "source_h5"))
    for line, shape in zip(read_index(folder / "out", "partnet"), shapes, strict=True):
        row, source = line["row"], np.load(line["source"])
        points, index, to_source = leaves["pts"][row], sources["source_index"][row], sources["to_source"][row]
        assert (line["id"], line["file"]) == (shape.id, "ins_seg_h5/Chair/train-00.h5")
        assert points.min(axis=0) + points.max(axis=0) == pytest.approx([0, 0, 0], abs=1e-6)
        assert np.linalg.norm(points, axis=1).max() == pytest.approx(1, abs=1e-6)
        assert np.allclose(
            points @ to_source[:3, :3].T + to_source[:3, 3], source["points"][index], atol=1e-5
        )
        assert len(set(index)) == 10_000
        assert np.array_equal(leaves["rgb"][row], source["colours"][index])
        assert np.array_equal(leaves["label"][row], shape.result.instance_seg[index] + 1)
        assert np.array_equal(semantic["label_seg"][row], shape.result.semantic_seg[index] + 1)
    assert set(leaves["label"][0, :5]) == {1, 2, 3, 4, 5}  # unnamed parts, and that of one point
    assert np.array_equal(semantic["data"], leaves["pts"])


def assert_derived_files_follow_the_json(folder, level=2):
    semantic, instance = instances_by_the_json(folder, level)
    sgpn, truth = (shard(folder, kind, level=level) for kind in ("ins_seg_h5_for_sgpn", "ins_seg_h5_gt"))
    slot = np.where(instance < 0, -1, instance + (instance < 0).any(axis=1, keepdims=True))
    assert slot.max() < 200
    assert np.array_equal(sgpn["insseg_one_hot"], slot[..., None] == np.arange(200))
    assert np.array_equal(
        sgpn["semseg_one_hot"], semantic[..., None] == np.arange(len(class_paths(folder, level)))
    )
    for name, labels in (("semseg_mask", semantic), ("insseg_mask", instance)):
        weight = {label: (labels >= 0).sum() / (labels == label).sum() for label in set(labels.flat)} | {
            -1: 0
        }
        assert np.allclose(sgpn[name], np.vectorize(weight.get, [float])(labels))
    assert np.array_equal(truth["gt_mask"], instance[:, None] == np.arange(200)[:, None])
    assert np.array_equal(truth["gt_mask_valid"], np.arange(200) <= instance.max(axis=1, keepdims=True))
    assert np.array_equal(truth["gt_mask_label"], (truth["gt_mask"] * semantic[:, None]).max(axis=2))
    assert np.array_equal(truth["gt_mask_other"], instance < 0)


def test_the_sgpn_and_truth_files_follow_from_the_leaves(chairs):
    assert_derived_files_follow_the_json(chairs[0])


def test_level_1_joins_the_runs_parts_and_level_3_cuts_them(tmp_path):
    # A back with a small leg on it, a large unnamed body with a seat on it, and a back that is two bars.
    shape = made_cloud(
        tmp_path, "a", [400, 40, 900, 50, 300], [0, 1, -1, 2, 0], NAMES, filled=np.arange(1690) % 2
    )
    medium = shape.result.segmentation.superpoint_part
    levels = np.int16([np.array([0, 0, 1, 1, 2])[medium], medium, [*medium[:-1], 5]])
    result = replace(shape.result, segmentation=replace(shape.result.segmentation, levels=levels))
    export(tmp_path, [replace(shape, result=result)])
    tree = [(each["part_name"], each["leaf_id_list"]) for each in records(tmp_path)[0]["ins_seg"]]
    assert tree == [
        ("chair", [1, 2, 3, 4, 5, 100_005]),
        *[("chair/coarse/back", [1, 2]), ("chair/coarse/back", [5, 100_005]), ("chair/coarse/seat", [4])],
        *[("chair/back", [1]), ("chair/leg", [2]), ("chair/seat", [4]), ("chair/back", [5, 100_005])],
        *[("chair/fine/back", [1]), ("chair/fine/leg", [2]), ("chair/fine/seat", [4])],
        *[("chair/fine/back", [5]), ("chair/fine/back", [100_005])],
    ]
    for level in (1, 2, 3):
        assert_derived_files_follow_the_json(tmp_path, level)


@pytest.mark.parametrize(
    ("named", "unnamed", "slots"), [(200, 0, 200), (199, 3, 199), (200, 1, 199), (230, 0, 199)]
)
def test_instances_past_the_slots_keep_their_class_and_leaf_and_are_reported(tmp_path, named, unnamed, slots):
    sizes = [2] * 199 + [1] * (named + unnamed - 199)
    summary = export(
        tmp_path, [made_cloud(tmp_path, "a", sizes[::-1], [-1] * unnamed + [1] * named, NAMES)], 512
    )
    assert_derived_files_follow_the_json(tmp_path)
    assert shard(tmp_path, "ins_seg_h5_gt")["gt_mask_valid"].sum() == slots
    leaves = shard(tmp_path, "ins_seg_h5")["label"]
    assert len(np.unique(leaves)) == named + unnamed
    assert np.array_equal(shard(tmp_path, "sem_seg_h5")["label_seg"] == 2, leaves > unnamed)
    assert records(tmp_path)[0]["ins_seg"][1]["leaf_id_list"] == [named + unnamed - slots + 1]
    assert any("too many instances" in note for note in summary.notes) == (slots < named)


def test_a_small_cloud_gives_each_point_once_and_then_repeats(tmp_path):
    summary = export(tmp_path, [made_cloud(tmp_path, "a", [70, 30], [0, 1], NAMES)])
    (index,) = shard(tmp_path, "source_h5")["source_index"]
    assert sorted(index[:100]) == list(range(100))
    assert np.array_equal(index[100:200], index[:100])
    assert shard(tmp_path, "sem_seg_h5")["data_num"].tolist() == [100]
    assert "fewer than 256 points" in summary.notes[0]


def test_a_run_with_no_names_has_the_one_class_part(tmp_path):
    export(tmp_path, [made_cloud(tmp_path, "a", [200, 100, 50], [-1] * 3, category="Object")])
    assert class_paths(tmp_path) == ["object/part"]
    assert (shard(tmp_path, "sem_seg_h5")["label_seg"] == 1).all()
    assert shard(tmp_path, "ins_seg_h5_gt")["gt_mask_valid"].sum() == 3


def test_a_shard_holds_1024_rows_and_a_failure_leaves_no_gap(tmp_path):
    shape = made_cloud(tmp_path, "a", [16], [0], NAMES)
    shapes = [replace(shape, id=str(number)) for number in range(1026)]
    shapes[5] = made_cloud(tmp_path, "crowded", [1] * 17, [0] * 17, NAMES)
    summary = export(tmp_path, shapes, points=16)
    assert summary.failures == [("crowded", "its 17 parts cannot all be among 16 points. Raise --points.")]
    rows = [shard(tmp_path, "sem_seg_h5", name)["data_num"].tolist() for name in ("train-00", "train-01")]
    assert rows == [[16] * 1024, [16]]
    assert [record["anno_id"] for record in records(tmp_path)[4:6]] == ["4", "6"]
    assert (tmp_path / "out" / FOLDERS[0] / "train_files.txt").read_text() == "./train-00.h5\n./train-01.h5\n"


def test_a_z_up_survey_scan_comes_out_y_up_without_its_strays_and_with_outward_normals(tmp_path):
    directions = np.random.default_rng(0).normal(size=(4000, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    points = directions + np.array([500_000, 5_400_000, 100])
    result = labelled((directions[:, 2] > 0).astype(int), [1, 2], NAMES, points=points)
    to_input = result.segmentation.to_input[:, [0, 2, 1, 3]] * [1, 1, -1, 1]
    labels = np.append(result.segmentation.input_superpoint, [0, -1]).astype(np.int16)
    result = replace(
        result, segmentation=replace(result.segmentation, to_input=to_input, input_superpoint=labels)
    )
    np.save(tmp_path / "scan.npy", [*points, [0, 0, 0], [np.nan] * 3])
    summary = export(tmp_path, [Made("scan", result, path=tmp_path / "scan.npy")], points=5000)
    leaves = shard(tmp_path, "ins_seg_h5")
    (index,) = shard(tmp_path, "source_h5")["source_index"]
    assert np.allclose(leaves["pts"][0], directions[index][:, [0, 2, 1]] * [1, 1, -1], atol=0.01)
    assert ((leaves["nor"] * leaves["pts"]).sum(axis=2) > 0.97).all()
    assert ["not finite" in summary.notes[0], "stray" in summary.notes[1]] == [True, True]


def test_a_run_whose_inputs_are_gone_exports_its_own_copy_of_the_points(tmp_path):
    shape = made_cloud(tmp_path, "a", [300, 200], [0, 1], NAMES)
    run = make_run(tmp_path / "run", [shape])
    options = ExportOptions(points=256, split="100/0/0")
    export_run(run, "partnet", tmp_path / "out", options)
    exact = shard(tmp_path, "ins_seg_h5")
    shape.path.unlink()
    assert "rounded copy" in export_run(run, "partnet", tmp_path / "out", options).notes[0]
    assert np.allclose(shard(tmp_path, "ins_seg_h5")["pts"], exact["pts"], atol=2e-3)
    assert np.array_equal(shard(tmp_path, "ins_seg_h5")["label"], exact["label"])


def test_a_meshs_part_of_triangles_that_no_point_fell_on_is_kept(tmp_path):
    result = labelled([0] * 30 + [1], [0, 1], NAMES, is_mesh=True)
    on_large_triangles = np.minimum(result.segmentation.source_index, 29)
    result = replace(result, segmentation=replace(result.segmentation, source_index=on_large_triangles))
    export(tmp_path, [Made("mesh", result)])
    (index,), (leaves,) = shard(tmp_path, "source_h5")["source_index"], shard(tmp_path, "ins_seg_h5")["label"]
    assert set(leaves) == {1, 2}
    assert np.array_equal(leaves - 1, result.instance_seg[index])


def test_a_mesh_has_its_triangles_normals_facing_out_however_they_are_wound(tmp_path):
    ball = trimesh.creation.icosphere(3)
    faces = np.where(np.arange(len(ball.faces))[:, None] % 2, ball.faces, ball.faces[:, ::-1])
    np.savez(tmp_path / "ball.npz", vertices=ball.vertices, faces=faces)
    result = labelled(np.zeros(len(faces), int), [0], NAMES, points=ball.triangles_center, is_mesh=True)
    export(tmp_path, [Made("ball", result, path=tmp_path / "ball.npz")], points=1024)
    (index,) = shard(tmp_path, "source_h5")["source_index"]
    assert np.allclose(shard(tmp_path, "ins_seg_h5")["nor"][0], ball.face_normals[index], atol=1e-6)


def test_categories_get_folders_that_a_shell_and_any_disk_can_tell_apart(tmp_path):
    categories = ["Office chair", "Office_chair", "office_CHAIR", "../up; $(x)", "椅子"]
    export(tmp_path, [made_cloud(tmp_path, str(n), [20], [-1], category=c) for n, c in enumerate(categories)])
    card = json.loads((tmp_path / "out/data-card.partnet.json").read_bytes())
    folders = [card["categories"][category]["folder"] for category in categories]
    assert folders == ["Office_chair~3", "Office_chair", "office_CHAIR~2", "_._up____x_", "椅子"]
    assert {path.name for path in (tmp_path / "out/ins_seg_h5").iterdir()} == set(folders)


def test_more_classes_than_a_byte_holds_are_refused(tmp_path):
    with pytest.raises(UsageError, match="256 part names"):
        export(tmp_path, [made_cloud(tmp_path, "a", [20], [255], [f"p{n}" for n in range(256)])])


PART_NAMES = st.lists(st.text(st.characters(exclude_categories=["C"]), max_size=8), min_size=1, max_size=5)


@settings(max_examples=25)
@given(PART_NAMES, st.lists(st.tuples(st.integers(1, 60), st.integers(0, 99)), min_size=1, max_size=8))
@example(["seat cushion", "seat_cushion", "arm/rest", "座面", "100%", "other"], [(9, n) for n in range(7)])
def test_each_kind_of_file_reads_back_with_the_runs_labels_and_names(names, parts):
    names = clean_part_names([*names, "leg"])
    part_name = [number % (len(names) + 1) - 1 for _, number in parts]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        shape = made_cloud(folder, "a", [size + 1 for size, _ in parts], part_name, names)
        export(folder, [shape], points=64)
        assert len(set(class_paths(folder))) == len(names)
        shards, damaged = open_shards(folder.rglob("*.h5"))
        assert (len(shards), damaged) == (10, [])
        for each in shards:
            row = each.read(0)
            index = each.sources(0)["source_index"][: len(row.points)]
            assert each.classes.names == names
            assert set(shape.result.instance_seg[index]) == set(range(len(parts)))
            assert np.array_equal(row.semantic, shape.result.semantic_seg[index])
            if each.kind != "sem_seg_h5":
                number = np.where(np.array(part_name) < 0, -1, np.cumsum(np.array(part_name) >= 0) - 1)
                assert np.array_equal(row.instance, number[shape.result.instance_seg[index]])


@given(st.lists(st.integers(0, 400), min_size=1, max_size=30).filter(any), st.integers(1, 600))
def test_a_sample_is_distinct_and_begins_with_one_point_of_every_part(sizes, count):
    part, parts = np.repeat(np.arange(len(sizes)), sizes), np.count_nonzero(sizes)
    if parts > count:
        with pytest.raises(ShapeError):
            draw_points(part, count)
        return
    drawn = draw_points(part, count)
    assert len(set(drawn)) == len(drawn) == min(count, len(part))
    assert set(part[drawn[:parts]]) == set(part)


def test_a_sample_keeps_shares_raises_small_parts_and_covers_the_shape_in_any_prefix():
    part = np.repeat([0, 1, 2, 3], [750_000, 250_000, 40, 3])  # in order, as scanners write
    drawn = draw_points(part, 10_000)
    assert np.bincount(part[drawn]) == pytest.approx([7500, 2500, 16, 3], rel=0.05)
    assert np.histogram(drawn[:1000], 10)[0] == pytest.approx([100] * 10, abs=35)
