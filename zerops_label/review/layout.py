"""Where each view lies on a task's one picture. Label Studio gives places in percent of that picture."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Layout:
    views: tuple[int, ...]  # among the shape's cameras, in reading order

    @property
    def grid(self) -> tuple[int, int]:
        """Columns and rows."""
        columns = math.ceil(math.sqrt(len(self.views)))
        return columns, math.ceil(len(self.views) / columns)

    def to_sheet(self, view: int, places: ArrayLike) -> list[list[float]]:
        """[K, 2] in 0..1 of a view -> in percent of the sheet."""
        return ((np.asarray(places, float) + self.cell(view)) / self.grid * 100).round(3).tolist()

    def to_view(self, view: int, places: ArrayLike) -> tuple[tuple[float, float], ...]:
        return tuple((x, y) for x, y in (np.asarray(places) / 100 * self.grid - self.cell(view)).tolist())

    def view_at(self, places: ArrayLike) -> int:
        """The view under the middle of [K, 2] places."""
        middle = (np.min(places, axis=0) + np.max(places, axis=0)) / 200 * self.grid
        return min(self.views, key=lambda view: np.abs(middle - 0.5 - self.cell(view)).max())

    def cell(self, view: int) -> tuple[int, int]:
        """Column and row."""
        row, column = divmod(self.views.index(view), self.grid[0])
        return column, row
