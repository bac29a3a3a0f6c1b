"""The few views that together show every part."""

from collections.abc import Iterable

import numpy as np

_ENOUGH = 0.9  # of what all the views show
_SIZE_POWER = 0.5  # a part counts for the root of its area, so that a knob can win a view


def count_pixels(maps: Iterable[np.ndarray], ids: int) -> np.ndarray:
    """[V, ids]: the pixels that each id has in each map, where -1 is the background."""
    return np.stack([np.bincount(each[each >= 0], minlength=ids) for each in maps])


def covering_views(
    pixels: np.ndarray, part: np.ndarray, area: np.ndarray, counts: tuple[int, ...]
) -> list[int]:
    """The least of these counts of views that shows every part and nearly all of the surface.

    pixels [V, S]: how much of each superpoint each view shows. part [S] and area [S] are the superpoints'.
    """
    clarity = np.sqrt(pixels / pixels.max(axis=0).clip(min=1))
    worth = area * np.bincount(part, area)[part] ** (_SIZE_POWER - 1)
    shows = np.stack([np.bincount(part, row) for row in pixels]) > 0
    shown, missing, chosen = np.zeros(len(part)), shows.any(axis=0), list[int]()
    while len(chosen) < min(len(pixels), counts[-1]):
        gain = np.maximum(clarity, shown) @ worth / worth.sum()
        if len(chosen) >= counts[0] - 1:
            gain += (shows & missing).sum(axis=1)
        gain[chosen] = -1
        chosen.append(view := int(gain.argmax()))
        shown, missing = np.maximum(shown, clarity[view]), missing & ~shows[view]
        covered = shown @ worth >= _ENOUGH * (clarity.max(axis=0) @ worth) or len(chosen) > counts[0]
        if len(chosen) in counts and covered and not missing.any():
            break
    return chosen
