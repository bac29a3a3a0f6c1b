"""Names and re-cuts one shape after its examples."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from zerops_label.cuts import by_size, members_of
from zerops_label.labels import Naming, Recut, Segmentation
from zerops_label.naming.learning.example import Example
from zerops_label.naming.learning.instances import PartVotes, cut
from zerops_label.naming.learning.matching import Matches
from zerops_label.naming.learning.regions import belief_in, choose
from zerops_label.shapes.graph import SuperpointGraph
from zerops_label.shapes.transfer import with_cut, without_empty_parts

_ENOUGH_EXAMPLES = 4  # with fewer, the words of the names have a say too
_WORDS_SAY = 0.4  # against one example's 1
_LEAST_UNNAMED = 0.005  # of the shape, for what is left of an unnamed part to stay one


class Guess(NamedTuple):
    """What the words alone make of a shape. They may name no part."""

    naming: Naming
    part: np.ndarray  # [S]


def needs_zero_shot(examples: Sequence[Example], names: Sequence[str]) -> bool:
    shown = set[str]().union(*(example.shown for example in examples))
    return bool(names) and (len(examples) < _ENOUGH_EXAMPLES or not shown >= set(names))


def transfer(
    segmentation: Segmentation,
    graph: SuperpointGraph,
    examples: Sequence[Example],
    matches: Matches,
    words: Guess,
) -> tuple[Naming, Recut]:
    """`words` gives the part names, among which the examples' must be."""
    zero_shot, names = words.naming, words.naming.names
    place_name = np.concatenate(
        [np.array([*map(names.index, each.names), -1])[each.name] for each in examples]
    )
    one_hot = np.eye(len(names) + 1, dtype=np.float32)
    votes = matches.share @ one_hot[place_name + 1]
    guess = zero_shot.part_name[words.part]
    unshown = np.setdiff1d(np.arange(len(names)), place_name)
    say = _WORDS_SAY * max(0, _ENOUGH_EXAMPLES - len(examples)) / (_ENOUGH_EXAMPLES - 1)
    votes += say * one_hot[guess + 1] * ~np.isin(guess, unshown)[:, None]
    belief = belief_in(votes / votes.sum(axis=1, keepdims=True), segmentation, graph)
    name = choose(belief)
    sureness = belief[np.arange(len(name)), name + 1]

    for guessed in np.flatnonzero(np.isin(zero_shot.part_name, unshown)):
        inside, index = words.part == guessed, zero_shot.part_name[guessed]
        # Examples that were checked for this name, and lack it, rule out whatever they account for.
        is_new = _mean(matches.cost, graph.area * inside) > _mean(matches.cost, graph.area)
        is_free = is_new and _mean(name < 0, graph.area * inside) > 0.5
        if is_free or not any(names[index] in example.names for example in examples):
            name[inside], sureness[inside] = index, zero_shot.part_score[guessed] ** 2

    part_votes = _part_votes(examples, matches, name[:, None] == place_name)
    part = _parts(words.part, segmentation.level("fine"), graph, name, part_votes)
    recut, part_name, part_score = _scored(segmentation, graph, part, name, sureness)
    return replace(zero_shot, part_name=part_name, part_score=part_score), recut


def _mean(values: np.ndarray, weight: np.ndarray) -> float:
    return float(values @ weight / weight.sum())


def _part_votes(examples: Sequence[Example], matches: Matches, same_name: np.ndarray) -> PartVotes:
    rows = np.concatenate(
        [np.column_stack(np.broadcast_arrays(at, each.instance)) for at, each in enumerate(examples)]
    )
    parts, first, place_part = np.unique(rows, axis=0, return_index=True, return_inverse=True)
    known = np.flatnonzero(parts[:, 1] >= 0)
    return PartVotes(
        share=(matches.share * same_name) @ (place_part[:, None] == known).astype(np.float32),
        example=parts[known, 0],
        size=np.concatenate([each.part_share for each in examples])[first[known]],
        in_pieces=np.concatenate([each.in_pieces for each in examples])[first[known]],
    )


def _parts(
    usual: np.ndarray, fine: np.ndarray, graph: SuperpointGraph, name: np.ndarray, votes: PartVotes
) -> np.ndarray:
    """[S]: ids that need not be consecutive, and -1 for specks."""
    # Where the examples show no part of this name, as for what a data set leaves unnamed, the cut stays.
    is_taught = np.isin(name, name[votes.share.any(axis=1)])
    part = cut(name, np.where(is_taught, fine, usual), votes, graph)
    area_left = np.bincount(part + 1, graph.area)[part + 1]
    whole = np.bincount(usual, graph.area)[usual]
    is_rim = ~is_taught & (area_left < whole / 2) & (area_left < _LEAST_UNNAMED * graph.area.sum())
    return np.where(is_rim, -1, part)


def _scored(
    segmentation: Segmentation,
    graph: SuperpointGraph,
    part: np.ndarray,
    name: np.ndarray,
    sureness: np.ndarray,
) -> tuple[Recut, np.ndarray, np.ndarray]:
    """The final parts, largest first, with the name and the confidence of each."""
    source = graph.nearest(part >= 0) if (part >= 0).any() else np.zeros_like(part)
    part = by_size(part[source], graph.area).astype(np.int16)
    numbers, first = np.unique(part, return_index=True)
    # part_group carries each part's number through the dropping of those that win no triangle.
    parted = without_empty_parts(replace(with_cut(segmentation, part), part_group=numbers))

    members = members_of(parted.superpoint_part) * graph.area
    size, score = members.sum(axis=1), segmentation.scores_of(parted.superpoint_part)
    moved = np.flatnonzero(parted.input_superpoint != segmentation.input_superpoint).astype(np.int32)
    return (
        Recut(parted.superpoint_part, score, moved, parted.input_superpoint[moved]),
        name[source[first[parted.part_group]]].astype(np.int16),
        (members @ sureness / size * np.sqrt(score)).clip(0, 1).astype(np.float32),
    )
