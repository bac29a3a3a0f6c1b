"""SigLIP 2 and OWL-ViT against transformers' own calls, with the real weights."""

from dataclasses import replace

import torch
import torch.nn.functional as F
from transformers import AutoTokenizer, OwlViTForObjectDetection, OwlViTProcessor, SiglipModel

from tests.models.test_int8 import needs_avx2
from zerops_label import NamingSettings
from zerops_label.models.detectors import load_detector
from zerops_label.models.hardware import Hardware
from zerops_label.models.siglip import Siglip
from zerops_label.models.weights import fetch_model

FLOAT32 = Hardware(torch.device("cpu"), torch.float32, 1)
OWL = "google/owlvit-base-patch32"


def test_siglip_features_are_the_stock_ones(chair_views):
    name = NamingSettings().model
    ours, stock = Siglip(name, FLOAT32), SiglipModel.from_pretrained(fetch_model(name).folder)
    texts = ["seat", "back rest", "把手", "very " * 100]
    tokenizer = AutoTokenizer.from_pretrained(fetch_model(name).folder)
    ids = tokenizer(
        texts, padding="max_length", truncation=True, max_length=64, return_tensors="pt"
    ).input_ids
    assert (ours.embed_texts(texts) - F.normalize(stock.text_model(ids).pooler_output)).abs().max() < 1e-4

    image = chair_views(224).images[:1]
    patches = stock.vision_model(image * 2 - 1).last_hidden_state
    each_alone = F.normalize(stock.vision_model.head(patches.transpose(0, 1)))
    assert (ours.embed_patches(image).flatten(0, 2) - each_alone).abs().max() < 1e-4


@needs_avx2
def test_siglip_in_integers_has_nearly_the_features_of_floats(chair_views):
    """Its late layers have channels that ruin plain rounding: the patches' cosine would be 0.9."""
    models = [Siglip(NamingSettings().model, replace(FLOAT32, int8=int8)) for int8 in (False, True)]
    texts = torch.mul(*(model.embed_texts(["seat", "lamp shade", "把手"]) for model in models))
    patches = torch.mul(*(model.embed_patches(chair_views(224).images) for model in models))
    assert texts.sum(dim=-1).min() > 0.998 and patches.sum(dim=-1).mean() > 0.97


def test_owlvit_boxes_are_the_stock_ones(chair_views):
    image, names = chair_views(768).images[:1], ["chair", "chair leg"]
    [found] = load_detector(OWL, FLOAT32).detect(image, names, 0.02)

    processor = OwlViTProcessor.from_pretrained(fetch_model(OWL).folder)
    stock = OwlViTForObjectDetection.from_pretrained(fetch_model(OWL).folder)
    output = stock(**processor(text=[names], images=image, do_rescale=False, return_tensors="pt"))
    [wanted] = processor.post_process_grounded_object_detection(output, threshold=0.02)
    assert len(found.name) > 0
    assert found.name.tolist() == wanted["labels"].tolist()
    assert torch.allclose(found.score, wanted["scores"], atol=1e-3)
    assert torch.allclose(found.boxes, wanted["boxes"].clamp(0, 1), atol=1e-3)
