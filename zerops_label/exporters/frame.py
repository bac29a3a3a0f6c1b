"""How an input's coordinates become an export's."""

from dataclasses import dataclass

import numpy as np

from zerops_label.labels import Segmentation

_FAR = 100  # radii from the origin; float32 is still good to a hundred-thousandth of one there


@dataclass(frozen=True)
class Frame:
    """exported = (input - origin) @ turn / scale, with y up."""

    turn: np.ndarray  # [3, 3]
    origin: np.ndarray  # [3]
    scale: float = 1

    @classmethod
    def near_input(cls, segmentation: Segmentation) -> "Frame":
        """The input's own frame, unless another axis is up, or it lies too far out for float32."""
        axes, centre = segmentation.to_input[:3, :3], segmentation.to_input[:3, 3]
        is_far = np.abs(centre).max() > _FAR * np.abs(axes).max()
        return cls(np.sign(axes), centre if is_far else np.zeros(3))

    def apply(self, points: np.ndarray) -> np.ndarray:
        """[N, 3] float32."""
        return ((points - self.origin) @ (self.turn / self.scale)).astype(np.float32)

    @property
    def to_source(self) -> np.ndarray:
        """[4, 4] float64: the way back."""
        matrix = np.eye(4)
        matrix[:3, :3], matrix[:3, 3] = self.turn * self.scale, self.origin
        return matrix
