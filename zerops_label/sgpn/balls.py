"""Which points lie within a distance of another in the embedding, as sets of bits.

Near points share a word of 64. Most words then lie wholly inside a ball or outside it, and cost one test.
"""

from typing import Any, NamedTuple

import numba
import numpy as np
from numba.extending import intrinsic
from scipy.spatial import KDTree

WORD = 64


class Words(NamedTuple):
    point: np.ndarray  # [W, WORD] int64; a class's last word is filled up with repeats
    used: np.ndarray  # [W] uint64, the bits that are no repeats
    embedding: np.ndarray  # [W, D, WORD] float32
    low: np.ndarray  # [D, W] float32, the corners of each word's box
    high: np.ndarray
    starts: np.ndarray  # [classes + 1] int64, each class's first word

    def members(self, bits: np.ndarray, first: int) -> np.ndarray:
        """The points of a set that begins at the word `first`."""
        flags = np.unpackbits(bits.astype("<u8").view(np.uint8), bitorder="little").view(bool)
        return self.point[first : first + len(bits)].ravel()[flags]


def into_words(embedding: np.ndarray, semantic: np.ndarray, classes: int) -> Words:
    points, used, sizes = [], [], np.zeros(classes + 1, np.int64)
    for kind in np.flatnonzero(np.bincount(semantic)):
        members = np.flatnonzero(semantic == kind)
        members = members[KDTree(embedding[members], WORD, compact_nodes=False, balanced_tree=False).indices]
        spare = -len(members) % WORD
        points.append(np.pad(members, (0, spare), mode="edge"))
        used.append(np.arange(len(members) + spare) < len(members))
        sizes[kind + 1] = len(used[-1]) // WORD
    point = np.concatenate(points).reshape(-1, WORD)
    placed = np.ascontiguousarray(embedding[point].transpose(0, 2, 1))
    bits = np.packbits(np.concatenate(used), bitorder="little").view("<u8")
    return Words(
        point, bits, placed, placed.min(axis=2).T.copy(), placed.max(axis=2).T.copy(), sizes.cumsum()
    )


@numba.njit(cache=True, nogil=True)
def fill_ball(bits: np.ndarray, words: Words, first: int, centre: np.ndarray, limit: np.float32) -> None:
    """Sets `bits`, for the words from `first` on, where the squared distance is under `limit`."""
    nearest, farthest = np.zeros(len(bits), np.float32), np.zeros(len(bits), np.float32)
    for axis, at in enumerate(centre):
        low, high = words.low[axis, first:], words.high[axis, first:]
        for word in range(len(bits)):
            below, above = low[word] - at, at - high[word]
            nearest[word] += max(below, above, np.float32(0)) ** 2
            farthest[word] += min(below, above) ** 2
    distance = np.empty(WORD, np.float32)
    for word in range(len(bits)):
        if nearest[word] >= limit:
            bits[word] = 0
        elif farthest[word] < limit:
            bits[word] = words.used[first + word]
        else:
            placed = words.embedding[first + word]
            distance[:] = 0
            for axis, at in enumerate(centre):
                for bit in range(WORD):
                    distance[bit] += (placed[axis, bit] - at) ** 2
            inside = np.uint64(0)
            for bit in range(WORD):
                inside |= np.uint64(distance[bit] < limit) << np.uint64(bit)
            bits[word] = inside & words.used[first + word]


@numba.njit(cache=True, nogil=True)
def count_shared(a: np.ndarray, b: np.ndarray) -> int:
    count = 0
    for word in range(len(a)):
        count += _count_bits(a[word] & b[word])
    return count


def _population_count(_typing: object, word: object) -> tuple:
    return numba.int64(numba.uint64), lambda context, builder, signature, args: builder.ctpop(args[0])


_count_bits: Any = intrinsic(_population_count)
