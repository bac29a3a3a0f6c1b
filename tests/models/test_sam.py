"""The tuned encoder and decoder against transformers' own, with the real weights."""

import pytest
import torch
from transformers import Sam2Model

from zerops_label import SegmentSettings
from zerops_label.models.hardware import Hardware
from zerops_label.models.sam import load_sam
from zerops_label.models.weights import fetch_model
from zerops_label.timing import StageTimer

SAM = SegmentSettings().sam


def tuned(views, clicks, foreground, dtype=torch.float32):
    """Logits [B, M, n, n] and predicted IoU [B, M]."""
    size = views.images.shape[-1]
    sam = load_sam(SAM, size, Hardware(torch.device("cpu"), dtype, 1), StageTimer())
    masks = sam.masks(sam.encode(views.images, foreground), (clicks + 0.5) / size)
    return masks.logits[masks.row].permute(0, 3, 1, 2), masks.quality


def stock(views, clicks):
    size = views.images.shape[-1]
    sam = Sam2Model.from_pretrained(fetch_model(SAM).folder)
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


# At 256 the attention windows reach past the edge.
@pytest.mark.parametrize(("size", "clicks_a_prompt"), [(448, 1), (256, 1), (256, 4)])
def test_with_every_tile_live_it_is_the_stock_model(chair_views, size, clicks_a_prompt):
    views = chair_views(size)
    clicks = clicks_on(views, each=clicks_a_prompt)
    logits, quality = tuned(views, clicks, torch.ones_like(views.point, dtype=torch.bool))
    stock_logits, stock_quality = stock(views, clicks)
    assert (logits - stock_logits).abs().max() < 5e-3
    assert (quality - stock_quality).abs().max() < 1e-4


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_on_the_foreground_alone_it_gives_nearly_the_stock_masks(chair_views, dtype):
    views = chair_views()[:1]
    clicks = clicks_on(views)
    stock_logits, stock_quality = stock(views, clicks)
    shown = views.point[0, 2::4, 2::4] >= 0
    ours, theirs = (
        tuned(views, clicks, views.point >= 0, dtype)[0][0][:, shown] > 0,
        stock_logits[0][:, shown] > 0,
    )
    sure = stock_quality[0] > 0.7
    assert sure.sum() >= 8
    assert ((ours & theirs).sum(dim=1) / (ours | theirs).sum(dim=1))[sure].mean() > 0.88


def test_a_batch_of_views_gives_what_each_gives_alone(chair_views):
    """A GPU takes all views at once, padded to the fullest."""
    views = chair_views()
    clicks, foreground = clicks_on(views), views.point >= 0
    together, quality = tuned(views, clicks, foreground)
    for view in range(2):
        one = slice(view, view + 1)
        alone, its_quality = tuned(views[one], clicks[one], foreground[one])
        assert (together[view] - alone[0])[:, foreground[view, ::4, ::4]].abs().max() < 5e-3
        assert (quality[view] - its_quality[0]).abs().max() < 1e-4
