"""A task's picture: a few views side by side, and an outline of each part in one of them."""

import base64
import io
from dataclasses import dataclass

import numpy as np
import torch
from PIL import Image

from zerops_label.editing.scene import VIEW_SIZE, Scene
from zerops_label.labels import LabelledShape
from zerops_label.report.palette import part_colours
from zerops_label.review.layout import Layout
from zerops_label.views.cameras import by_familiarity
from zerops_label.views.coverage import count_pixels, covering_views
from zerops_label.views.polygons import trace

_VIEW_COUNTS = (4, 6, 9)  # full grids
# Every corner is a handle that the page draws, and thousands of them slow it down.
_CORNERS_A_PART, _CORNERS_A_TASK = range(6, 25), 800
_WELL_SHOWN = 0.6  # of a part's best view. The first such has its outline, so that most are found together
_TINT, _BORDER_SHADE = 0.3, 0.3


@dataclass(frozen=True)
class Sheet:
    layout: Layout
    outlines: list[list[list[float]]]  # for each part, in percent; empty if no view shows it
    picture: str  # a data: URL, which loads wherever the task does
    size: tuple[int, int]


def draw_sheet(shape: LabelledShape, scene: Scene, views: list[int] | None) -> Sheet:
    segmentation = shape.segmentation
    if not views:
        area = np.bincount(segmentation.superpoint, minlength=scene.superpoints)
        views = covering_views(scene.glimpse(), segmentation.superpoint_part, area, _VIEW_COUNTS)
        views.sort(key=by_familiarity(torch.as_tensor(segmentation.cameras)).tolist().index)
    images, superpoint_map = (each.cpu().numpy() for each in scene.draw(views))
    part_map = np.append(segmentation.superpoint_part, -1)[superpoint_map]
    layout = Layout(tuple(views))

    columns, rows = layout.grid
    sheet = Image.new("RGB", (columns * VIEW_SIZE, rows * VIEW_SIZE), "white")
    for view, image, parts in zip(views, images, part_map, strict=True):
        tile = Image.fromarray(_marked(image, parts, shape.naming.part_name))
        column, row = layout.cell(view)
        sheet.paste(tile, (column * VIEW_SIZE, row * VIEW_SIZE))
    sheet.save(file := io.BytesIO(), "webp", quality=80, method=0)
    picture = "data:image/webp;base64," + base64.b64encode(file.getvalue()).decode()
    return Sheet(layout, _outlines(part_map, len(shape.instance_score), layout), picture, sheet.size)


def _marked(image: np.ndarray, part_map: np.ndarray, part_name: np.ndarray) -> np.ndarray:
    """[size, size, 3] uint8: named parts tinted in their name's colour, with a line between any two parts."""
    name = np.append(part_name, -1)
    tint = np.where(name >= 0, np.float32(_TINT), 0)[:, None]
    kept, added = (
        (255 * (1 - tint)).take(part_map, axis=0),
        (tint * part_colours(name)).take(part_map, axis=0),
    )
    pixels = image.transpose(1, 2, 0) * kept + added
    border = np.zeros(part_map.shape, bool)
    for here, beside, line in (
        (part_map[1:], part_map[:-1], border[1:]),
        (part_map[:, 1:], part_map[:, :-1], border[:, 1:]),
    ):
        line |= (here != beside) & (here >= 0) & (beside >= 0)
    pixels[border] *= _BORDER_SHADE
    return pixels.astype(np.uint8)


def _outlines(part_map: np.ndarray, parts: int, layout: Layout) -> list[list[list[float]]]:
    shown = count_pixels(part_map, parts)
    corners = min(max(_CORNERS_A_TASK // parts, _CORNERS_A_PART[0]), _CORNERS_A_PART[-1])
    outlines = []
    for part, pixels in enumerate(shown.T):
        cell = int((pixels >= _WELL_SHOWN * pixels.max()).argmax())
        border = trace(part_map[cell] == part, corners) if pixels[cell] else None
        outlines.append([] if border is None else layout.to_sheet(layout.views[cell], border))
    return outlines
