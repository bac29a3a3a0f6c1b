"""The views that parts are named in, drawn only when a route asks for them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import torch

from zerops_label.labels import Segmentation
from zerops_label.models.batches import pace
from zerops_label.shapes.surface import Surface, fit_surface
from zerops_label.views.cameras import most_familiar, with_z_up
from zerops_label.views.render import Views


@dataclass
class Pictures:
    segmentation: Segmentation
    count: int
    device: torch.device
    render: Callable[[Surface, torch.Tensor], Views]
    drawn: tuple[Surface, Views] | None = None  # still at hand, if the shape was just segmented

    def usual(self) -> Views:
        if self.drawn:
            return self.drawn[1][self._chosen]
        return self.render(self._surface, self._cameras[self._chosen])

    def every(self) -> tuple[Surface, Views]:
        """All the views that the shape was segmented in."""
        self.drawn = self.drawn or (self._surface, self.render(self._surface, self._cameras))
        return self.drawn

    def z_up(self, which: slice = slice(None)) -> Views:
        points = torch.as_tensor(self._surface.points, device=self.device)
        return self.render(self._surface, with_z_up(self._cameras[self._chosen[which]], points))

    @cached_property
    def _cameras(self) -> torch.Tensor:
        return torch.tensor(self.segmentation.cameras, device=self.device)

    @cached_property
    def _chosen(self) -> torch.Tensor:
        return most_familiar(self._cameras, self.count)

    @cached_property
    def _surface(self) -> Surface:
        if self.drawn:
            return self.drawn[0]
        return fit_surface(self.segmentation.points, self.segmentation.colours, pace().search_threads)


def patch_cover(label_map: torch.Tensor, labels: int, side: int) -> torch.Tensor:
    """[labels, V * side * side]: the pixels that each label has in each patch of the map [V, size, size]."""
    views, size, _ = label_map.shape
    view, row, column = (label_map >= 0).nonzero(as_tuple=True)
    patch = (view * side + row * side // size) * side + column * side // size
    cover = torch.zeros(labels, views * side * side, device=patch.device)
    return cover.index_put_((label_map[view, row, column], patch), cover.new_ones(1), accumulate=True)
