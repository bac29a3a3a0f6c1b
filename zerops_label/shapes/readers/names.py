"""What files call their coordinates and colours."""

import re
from collections.abc import Iterable, Sequence

COORDINATES = [
    ("x", "y", "z"),
    *((f"{word}x", f"{word}y", f"{word}z") for word in ("pos", "position", "point", "coord")),
    *((f"x{word}", f"y{word}", f"z{word}") for word in ("pos", "coord", "coordinate")),
    *(("easting", "northing", height) for height in ("elevation", "height", "z")),
    ("points0", "points1", "points2"),
]
COLOURS = [
    ("red", "green", "blue"),
    ("r", "g", "b"),
    ("rf", "gf", "bf"),
    ("diffusered", "diffusegreen", "diffuseblue"),
    *((f"{word}r", f"{word}g", f"{word}b") for word in ("color", "colour")),
    ("rgb0", "rgb1", "rgb2"),
]
POINT_ARRAYS = (
    "points",
    "pts",
    "xyz",
    "vertices",
    "verts",
    "coord",
    "coords",
    "pos",
    "positions",
    "pc",
    "data",
)
COLOUR_ARRAYS = ("colors", "colours", "rgb", "rgba", "color", "colour", "vertexcolors")
FACE_ARRAYS = ("faces", "triangles")


def plain(name: str) -> str:
    """A name without case, punctuation or a unit: `//X [m]` and `x_mm` are `x`."""
    return re.sub(r"[\[(].*?[\])]|[_ ](?:[cm]?m|ft)$|[\W_]", "", name.strip().lower())


def find_columns(names: Sequence[str], choices: Iterable[Sequence[str]]) -> list[int] | None:
    """The places in `names` of the first choice that is there in full."""
    known = [plain(name) for name in names]
    return next(
        ([known.index(name) for name in choice] for choice in choices if set(choice) <= set(known)), None
    )


def find_name(names: Iterable[str], choices: Iterable[str]) -> str | None:
    by_plain = {plain(name): name for name in names}
    return next((by_plain[choice] for choice in choices if choice in by_plain), None)
