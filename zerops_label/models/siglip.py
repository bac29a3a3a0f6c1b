"""SigLIP 2 as a dense text-image model: every image patch lands in the space of the text."""

from collections.abc import Sequence
from functools import lru_cache

import torch
import torch.nn.functional as F
from sentencepiece import SentencePieceProcessor

from zerops_label.models.batches import batches, spread
from zerops_label.models.hardware import Hardware
from zerops_label.models.int8 import sample_picture
from zerops_label.models.layers import Block, Chain, Layer, Linear, Weights
from zerops_label.models.weight_files import ModelFolder

_TEXTS_HELD = 4096
_LEAST_VIEWS_AT_ONCE = 3  # in floats, one alone has too few patches to pay for reading the weights
_EPS, _HEADS = 1e-6, 12  # transformers' defaults, which a config.json leaves out
_SAMPLE_TEXT = "the handle of a wooden door"


class Siglip:
    def __init__(self, name_or_folder: str, hardware: Hardware) -> None:
        self._hardware = hardware
        self._files = files = ModelFolder(name_or_folder, kind="a SigLIP 2", types=["siglip"])
        with files.loading():
            # The same vocabulary as tokenizer.json takes seconds and hundreds of megabytes to load.
            tokenizer = SentencePieceProcessor(str(files.folder / "tokenizer.model"))
            text = _TextTower(Weights(files, hardware) / "text_model", tokenizer)
        self._text_features = lru_cache(_TEXTS_HELD)(text)
        self._vision: _VisionTower | None = None

    @torch.inference_mode()
    def embed_patches(self, images: torch.Tensor) -> torch.Tensor:
        """[B, 3, size, size] in 0..1 -> [B, n, n, D] float32 unit vectors."""
        vision, hardware = self.load_vision(), self._hardware
        at_once = max(hardware.views_at_once, 1 if hardware.int8 else _LEAST_VIEWS_AT_ONCE)
        return torch.cat(spread(lambda some: vision(images[some]), batches(len(images), at_once)))

    def embed_texts(self, texts: Sequence[str]) -> torch.Tensor:
        """[len(texts), D] float32 unit vectors."""
        # One at a time, so that rounding never depends on which texts came before.
        return torch.stack(spread(self._text_features, texts))

    def load_vision(self) -> "_VisionTower":
        if self._vision is None:
            with self._files.loading():
                self._vision = _VisionTower(Weights(self._files, self._hardware) / "vision_model")
        return self._vision


class _TextTower:
    def __init__(self, weights: Weights, tokenizer: SentencePieceProcessor) -> None:
        self._weights, self._tokenizer = weights, tokenizer
        self._positions = weights["embeddings.position_embedding.weight"]
        self._encoder = _encoder(weights, "text_config")
        self._head = Chain(weights.norm("final_layer_norm", _EPS), weights.linear("head"))
        if weights.hardware.int8:
            self(_SAMPLE_TEXT)

    @torch.inference_mode()
    def __call__(self, text: str) -> torch.Tensor:
        tokenizer, positions = self._tokenizer, self._positions
        ids = [*tokenizer.encode(text.lower())[: len(positions) - 1], tokenizer.eos_id()]
        ids += [tokenizer.pad_id()] * (len(positions) - len(ids))
        # The vocabulary's table is half of the file, and stays there.
        tokens = self._weights.stored("embeddings.token_embedding.weight")[ids].to(positions)
        return F.normalize(self._head(self._encoder((tokens + positions)[None])[0, -1]).float(), dim=-1)


class _VisionTower:
    """The background goes through it too. A few of its patches gather what the others need to know."""

    def __init__(self, weights: Weights) -> None:
        self._positions = weights["embeddings.position_embedding.weight"]
        self._embed = weights.linear("embeddings.patch_embedding")
        self._encoder = _encoder(weights, "vision_config")
        self._side = round(len(self._positions) ** 0.5)
        self._patch = weights.stored("embeddings.patch_embedding.weight").shape[-1]
        # Each patch goes through the pooling head alone, and attention over one token returns its value.
        attention, width = weights / "head.attention", self._positions.shape[1]
        values = Linear(attention["in_proj_weight"][-width:], attention["in_proj_bias"][-width:])
        self._pool = Chain(weights.norm("post_layernorm", _EPS), values.then(attention.linear("out_proj")))
        self._mlp = _mlp(weights / "head", "layernorm")
        if weights.hardware.int8:
            self(sample_picture(self._side * self._patch))

    def __call__(self, images: torch.Tensor) -> torch.Tensor:
        pixels = F.interpolate(images, self._side * self._patch, mode="area") * 2 - 1
        patches = F.pixel_unshuffle(pixels, self._patch).flatten(2).mT.to(self._positions.dtype)
        pooled = self._pool(self._encoder(self._embed(patches) + self._positions))
        features = F.normalize(self._mlp(pooled).add_(pooled).float(), dim=-1)
        return features.unflatten(1, (self._side, self._side))


def _encoder(tower: Weights, config: str) -> Layer:
    heads = tower.files.config.get(config, {}).get("num_attention_heads", _HEADS)
    blocks = [
        Block(
            (layer / "self_attn").quick("q_proj", "k_proj", "v_proj", after=layer.norm("layer_norm1", _EPS)),
            heads,
            layer.quick("self_attn.out_proj"),
            _mlp(layer, "layer_norm2"),
        )
        for layer in tower.numbered("encoder.layers")
    ]
    return Chain(*blocks)


def _mlp(weights: Weights, norm: str) -> Layer:
    return weights.mlp("mlp.fc1", "mlp.fc2", after=weights.norm(norm, _EPS), gelu="tanh")
