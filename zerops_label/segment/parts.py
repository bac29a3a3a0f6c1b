"""What a segmenting method decides."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Parts:
    """These fields of a Segmentation."""

    seen: np.ndarray
    groups: np.ndarray
    group_score: np.ndarray
    superpoint_part: np.ndarray
    part_group: np.ndarray

    @classmethod
    def whole(cls, seen: np.ndarray) -> "Parts":
        """One part with no confidence, for a shape in which nothing was found."""
        everything = np.ones((1, len(seen)), bool)
        return cls(
            seen, everything, np.zeros(1, np.float32), np.zeros(len(seen), np.int16), np.zeros(1, np.int16)
        )
