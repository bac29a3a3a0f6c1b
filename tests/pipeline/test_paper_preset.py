"""`--preset paper` from the command line, with the real weights, and the other commands on its run."""

import json
import shutil

import numpy as np
import pytest

from tests.commands import call
from tests.review.reviewers import annotation, answered, load, pull, pushed, regions
from zerops_label.evaluation.metrics import Scorer
from zerops_label.examples import example_clouds
from zerops_label.review.form import click_region
from zerops_label.runs import RunFolder

LAMP = next(cloud for cloud in example_clouds() if cloud.category == "Lamp")
MODELS = ("--sam", "facebook/sam2.1-hiera-tiny", "--detector", "google/owlvit-base-patch32")


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("paper")
    np.save(folder / "lamp.npy", np.hstack([LAMP.points, LAMP.colours]))
    parts = ("--category", "Lamp", "--parts", ",".join(LAMP.part_names))
    call(
        "run",
        folder / "lamp.npy",
        "--out",
        folder / "run",
        *parts,
        "--preset",
        "paper",
        *MODELS,
        "--start-views",
        2,
    )
    return folder


@pytest.fixture
def run(finished, tmp_path):
    return shutil.copytree(finished / "run", tmp_path / "run")


def test_two_start_views_find_the_parts_all_around(run):
    lamp, scorer = load(run, "lamp"), Scorer()
    labels = (LAMP.semantic_seg, LAMP.instance_seg, lamp.semantic_seg, lamp.instance_seg)
    scorer.add("lamp", "Lamp", LAMP.part_names, *labels, lamp.instance_score)
    assert scorer.scores().as_json()["average_iou"] > 50
    assert any(lamp.instance_name)
    assert set(lamp.segmentation.part_score) <= {0, 0.5, 1}


def test_the_run_keeps_its_preset_and_refuses_another_ablation(finished, run):
    again = call("run", finished / "lamp.npy", "--out", run)
    assert "Nothing to do" in again.stdout and "preset = paper" in again.stderr
    for same in (["--preset", "paper"], ["--start-views", 2]):
        assert "Nothing to do" in call("run", finished / "lamp.npy", "--out", run, *same).stdout
    refused = call("run", finished / "lamp.npy", "--out", run, "--no-extension", code=2)
    assert "extension was True, now False" in refused.stderr


def test_cnvp_can_be_left_out_with_no_segmenting(run):
    before = load(run, "lamp")
    assert "encode" not in call("rename", run, "--no-cnvp").stdout
    after = load(run, "lamp")
    assert not RunFolder.open(run).settings.naming.cnvp
    assert np.array_equal(before.instance_seg, after.instance_seg)
    assert (after.semantic_seg[before.semantic_seg >= 0] >= 0).all()


def test_its_shapes_can_be_reviewed_and_exported(run, tmp_path):
    task = pushed(run, tmp_path / "tasks")["lamp"]
    before = load(run, "lamp")
    largest = np.bincount(before.instance_seg).argmax()
    other = next(name for name in before.part_names if name != before.instance_name[largest])
    result = regions(task, **{f"part{largest}": other})
    assert pull(run, answered(task, annotation(result))) == {"CORRECTED"}
    assert load(run, "lamp").instance_name[largest] == other
    corner = np.mean(result[0]["value"]["points"], axis=0)
    assert pull(run, answered(task, annotation([*result, click_region(corner, "base")], minute=1))) == {
        "CORRECTED"
    }
    call("export", run, "--format", "npz", "--out", tmp_path / "npz")
    (file,) = (tmp_path / "npz").rglob("*.npz")
    assert np.array_equal(np.load(file)["instance_seg"], load(run, "lamp").instance_seg)
    (card,) = (tmp_path / "npz").glob("*.md")
    assert "merge" in card.read_text() and "growth" not in card.read_text()
    assert json.loads(call("status", run, "--json").stdout)["reviewed"] == 1


def test_an_ablation_of_the_paper_is_refused_for_another_preset(finished, tmp_path):
    refused = call("run", finished / "lamp.npy", "--out", tmp_path / "run", "--start-views", 2, code=2)
    assert "preset paper" in refused.stderr and not (tmp_path / "run").exists()
