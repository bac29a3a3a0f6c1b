"""Single-viewpoint extension, with the real weights."""

import numpy as np
import pytest
import torch

from zerops_label.examples import example_clouds
from zerops_label.models.hardware import choose_hardware
from zerops_label.models.sam import load_sam
from zerops_label.segment.paper.extension import extend_in
from zerops_label.segment.paper.view import PointView
from zerops_label.settings import SegmentSettings
from zerops_label.shapes.sampling import sample_shape
from zerops_label.shapes.shape import PointCloud
from zerops_label.shapes.surface import fit_surface
from zerops_label.timing import StageTimer
from zerops_label.views.cube import cube_cameras, extension_sequence
from zerops_label.views.flat import render_flat

SIZE = 512


@pytest.fixture(scope="module")
def lamp():
    """Its views, and the points of each part."""
    cloud = next(cloud for cloud in example_clouds() if cloud.category == "Lamp")
    sample = sample_shape(PointCloud(cloud.points, cloud.colours), 100_000, None)
    surface = fit_surface(sample.points, sample.colours, 1)
    sam = load_sam(SegmentSettings.sam, SIZE, choose_hardware("cpu"), StageTimer(), exact=True)
    drawn = render_flat(surface, cube_cameras(), SIZE, 1)
    with torch.inference_mode():
        views = [PointView(sam, SIZE, drawn[index : index + 1], surface) for index in range(len(drawn))]
    name = cloud.semantic_seg[sample.source_index]
    return views, {each: name == index for index, each in enumerate(cloud.part_names)}


def seen_in(views, part):
    seen = np.zeros_like(part)
    seen[np.concatenate([view.shown for view in views])] = True
    return seen & part


def test_a_group_seen_from_one_side_comes_to_cover_its_part(lamp):
    views, parts = lamp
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
    views, parts = lamp
    shown = seen_in(views[:1], parts["body"])
    hidden = np.flatnonzero(parts["body"] & ~shown)[:1900]
    groups = np.zeros((2, len(shown)), bool)
    groups[:, hidden] = True
    groups[0, np.flatnonzero(shown)[:99]] = groups[1, np.flatnonzero(shown)[:100]] = True
    extend_in(views[0], groups)
    assert len(hidden) == 1900
    assert groups[0].sum() == 1999
    assert groups[1].sum() > 2200
