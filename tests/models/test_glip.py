"""GLIP against the outputs of the official code, under seeded weights."""

import runpy
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch
from torchvision.ops import deform_conv2d

from tests.commands import call
from zerops_label import UsageError
from zerops_label.models.captions import write_captions
from zerops_label.models.detector import Detections
from zerops_label.models.detectors import load_detector
from zerops_label.models.glip.checkpoint import build_network
from zerops_label.models.glip.deformable import deform_conv
from zerops_label.models.glip.detector import MOST_TOKENS, Glip, load_tokenizer, prepare_pixels
from zerops_label.models.hardware import Hardware, choose_hardware
from zerops_label.runs import RunFolder

REFERENCE = Path(__file__).resolve().parents[3] / "shared" / "glip"
CPU = torch.device("cpu")
FLOAT32 = Hardware(CPU, torch.float32, 1)
SHORT_SIDE = 200  # of the reference pictures


class Seeded:
    """One size of GLIP in float32, and what the official code made of one picture."""

    def __init__(self, size):
        if not REFERENCE.is_dir():
            pytest.skip("the reference outputs in ../shared/glip are not on this machine")
        seed = runpy.run_path(str(REFERENCE / "seeded_weights.py"))["seeded_state_dict"]
        self.weights = seed(REFERENCE / f"glip_{size}_keys.tsv")
        self.wanted = dict(np.load(REFERENCE / f"glip_{size}.npz"))
        self.names = self.wanted["phrases"].tolist()
        self.image = torch.tensor(self.wanted["image_resized"]).permute(2, 0, 1)[None] / 255
        self.network = build_network(self.weights, FLOAT32, size)
        self.tokenizer = load_tokenizer(REFERENCE, self.network.bert.config.vocab_size)
        self.detector = Glip(self.network, self.tokenizer, FLOAT32, SHORT_SIDE)

    def differences(self, found):
        """From each official box to our nearest of the same name: in pixels, and in score."""
        height, width = self.wanted["image_size"]
        boxes = found.boxes.numpy() * [width, height, width, height]
        apart = np.abs(self.wanted["boxes"][:, None] - boxes).max(axis=2)
        apart[self.wanted["labels"][:, None] - 1 != found.name.numpy()] = np.inf
        return apart.min(axis=1), np.abs(self.wanted["scores"] - found.score.numpy()[apart.argmin(axis=1)])


@pytest.fixture(scope="module")
def tiny():
    return Seeded("tiny")


@pytest.fixture(scope="module", params=["tiny", "large"])
def seeded(request, tiny):
    return tiny if request.param == "tiny" else Seeded(request.param)


@pytest.fixture(scope="module")
def official_file(tiny, tmp_path_factory):
    """As GLIP's trainer saves a model that was spread over several GPUs."""
    weights = tiny.weights | {"language_backbone.body.model.embeddings.position_ids": torch.arange(512)[None]}
    saved = {
        "model": {f"module.{key}": value for key, value in weights.items()},
        "optimizer": {"state": {0: {"step": 9, "exp_avg": torch.ones(3)}}, "param_groups": [{"lr": 1e-4}]},
        "scheduler": {"milestones": Counter([6, 8]), "warmup_method": "linear"},
        "iteration": 9,
        "eval_result": np.float64(0.46),
    }
    torch.save(saved, path := tmp_path_factory.mktemp("glip") / "my glip.pth")
    yield path
    path.unlink()


def layer_outputs(seeded):
    """Ours under the reference's names, sub-sampled as it is."""
    network, ours = seeded.network, {}

    def keep(maps=(), maps_as="", text=None, text_as=""):
        ours.update({f"{maps_as}_{at}": level[0, ::17] for at, level in enumerate(maps)})
        ours.update({text_as: text[0, :, ::5]} if text_as else {})

    keepers = {network.swin: lambda out: keep(out, "swin")}
    for at in range(len(network.fusions)):
        keepers[network.fusions[at]] = lambda out, at=at: keep(
            out[0], f"fuse{at}_visual", out[1], f"fuse{at}_lang"
        )
        keepers[network.text_layers[at]] = lambda out, at=at: keep(text=out, text_as=f"text{at}")
        keepers[network.dyconvs[at]] = lambda out, at=at: keep(out, f"dyconv{at}")
    hooks = [layer.register_forward_hook(lambda layer, _, out: keepers[layer](out)) for layer in keepers]

    [caption] = write_captions(seeded.names, seeded.tokenizer, MOST_TOKENS, CPU)
    ours["pixels"] = prepare_pixels(seeded.image, *seeded.image.shape[2:])
    levels, text = network.look(ours["pixels"]), network.read(caption.tokens)
    keep(levels, "fpn", text[None], "bert")
    for at, level in enumerate(network.ground(levels, text)):
        ours[f"bbox_reg_{at}"] = level.deltas[0].permute(2, 0, 1)
        ours[f"centerness_{at}"] = level.centredness
        ours[f"token_logits_{at}"] = level.tokens[0].flatten(0, 1)
    for hook in hooks:
        hook.remove()
    return ours


def test_every_layer_gives_the_official_values(seeded):
    ours = layer_outputs(seeded)
    layers = ("pixels", "swin", "fpn", "bert", "fuse", "text", "dyconv", "bbox", "centerness", "token_logits")
    wanted = {key: torch.tensor(value) for key, value in seeded.wanted.items() if key.startswith(layers)}
    torch.testing.assert_close(ours, wanted, atol=5e-4, rtol=0)


def test_the_final_boxes_are_the_official_ones(seeded):
    [found] = seeded.detector.detect(seeded.image, seeded.names, 0)
    pixels, scores = seeded.differences(found)
    assert len(found.score) == len(pixels)
    assert pixels.max() < 0.01 and scores.max() < 5e-5


def test_the_caption_is_the_official_one(tiny):
    [caption] = write_captions(tiny.names, tiny.tokenizer, MOST_TOKENS, CPU)
    assert caption.tokens.tolist() == tiny.wanted["input_ids"][tiny.wanted["attention_mask"] == 1].tolist()
    owned = [tokens.nonzero()[:, 0].tolist() for tokens in caption.owned]
    assert owned == [list(range(*span)) for span in tiny.wanted["token_spans"]]


def test_a_picture_is_resized_as_the_official_code_does(tiny):
    image = torch.tensor(tiny.wanted["image"]).permute(2, 0, 1)[None] / 255
    pixels = prepare_pixels(image, *tiny.wanted["image_size"].tolist())
    # PIL rounds to whole grey levels, once for each axis.
    assert np.abs(pixels.numpy() - tiny.wanted["pixels"]).max() < 1.01 / 57


def test_a_threshold_keeps_the_official_boxes_above_it_in_each_picture_of_a_batch(tiny):
    least = tiny.wanted["scores"][29:31].mean()
    other, found = tiny.detector.detect(torch.cat([tiny.image.flip(3), tiny.image]), tiny.names, least)
    assert len(found.score) == 30 and tiny.differences(found)[0][:30].max() < 0.01
    assert tiny.differences(other)[0].min() > 0.01
    [none] = tiny.detector.detect(tiny.image, tiny.names, 1)
    assert none.boxes.shape == (0, 4) and none.name.dtype == torch.int64


def test_names_beyond_one_caption_are_found_and_each_caption_is_read_once(tiny, monkeypatch):
    lengths, read = [], tiny.network.read
    monkeypatch.setattr(tiny.network, "read", lambda tokens: lengths.append(len(tokens)) or read(tokens))
    detector = Glip(tiny.network, tiny.tokenizer, FLOAT32, short_side=64)
    names = ["very " * 300, *tiny.names]
    [found], _ = (detector.detect(image, names, 0) for image in (tiny.image, tiny.image.flip(3)))
    assert lengths == [MOST_TOKENS, 19]
    [alone] = detector.detect(tiny.image, tiny.names, 0)
    assert len(alone.name) > 0 and torch.equal(found.name[found.name > 0], alone.name + 1)
    assert torch.equal(found.boxes[found.name > 0], alone.boxes)


@pytest.mark.parametrize("stride", [1, 2])
def test_the_deformable_convolution_is_torchvisions(stride):
    torch.manual_seed(0)
    conv, features = torch.nn.Conv2d(8, 6, 3, stride, padding=1), torch.randn(2, 8, 41, 30)
    size = conv(features).shape[2:]
    offsets, masks = 6 * torch.randn(2, 18, *size), torch.rand(2, 9, *size)
    wanted = deform_conv2d(features, offsets, conv.weight, conv.bias, conv.stride, conv.padding, mask=masks)
    torch.testing.assert_close(deform_conv(features, offsets, masks, conv), wanted)


def test_this_machines_precision_stays_near_the_official_boxes(tiny):
    hardware = choose_hardware()
    detector = Glip(build_network(tiny.weights, hardware, "tiny"), tiny.tokenizer, hardware, SHORT_SIDE)
    [found] = detector.detect(tiny.image.to(hardware.device), tiny.names, 0)
    assert found.boxes.dtype == found.score.dtype == torch.float32
    pixels, scores = tiny.differences(Detections(found.boxes.cpu(), found.name.cpu(), found.score.cpu()))
    assert np.median(pixels) < 3 and np.median(scores) < 0.02


def test_a_checkpoint_in_the_official_layout_loads_unchanged(tiny, official_file):
    detector = load_detector(str(official_file), FLOAT32)
    assert detector.least_score == 0.5
    torch.testing.assert_close(detector._network.state_dict(), tiny.network.state_dict(), atol=0, rtol=0)


def test_other_weights_are_refused_by_their_first_fault(tiny, tmp_path):
    torch.save(torch.nn.Linear(2, 2).state_dict(), tmp_path / "other.pt")
    with pytest.raises(UsageError, match=r"other\.pt cannot be loaded as GLIP.* lack backbone\.body\.patch"):
        load_detector(str(tmp_path / "other.pt"), FLOAT32)
    with pytest.raises(UsageError, match=r"backbone\.body\.norm1\.bias is \[3\], not \[192\]"):
        build_network(tiny.weights | {"backbone.body.norm1.bias": torch.ones(3)}, FLOAT32, "odd")


def test_a_vocabulary_beside_the_checkpoint_is_used(tmp_path):
    (tmp_path / "vocab.txt").write_text("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\n.\nleg\n")
    [caption] = write_captions(["Leg", "seat"], load_tokenizer(tmp_path, 7), MOST_TOKENS, CPU)
    assert caption.tokens.tolist() == [2, 6, 5, 1, 5, 3]
    with pytest.raises(UsageError, match=r"vocab\.txt has 7 words"):
        load_tokenizer(tmp_path, 30522)


def test_run_names_parts_with_a_checkpoint_file_in_the_actors(official_file, tmp_path):
    ball = np.random.default_rng(0).normal(size=(1000, 3))
    ball /= np.linalg.norm(ball, axis=1, keepdims=True)
    np.save(tmp_path / "snowman.npy", np.concatenate([ball, 0.6 * ball + [0, 1.5, 0]]))
    options = ["--parts", "head,body,Crème brûlée", "--detector", official_file]
    call("run", tmp_path / "snowman.npy", "--out", tmp_path / "run", *options)
    run = RunFolder.open(tmp_path / "run")
    [entry] = run.done()
    assert run.settings.naming.model == str(official_file)
    # Seeded weights know no part, but some of their boxes pass the checks and vote.
    assert run.load_naming(entry).part_name.max() >= 0
