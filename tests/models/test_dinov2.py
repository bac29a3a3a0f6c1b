"""DINOv2 against transformers' own."""

import pytest
import torch
import torch.nn.functional as F
from transformers import Dinov2Config, Dinov2Model

from tests.models.test_int8 import needs_avx2
from zerops_label import ExampleSettings
from zerops_label.models.dinov2 import Dinov2
from zerops_label.models.hardware import Hardware
from zerops_label.models.imagenet import normalised
from zerops_label.models.weights import fetch_model


def features(name, images, foreground, dtype=torch.float32, int8=False):
    return Dinov2(str(name), Hardware(torch.device("cpu"), dtype, 1, int8)).embed_patches(images, foreground)


@pytest.mark.parametrize("as_giant", [False, True])
def test_the_features_are_the_stock_ones(chair_views, tmp_path, as_giant):
    folder = fetch_model(ExampleSettings().model).folder
    if as_giant:
        torch.manual_seed(0)
        sizes = {"hidden_size": 48, "num_hidden_layers": 2, "num_attention_heads": 4, "image_size": 70}
        config = Dinov2Config(**sizes, patch_size=14, use_swiglu_ffn=True, initializer_range=0.2)
        Dinov2Model(config).save_pretrained(folder := tmp_path)
    images = chair_views(224).images
    stock = F.normalize(
        Dinov2Model.from_pretrained(folder)(normalised(images)).last_hidden_state[:, 1:], dim=2
    )
    assert (features(folder, images, torch.ones_like(images[:, 0])).flatten(1, 2) - stock).abs().max() < 1e-4


@pytest.mark.parametrize(
    "rounding", [{"dtype": torch.bfloat16}, pytest.param({"int8": True}, marks=needs_avx2)]
)
def test_rounding_keeps_them_and_the_background_has_none(chair_views, rounding):
    views = chair_views(224)
    given = ExampleSettings().model, views.images, views.point >= 0
    cosine = (features(*given) * features(*given, **rounding)).sum(dim=3)
    live = F.max_pool2d((views.point >= 0).float(), 14) > 0
    assert cosine[live].mean() > 0.99 and not cosine[~live].any()
