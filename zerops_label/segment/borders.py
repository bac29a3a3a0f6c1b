"""The signs that a part may end between two touching superpoints."""

from dataclasses import dataclass

import numpy as np
import torch

from zerops_label.segment.proposals import Proposals
from zerops_label.shapes.graph import SuperpointGraph

_FULL_CONTRAST = 0.25  # distance in RGB


@dataclass(frozen=True)
class Borders:
    """Each sign is [E] in 0..1, for the edges of the graph."""

    ridge: np.ndarray  # as between two faces of a box
    hollow: np.ndarray  # as where a handle meets a door
    step: np.ndarray  # one lies above the other's plane
    crease: np.ndarray
    colour: np.ndarray
    masked: np.ndarray  # the share of the views in which a mask holds one and not the other
    outwards: np.ndarray  # [S, 3], the normals, facing the cameras that see them

    @property
    def parting(self) -> np.ndarray:
        """The plainest of the signs that parts leave, and the faces of one part do not."""
        return (2 * np.maximum.reduce([self.hollow, self.colour, self.step])).clip(max=1)


def find_borders(graph: SuperpointGraph, proposals: Proposals, directions: torch.Tensor) -> Borders:
    """directions [V, 3] are the unit vectors towards the cameras."""
    first, second = graph.edges
    towards_cameras = (proposals.pixels.T @ directions).cpu().numpy()
    normals = graph.normals * np.sign((towards_cameras * graph.normals).sum(axis=1, keepdims=True))
    across = graph.centres[first] - graph.centres[second]
    across /= np.linalg.norm(across, axis=1, keepdims=True) + 1e-9
    bend = ((normals[first] - normals[second]) * across).sum(axis=1)
    return Borders(
        ridge=bend.clip(0, 1),
        hollow=(-bend).clip(0, 1),
        step=np.abs((graph.normals[graph.edges] * across).sum(axis=2)).min(axis=0),
        crease=np.sqrt(graph.crease.clip(0, 1)),
        colour=(graph.contrast / _FULL_CONTRAST).clip(max=1),
        masked=_masked(proposals, graph.edges),
        outwards=normals,
    )


def _masked(proposals: Proposals, edges: np.ndarray) -> np.ndarray:
    first, second = edges
    masks, view = proposals.masks.bool().cpu().numpy(), proposals.view.cpu().numpy()
    shown = (proposals.pixels > 0).cpu().numpy()
    shown = shown[:, first] & shown[:, second]
    # Superpoints that lie in the same masks of a view have the same sum of these.
    codes = np.random.default_rng(0).integers(2**24, size=len(masks), dtype=np.int32)
    kinds = np.stack([codes[view == each] @ masks[view == each] for each in range(len(shown))])
    parted = shown & (kinds[:, first] != kinds[:, second])
    return (parted.sum(axis=0) / (shown.sum(axis=0) + 0.5)).astype(np.float32)
