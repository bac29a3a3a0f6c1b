"""Arithmetic on cuts, which give each superpoint [S] a part. NumPy only."""

import numpy as np


def members_of(part: np.ndarray) -> np.ndarray:
    """[P, S] bool."""
    return part == np.arange(part.max() + 1)[:, None]


def by_size(part: np.ndarray, area: np.ndarray) -> np.ndarray:
    """The same parts, numbered from 0 for the largest."""
    part = np.unique(part, return_inverse=True)[1]
    return np.argsort(-np.bincount(part, area), kind="stable").argsort()[part]


def commonest(part: np.ndarray, other: np.ndarray, area: np.ndarray) -> np.ndarray:
    """[P]: the part of the other cut that covers most of each."""
    width = int(other.max()) + 1
    pairs, pair = np.unique(part.astype(np.int64) * width + other, return_inverse=True)
    pairs = pairs[np.bincount(pair, area).argsort(kind="stable")]
    result = np.zeros(part.max() + 1, np.int64)
    result[pairs // width] = pairs % width  # the commonest are written last
    return result


def best_scores(part: np.ndarray, groups: np.ndarray, score: np.ndarray, area: np.ndarray) -> np.ndarray:
    """[P] float32: for each part, the highest product of a group's score [G] and its IoU with the part."""
    return (overlaps(members_of(part), groups, area) * score).max(axis=1).astype(np.float32)


def overlaps(these: np.ndarray, those: np.ndarray, area: np.ndarray) -> np.ndarray:
    """Sets [A, S] and [B, S] -> [A, B] IoU."""
    common = (these * area) @ those.T
    return common / ((these @ area)[:, None] + those @ area - common)


def weighted_iou(masks: np.ndarray, members: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Sets of superpoints [..., S] bool, each against `members` [S]."""
    return (masks & members) @ weight / ((masks | members) @ weight + 1e-9)
