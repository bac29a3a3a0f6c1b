"""GLIP as a box detector."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import torch
import torch.nn.functional as F
from transformers import BertTokenizer

from zerops_label.errors import UsageError
from zerops_label.models.captions import Caption, write_captions
from zerops_label.models.detector import Detections
from zerops_label.models.glip.boxes import find_boxes
from zerops_label.models.glip.checkpoint import build_network
from zerops_label.models.glip.network import GlipNetwork
from zerops_label.models.hardware import Hardware
from zerops_label.models.torch_file import read_weights
from zerops_label.models.weights import fetch_file

MOST_TOKENS = 256
_BGR_MEAN, _BGR_STD = (103.53, 116.28, 123.675), (57.375, 57.12, 58.395)
_PADDED_TO = 32


class Glip:
    least_score = 0.5

    def __init__(
        self, network: GlipNetwork, tokenizer: BertTokenizer, hardware: Hardware, short_side: int = 800
    ) -> None:
        self._network, self._tokenizer = network, tokenizer
        self._hardware, self._short_side = hardware, short_side
        self._captions = lru_cache(maxsize=64)(self._read)

    @torch.inference_mode()
    def detect(self, images: torch.Tensor, names: Sequence[str], least_score: float) -> list[Detections]:
        height, width = (side * self._short_side // min(images.shape[2:]) for side in images.shape[2:])
        levels = self._network.look(prepare_pixels(images, height, width).to(self._hardware.dtype))
        by_caption = [
            find_boxes(self._network.ground(levels, text), caption, height, width, least_score)
            for caption, text in self._captions(tuple(names))
        ]
        return [Detections.joined(view) for view in zip(*by_caption, strict=True)]

    def _read(self, names: tuple[str, ...]) -> list[tuple[Caption, torch.Tensor]]:
        captions = write_captions(names, self._tokenizer, MOST_TOKENS, self._hardware.device)
        return [(caption, self._network.read(caption.tokens)) for caption in captions]


def prepare_pixels(images: torch.Tensor, height: int, width: int) -> torch.Tensor:
    """[B, 3, H, W], RGB in 0..1 -> resized, normalised and padded as in training."""
    mean, std = images.new_tensor([_BGR_MEAN, _BGR_STD])[..., None, None]
    resized = F.interpolate(images, (height, width), mode="bilinear", antialias=True)
    return F.pad((resized.flip(1) * 255 - mean) / std, (0, -width % _PADDED_TO, 0, -height % _PADDED_TO))


def load_glip(file: Path, hardware: Hardware) -> Glip:
    network = build_network(read_weights(file), hardware, str(file))
    return Glip(network, load_tokenizer(file.parent, network.bert.config.vocab_size), hardware)


def load_tokenizer(folder: Path, size: int) -> BertTokenizer:
    """A checkpoint has no vocabulary. It is BERT's, from the folder or else from the hub."""
    path = folder / "vocab.txt"
    if not path.is_file():
        path = fetch_file("google-bert/bert-base-uncased", path.name, f"put it in {folder}")
    words = path.read_text(encoding="utf-8", errors="replace").removesuffix("\n").split("\n")
    if len(words) != size:
        raise UsageError(f"{path} has {len(words)} words, but GLIP needs the {size} of bert-base-uncased.")
    return BertTokenizer({word: at for at, word in enumerate(words)})
