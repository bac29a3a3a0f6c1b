"""The command, with a trivial labeller that misbehaves on clouds of certain sizes."""

import ctypes
import os
import resource
import time
from pathlib import Path

import numpy as np

from benchmarks.trivial_labeller import TrivialLabeller, main_with

CRASHES, HANGS, EXHAUSTS, CRASHES_WHEN_READ, CRASHES_ONCE, STALLS_ONCE = range(101, 107)


class UnrulyLabeller(TrivialLabeller):
    def prepare(self, shape, category):
        if len(shape.points) == CRASHES_WHEN_READ:
            crash()
        return shape

    def segment(self, shape):
        size = len(shape.points)
        if "BROKEN_GPU" in os.environ:
            raise RuntimeError("CUDA error: uncorrectable ECC error encountered")
        if size == CRASHES or (size == CRASHES_ONCE and is_first(size)):
            crash()
        if size == HANGS or (size == STALLS_ONCE and is_first(size)):
            time.sleep(3600)
        if size == EXHAUSTS:
            np.empty(2**60, np.uint8)
        return super().segment(shape)


def crash():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    ctypes.string_at(0)


def is_first(size):
    mark = Path(f"seen-{size}")
    first = not mark.exists()
    mark.touch()
    return first


if __name__ == "__main__":
    main_with(UnrulyLabeller)
