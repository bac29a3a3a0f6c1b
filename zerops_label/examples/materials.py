"""Plain materials with a little grain, the same on a mesh and on a cloud."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter

TEXTURE_SIZE = 128
# A slanted projection, so that no axis-aligned face is seen edge-on.
TEXTURE_AXES = np.array([[0.8, 0.0], [0.1, 1.1], [0.5, 0.9]])


@dataclass(frozen=True)
class Material:
    colour: tuple[int, int, int]
    grain: float = 0.01  # the spread of the brightness
    grain_size: tuple[float, float] = (8, 8)  # across and along, in texels

    def texture(self) -> np.ndarray:
        """[S, S, 3] uint8, seamless when tiled."""
        noise = np.random.default_rng(0).standard_normal((TEXTURE_SIZE, TEXTURE_SIZE))
        noise = gaussian_filter(noise, self.grain_size, mode="wrap")
        brightness = 1 + self.grain * noise / noise.std()
        return np.clip(brightness[..., None] * self.colour, 0, 255).astype(np.uint8)

    def colour_at(self, points: np.ndarray) -> np.ndarray:
        u, v = np.floor(texture_coordinates(points) * TEXTURE_SIZE).astype(int).T
        return self.texture()[~v % TEXTURE_SIZE, u % TEXTURE_SIZE]


def texture_coordinates(points: np.ndarray) -> np.ndarray:
    return points @ TEXTURE_AXES


OAK = Material((188, 146, 98), 0.045, (0.7, 14))
WALNUT = Material((122, 82, 54), 0.06, (0.7, 14))
WOOL = Material((92, 118, 128), 0.025, (0.5, 0.5))
LINEN = Material((228, 216, 190), 0.015, (0.5, 0.5))
BRASS = Material((178, 146, 76))
DARK_IRON = Material((58, 56, 56))
BLUE_GLAZE = Material((72, 108, 152), 0.02)
GREEN_GLAZE = Material((96, 138, 120), 0.02)
FROSTED_GLASS = Material((244, 240, 226))
