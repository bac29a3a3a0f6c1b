"""The size, place, form and colour of sets of points."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

_THINNEST = 1e-3  # radii
# So much difference in the log of the area, the log of an extent, or a colour makes two sets unlike.
_OTHER_AREA, _OTHER_EXTENT, _OTHER_COLOUR = 0.3, 0.2, 0.1


@dataclass(frozen=True)
class Moments:
    area: np.ndarray  # [S] float32, in working points
    centres: np.ndarray  # [S, 3] float32
    scatter: np.ndarray  # [S, 3, 3] float32, the covariance of the points
    colours: np.ndarray  # [S, 3] float32 in 0..1
    grain: np.ndarray  # [S] float32, the variance of the colours

    @cached_property
    def extents(self) -> np.ndarray:
        """[S, 3], rising: the standard deviations along the principal axes."""
        return np.sqrt(np.linalg.eigvalsh(self.scatter).clip(min=0) + _THINNEST**2)

    @property
    def looks(self) -> np.ndarray:
        """[S, 6]: the rows of two copies of one part lie within about 1, however each is turned."""
        form = np.log(self.extents[:, 1:]) / _OTHER_EXTENT
        return np.column_stack([np.log(self.area) / _OTHER_AREA, form, self.colours / _OTHER_COLOUR])

    def pooled(self, weights: csr_array) -> "Moments":
        """Of the unions that take so many points [G, S] from each set."""
        centres, colours, area = self.centres.astype(float), self.colours.astype(float), weights.sum(axis=1)
        squares = (self.scatter + _outer(centres)).reshape(-1, 9), self.grain + (colours**2).sum(axis=1)
        means = weights @ np.column_stack([centres, colours, *squares]) / area.clip(min=1e-9)[:, None]
        centres, colours = means[:, :3], means[:, 3:6]
        scatter = means[:, 6:15].reshape(-1, 3, 3) - _outer(centres)
        grain = (means[:, 15] - (colours**2).sum(axis=1)).clip(min=0)
        return Moments(*(each.astype(np.float32) for each in (area, centres, scatter, colours, grain)))


def measure_moments(points: np.ndarray, colours: np.ndarray, label: np.ndarray) -> Moments:
    """Of the points [W, 3] with colours [W, 3] uint8 that have each label [W]."""
    points, colours = points.astype(np.float32, copy=False), colours / np.float32(255)
    centres, mean_colours = _mean(points.T, label), _mean(colours.T, label)
    return Moments(
        area=np.bincount(label).astype(np.float32),
        centres=centres,
        scatter=mean_outer(points - centres[label], label),
        colours=mean_colours,
        grain=_mean(np.square(colours - mean_colours[label]).T, label).sum(axis=1),
    )


def mean_outer(vectors: np.ndarray, label: np.ndarray) -> np.ndarray:
    """[W, 3] -> [S, 3, 3]: the mean product of a vector with itself, for each label [W]."""
    x, y, z = np.ascontiguousarray(vectors.T)
    return _mean([x * x, x * y, x * z, y * y, y * z, z * z], label)[:, [[0, 1, 2], [1, 3, 4], [2, 4, 5]]]


def _mean(columns: Iterable[np.ndarray], label: np.ndarray) -> np.ndarray:
    sums = np.column_stack([np.bincount(label, column) for column in columns])
    return (sums / np.bincount(label)[:, None]).astype(np.float32)


def _outer(vectors: np.ndarray) -> np.ndarray:
    return vectors[:, :, None] * vectors[:, None]
