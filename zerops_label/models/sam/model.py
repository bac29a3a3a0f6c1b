"""Joins an encoder and the decoder into a mask model."""

from dataclasses import dataclass

import torch

from zerops_label.models.masks import MaskLogits
from zerops_label.models.sam.cells import Encoder, choose_cells
from zerops_label.models.sam.decoder import Decoder, PreparedViews
from zerops_label.timing import StageTimer


@dataclass(frozen=True)
class EncodedViews:
    prepared: PreparedViews
    row: torch.Tensor  # as in MaskLogits


@dataclass(frozen=True)
class Sam:
    encoder: Encoder
    decoder: Decoder
    reads_background: bool
    timer: StageTimer

    @torch.inference_mode()
    def encode(self, images: torch.Tensor, foreground: torch.Tensor) -> EncodedViews:
        with self.timer.stage("encode"):
            cells = choose_cells(foreground, with_background=self.reads_background)
            features = self.encoder.encode(images, cells)
        with self.timer.stage("decode"):
            return EncodedViews(self.decoder.prepare(features, cells), cells.logit_rows())

    @torch.inference_mode()
    def masks(self, encoded: EncodedViews, prompts: torch.Tensor) -> MaskLogits:
        with self.timer.stage("decode"):
            logits, quality = self.decoder.decode(encoded.prepared, prompts)
            return MaskLogits(logits.flatten(2).flatten(0, 1), encoded.row, quality.flatten(1))
