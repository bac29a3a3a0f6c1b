"""Finds the vertices and triangles that a mesh has more than once, by hashing their places."""

import numba
import numpy as np


def place_codes(vertices: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """[V] uint64: a hash of each vertex's position, so that a sum of three stands for a triangle."""
    multipliers = np.stack([rng.integers(2**63, size=2, dtype=np.uint64) for _ in range(3)]) | 1
    return _hashed(vertices.astype(np.float64, copy=False), multipliers)


@numba.njit(cache=True, nogil=True)
def _hashed(vertices: np.ndarray, multipliers: np.ndarray) -> np.ndarray:
    codes = np.empty(len(vertices), np.uint64)
    for vertex in range(len(vertices)):
        code = np.uint64(0)
        for axis in range(3):
            code ^= np.float64(vertices[vertex, axis] + 0.0).view(np.uint64)  # -0.0 + 0.0 is 0.0
            for turn in range(2):
                code = (code ^ code >> np.uint64(32)) * multipliers[axis, turn]
        codes[vertex] = code
    return codes


@numba.njit(cache=True, nogil=True)
def first_copies(codes: np.ndarray) -> np.ndarray:
    """[N] int32: where each code first comes. Sorting millions of them would take five times as long."""
    bits = int(np.log2(len(codes) + 1)) + 2
    table, first = np.full(1 << bits, -1, np.int32), np.empty(len(codes), np.int32)
    for index, code in enumerate(codes):
        slot = np.int64(code >> np.uint64(64 - bits))
        while table[slot] >= 0 and codes[table[slot]] != code:
            slot = (slot + 1) & (len(table) - 1)
        if table[slot] < 0:
            table[slot] = index
        first[index] = table[slot]
    return first
