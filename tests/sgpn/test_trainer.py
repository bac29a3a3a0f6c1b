import json
import shutil

import h5py
import numpy as np
import pytest
import torch
from PIL import Image

from tests.sgpn.trainings import trained
from zerops_label import Labeller, ShapeError, UsageError
from zerops_label.models.hardware import choose_hardware
from zerops_label.sgpn.network import Sgpn, as_batch
from zerops_label.sgpn.stored import read_model
from zerops_label.sgpn.training import trainer
from zerops_label.sgpn.training.events import Damaged
from zerops_label.sgpn.training.learner import Learner
from zerops_label.sgpn.training.plan import plan_training
from zerops_label.sgpn.training.samples import make_sample, shuffled
from zerops_label.sgpn.training.training_set import open_training_set
from zerops_label.sgpn.training.validation import THRESHOLDS

pytestmark = pytest.mark.usefixtures("short_epochs")


@pytest.mark.parametrize("backbone", ["pointnet2", "pointnet"])
def test_one_model_names_each_category_with_its_own_names(export, tmp_path, backbone):
    model = trained(export, tmp_path / "model", backbone=backbone, epochs=4)
    losses = [sum(epoch["losses"].values()) for epoch in model.training["epochs"]]
    assert model.points == 800 and len(losses) == 4 and losses[-1] < losses[0]
    # The arm has no example.
    assert [len(each.thresholds) for each in model.categories] == [4, 2]
    assert set(model.categories[0].thresholds) <= set(THRESHOLDS)
    assert Image.open(tmp_path / "model/curves.png").width > 500

    labeller = Labeller(model=tmp_path / "model")
    for category, names in (("chair", ("seat", "leg", "arm")), ("Tea mug", ("<b>grip</b> é",))):
        for points in (
            np.eye(17, 3) + np.arange(17)[:, None],
            np.random.default_rng(0).normal(size=(3000, 3)),
        ):
            shape = labeller.label(points, category=category)
            assert shape.part_names == names and "arm" not in shape.instance_name
            assert set(shape.instance_seg) == set(range(len(shape.instance_score)))
            assert len(shape.semantic_seg) == len(points) and 0 <= shape.confidence <= 1
    with pytest.raises(ShapeError, match="no category Object; it has Chair, Tea mug"):
        labeller.label(points)
    with pytest.raises(UsageError, match="its own part names"):
        labeller.label(points, ["seat"], category="Chair")


def test_a_stop_within_an_epoch_changes_nothing_and_the_seed_does(export, tmp_path, monkeypatch):
    whole = trained(export, tmp_path / "whole", epochs=3)
    monkeypatch.setattr(trainer, "_SECONDS_BETWEEN_CHECKPOINTS", 0)
    monkeypatch.setattr(trainer, "_SECONDS_BETWEEN_EVENTS", 0)

    def stop(event):
        if getattr(event, "step", 0) == 4:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        trained(export, tmp_path / "stopped", stop, epochs=3)
    with pytest.raises(UsageError, match="once the training has finished"):
        read_model(tmp_path / "stopped")
    steps = []
    resumed = trained(
        export, tmp_path / "stopped", lambda event: steps.append(getattr(event, "step", None)), epochs=None
    )
    assert list(filter(None, steps)) == [4, 5, 6]
    assert (resumed.revision, resumed.training) == (whole.revision, whole.training)
    assert trained(export, tmp_path / "other", epochs=3, seed=1).weights != whole.weights


def test_a_model_is_trained_further_but_never_replaced(export, tmp_path):
    out = tmp_path / "model"
    trained(export, out, epochs=2, categories=["Chair"])
    assert plan_training(export, out, {}).is_done and not plan_training(export, out, {"epochs": 3}).is_done
    renamed = shutil.copytree(export, tmp_path / "renamed")
    assert plan_training(renamed, out, {}).is_done
    sidecar = renamed / "ins_seg_h5/Chair/train-00.json"
    sidecar.write_text(sidecar.read_text().replace("chair/leg", "chair/arm"))
    for data, folder, options, cause in [
        (renamed, out, {}, "other shapes or labels"),
        (export, out, {"categories": ["Tea mug"]}, "other shapes or labels"),
        (export, out, {"seed": 5}, "begun with --seed 0, not 5"),
        (export, out, {"epochs": 1}, "more than 1 epoch"),
        (export, export, {}, "holds other files"),
        (export, out / "model.json", {}, "is a file"),
    ]:
        with pytest.raises(UsageError, match=cause):
            plan_training(data, folder, options)
    assert len(trained(export, out, epochs=3).training["epochs"]) == 3
    (out / "checkpoint.safetensors").write_bytes(b"cut short")
    with pytest.raises(UsageError, match=r"checkpoint\.safetensors is damaged"):
        plan_training(export, out, {})
    (out / "checkpoint.safetensors").unlink()
    with pytest.raises(UsageError, match="holds a model"):
        plan_training(export, out, {})


def test_a_damaged_row_is_named_once_and_the_rest_are_trained_on(export, tmp_path):
    with h5py.File(export / "ins_seg_h5/Chair/train-00.h5", "r+") as file:
        file["pts"][0] = np.nan
    events = []
    assert trained(export, tmp_path / "model", events.append, epochs=2).training["steps"] == 4
    (damage,) = (event for event in events if isinstance(event, Damaged))
    assert "train-00.h5, row 0" in damage.cause


def test_a_step_that_is_not_finite_leaves_the_weights_alone(export):
    rng, hardware = np.random.default_rng(0), choose_hardware("cpu")
    batch = as_batch(
        [make_sample(shuffled(open_training_set(export).train[0].read(), 800, rng), 0, rng)], hardware
    )
    learner = Learner(Sgpn("pointnet2", [3]), hardware)
    before = {name: weight.copy() for name, weight in learner.weights().items()}
    batch.cloud.queries[0, 0] = torch.inf
    assert learner.step(batch, 1e-3, 2) is None
    np.testing.assert_equal(learner.weights(), before)


def test_a_damaged_model_is_refused_by_name(export, tmp_path):
    out = tmp_path / "model"
    model = trained(export, out)
    card = json.loads((out / "model.json").read_bytes())
    chair = card["categories"][0]
    for change, cause in [
        ({"format": 99}, "Upgrade"),
        ({"points": 10**9}, "`points` is from"),
        ({"backbone": "pointnet"}, "does not fit"),
        ({"categories": [chair]}, "does not fit"),
        ({"categories": [chair, chair]}, "a name of its own"),
        ({"categories": [chair | {"thresholds": [1]}]}, "needs a threshold"),
        ({"categories": [chair | {"part_names": [1, 2, 3]}]}, "is text"),
        ({"categories": None}, r"model\.json is damaged"),
        ({"weights_sha256": "0"}, r"model\.safetensors is damaged"),
    ]:
        (out / "model.json").write_text(json.dumps(card | change))
        with pytest.raises(UsageError, match=cause):
            Labeller(model=out)
    (out / "model.json").write_text(json.dumps(card, indent=1).replace("\n", "\r\n"), "utf-8-sig")
    assert read_model(out).revision == model.revision


def test_a_model_can_be_kept_on_s3(export, s3_folder):
    trained(export, s3_folder)
    assert Labeller(model=s3_folder).settings.segment.trained == s3_folder
