"""A stored shape, drawn again as a reviewer sees it."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import torch

from zerops_label.labels import Segmentation
from zerops_label.models.hardware import Hardware
from zerops_label.shapes.graph import SuperpointGraph, build_graph
from zerops_label.shapes.surface import fit_surface
from zerops_label.views.coverage import count_pixels
from zerops_label.views.render import Views, render

VIEW_SIZE = 448
_GLIMPSE_SIZE, _GLIMPSE_POINTS = 160, 16_000


class Scene:
    def __init__(self, segmentation: Segmentation, hardware: Hardware) -> None:
        self._hardware, self._superpoint = hardware, segmentation.superpoint.astype(np.int64)
        self._surface = fit_surface(segmentation.points, segmentation.colours, torch.get_num_threads())
        self._cameras = torch.as_tensor(segmentation.cameras, device=hardware.device)
        self.superpoints = len(segmentation.superpoint_part)

    @cached_property
    def graph(self) -> SuperpointGraph:
        return build_graph(self._surface, self._superpoint)

    def draw(self, views: list[int]) -> tuple[torch.Tensor, torch.Tensor]:
        """Pictures [V, 3, size, size], and the superpoint at each pixel [V, size, size] or -1."""
        drawn = render(self._surface, self._cameras[views], VIEW_SIZE, self._hardware.views_at_once)
        return drawn.images, self._paint(drawn, self._superpoint)

    def glimpse(self) -> np.ndarray:
        """[V, S]: roughly how much of each superpoint each camera shows, from small pictures."""
        whole = self._surface
        step = len(whole.points) // _GLIMPSE_POINTS + 1
        some = {name: getattr(whole, name)[::step] for name in ("points", "colours", "normals")}
        thinned = replace(whole, **some, spacing=whole.spacing * step**0.5)
        drawn = render(thinned, self._cameras, _GLIMPSE_SIZE, len(self._cameras))
        maps = self._paint(drawn, self._superpoint[::step]).cpu().numpy()
        return count_pixels(maps, self.superpoints)

    def _paint(self, views: Views, superpoint: np.ndarray) -> torch.Tensor:
        return views.paint(torch.as_tensor(superpoint, device=self._hardware.device))
