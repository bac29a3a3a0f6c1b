"""Files in the layout of Meta's segment-anything package, against that package."""

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from segment_anything import SamPredictor, sam_model_registry

from zerops_label import UsageError
from zerops_label.models.hardware import Hardware
from zerops_label.models.layers import Weights
from zerops_label.models.sam import load_sam
from zerops_label.models.sam.official import OfficialFile, transformers_key
from zerops_label.models.sam.vit import VitEncoder
from zerops_label.models.weights import fetch_model
from zerops_label.timing import StageTimer

HUB = "facebook/sam-vit-base"


def load(name, size=64):
    return load_sam(
        str(name), size, Hardware(torch.device("cpu"), torch.float32, 1), StageTimer(), exact=True
    )


def empty_official(size):
    with torch.device("meta"):
        return sam_model_registry[size]()


@pytest.fixture(scope="module")
def official_file(tmp_path_factory):
    """Named as another size, since the name must not matter."""
    weights = load_file(fetch_model(HUB).folder / "model.safetensors")
    path = tmp_path_factory.mktemp("official") / "sam_vit_h_4b8939.pth"
    official = empty_official("vit_b").state_dict()
    unused = {key: torch.zeros(weight.shape) for key, weight in official.items() if "mask_downscaling" in key}
    torch.save({key: weights[transformers_key(key)] for key in official.keys() - unused} | unused, path)
    yield path
    path.unlink()


def test_the_masks_are_those_of_the_official_predictor(official_file, chair_views, tmp_path):
    views = chair_views(1024)[:1]
    picture, foreground = (views.images * 255).byte(), views.point >= 0
    places = foreground[0].nonzero().flip(1)
    clicks = places[torch.linspace(50, len(places) - 50, 4).long()]
    official = sam_model_registry["vit_b"](official_file)  # loads strictly
    # Two windowed blocks and a global one: the other nine repeat them, and would take half a minute.
    del official.image_encoder.blocks[3:]
    torch.save(official.state_dict(), tmp_path / "shallow.pth")
    predictor = SamPredictor(official)
    predictor.set_image(picture[0].permute(1, 2, 0).numpy())
    sam = load(tmp_path / "shallow.pth", 1024)
    encoded = sam.encode(picture / 255, foreground)
    shown = foreground[0, 2::4, 2::4]
    for prompt in (clicks[1:2], clicks):
        _, quality, logits = predictor.predict(prompt.numpy(), np.ones(len(prompt)))
        masks = sam.masks(encoded, (prompt[None, None] + 0.5) / 1024)
        assert np.abs(masks.logits[masks.row[0][shown]].T.numpy() - logits[:, shown]).max() < 5e-3
        assert np.abs(masks.quality[0].numpy() - quality).max() < 1e-4


def test_the_file_gives_the_masks_of_the_hub_model(official_file, chair_views):
    views, clicks = chair_views(128)[:1], torch.full((1, 1, 1, 2), 0.5)
    first, second = (
        sam.masks(sam.encode(views.images, views.point >= 0), clicks)
        for sam in (load(official_file, 128), load(HUB, 128))
    )
    assert (first.logits - second.logits).abs().max() < 0.1  # their norms' epsilons differ
    assert (first.quality - second.quality).abs().max() < 1e-3


@pytest.mark.parametrize("size", ["vit_l", "vit_h"])
def test_the_size_is_told_from_the_weights(tmp_path, size):
    official = empty_official(size)
    hollow = {key: torch.zeros(()).expand(weight.shape) for key, weight in official.state_dict().items()}
    torch.save(hollow, tmp_path / "sam.pth")
    nowhere = Hardware(torch.device("meta"), torch.float32, 1)
    encoder = VitEncoder(Weights(OfficialFile("sam.pth", tmp_path / "sam.pth"), nowhere), 1024)
    assert [(block.window, block.heads) for block in encoder.blocks] == [
        (block.window_size or 64, block.attn.num_heads) for block in official.image_encoder.blocks
    ]


def test_an_official_sam_2_file_names_its_hub_model(tmp_path):
    weights = {f"image_encoder.trunk.blocks.{block}.norm1.weight": torch.ones(1) for block in range(24)}
    torch.save({"model": weights}, tmp_path / "sam2.pt")
    with pytest.raises(UsageError, match=r"Use facebook/sam2\.1-hiera-base-plus"):
        load(tmp_path / "sam2.pt")


def test_a_file_of_another_model_is_refused(tmp_path):
    torch.save({"weight": torch.ones(1)}, tmp_path / "other.pth")
    with pytest.raises(UsageError, match=r"other\.pth cannot be loaded as a SAM: its weights lack"):
        load(tmp_path / "other.pth")
