"""The colours of parts, in the report and in exported files."""

import colorsys

import numpy as np

NO_PART_COLOUR = (170, 174, 181)

_CHOSEN = bytes.fromhex(
    "4c86e8 f29a38 45b26b e8555a a374e0 36c2cf f0d043 f28fc0 9c6b45 a6ce4e"
    "2f4f9e c2449c 1f8576 ffbfa0 9cc8ff 8f8a2b 9e2f3f d5bdf5 98e6bf 62408f"
)
_GOLDEN_TURN = 0.381966


def _further_colour(number: int) -> list[int]:
    lightness = (0.4, 0.72, 0.55)[number % 3]
    return [round(255 * value) for value in colorsys.hls_to_rgb(number * _GOLDEN_TURN % 1, lightness, 0.6)]


# [256, 3] uint8. Part k has colour k modulo 256.
PALETTE = np.array(
    [*np.frombuffer(_CHOSEN, np.uint8).reshape(-1, 3), *map(_further_colour, range(256 - len(_CHOSEN) // 3))],
    np.uint8,
)


def part_colours(parts: np.ndarray) -> np.ndarray:
    """[N, 3] uint8 for parts [N] int, grey for -1."""
    colours = PALETTE.take(parts, axis=0, mode="wrap")
    colours[parts < 0] = NO_PART_COLOUR
    return colours
