"""The rows of a text file whose header says how many there are."""

from collections.abc import Iterator
from itertools import chain, islice

import numpy as np

from zerops_label.errors import ShapeError


def number_rows(lines: Iterator[str], count: int, what: str) -> np.ndarray:
    """[count, K] float64, from the next lines."""
    if count == 0:
        raise ShapeError(f"there are no {what}")
    first = list(islice(lines, 1))
    try:
        rows = np.loadtxt(chain(first, islice(lines, count - 1)), comments=None, ndmin=2) if first else first
    except ValueError as error:
        raise ShapeError(f"truncated or damaged {what}: {str(error).partition('; use')[0]}") from error
    check_rows(count, len(rows), what)
    return np.asarray(rows)


def check_rows(announced: int, present: int, what: str) -> None:
    if present < announced:
        raise ShapeError(f"truncated: the header announces {announced:,} {what}, and there are {present:,}")


def check_end(lines: Iterator[str]) -> None:
    """Rows beyond those announced would get no label."""
    if extra := next(lines, "").strip("\0\x1a \n"):
        raise ShapeError(f"{extra[:40]!r} is beyond the rows that the header announces")
