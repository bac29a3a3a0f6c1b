"""What the page knows of one shape: its parts, and a packed sample of its working points."""

import base64
from typing import Any

import numpy as np

from zerops_label.labels import LabelledShape, Segmentation

SHOWN_POINTS = 24_000
FEWEST_POINTS_OF_A_PART = 300

# place: x, y and z in 10 bits each, then one bit for filled in. colour: r, g and b in 5 bits each.
_PACKED_POINT = np.dtype([("place", "<u4"), ("colour", "<u2"), ("part", "<u2")])


def shape_data(shape: LabelledShape, points: int = SHOWN_POINTS) -> dict[str, Any]:
    segmentation = shape.segmentation
    point_part = segmentation.point_part
    part_size = np.bincount(point_part, minlength=len(shape.instance_score))
    parts = zip(
        shape.naming.part_name.tolist(), shape.instance_score.tolist(), part_size.tolist(), strict=True
    )
    chance = np.maximum(
        1 / len(point_part), FEWEST_POINTS_OF_A_PART / SHOWN_POINTS / np.maximum(part_size, 1)
    )
    shown = np.flatnonzero(np.random.default_rng(0).random(len(point_part)) < points * chance[point_part])
    return {
        "names": shape.part_names,
        "parts": [
            {"name": name, "confidence": round(confidence, 4), "share": size / len(point_part)}
            for name, confidence, size in parts
        ],
        "size": len(segmentation.input_superpoint),
        "unit": "triangles" if segmentation.is_mesh else "points",
        "filledShare": float(1 - segmentation.seen[segmentation.superpoint].mean()),
        "points": base64.b64encode(pack_points(segmentation, shown)).decode(),
    }


def pack_points(segmentation: Segmentation, chosen: np.ndarray) -> bytes:
    """Eight bytes for each chosen working point. `unpackShape` in page/shapes.js reverses it."""
    superpoint = segmentation.superpoint[chosen]
    points = segmentation.points.take(chosen, axis=0).astype(np.float32)
    x, y, z = np.rint((points.clip(-1, 1) + 1) * 511.5).astype(np.uint32).T
    red, green, blue = (segmentation.colours.take(chosen, axis=0) >> 3).astype(np.uint16).T
    packed = np.empty(len(chosen), _PACKED_POINT)
    packed["place"] = x | y << 10 | z << 20 | (~segmentation.seen[superpoint]).astype(np.uint32) << 30
    packed["colour"] = red | green << 5 | blue << 10
    packed["part"] = segmentation.superpoint_part[superpoint]
    return packed.tobytes()
