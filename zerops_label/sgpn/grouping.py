"""GroupMerging, as PartNet's version has it, with no matrix of similarities."""

from typing import NamedTuple

import numba
import numpy as np

from zerops_label.sgpn.balls import Words, count_shared, fill_ball, into_words

LEAST_CONFIDENCE = 0.4
LEAST_PROPOSAL = 6  # points
MERGE_IOU, MERGE_COVER = 0.6, 0.8
_MOST_PROPOSALS = 1024  # of a class, which keeps memory linear whatever the network says


class Groups(NamedTuple):
    group: np.ndarray  # [N] int64 from 0, or -1
    semantic: np.ndarray  # [G] int64, each group's class
    score: np.ndarray  # [G] float32, the mean confidence of its proposal


def group_merging(
    embedding: np.ndarray,
    confidence: np.ndarray,
    semantic: np.ndarray,
    threshold: np.ndarray,
    least_size: np.ndarray,
) -> Groups:
    """Embedding [N, D] float32, confidence and class [N]; for each class a squared distance and a size."""
    threshold = threshold.astype(np.float32)
    words = into_words(embedding, semantic, len(threshold))
    group, classes, scores = np.full(len(semantic), -1), list[int](), []
    for kind in np.flatnonzero(np.diff(words.starts)):
        first, end = words.starts[kind : kind + 2]
        seeds = embedding[(semantic == kind) & (confidence > LEAST_CONFIDENCE)]
        proposals = _merge_proposals(words, first, end - first, seeds, threshold[kind])
        for bits in proposals if len(proposals) else [words.used[first:end]]:
            if len(members := words.members(bits, first)) >= least_size[kind]:
                group[members] = len(classes)
                classes.append(int(kind))
                scores.append(confidence[members].mean())

    # Later proposals have taken points from earlier ones.
    kept = np.flatnonzero(np.bincount(group + 1, minlength=len(classes) + 1)[1:] >= least_size[classes])
    number = np.full(len(classes) + 1, -1)
    number[kept] = np.arange(len(kept))
    group, group_class = number[group], np.array(classes, np.int64)[kept]
    if len(kept) and len(loose := np.flatnonzero(group < 0)):
        flags = (np.packbits(group[words.point] == each, bitorder="little") for each in range(len(kept)))
        members = np.stack(list(flags)).view("<u8") & words.used
        group[loose] = _commonest_near(words, members, embedding[loose], threshold[semantic[loose]])
    return Groups(group, group_class, np.array(scores, np.float32)[kept])


@numba.njit(cache=True, nogil=True)
def _merge_proposals(
    words: Words, first: int, length: int, seeds: np.ndarray, threshold: np.float32
) -> np.ndarray:
    """[P, length] uint64: the proposals of one class that are left."""
    kept, sizes, count = (
        np.empty((_MOST_PROPOSALS, length), np.uint64),
        np.empty(_MOST_PROPOSALS, np.int64),
        0,
    )
    proposal = np.empty(length, np.uint64)
    for seed in seeds:
        fill_ball(proposal, words, first, seed, threshold)
        size = count_shared(proposal, proposal)
        if size < LEAST_PROPOSAL:
            continue
        is_new = True
        for other in range(count):
            shared = count_shared(proposal, kept[other])
            if shared / (size + sizes[other] - shared) > MERGE_IOU or shared / size > MERGE_COVER:
                is_new = False
                if size > sizes[other]:
                    kept[other], sizes[other] = proposal, size
        if is_new and count < _MOST_PROPOSALS:
            kept[count], sizes[count] = proposal, size
            count += 1
    return kept[:count]


@numba.njit(cache=True, nogil=True)
def _commonest_near(words: Words, members: np.ndarray, centres: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """For each centre, the group with most points in its ball, or -1."""
    commonest, ball = np.full(len(centres), -1), np.empty(len(words.used), np.uint64)
    for point in range(len(centres)):
        fill_ball(ball, words, 0, centres[point], limits[point])
        most = 0
        for group in range(len(members)):
            shared = count_shared(ball, members[group])
            if shared > most:
                commonest[point], most = group, shared
    return commonest
