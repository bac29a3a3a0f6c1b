"""What a segmenting method decides."""

from dataclasses import dataclass, field

import numpy as np

from zerops_label.labels import no_levels


@dataclass(frozen=True)
class Parts:
    """These fields of a Segmentation."""

    seen: np.ndarray
    groups: np.ndarray
    group_score: np.ndarray
    superpoint_part: np.ndarray
    part_group: np.ndarray
    levels: np.ndarray = field(default_factory=no_levels)

    @property
    def cuts(self) -> np.ndarray:
        """[L, S]: the parts, and the finer ones within them."""
        return self.levels[1:] if len(self.levels) else self.superpoint_part[None]

    @classmethod
    def whole(cls, seen: np.ndarray) -> "Parts":
        """One part with no confidence, for a shape in which nothing was found."""
        everything = np.ones((1, len(seen)), bool)
        return cls(
            seen, everything, np.zeros(1, np.float32), np.zeros(len(seen), np.int16), np.zeros(1, np.int16)
        )
