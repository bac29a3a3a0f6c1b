"""PartNet's and PartNetE's own layouts, and our exports in them, as true labels."""

import json
import shutil

import h5py
import numpy as np
import pytest

from tests.made_runs import Made, labelled, made_cloud, make_run
from zerops_label.errors import UsageError
from zerops_label.evaluation import evaluate_run
from zerops_label.exporters import ExportOptions, export_run

# A bar in four lengths, whose leaves are a back, two legs of a base, and something that no level lists.
POINTS = np.column_stack([np.linspace(-1, 1, 400), np.zeros((400, 2))]).astype(np.float32)
LEAVES = np.repeat([7, 3, 4, 9], 100)
TREE = {"chair": [3, 4, 7, 9], "chair/chair_back": [7], "chair/chair_base": [3, 4]}
LEGS = [{"part_name": "chair/chair_base/leg", "leaf_id_list": [leaf]} for leaf in (3, 4)]
COARSE = labelled(np.repeat([0, 1, 1, 2], 100), [0, 1, -1], ["back", "chair base"], points=POINTS)
FINE = labelled(np.repeat([0, 1, 2, 3], 100), [-1, 0, 0, -1], ["leg"], points=POINTS)


def metrics(scores):
    return scores.average_iou, scores.miou, scores.map50


@pytest.fixture
def partnet(tmp_path):
    """As PartNet's code has it: the shards in data/, and the label ids beside that."""
    root = tmp_path / "partnet"
    shards, stats = root / "data/ins_seg_h5/Chair", root / "stats/after_merging_label_ids"
    for folder in (shards, stats):
        folder.mkdir(parents=True)
    with h5py.File(shards / "test-00.h5", "w") as file:
        file["pts"], file["label"] = [POINTS[:, ::-1], POINTS], [LEAVES, LEAVES]
    tree = [{"part_name": name, "leaf_id_list": leaves} for name, leaves in TREE.items()] + LEGS
    records = [{"model_id": f"m{id}", "anno_id": id, "ins_seg": tree} for id in ("11", "22")]
    (shards / "test-00.json").write_text(json.dumps(records))
    level_1 = "Chair parts\r\n5 chair/chair_back subcomponents\r\n\r\n23 chair/chair_base subtypes\r\n"
    (stats / "Chair-level-1.txt").write_text(level_1, "utf-8-sig")
    (stats / "Chair-level-3.txt").write_text("39 chair/chair_base/leg leaf\n")
    return root


@pytest.mark.parametrize("truth", [".", "data", "data/ins_seg_h5/Chair", "data/ins_seg_h5/Chair/test-00.h5"])
def test_a_run_on_partnets_rows_is_scored_from_any_folder_above_them(tmp_path, partnet, truth):
    shape = Made("test-00/1", COARSE, path=partnet / "data/ins_seg_h5/Chair/test-00.h5", row=1)
    scores = evaluate_run(make_run(tmp_path / "run", [shape]), partnet / truth)
    assert (metrics(scores), list(scores.categories)) == ((100, 100, 100), ["Chair"])
    assert scores.notes == ["The run lacks 1 of the truth's 2 shapes, such as Chair/test-00/0."]


def test_the_level_chooses_the_instances(tmp_path, partnet):
    run = make_run(tmp_path / "run", [Made("Chair/22", FINE)])
    assert metrics(evaluate_run(run, partnet, level=3)) == (100, 100, 100)
    assert evaluate_run(run, partnet).average_iou == 75
    (partnet / "stats/after_merging_label_ids/Chair-level-1.txt").unlink()
    assert evaluate_run(run, str(partnet)).average_iou == 100
    with pytest.raises(UsageError, match=r"Chair-level-2\.txt"):
        evaluate_run(run, partnet, level=2)


def test_other_points_of_the_same_shape_are_matched_by_place_and_another_shape_is_not(tmp_path, partnet):
    along = np.random.default_rng(0).uniform(-1, 1, 5000)
    points = 40 + 3 * np.column_stack([along, np.zeros((5000, 2))])
    result = labelled(np.digitize(along, [-0.5, 0.5]), [0, 1, -1], ["back", "base"], points=points)
    scores = evaluate_run(
        make_run(tmp_path / "run", [Made("m22/model", result), Made("11", result)]), partnet
    )
    assert metrics(scores) == pytest.approx((100, 100, 100), abs=1)
    assert [(each.id, "has another shape" in each.reason) for each in scores.left_out] == [("11", True)]


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("data/ins_seg_h5/Chair/test-00.h5", "cut", "test-00.h5 cannot be read as PartNet labels"),
        ("data/ins_seg_h5/Chair/test-00.json", "[", "test-00.json cannot be read as JSON"),
        ("data/ins_seg_h5/Chair/test-00.json", "[]", "2 rows, and test-00.json has 0"),
        ("data/ins_seg_h5/Chair/test-00.json", "[{}, {}]", "'ins_seg' is missing"),
        ("stats/after_merging_label_ids/Chair-level-1.txt", "back\n", "Chair-level-1.txt must be"),
    ],
)
def test_a_damaged_file_is_named(tmp_path, partnet, file, content, cause):
    shape = Made("test-00/1", COARSE, path=partnet / "data/ins_seg_h5/Chair/test-00.h5", row=1)
    run = make_run(tmp_path / "run", [shape])
    (partnet / file).write_text(content)
    with pytest.raises(UsageError, match=cause):
        evaluate_run(run, partnet)


@pytest.mark.parametrize("truth", [".", "data", "data/test", "data/test/Chair", "data/test/Chair/179"])
@pytest.mark.parametrize("beside", [True, False])
def test_partnete_is_found_beside_the_input_or_by_id(tmp_path, truth, beside):
    folder = tmp_path / "set/data/test/Chair/179"
    folder.mkdir(parents=True)
    np.save(folder / "label.npy", {"semantic_seg": FINE.semantic_seg, "instance_seg": FINE.instance_seg})
    (tmp_path / "set/PartNetE_meta.json").write_text('{"Chair": ["leg"]}')
    shape = Made("x", FINE, path=folder / "pc.ply") if beside else Made("179", FINE, "Chair")
    scores = evaluate_run(make_run(tmp_path / "run", [shape]), tmp_path / "set" / truth)
    assert (metrics(scores), list(scores.categories), scores.notes) == ((100, 100, 100), ["Chair"], [])


@pytest.mark.parametrize(
    ("format", "below", "wanted"),
    [
        ("partnete", ".", (100, 100, 100)),
        ("partnet", ".", (100, 100, 100)),
        ("partnet", "ins_seg_h5_gt", (100, 100, 100)),
        ("partnet", "ins_seg_h5_for_sgpn", (100, 100, 100)),
        ("partnet", "sem_seg_h5", (None, 100, None)),
    ],
)
def test_a_moved_export_gives_its_own_run_full_marks_and_another_less(tmp_path, format, below, wanted):
    names = ("arm/rest", "seat cushion", "座面")

    def run(name, part_name):
        shapes = [
            made_cloud(tmp_path, id, [size, 40, 30, 1], part_name, names, category="Büro chair")
            for id, size in (("a b/deep/1", 500), ("small", 5))
        ]
        return make_run(tmp_path / name, shapes)

    ours = run("ours", [0, 1, -1, 2])
    export_run(ours, format, tmp_path / "out", ExportOptions(points=128))
    truth = shutil.move(tmp_path / "out", tmp_path / "moved") / below
    scores = evaluate_run(ours, truth)
    assert (metrics(scores), scores.shapes, list(scores.categories)) == (wanted, 2, ["Büro chair"])
    assert scores.notes == []
    assert evaluate_run(run("other", [1, 0, -1, 2]), truth).miou == pytest.approx(100 / 3)


@pytest.mark.parametrize("format", ["partnet", "partnete"])
def test_an_export_is_not_taken_for_another_shape_of_the_same_id_and_size(tmp_path, format):
    shapes = [made_cloud(tmp_path / name, "0", [900, 900], [0, 1], "ab") for name in ("ours", "other")]
    np.savez(shapes[1].path, points=POINTS)
    shapes[1].result = labelled(np.arange(1800) % 2, [0, 1], "ab", points=np.resize(POINTS, (1800, 3)))
    export_run(make_run(tmp_path / "other/run", shapes[1:]), format, tmp_path / "out")
    with pytest.raises(UsageError, match="has another shape"):
        evaluate_run(make_run(tmp_path / "ours/run", shapes[:1]), tmp_path / "out")


@pytest.mark.parametrize("format", ["npz", "partnet", "partnete"])
def test_a_sub_folders_run_finds_its_shapes_in_an_export_that_has_lost_its_index(tmp_path, format):
    shapes = [made_cloud(tmp_path, f"Chair/{id}", [90, 30], [0, 1], "ab") for id in ("label", "source")]
    options = ExportOptions(points=None if format == "npz" else 64)
    export_run(make_run(tmp_path / "whole", shapes), format, tmp_path / "out", options)
    (tmp_path / "out" / f"shapes.{format}.jsonl").unlink()
    part = make_run(tmp_path / "part", [Made(each.path.stem, each.result, path=each.path) for each in shapes])
    scores = evaluate_run(part, tmp_path / "out")
    assert (metrics(scores), scores.shapes, scores.notes) == ((100, 100, 100), 2, [])
