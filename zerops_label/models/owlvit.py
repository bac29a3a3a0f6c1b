"""OWL-ViT and OWLv2 as box detectors. Each name is encoded once, and the pictures without the names."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import torch
import torch.nn.functional as F
from transformers import AutoTokenizer
from transformers.utils.constants import OPENAI_CLIP_MEAN, OPENAI_CLIP_STD

from zerops_label.models.detector import Detections, best_names
from zerops_label.models.hardware import Hardware
from zerops_label.models.zero_shot import open_detector

_LEAST_SCORES = {"owlvit": 0.005, "owlv2": 0.1}
_NAMES_HELD = 4096


class OwlVit:
    def __init__(self, name: str, hardware: Hardware) -> None:
        checkpoint = open_detector(name)
        self._hardware = hardware
        # The heads stay in float32: bfloat16 cannot place a box to within a pixel.
        self._model = model = checkpoint.fill(replace(hardware, dtype=torch.float32))
        self._clip = clip = model.get_submodule(model.config.model_type)
        self.least_score = _LEAST_SCORES[model.config.model_type]
        # Buffers that follow from the configuration are not in the file.
        for embeddings in (clip.vision_model.embeddings, clip.text_model.embeddings):
            embeddings.position_ids = torch.arange(embeddings.position_ids.shape[1], device=hardware.device)[
                None
            ]
        model.box_bias = model.compute_box_bias(model.num_patches_height, model.num_patches_width).to(
            hardware.device
        )
        clip.vision_model.to(hardware.dtype)
        with checkpoint.loading():
            self._tokenizer = AutoTokenizer.from_pretrained(checkpoint.folder)
        self._query = lru_cache(_NAMES_HELD)(self._embed_name)

    @torch.inference_mode()
    def detect(self, images: torch.Tensor, names: Sequence[str], least_score: float) -> list[Detections]:
        model = self._model
        size = model.config.vision_config.image_size
        mean, std = images.new_tensor([OPENAI_CLIP_MEAN, OPENAI_CLIP_STD])[..., None, None]
        pixels = (F.interpolate(images, (size, size), mode="bilinear") - mean) / std
        vision = self._clip.vision_model
        tokens = vision.post_layernorm(vision(pixels.to(self._hardware.dtype)).last_hidden_state).float()
        patches = model.layer_norm(tokens[:, 1:] * tokens[:, :1])

        # Bare names: adding the category draws the boxes to the whole object.
        queries = torch.stack([self._query(name) for name in names])
        scores = model.class_predictor(patches, queries.expand(len(images), -1, -1))[0].sigmoid()
        boxes = model.box_predictor(patches, patches.unflatten(1, (model.num_patches_height, -1)))
        return best_names(boxes, scores, least_score)

    def _embed_name(self, name: str) -> torch.Tensor:
        tokens = self._tokenizer(name, truncation=True, max_length=16, return_tensors="pt")
        pooled = self._clip.text_model(**tokens.to(self._hardware.device)).pooler_output
        return self._clip.text_projection(pooled[0])
