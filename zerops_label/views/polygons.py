"""Between a mask and a polygon, whose corners are (x, y) from 0 to 1."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

_FRACTION_BITS = 4


def trace(mask: np.ndarray, most_corners: int) -> np.ndarray:
    """[K, 2]: the outer border of the largest piece of a [size, size] mask that is not empty."""
    borders, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    border, tolerance = max(borders, key=cv2.contourArea), 0.7
    while len(corners := cv2.approxPolyDP(border, tolerance, closed=True)[:, 0]) > most_corners:
        tolerance *= 1.25
    if len(corners) < 3:  # a speck or a hair still needs a shape to click on
        centre, sides, angle = cv2.minAreaRect(border)
        corners = cv2.boxPoints((centre, (sides[0] + 3, sides[1] + 3), angle))
    return ((corners + 0.5) / len(mask)).clip(0, 1)


def fill(corners: ArrayLike, size: int) -> np.ndarray:
    """[size, size] bool."""
    pixels = np.rint((np.asarray(corners) * size - 0.5) * 2**_FRACTION_BITS).astype(np.int32)
    return cv2.fillPoly(np.zeros((size, size), np.uint8), [pixels], (1,), shift=_FRACTION_BITS) > 0


def innermost(mask: np.ndarray) -> tuple[float, float]:
    """The place in a mask that is farthest from its border."""
    depth = cv2.distanceTransform(np.pad(mask, 1).astype(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    row, column = divmod(int(depth.argmax()), len(mask))
    return (column + 0.5) / len(mask), (row + 0.5) / len(mask)
