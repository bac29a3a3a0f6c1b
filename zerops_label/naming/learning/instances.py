"""Cuts named regions into parts, as coarsely or finely as the examples are cut."""

from dataclasses import dataclass

import numpy as np

from zerops_label.shapes.graph import SuperpointGraph

_SAME_PART = 0.9  # the cosine between two pieces' votes, above which they are one part
_SCRAP, _SPECK = 0.25, 0.05  # of the size of the parts that a piece matches


@dataclass(frozen=True)
class PartVotes:
    """How each superpoint matches the I parts of the examples that have its name."""

    share: np.ndarray  # [S, I]
    example: np.ndarray  # [I] int, the example that each is of
    size: np.ndarray  # [I], as a share of its shape
    in_pieces: np.ndarray  # [I] bool


def cut(name: np.ndarray, cell: np.ndarray, votes: PartVotes, graph: SuperpointGraph) -> np.ndarray:
    """[S]: the part of each superpoint, or -1 for a speck.

    `cell` [S] is the finest cut on offer. Its pieces join if they match the same parts of the examples.
    """
    kinds = np.unique(np.column_stack([name, cell]), axis=0, return_inverse=True)[1]
    _, first, piece = np.unique(graph.pieces(kinds[None] + 1)[0], return_index=True, return_inverse=True)
    share = graph.area / graph.area.sum()
    area, vote = np.bincount(piece, share), np.zeros((len(first), len(votes.size)))
    np.add.at(vote, piece, votes.share * share[:, None])
    touching = np.zeros((len(first),) * 2, bool)
    touching[piece[graph.edges[0]], piece[graph.edges[1]]] = True
    touching |= touching.T
    same_name = name[first, None] == name[first]
    by_example = votes.example[:, None] == np.unique(votes.example)

    owner = np.arange(len(first))
    # Smallest first, so that a scrap goes to its best neighbour and cannot bridge two parts.
    waiting = np.ones(len(first), bool)
    while waiting.any():
        waiting[small := int(np.where(waiting, area, np.inf).argmin())] = False
        if not (total := vote[small].sum()):
            continue
        mix = vote[small] / total
        size = area[small] / np.exp(mix @ np.log(votes.size))
        others = same_name[small] & (owner == np.arange(len(owner)))
        others[small] = False
        # Example by example, since the two ends of one part may each be most like another example.
        lengths = np.sqrt(vote**2 @ by_example) @ np.sqrt(mix**2 @ by_example)
        likeness = vote @ mix / lengths.clip(min=1e-30)
        near = touching[small] | (mix @ votes.in_pieces > 0.5)
        fits = others & ((near & (likeness > _SAME_PART)) | (touching[small] & (size < _SCRAP)))
        if fits.any():
            large = int(np.where(fits, likeness, -1).argmax())
            owner[owner == small], waiting[large] = large, True
            area[large] += area[small]
            vote[large] += vote[small]
            touching[large] = touching[:, large] = touching[large] | touching[small]
        elif size < _SPECK and (area[others] > area[small]).any():
            owner[owner == small] = -1
    return owner[piece]
