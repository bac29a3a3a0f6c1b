"""The start of the published method and its extension, with the real weights."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from segment_anything import SamAutomaticMaskGenerator

from zerops_label.examples import example_clouds
from zerops_label.models.hardware import choose_hardware
from zerops_label.models.sam import load_sam
from zerops_label.segment.paper.extension import extend_in
from zerops_label.segment.paper.start import automatic_masks, start_groups
from zerops_label.segment.paper.view import PointView
from zerops_label.settings import SegmentSettings, preset_settings
from zerops_label.shapes.farthest import farthest_points
from zerops_label.shapes.sampling import sample_shape
from zerops_label.shapes.shape import PointCloud
from zerops_label.shapes.surface import fit_surface
from zerops_label.timing import StageTimer
from zerops_label.views.cube import cube_cameras, extension_sequence
from zerops_label.views.flat import render_flat

SIZE = 512
SETTINGS = replace(
    preset_settings("paper").segment, prompts=48, least_mask_quality=0.8, least_mask_stability=0.9
)


@pytest.fixture(scope="module")
def sam():
    return load_sam(SegmentSettings.sam, SIZE, choose_hardware("cpu"), StageTimer(), exact=True)


@pytest.fixture(scope="module")
def lamp(sam):
    """Its views, the points of each part, and its pictures."""
    cloud = next(cloud for cloud in example_clouds() if cloud.category == "Lamp")
    sample = sample_shape(PointCloud(cloud.points, cloud.colours), 100_000, None)
    surface = fit_surface(sample.points, sample.colours, 1)
    drawn = render_flat(surface, cube_cameras(), SIZE, 1)
    with torch.inference_mode():
        views = [PointView(sam, SIZE, drawn[index : index + 1], surface) for index in range(len(drawn))]
    name = cloud.semantic_seg[sample.source_index]
    return views, {each: name == index for index, each in enumerate(cloud.part_names)}, drawn


def seen_in(views, part):
    seen = np.zeros_like(part)
    seen[np.concatenate([view.shown for view in views])] = True
    return seen & part


def test_a_group_seen_from_one_side_comes_to_cover_its_part(lamp):
    views, parts, _ = lamp
    wanted = [parts["body"], parts["shade"]]
    groups = np.stack([seen_in(views[:1], part) for part in wanted])
    before = groups.copy()
    for index in extension_sequence(0):
        extend_in(views[index], groups)
    for start, group, part in zip(before, groups, wanted, strict=True):
        assert start.sum() < 0.5 * part.sum()
        assert not (start & ~group).any()
        assert (group & part).sum() / (group | seen_in(views, part)).sum() > 0.9


def test_a_view_that_shows_under_a_twentieth_of_a_group_leaves_it_alone(lamp):
    views, parts, _ = lamp
    shown = seen_in(views[:1], parts["body"])
    hidden = np.flatnonzero(parts["body"] & ~shown)[:1900]
    groups = np.zeros((2, len(shown)), bool)
    groups[:, hidden] = True
    groups[0, np.flatnonzero(shown)[:99]] = groups[1, np.flatnonzero(shown)[:100]] = True
    extend_in(views[0], groups)
    assert len(hidden) == 1900
    assert groups[0].sum() == 1999
    assert groups[1].sum() > 2200


def test_start_groups_are_the_parts_as_one_view_shows_them(lamp):
    views, parts, _ = lamp
    groups = start_groups(views[0], SETTINGS)
    assert len(np.concatenate(groups)) < 1.02 * len(np.unique(np.concatenate(groups)))
    for name in ("body", "shade"):
        part = np.flatnonzero(seen_in(views[:1], parts[name]))
        assert max(len(np.intersect1d(group, part)) / len(np.union1d(group, part)) for group in groups) > 0.8


@torch.inference_mode()
def test_the_automatic_masks_are_those_of_the_official_generator(lamp, sam):
    """It gets the same network's logits, over the whole picture, and does all else in its own way."""
    (view, *_), _, drawn = lamp
    encoded = sam.encode(drawn.images[:1], torch.ones(1, SIZE, SIZE, dtype=torch.bool))

    def predict(clicks, *_, **__):
        masks = sam.masks(encoded, (clicks[None].float() + 0.5) / SIZE)
        logits = F.interpolate(masks.logits[masks.row].movedim(3, 1), SIZE, mode="bilinear")
        return logits.view(-1, 3, SIZE, SIZE), masks.quality.view(-1, 3), None

    clicks = drawn.places[0].T[view.shown[farthest_points(view.points, SETTINGS.prompts, 0)]]
    generator = SamAutomaticMaskGenerator(
        SimpleNamespace(image_encoder=SimpleNamespace(img_size=SIZE), device="cpu", mask_threshold=0),
        points_per_side=None,
        point_grids=[clicks.numpy()],
        pred_iou_thresh=SETTINGS.least_mask_quality,
        stability_score_thresh=SETTINGS.least_mask_stability,
        min_mask_region_area=200,
    )
    generator.predictor.set_image, generator.predictor.predict_torch = lambda _: None, predict
    theirs = [each["segmentation"] for each in generator.generate(np.zeros((SIZE, SIZE, 3), np.uint8))]
    ours = automatic_masks(view, SETTINGS)
    assert len(ours) == len(theirs) >= 2
    for mask in theirs:
        assert max((mask & each).sum() / (mask | each).sum() for each in ours) > 0.97


@pytest.mark.parametrize("strict", [{"least_mask_quality": 2}, {"least_mask_stability": 1}])
def test_a_view_can_have_no_mask_that_is_good_enough(lamp, strict):
    assert start_groups(lamp[0][0], replace(SETTINGS, **strict)) == []
