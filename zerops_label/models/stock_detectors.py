"""Zero-shot detectors that run as transformers wrote them, on their own processor's pictures."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from transformers import AutoProcessor

from zerops_label.models.captions import write_captions
from zerops_label.models.detector import Detections, best_names
from zerops_label.models.hardware import Hardware
from zerops_label.models.zero_shot import open_detector


class StockDetector:
    """For any model whose processor takes a list of names and gives back indices into it."""

    least_score = 0.3  # the default of OmDet-Turbo's processor

    def __init__(self, name: str, hardware: Hardware) -> None:
        checkpoint = open_detector(name)
        # These refine their boxes in every layer, so no part can be left to bfloat16.
        self._model = checkpoint.load_whole(replace(hardware, dtype=torch.float32))
        with checkpoint.loading():
            self._processor = AutoProcessor.from_pretrained(checkpoint.folder, trust_remote_code=False)

    @torch.inference_mode()
    def detect(self, images: torch.Tensor, names: Sequence[str], least_score: float) -> list[Detections]:
        inputs = self._processor(
            images=_as_bytes(images), text=[list(names)] * len(images), return_tensors="pt"
        )
        results = self._processor.post_process_grounded_object_detection(
            self._model(**inputs.to(images.device)),
            threshold=least_score,
            target_sizes=[(1, 1)] * len(images),
        )
        return [Detections(one["boxes"].clamp(0, 1), one["labels"], one["scores"]) for one in results]


class GroundingDino(StockDetector):
    """Its processor gives back loose words, which can span two names, so names are read off the tokens."""

    least_score = 0.25  # its processor's default

    @torch.inference_mode()
    def detect(self, images: torch.Tensor, names: Sequence[str], least_score: float) -> list[Detections]:
        pixels = self._processor.image_processor(_as_bytes(images), return_tensors="pt").to(images.device)
        most_tokens = self._model.config.max_text_len
        by_caption = []
        for caption in write_captions(names, self._processor.tokenizer, most_tokens, images.device):
            output = self._model(**pixels, input_ids=caption.tokens.repeat(len(images), 1))
            matches = output.logits[..., : len(caption.tokens)].sigmoid()
            scores = torch.stack([matches[..., owned].amax(dim=-1) for owned in caption.owned], dim=-1)
            by_caption.append(best_names(output.pred_boxes, scores, least_score, caption.first))
        return [Detections.joined(view) for view in zip(*by_caption, strict=True)]


def _as_bytes(images: torch.Tensor) -> torch.Tensor:
    """Processors differ in whether they rescale, but all take pictures in 0..255."""
    return (images * 255).round().to(torch.uint8)
