import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file

from zerops_label import ExampleSettings, NamingSettings, SegmentSettings, UsageError
from zerops_label.models.dinov2 import Dinov2
from zerops_label.models.hardware import choose_hardware
from zerops_label.models.sam import load_sam
from zerops_label.models.weights import fetch_model
from zerops_label.timing import StageTimer

SAM = SegmentSettings().sam


def load(name):
    return load_sam(str(name), 64, choose_hardware("cpu"), StageTimer())


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(fetch_model(SAM).folder, tmp_path / "my sam")


def test_a_folder_gives_the_masks_of_the_hub_model(folder, chair_views):
    views, clicks = chair_views(64), torch.full((2, 1, 2), 0.5)
    first, second = (
        sam.masks(sam.encode(views.images, views.point >= 0), clicks[:, :, None])
        for sam in map(load, (SAM, folder))
    )
    assert torch.equal(first.logits, second.logits)


def test_a_folders_revision_follows_its_weights(folder, tmp_path):
    same, other = shutil.copytree(folder, tmp_path / "same"), shutil.copytree(folder, tmp_path / "other")
    save_file({"weight": torch.ones(1)}, other / "model.safetensors")
    assert (
        fetch_model(str(folder)).revision
        == fetch_model(str(same)).revision
        != fetch_model(str(other)).revision
    )
    with pytest.raises(UsageError, match=r"other cannot be loaded as a SAM: its weights lack"):
        load(other)


def test_truncated_weights_are_named(folder):
    (folder / "model.safetensors").write_bytes((folder / "model.safetensors").read_bytes()[:100_000])
    with pytest.raises(UsageError, match="my sam cannot be loaded"):
        load(folder)


def test_a_config_without_its_sizes_is_named(folder):
    (folder / "config.json").write_text('{"model_type": "sam2"}')
    with pytest.raises(
        UsageError, match=r"my sam cannot be loaded as a SAM: its config\.json lacks 'vision_config'"
    ):
        load(folder)


def test_a_missing_layer_is_not_taken_for_a_shallower_model(tmp_path):
    folder = shutil.copytree(fetch_model(ExampleSettings().model).folder, tmp_path / "model")
    weights = load_file(folder / "model.safetensors")
    save_file({key: each for key, each in weights.items() if ".5." not in key}, folder / "fewer.safetensors")
    (folder / "model.safetensors").unlink()
    with pytest.raises(UsageError, match=r"its weights lack encoder\.layer\.5\."):
        Dinov2(str(folder), choose_hardware("cpu"))


def test_pickled_weights_are_not_loaded(folder):
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    with pytest.raises(UsageError, match="safetensors"):
        load(folder)


def test_a_model_of_another_kind_is_refused():
    with pytest.raises(UsageError, match="its type is 'siglip'"):
        load(NamingSettings().model)


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(UsageError, match="nowhere is not a folder"):
        fetch_model(str(tmp_path / "nowhere"))


@pytest.mark.parametrize(
    ("abilities", "dtype", "int8"),
    [
        ({}, torch.float32, False),
        ({"avx2": True}, torch.float32, True),
        ({"avx2": True, "avx512_bf16": True}, torch.bfloat16, False),
        ({"amx_bf16": True}, torch.bfloat16, False),
    ],
)
def test_each_precision_only_where_the_processor_has_it(monkeypatch, abilities, dtype, int8):
    assert (
        abilities.keys() <= torch.cpu.get_capabilities().keys() or "avx2" not in torch.cpu.get_capabilities()
    )
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: abilities)
    assert choose_hardware("cpu").dtype == dtype and choose_hardware("cpu").int8 == int8


def test_an_unknown_device_lists_the_known_ones():
    with pytest.raises(UsageError, match=r"no device 'cuda:99'\. It has: cpu"):
        choose_hardware("cuda:99")
