"""`train` and `run --model` as processes."""

import json
import shutil
from contextlib import suppress

import numpy as np
import psutil
import pytest
import safetensors.numpy

from tests.commands import call
from tests.drivers import Drivers, finish, kept_to_loopback, wait_for
from tests.review.reviewers import annotation, answered, load, pull, pushed, regions
from tests.sgpn.trainings import trained
from zerops_label import Labeller
from zerops_label.cores import allowed_cores
from zerops_label.examples import write_examples
from zerops_label.sgpn.stored import read_model


@pytest.fixture(scope="module")
def model(chairs, tmp_path_factory):
    """Its training is killed once."""
    out = tmp_path_factory.mktemp("trained") / "my [red] model"
    words = "train", chairs / "export", "--out", out
    first = Drivers(chairs).start(*words, "--epochs", 10, module="zerops_label")
    try:
        wait_for(first, (out / "checkpoint.safetensors").exists)
    finally:
        first.kill()
        first.communicate()
    return out, call(*words)


@pytest.fixture(scope="module")
def labelled(model, chairs, tmp_path_factory):
    run = tmp_path_factory.mktemp("labelled") / "run"
    call("run", chairs / "new", "--out", run, "--model", model[0])
    return run


def test_a_killed_training_goes_on_and_then_has_nothing_to_do(model, chairs):
    out, process = model
    assert "Resuming from the checkpoint" in process.stderr and "Epoch 10/10: loss" in process.stderr
    assert "Epoch 1/10" not in process.stderr and "validation shapes: Average IoU" in process.stdout
    assert "ray" not in process.imported
    again = call("train", chairs / "export", "--out", out)
    assert "Nothing to do" in again.stdout and "torch" not in again.imported


def test_it_finds_the_parts_of_chairs_that_it_never_saw(labelled, chairs):
    scores = json.loads(call("eval", labelled, "--truth", chairs / "new", "--json").stdout)
    assert scores["shapes"] == 10 and min(scores["average_iou"], scores["miou"], scores["map50"]) > 55


def test_python_gives_the_labels_of_the_actors_and_takes_a_mesh(model, labelled, chairs, tmp_path):
    labeller = Labeller(model=model[0])
    ours, stored = labeller.label(chairs / "new/Chair/1000/pc.ply"), load(labelled, "Chair/1000")
    assert len(ours.instance_seg) > 20_000 and np.array_equal(ours.instance_seg, stored.instance_seg)
    assert ours.instance_name == stored.instance_name
    write_examples(tmp_path)
    armchair = labeller.label(tmp_path / "Chair/armchair.glb")
    assert {"seat", "back", "leg"} <= {
        armchair.part_names[name] for name in set(armchair.semantic_seg) - {-1}
    }


def test_its_run_is_reported_reviewed_and_exported(labelled, tmp_path):
    run = shutil.copytree(labelled, tmp_path / "run")
    call("report", run)
    ((id, task),) = pushed(run, tmp_path / "tasks", "--limit", 1).items()
    assert pull(run, answered(task, annotation(regions(task, part0="wheel")))) == {"CORRECTED"}
    assert load(run, id).instance_name[0] == "wheel"
    call("export", run, "--format", "partnet", "--out", tmp_path / "again", "--points", 500)
    card = (tmp_path / "again/data-card.partnet.md").read_text()
    assert "sgpn" in card and "siglip" not in card and "sam2" not in card


@pytest.mark.skipif(allowed_cores() < 2, reason="a worker needs a core")
def test_two_workers_keep_to_loopback_outlive_a_kill_and_train_as_one_does(chairs, drivers, tmp_path):
    def a_worker():
        for process in driver.children(recursive=True):
            with suppress(psutil.Error):
                if "RayTrainWorker" in " ".join(process.cmdline()):
                    return process

    words = "train", chairs / "export", "--out", "two", "--epochs", 2, "--workers", 2, "--device", "cpu"
    with kept_to_loopback(tmp_path) as under:
        driver = drivers.start(*words, module="zerops_label", under=under)
        worker = wait_for(driver, a_worker)
        wait_for(driver, (tmp_path / "two/checkpoint.safetensors").exists)
        worker.kill()
        assert "Epoch 2/2" in finish(driver)
    models = read_model(tmp_path / "two"), trained(chairs / "export", tmp_path / "one", epochs=2)
    # This layer starts at nothing, so it is all learnt.
    two, one = (safetensors.numpy.load(each.weights)["semantic"].ravel() for each in models)
    assert np.corrcoef(one, two)[0, 1] > 0.98
