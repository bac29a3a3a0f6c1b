"""Colours in any usual range, and which unnamed columns hold them."""

import numpy as np

from zerops_label.errors import ShapeError
from zerops_label.shapes.readers.paint import GREY

_BLOCK = 1 << 18
_SAMPLE = 20_000
_LARGEST_CODE = 31  # class ids and return numbers stay this small


def as_bytes(colours: np.ndarray) -> np.ndarray:
    """[N, 3 or 4] as 0-1, 0-255 or 16 bits -> [N, 3] uint8. NaN becomes 0."""
    colours = colours[:, :3]
    if colours.dtype == np.uint8:
        return np.ascontiguousarray(colours)
    low = float(np.fmin.reduce(colours, axis=None, initial=0))
    high = float(np.fmax.reduce(colours, axis=None, initial=0))
    full = _full_scale(high)
    if low < -0.05 * high or high > 65535:
        raise ShapeError(f"colours run from {low:g} to {high:g}, which is not 0-1, 0-255 or 16 bits")
    result = np.empty(colours.shape, np.uint8)
    for start in range(0, len(colours), _BLOCK):
        scaled = colours[start : start + _BLOCK].astype(np.float32) * (255 / full) + 0.5
        result[start : start + _BLOCK] = np.fmin(np.fmax(scaled, 0), 255)
    return result


def join_optional(blocks: list[np.ndarray]) -> np.ndarray | None:
    """[N, 3] from blocks with NaN for no colour, which becomes grey. None if there is no colour at all."""
    if all(np.isnan(block).all() for block in blocks):
        return None
    colours = np.concatenate(blocks)
    colours[np.isnan(colours)] = GREY[0] * _full_scale(float(np.nanmax(colours)))
    return colours


def _full_scale(highest: float) -> int:
    # Filtering overshoots a range a little.
    return 1 if highest < 1.5 else 255 if highest < 260 else 65535


def unpack_rgb(packed: np.ndarray) -> np.ndarray:
    """[N] four-byte values whose bits are 0xAARRGGBB -> [N, 3] uint8."""
    return np.ascontiguousarray(packed).view(np.uint8).reshape(-1, 4)[:, 2::-1]


def guess_colours(extra: np.ndarray, *, intensity_first: bool = False) -> np.ndarray | None:
    """The three neighbours among [N, K] unnamed columns that hold a colour, if any do."""
    sample = extra[:: max(1, len(extra) // _SAMPLE)].astype(np.float64)
    sample = sample[np.isfinite(sample).all(axis=1)]
    if len(sample) == 0:
        return None
    starts = range(extra.shape[1] - 2)
    normal = next((start for start in starts if _are_normals(sample[:, start : start + 3])), None)
    usual = 1 if intensity_first else 0
    scores = {
        start: _colour_score(sample[:, start : start + 3]) + 0.25 * (start == usual)
        for start in starts
        if (normal is None or abs(start - normal) > 2) and _may_be_colours(sample[:, start : start + 3])
    }
    if not scores:
        return None
    best = max(scores, key=lambda start: scores[start])
    return extra[:, best : best + 3]


def _are_normals(triple: np.ndarray) -> bool:
    lengths = np.linalg.norm(triple, axis=1)
    lengths = lengths[lengths > 0]
    return len(lengths) > 0 and np.mean(np.abs(lengths - 1) < 0.02) > 0.95


def _codes(triple: np.ndarray) -> np.ndarray:
    """[3] bool: the columns of small whole numbers beside a column of another kind."""
    small = (triple == np.round(triple)).all(axis=0) & (triple.max(axis=0) <= _LARGEST_CODE)
    small &= triple.max(axis=0) > (1 if triple.max() <= 1 else 0)
    return small & ~small.all()


def _may_be_colours(triple: np.ndarray) -> bool:
    if triple.min() < 0 or triple.max() > 65535:
        return False
    highest = triple.max(axis=0)
    whole = (triple == np.round(triple)).all(axis=0)
    if highest.max() > 255 and (not whole.all() or ((highest > 0) & (highest <= 255)).any()):
        return False
    if highest.max() > 1 and (~whole & (highest <= 1)).any():
        return False
    # Intensity, return number and number of returns; or labels alone.
    labels = whole & (highest <= _LARGEST_CODE) & (triple.min(axis=0) < highest)
    return not (highest.max() > 1 and (labels.sum() >= 2 or highest.max() <= _LARGEST_CODE))


def _colour_score(triple: np.ndarray) -> float:
    """Channels of a colour rise and fall together; an alpha or a label beside them does not."""
    varies = triple.min(axis=0) < triple.max(axis=0)
    odd_ones = _codes(triple).sum() + (varies.any() and not varies.all())
    together = np.corrcoef(triple.T)[np.triu_indices(3, 1)].mean() if varies.all() else 0
    return float(max(together, 0) - odd_ones)
