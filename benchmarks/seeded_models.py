"""Model folders with the real architectures and seeded weights, for a machine that cannot download."""

import string
from dataclasses import replace
from pathlib import Path

import sentencepiece
import torch
from transformers import (
    Dinov2Config,
    Dinov2Model,
    Sam2Config,
    Sam2Model,
    SamConfig,
    SamModel,
    SiglipConfig,
    SiglipModel,
)

from zerops_label import Settings, preset_settings
from zerops_label.models.glip.checkpoint import official_key
from zerops_label.models.glip.network import LARGE, GlipNetwork


def seeded_settings(folder: Path) -> Settings:
    torch.manual_seed(0)
    _save_sam(Sam2Model(Sam2Config()), folder / "sam")  # the defaults are hiera-tiny's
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


def seeded_paper_settings(folder: Path) -> Settings:
    """SAM ViT-H and GLIP-L. Every mask counts as stable, or none would start a group."""
    torch.manual_seed(0)
    huge = {"hidden_size": 1280, "num_hidden_layers": 32, "num_attention_heads": 16}
    masker = SamModel(SamConfig(vision_config={**huge, "global_attn_indexes": [7, 15, 23, 31]}))
    masker.mask_decoder.iou_prediction_head.proj_out.bias.data += 2
    masker.shared_image_embedding.positional_embedding.data.normal_()
    _save_sam(masker, folder / "sam-vit")

    network = GlipNetwork(LARGE)
    torch.save({official_key(key): value for key, value in network.state_dict().items()}, folder / "glip.pth")
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ".", *string.ascii_lowercase]
    words += [f"##{letter}" for letter in string.ascii_lowercase]
    words += [f"[unused{index}]" for index in range(network.bert.config.vocab_size - len(words))]
    (folder / "vocab.txt").write_text("\n".join(words))
    paper = preset_settings("paper").with_options(
        sam=str(folder / "sam-vit"), detector=str(folder / "glip.pth")
    )
    return replace(paper, segment=replace(paper.segment, least_mask_stability=0))


def _save_sam(masker: SamModel | Sam2Model, folder: Path) -> None:
    for module in masker.modules():
        if isinstance(module, torch.nn.Linear | torch.nn.Conv2d | torch.nn.ConvTranspose2d):
            # At the library's own scale every logit is near zero, and no mask would reach the later stages.
            torch.nn.init.kaiming_normal_(module.weight, nonlinearity="linear")
    for head in masker.mask_decoder.output_hypernetworks_mlps:
        head.proj_out.weight.data *= 10
    masker.save_pretrained(folder)
