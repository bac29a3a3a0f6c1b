"""The tuned encoders and decoder against transformers' own."""

from functools import cache

import pytest
import torch
from transformers import Sam2Config, Sam2HieraDetConfig, Sam2Model, SamConfig, SamModel

from tests.models.test_int8 import needs_avx2
from zerops_label import SegmentSettings
from zerops_label.models import hardware
from zerops_label.models.hardware import Hardware
from zerops_label.models.sam import load_sam
from zerops_label.models.weights import fetch_model
from zerops_label.timing import StageTimer

TINY, SMALL, VIT = SegmentSettings().sam, "facebook/sam2.1-hiera-small", "facebook/sam-vit-base"


def tuned(views, clicks, foreground=None, *, name=TINY, dtype=torch.float32, int8=False, exact=False):
    """Logits [B, M, n, n] and predicted IoU [B, M]."""
    size = views.images.shape[-1]
    sam = load_sam(str(name), size, Hardware(torch.device("cpu"), dtype, 1, int8), StageTimer(), exact=exact)
    encoded = sam.encode(views.images, views.point >= 0 if foreground is None else foreground)
    masks = sam.masks(encoded, (clicks + 0.5) / size)
    return masks.logits[masks.row].permute(0, 3, 1, 2), masks.quality


@cache
def stock_sam2(name):
    return Sam2Model.from_pretrained(fetch_model(str(name)).folder)


def stock(views, clicks, sam=None):
    size = views.images.shape[-1]
    sam = sam or stock_sam2(TINY)
    sam.backbone_feature_sizes = [[size // stride] * 2 for stride in (4, 8, 16)]
    sam.prompt_encoder.image_embedding_size = (size // 16, size // 16)
    sam.prompt_encoder.input_image_size = size
    mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    output = sam(pixel_values=(views.images - mean) / std, input_points=clicks)
    return output.pred_masks.flatten(1, 2), output.iou_scores.flatten(1)


def clicks_on(views, count=12, each=1):
    places = [(point >= 0).nonzero().flip(1) for point in views.point]
    spread = [xy[torch.linspace(50, len(xy) - 50, count * each).long()] for xy in places]
    return torch.stack(spread).float().unflatten(1, (count, each))


def assert_same(ours, theirs, foreground):
    shown = foreground[:, None, 2::4, 2::4]
    assert (theirs[0] * shown).abs().max() > 1
    assert ((ours[0] - theirs[0]) * shown).abs().max() < 5e-3
    assert (ours[1] - theirs[1]).abs().max() < 1e-4


def mean_iou_of_sure_masks(ours, theirs, views):
    shown = views.point[0, 2::4, 2::4] >= 0
    first, second = ours[0][0][:, shown] > 0, theirs[0][0][:, shown] > 0
    sure = theirs[1][0] > 0.7
    assert sure.sum() >= 8
    return ((first & second).sum(dim=1) / (first | second).sum(dim=1))[sure].mean()


def narrow_hiera(**layout):
    widths = [16, 32, 64, 128]
    backbone = Sam2HieraDetConfig(
        hidden_size=widths[0],
        embed_dim_per_stage=widths,
        num_attention_heads_per_stage=[2, 2, 4, 4],
        **layout,
    )
    return Sam2Config(vision_config={"backbone_config": backbone, "backbone_channel_list": widths[::-1]})


def seeded(model_class, config, folder):
    """Every weight at a scale that matters, since the library starts positions and biases at zero."""
    torch.manual_seed(0)
    sam = model_class(config).eval()
    for weight in sam.parameters():
        if weight.ndim == 1:
            weight += 0.1 * torch.randn_like(weight)
        else:
            weight.normal_(std=0.5)
    for module in sam.modules():
        if isinstance(module, torch.nn.Linear | torch.nn.Conv2d | torch.nn.ConvTranspose2d):
            torch.nn.init.kaiming_normal_(module.weight, nonlinearity="linear")
        elif isinstance(module, torch.nn.Embedding):
            module.weight.normal_()
    frequencies = sam.shared_image_embedding.positional_embedding.normal_()
    sam.prompt_encoder.shared_embedding.positional_embedding.copy_(frequencies)
    sam.save_pretrained(folder)
    return sam


# At 256 the attention windows reach past the edge.
@pytest.mark.parametrize(("size", "clicks_a_prompt"), [(448, 1), (256, 4)])
def test_with_every_tile_live_it_is_the_stock_model(chair_views, size, clicks_a_prompt):
    views = chair_views(size)
    clicks, everywhere = clicks_on(views, 6, clicks_a_prompt), torch.ones_like(views.point, dtype=torch.bool)
    assert_same(tuned(views, clicks, everywhere), stock(views, clicks), everywhere)


@pytest.mark.parametrize(
    ("dtype", "exact", "least"),
    [(torch.float32, False, 0.88), (torch.bfloat16, False, 0.88), (torch.bfloat16, True, 0.97)],
)
def test_skipping_and_rounding_give_nearly_the_stock_masks(chair_views, dtype, exact, least):
    views = chair_views()[:1]
    clicks = clicks_on(views)
    ours = tuned(views, clicks, dtype=dtype, exact=exact)
    assert mean_iou_of_sure_masks(ours, stock(views, clicks), views) > least


@pytest.mark.parametrize(("name", "size", "clicks_a_prompt"), [(TINY, 512, 1), (SMALL, 256, 4)])
def test_the_exact_mode_is_the_stock_model(chair_views, name, size, clicks_a_prompt):
    views = chair_views(size)
    clicks = clicks_on(views, 4, clicks_a_prompt)
    ours = tuned(views, clicks, name=name, exact=True)
    assert_same(ours, stock(views, clicks, stock_sam2(name)), views.point >= 0)


def test_the_exact_mode_sees_marks_outside_the_foreground(chair_views):
    """Resizing a picture smears the object past its outline."""
    views = chair_views(256)[:1]
    views.images[..., 29:32, 29:32] = 0  # in one tile's corner, where three more tiles see it
    clicks = clicks_on(views, 2)
    assert_same(tuned(views, clicks, exact=True), stock(views, clicks), views.point >= 0)


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize(
    ("blocks", "global_blocks", "windows"),
    [([2, 3, 4, 2], [7, 8], [8, 4, 14, 7]), ([2, 2, 5, 2], [6, 8], [8, 4, 16, 8])],
    ids=["as base-plus", "as large"],
)
def test_the_larger_hieras_window_layouts(chair_views, tmp_path, blocks, global_blocks, windows, exact):
    config = narrow_hiera(
        blocks_per_stage=blocks, global_attention_blocks=global_blocks, window_size_per_stage=windows
    )
    sam = seeded(Sam2Model, config, tmp_path)
    views = chair_views(320)
    # The object is kept to the first window in one view, so that the others stay empty for a while.
    views.images[0, :, 200:], views.point[0, 200:] = 1, -1
    clicks = clicks_on(views, 2)
    foreground = (views.point >= 0) | (not exact)
    ours = tuned(views, clicks, foreground, name=tmp_path, exact=exact)
    assert_same(ours, stock(views, clicks, sam), foreground)


def test_a_fine_table_of_positions_is_cropped_unless_exact(chair_views, tmp_path):
    sam = seeded(Sam2Model, narrow_hiera(window_positional_embedding_background_size=[14, 14]), tmp_path)
    views = chair_views(128)
    clicks, everywhere = clicks_on(views, 2), torch.ones_like(views.point, dtype=torch.bool)
    assert_same(
        tuned(views, clicks, everywhere, name=tmp_path, exact=True), stock(views, clicks, sam), everywhere
    )
    corner = sam.vision_encoder.backbone._get_pos_embed((256, 256))[:, :32, :32]
    sam.vision_encoder.backbone._get_pos_embed = lambda _: corner
    assert_same(tuned(views, clicks, everywhere, name=tmp_path), stock(views, clicks, sam), everywhere)


@needs_avx2
def test_integers_give_nearly_the_masks_of_floats_unless_exact(chair_views):
    views = chair_views()[:1]
    clicks = clicks_on(views)
    assert 0.95 < mean_iou_of_sure_masks(tuned(views, clicks, int8=True), tuned(views, clicks), views) < 1
    views = chair_views(128)
    clicks = clicks_on(views, 2)
    assert_same(tuned(views, clicks, int8=True, exact=True), stock(views, clicks), views.point >= 0)


def test_sam_1_keeps_its_masks_in_bfloat16(chair_views):
    views = chair_views(192)[:1]
    clicks = clicks_on(views)
    rounded, full = (tuned(views, clicks, name=VIT, dtype=dtype) for dtype in (torch.bfloat16, torch.float32))
    assert mean_iou_of_sure_masks(rounded, full, views) > 0.92


def test_sam_1_in_a_batch_is_the_stock_model(chair_views, tmp_path):
    vision = {"hidden_size": 40, "mlp_dim": 64, "num_attention_heads": 2, "num_hidden_layers": 3}
    config = SamConfig(
        vision_config={**vision, "global_attn_indexes": [1], "image_size": 320},
        prompt_encoder_config={"image_size": 320},
    )
    sam = seeded(SamModel, config, tmp_path)
    views = chair_views(320)
    clicks = clicks_on(views, 3, 4)
    assert_same(tuned(views, clicks, name=tmp_path, exact=True), stock(views, clicks, sam), views.point >= 0)


def test_sam_1_at_a_small_size_finds_what_sam_2_is_sure_of(chair_views):
    views = chair_views()[:1]
    clicks = clicks_on(views)
    shown = views.point[0, 2::4, 2::4] >= 0
    ours = tuned(views, clicks, name=VIT, dtype=hardware.choose_hardware("cpu").dtype)[0][0][:, shown] > 0
    logits, quality = stock(views, clicks)
    sure = logits[0][quality[0] > 0.7][:, None, shown] > 0
    assert ((ours & sure).sum(dim=2) / (ours | sure).sum(dim=2)).amax(dim=1).mean() > 0.75


def test_a_batch_of_views_gives_what_each_gives_alone(chair_views):
    """A GPU takes all views at once, padded to the fullest."""
    views = chair_views()
    clicks = clicks_on(views)
    logits, quality = tuned(views, clicks)
    for one in (slice(0, 1), slice(1, 2)):
        assert_same((logits[one], quality[one]), tuned(views[one], clicks[one]), views.point[one] >= 0)


def test_the_size_of_the_pieces_changes_nothing(chair_views, monkeypatch):
    views = chair_views(128)
    clicks = clicks_on(views, 7)
    whole = tuned(views, clicks, exact=True)
    monkeypatch.setattr(hardware, "_CPU_PIECE", 30_000)
    assert_same(tuned(views, clicks, exact=True), whole, views.point >= 0)


@pytest.mark.parametrize("exact", [False, True])
def test_an_empty_view_gives_finite_numbers(exact):
    sam = load_sam(TINY, 64, hardware.choose_hardware("cpu"), StageTimer(), exact=exact)
    encoded = sam.encode(torch.ones(1, 3, 64, 64), torch.zeros(1, 64, 64, dtype=torch.bool))
    masks = sam.masks(encoded, torch.full((1, 2, 1, 2), 0.5))
    assert masks.logits[masks.row].isfinite().all()
    assert masks.quality.isfinite().all()
    assert sam.masks(encoded, torch.empty(1, 0, 4, 2)).quality.shape == (1, 0)
