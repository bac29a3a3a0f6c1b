"""transformers' detectors against their own processors, as small seeded models of the real architectures."""

import json
import string
from importlib.util import find_spec

import pytest
import torch
import transformers as tf
from safetensors.torch import save_file

from zerops_label import NamingSettings, UsageError
from zerops_label.models.captions import write_captions
from zerops_label.models.detectors import load_detector
from zerops_label.models.hardware import Hardware, choose_hardware
from zerops_label.models.weights import fetch_file, fetch_model

CPU = torch.device("cpu")
FLOAT32 = Hardware(CPU, torch.float32, 1)
NAMES = ["seat", "chair back", "swivel caster"]
SMALL = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
SWIN = {
    "model_type": "swin",
    "embed_dim": 8,
    "depths": [1] * 4,
    "num_heads": [1] * 4,
    "window_size": 4,
    "out_indices": [2, 3, 4],
}


@pytest.fixture(scope="module")
def bert_tokenizer():
    return tf.BertTokenizer(str(fetch_file("google-bert/bert-base-uncased", "vocab.txt", "cache it")))


@pytest.fixture(scope="module")
def clip_tokenizer():
    return tf.AutoTokenizer.from_pretrained(fetch_model("google/owlvit-base-patch32").folder)


@pytest.fixture
def images(chair_views):
    return (chair_views(96).images * 255).round() / 255


def saved(config, processor, folder):
    """A seeded model whose boxes and scores vary, which they hardly do as transformers initialises it."""
    torch.manual_seed(0)
    model = tf.AutoModelForZeroShotObjectDetection.from_config(config).eval()
    for weight in model.parameters():
        if weight.ndim > 1:
            weight.data.normal_(std=0.7 * weight[0].numel() ** -0.5)
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return model


def stock_results(model, processor, images, names):
    """The output, a threshold that some boxes pass and some do not, and those that pass."""
    pictures = list((images * 255).round().to(torch.uint8))
    output = model(**processor(images=pictures, text=[names] * len(images), return_tensors="pt"))
    options = {"target_sizes": [(1, 1)] * len(images)}
    scores = processor.post_process_grounded_object_detection(output, threshold=0, **options)[0]["scores"]
    least = scores.sort().values[len(scores) // 2 :][:2].mean().item()
    return output, least, processor.post_process_grounded_object_detection(output, threshold=least, **options)


def assert_same_boxes(found, wanted):
    assert len(found.score) > 1
    torch.testing.assert_close(found.score, wanted["scores"], atol=1e-4, rtol=0)
    torch.testing.assert_close(found.boxes, wanted["boxes"].clamp(0, 1), atol=1e-4, rtol=0)


def test_owlv2_boxes_are_the_stock_ones(tmp_path, clip_tokenizer, images):
    vision = SMALL | {"image_size": 128, "patch_size": 16}
    config = tf.Owlv2Config(text_config=SMALL, vision_config=vision, projection_dim=32)
    processor = tf.Owlv2Processor(tf.Owlv2ImageProcessor(size={"height": 128, "width": 128}), clip_tokenizer)
    _, least, results = stock_results(saved(config, processor, tmp_path), processor, images, NAMES)
    ours = load_detector(str(tmp_path), FLOAT32).detect(images, NAMES, least)
    for found, wanted in zip(ours, results, strict=True):
        assert_same_boxes(found, wanted)
        assert found.name.tolist() == wanted["labels"].tolist()

    exact, rounded = (
        load_detector(str(tmp_path), hardware).detect(images, NAMES, 0)[0]
        for hardware in (FLOAT32, choose_hardware("cpu"))
    )
    torch.testing.assert_close(rounded.boxes, exact.boxes, atol=0.02, rtol=0)


@pytest.mark.parametrize("kind", [tf.GroundingDinoConfig, tf.MMGroundingDinoConfig])
def test_grounding_dino_boxes_are_the_stock_ones(tmp_path, bert_tokenizer, images, kind):
    config = kind(
        backbone_config=dict(SWIN),
        text_config=SMALL | {"model_type": "bert"},
        d_model=32,
        encoder_layers=1,
        decoder_layers=2,
        encoder_ffn_dim=64,
        decoder_ffn_dim=64,
        num_queries=40,
        max_text_len=16,
    )
    pictures = tf.GroundingDinoImageProcessor(size={"shortest_edge": 128, "longest_edge": 200})
    processor = tf.GroundingDinoProcessor(pictures, bert_tokenizer)
    model = saved(config, processor, tmp_path)
    output, _, _ = stock_results(model, processor, images, NAMES)
    detector = load_detector(str(tmp_path), choose_hardware("cpu"))

    # Training teaches a model to match no box with a full stop, [CLS] or [SEP]; a seed does not.
    words = bert_tokenizer.convert_ids_to_tokens(output.input_ids[0])
    is_mark = torch.tensor([word in (".", "[CLS]", "[SEP]") for word in words])
    output.logits[..., : len(words)][..., is_mark] = -torch.inf
    least = output.logits[0].sigmoid().amax(dim=1).quantile(0.5).item()
    results = processor.post_process_grounded_object_detection(output, threshold=least)
    for view, found in enumerate(detector.detect(images, NAMES, least)):
        assert_same_boxes(found, results[view])
        logit, token = output.logits[view].max(dim=1)
        for name, best in zip(found.name, token[logit.sigmoid() > least], strict=True):
            assert words[best].removeprefix("##") in NAMES[name]

    # The second caption starts at the long name.
    more = ["long arm rest of oak", "leg"]
    [first], [second], [both] = (detector.detect(images[:1], some, 0) for some in (NAMES, more, NAMES + more))
    assert both.name.tolist() == [*first.name.tolist(), *(second.name + len(NAMES)).tolist()]


def test_any_other_detector_runs_through_its_processor(tmp_path, clip_tokenizer, images):
    config = tf.OmDetTurboConfig(
        backbone_config=dict(SWIN),
        text_config=SMALL | {"model_type": "clip_text_model"},
        apply_layernorm_after_vision_backbone=False,
        image_size=128,
        encoder_in_channels=[16, 32, 64],
        text_projection_in_dim=32,
        text_projection_out_dim=32,
        class_embed_dim=32,
        decoder_num_layers=1,
        num_queries=20,
    )
    pictures = tf.DetrImageProcessor(size={"height": 128, "width": 128}, do_pad=False)
    processor = tf.OmDetTurboProcessor(pictures, clip_tokenizer)
    _, least, results = stock_results(saved(config, processor, tmp_path), processor, images, NAMES)
    ours = load_detector(str(tmp_path), choose_hardware("cpu")).detect(images, NAMES, least)
    for found, wanted in zip(ours, results, strict=True):
        assert_same_boxes(found, wanted)
        assert found.name.tolist() == wanted["labels"].tolist()


def test_a_model_that_is_no_detector_is_refused():
    with pytest.raises(UsageError, match=r"no zero-shot detector: its type is 'siglip'.* glip.* owlv2"):
        load_detector(NamingSettings().model, FLOAT32)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("{", "config.json .* is damaged"),
        ("[]", "config.json .* is damaged"),
        (json.dumps({"model_type": "owlv2"}), "its weights lack"),
        pytest.param(
            json.dumps({"model_type": "omdet-turbo"}),
            "(?s)not installed.*timm",
            marks=pytest.mark.skipif(bool(find_spec("timm")), reason="timm is installed"),
        ),
    ],
)
def test_a_folder_that_cannot_be_loaded_says_why(tmp_path, config, message):
    (tmp_path / "config.json").write_text(config)
    save_file({"weight": torch.ones(1)}, tmp_path / "model.safetensors")
    with pytest.raises(UsageError, match=message):
        load_detector(str(tmp_path), FLOAT32)


def test_every_name_owns_tokens_in_exactly_one_caption(bert_tokenizer):
    odd = ["把手", "Crème brûlée", "no. 2?", "[SEP]", "t-bar (left)", ".", "", "\u200b", "🙂", "very " * 300]
    names = [*odd, *(f"part {letter} {number}" for letter in string.ascii_lowercase for number in range(4))]
    captions = write_captions(names, bert_tokenizer, 256, CPU)
    assert len(captions) == 4
    read = []
    for caption in captions:
        assert caption.first == len(read) and len(caption.tokens) <= 256
        assert caption.owned.any(dim=1).all() and caption.owned.sum(dim=0).max() == 1
        between = bert_tokenizer.convert_ids_to_tokens(caption.tokens[~caption.owned.any(dim=0)])
        assert between == ["[CLS]", *["."] * len(caption.owned), "[SEP]"]
        read += [bert_tokenizer.decode(caption.tokens[owned]) for owned in caption.owned]
    assert read[1:4] == ["creme brulee", "no 2", "[ sep ]"]
    assert read[len(odd) :] == names[len(odd) :]
