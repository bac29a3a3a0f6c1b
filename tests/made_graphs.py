"""Superpoint graphs of a known form."""

import numpy as np

from zerops_label.shapes.graph import SuperpointGraph


def chain(count):
    """Grey superpoints of equal area in a row."""
    steps = np.arange(count, dtype=np.float32)
    return SuperpointGraph(
        area=np.ones(count, np.float32),
        centres=steps[:, None] * np.float32([1 / count, 0, 0]),
        scatter=np.zeros((count, 3, 3), np.float32),
        colours=np.zeros((count, 3), np.float32),
        grain=np.zeros(count, np.float32),
        normals=np.tile(np.float32([0, 0, 1]), (count, 1)),
        edges=np.stack([np.arange(count - 1), np.arange(1, count)]),
        contact=np.ones(count - 1, np.float32),
    )


def marks(*rows):
    """[len(rows), S] bool, true at each #."""
    return np.array([[mark == "#" for mark in row] for row in rows])
