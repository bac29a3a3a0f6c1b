"""Model folders with the real architectures and seeded weights, for a machine that cannot download."""

import string
from pathlib import Path

import sentencepiece
import torch
from transformers import Dinov2Config, Dinov2Model, Sam2Config, Sam2Model, SiglipConfig, SiglipModel

from zerops_label import Settings


def seeded_settings(folder: Path) -> Settings:
    torch.manual_seed(0)
    masker = Sam2Model(Sam2Config())  # the defaults are hiera-tiny's
    for module in masker.modules():
        if isinstance(module, torch.nn.Linear | torch.nn.Conv2d | torch.nn.ConvTranspose2d):
            # At the library's own scale every logit is near zero, and no mask would reach the later stages.
            torch.nn.init.kaiming_normal_(module.weight, nonlinearity="linear")
    for head in masker.mask_decoder.output_hypernetworks_mlps:
        head.proj_out.weight.data *= 10
    masker.save_pretrained(folder / "sam")

    SiglipModel(SiglipConfig()).save_pretrained(folder / "siglip")  # base-patch16-224, with fewer words
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([string.ascii_lowercase]),
        model_prefix=folder / "siglip" / "tokenizer",
        model_type="char",
        pad_id=3,
        minloglevel=2,
    )
    small = Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=518, patch_size=14)
    Dinov2Model(small).save_pretrained(folder / "dinov2")
    sam, siglip, dinov2 = (str(folder / name) for name in ("sam", "siglip", "dinov2"))
    return Settings().with_options(sam=sam, text_image=siglip, example_model=dinov2)
