import json

import numpy as np
import pytest

from tests.made_runs import Made, labelled, make_run
from zerops_label.errors import UsageError
from zerops_label.evaluation import evaluate_run
from zerops_label.exporters import export_run

INSTANCE = [0, 0, 1, 1, 2, 2]
SEMANTIC = [0, 0, 1, 1, -1, -1]
RIGHT = labelled(INSTANCE, [0, 1, -1], ["leg", "seat"])
UNNAMED = labelled([0, 0, 0, 0, 1, 1], [-1, -1])  # best IoUs of 1/2, 1/2 and 1


def write_truth(folder, shape_id, **arrays):
    (folder / shape_id).mkdir(parents=True, exist_ok=True)
    np.savez(
        folder / shape_id / "label.npz", **{"semantic_seg": SEMANTIC, "instance_seg": INSTANCE, **arrays}
    )


@pytest.fixture
def truth(tmp_path):
    folder = tmp_path / "truth"
    write_truth(folder, "Chair/1")
    (folder / "parts.json").write_text(json.dumps({"Chair": ["leg", "seat"], "Stool": ["seat", "leg"]}))
    return folder


@pytest.fixture
def evaluate(tmp_path, truth):
    return lambda *shapes, truth=truth: evaluate_run(make_run(tmp_path / "run", shapes), truth)


def metrics(scores):
    return scores.average_iou, scores.miou, scores.map50


def test_names_are_matched_by_name_not_by_position(evaluate):
    scores = evaluate(Made("Chair/1", labelled(INSTANCE, [1, 0, -1], ["Seat", "LEG"]), "Chair"))
    assert (metrics(scores), scores.left_out, scores.notes) == ((100, 100, 100), [], [])


def test_names_on_one_side_only_are_noted(evaluate):
    scores = evaluate(Made("Chair/1", labelled(INSTANCE, [1, 0, -1], ["cushion", "leg"]), "Chair"))
    assert metrics(scores) == (100, 50, 50)
    assert scores.notes == [
        "Chair: in the truth but not asked for, so counted as missed: seat.",
        "Chair: not in the truth, so counted as unnamed: cushion.",
    ]


def test_a_run_with_no_names_gets_average_iou_by_the_truths_categories(evaluate):
    scores = evaluate(Made("Chair/1", UNNAMED))
    assert metrics(scores) == (pytest.approx(200 / 3), None, None)
    assert list(scores.categories) == ["Chair"]


def test_truth_with_no_names_gives_average_iou(evaluate, truth):
    (truth / "parts.json").unlink()
    scores = evaluate(Made("Chair/1", RIGHT, "Chair"))
    assert metrics(scores) == (100, None, None)
    assert scores.notes == ["Chair: the truth has no part names, so only Average IoU applies."]


def test_whatever_is_not_scored_is_reported(evaluate, truth):
    for name in ("failed", "pending", "other"):
        write_truth(truth, f"Chair/{name}")
    shapes = {"1": RIGHT, "new": RIGHT, "failed": "no points", "pending": None}
    scores = evaluate(*(Made(f"Chair/{name}", result, "Chair") for name, result in shapes.items()))
    assert scores.shapes == 1
    assert json.loads(json.dumps(scores.as_json()))["left_out"] == [
        {"id": "Chair/new", "reason": f"no true labels in {truth}"},
        {"id": "Chair/failed", "reason": "failed: no points"},
        {"id": "Chair/pending", "reason": "pending: not labelled yet"},
    ]
    assert scores.notes == ["The run lacks 1 of the truth's 4 shapes, such as Chair/other."]


@pytest.mark.parametrize("inputs", ["truth", "a copy"])
@pytest.mark.parametrize("shape_id", ["Chair/1", "1"])
def test_a_run_of_a_sub_folder_finds_its_truth(evaluate, truth, inputs, shape_id):
    write_truth(truth, "Stool/1", instance_seg=[0] * 6)
    scores = evaluate(Made(shape_id, RIGHT, path=truth.parent / inputs / "Chair/1/pc.ply"))
    assert (metrics(scores), list(scores.categories)) == ((100, 100, 100), ["Chair"])


@pytest.mark.parametrize("below", ["Chair", "Chair/1"])
def test_the_truth_may_be_a_sub_folder_of_the_runs_input(evaluate, truth, below):
    scores = evaluate(Made("Chair/1", RIGHT, "Chair", truth / "Chair/1/pc.ply"), truth=truth / below)
    assert metrics(scores) == (100, 100, 100)


def test_an_npz_export_serves_as_truth(tmp_path):
    run = make_run(tmp_path / "run", [Made("Chair/v1.2", RIGHT, "Chair"), Made("mug", UNNAMED, "Mug")])
    export_run(run, "npz", tmp_path / "export")
    scores = evaluate_run(run, tmp_path / "export")
    assert (metrics(scores), scores.shapes, scores.notes) == ((100, 100, 100), 2, [])


def test_whole_floats_and_columns_are_read(evaluate, truth):
    write_truth(truth, "Chair/1", instance_seg=np.array(INSTANCE, float)[:, None])
    assert metrics(evaluate(Made("Chair/1", RIGHT))) == (100, 100, 100)


def test_a_length_mismatch_names_the_file_and_both_lengths(evaluate, truth):
    write_truth(truth, "Chair/1", instance_seg=[0] * 5)
    with pytest.raises(UsageError, match=r"Chair/1/label.npz has 5 labels, but Chair/1 has 6 points"):
        evaluate(Made("Chair/1", RIGHT))


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"semantic_seg": [2] * 6}, "semantic_seg must hold whole numbers from -1 to 1, and has 2"),
        ({"instance_seg": [10**9] * 6}, "from -1 to 65535"),
        ({"instance_seg": [np.nan] * 6}, "has nan"),
        ({"instance_seg": np.zeros((6, 3))}, "one number a point"),
        ({"instance_seg": np.array([{}] * 6)}, "Object arrays cannot be loaded"),
        (None, "not a zip file"),
    ],
)
def test_bad_truth_leaves_out_that_shape_alone(evaluate, truth, arrays, cause):
    write_truth(truth, "Chair/2", **arrays or {})
    if arrays is None:
        (truth / "Chair/2/label.npz").write_text("labels")
    scores = evaluate(Made("Chair/1", RIGHT), Made("Chair/2", RIGHT))
    [left_out] = scores.left_out
    assert (scores.shapes, left_out.id) == (1, "Chair/2")
    assert "Chair/2/label.npz" in left_out.reason and cause in left_out.reason


def test_nothing_to_score_is_an_error(evaluate, tmp_path):
    with pytest.raises(UsageError, match="table: no true labels"):
        evaluate(Made("table", RIGHT))
    with pytest.raises(UsageError, match="is not a folder"):
        evaluate(Made("Chair/1", RIGHT), truth=tmp_path / "absent")


def test_real_truth_scores_full_marks_against_itself(evaluate, shared_data):
    dev = shared_data / "dev"
    names = json.loads((dev / "parts.json").read_text())["Chair"]
    shapes = []
    for file in sorted(dev.glob("Chair/*/label.npz")):
        with np.load(file) as true:
            instance = true["instance_seg"]
            part_name = [true["semantic_seg"][instance == part][0] for part in range(instance.max() + 1)]
        shapes.append(
            Made(file.parent.name, labelled(instance, part_name, names), path=file.parent / "pc.ply")
        )
    assert metrics(evaluate(*shapes, truth=dev)) == (100, 100, 100)
