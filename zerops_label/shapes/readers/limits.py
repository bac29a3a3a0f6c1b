"""How large a shape may be. Readers check what a header claims before they allocate anything."""

from zerops_label.errors import ShapeError

MAX_POINTS = 50_000_000
MAX_TRIANGLES = 25_000_000
MAX_COLUMNS = 16  # of an array of points


def check_points(count: int) -> None:
    _check(count, MAX_POINTS, "points")


def check_triangles(count: int) -> None:
    _check(count, MAX_TRIANGLES, "triangles")


def check_bytes(needed: int, present: int) -> None:
    if needed > present:
        raise ShapeError(f"truncated: the header needs at least {needed:,} bytes, and there are {present:,}")


def _check(count: int, limit: int, what: str) -> None:
    if count < 0:
        raise ShapeError(f"the header claims {count:,} {what}")
    if count > limit:
        raise ShapeError(f"{count:,} {what} is more than the limit of {limit:,}; thin or split the shape")
