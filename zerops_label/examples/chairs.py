"""A family of chairs, stools and benches, which differ in proportions, parts and colours."""

from dataclasses import dataclass

import numpy as np

from zerops_label.examples.materials import Material
from zerops_label.examples.objects import CORNERS, SIDES, Example, Part
from zerops_label.examples.solids import Solid, lathe, rounded_box, tube

CATEGORY = "Chair"
PART_NAMES = ("seat", "back", "arm", "leg", "wheel", "footrest")
Pieces = list[tuple[str, list[Solid]]]


@dataclass(frozen=True)
class _Seat:
    x: float  # half its width
    z: float  # half its depth
    bottom: float
    top: float
    is_round: bool


def random_chair(seed: int) -> Example:
    rng = np.random.default_rng(seed)
    is_round, is_bench = rng.random() < 0.2, rng.random() < 0.12
    x = rng.uniform(0.45, 0.7) if is_bench and not is_round else rng.uniform(0.18, 0.3)
    bottom = rng.uniform(0.55, 0.75) if rng.random() < 0.2 else rng.uniform(0.28, 0.48)
    seat = _Seat(
        x, x if is_round else rng.uniform(0.18, 0.28), bottom, bottom + rng.uniform(0.025, 0.12), is_round
    )
    pieces = [("seat", [_cushion(seat)])]
    pieces += _pedestal(seat, rng) if x < 0.4 and rng.random() < 0.3 else _legs(seat, rng)
    if rng.random() < 0.85:
        pieces.append(("back", _back(seat, rng)))
        pieces += _arms(seat, rng) if rng.random() < 0.55 else []

    # One colour for all, a few, or one for each name: so colour alone never gives the parts away.
    palette = [
        Material(tuple(rng.integers(30, 230, 3).tolist()), 0.03) for _ in range(rng.choice([1, 2, 3, 6]))
    ]
    material = {name: palette[rng.integers(len(palette))] for name in PART_NAMES}
    return Example(
        CATEGORY, str(seed), ".ply", [Part(name, material[name], solids) for name, solids in pieces]
    )


def _cushion(seat: _Seat) -> Solid:
    if seat.is_round:
        outline = [(0, seat.bottom), (seat.x, seat.bottom), (seat.x, seat.top), (0, seat.top)]
        return lathe(outline, smooth=False)
    height = seat.top - seat.bottom
    return rounded_box((0, seat.bottom + height / 2, 0), (2 * seat.x, height, 2 * seat.z), height / 4)


def _legs(seat: _Seat, rng: np.random.Generator) -> Pieces:
    radius, splay, inset = rng.uniform(0.011, 0.03), rng.uniform(1, 1.35), rng.uniform(0.78, 0.88)
    if seat.is_round:
        angles = np.linspace(0, 2 * np.pi, rng.integers(3, 6), endpoint=False) + rng.uniform(0, 2 * np.pi)
        tops = [(0.75 * seat.x * np.cos(angle), 0.75 * seat.x * np.sin(angle)) for angle in angles]
    else:
        columns = CORNERS + [(0, z) for z in SIDES] * (seat.x > 0.55)
        tops = [(x * seat.x * inset, z * seat.z * inset) for x, z in columns]
    height = seat.bottom + 0.01
    if rng.random() < 0.4:
        splay = 1
        legs = [rounded_box((x, height / 2, z), (2 * radius, height, 2 * radius), 0.004) for x, z in tops]
    else:
        legs = [tube([(x * splay, 0, z * splay), (x, height, z)], (radius * 0.75, radius)) for x, z in tops]
    pieces: Pieces = [("leg", [leg]) for leg in legs]
    if not seat.is_round and rng.random() < 0.4:
        level = rng.uniform(0.25, 0.5)
        x, z = np.array([seat.x, seat.z]) * inset * (splay + level * (1 - splay))
        for side in SIDES[rng.integers(2) :]:
            ends = [(-x, level * height, side * z), (x, level * height, side * z)]
            pieces.append(("footrest", [tube(ends, min(radius, 0.014))]))
    return pieces


def _pedestal(seat: _Seat, rng: np.random.Generator) -> Pieces:
    reach, radius = rng.uniform(0.22, 0.33), rng.uniform(0.02, 0.035)
    if rng.random() < 0.3:
        foot = lathe(
            [(0, 0), (reach * 0.8, 0), (reach * 0.8, 0.015), (radius, 0.05), (0, 0.05)], smooth=False
        )
        return [("leg", [foot, tube([(0, 0.02, 0), (0, seat.bottom + 0.01, 0)], radius)])]
    wheel = rng.uniform(0.05, 0.075)
    angles = np.linspace(0, 2 * np.pi, rng.integers(4, 7), endpoint=False) + rng.uniform(0, 2 * np.pi)
    ends = [(reach * np.cos(angle), reach * np.sin(angle)) for angle in angles]
    spokes = [
        tube([(0, wheel + 0.05, 0), (x * 1.05, wheel + 0.008, z * 1.05)], (0.022, 0.014)) for x, z in ends
    ]
    column = tube([(0, wheel + 0.02, 0), (0, seat.bottom + 0.01, 0)], radius)
    wheels = [("wheel", [rounded_box((x, wheel / 2, z), (wheel,) * 3, wheel * 0.45)]) for x, z in ends]
    return [("leg", [column, *spokes]), *wheels]


def _back(seat: _Seat, rng: np.random.Generator) -> list[Solid]:
    height, lean = rng.uniform(0.22, 0.65), rng.uniform(0, 16)
    x, z = (
        (seat.x * 0.62, -seat.z * 0.72) if seat.is_round else (seat.x * rng.uniform(0.8, 0.93), -seat.z * 0.9)
    )

    def at(across: float, up: float) -> tuple[float, float, float]:
        return across * x, seat.top - 0.01 + up * height, z - up * height * np.tan(np.radians(lean))

    def panel(low: float, high: float, thickness: float) -> Solid:
        size = 2 * x + 0.03, (high - low) * height, thickness
        return rounded_box(at(0, (low + high) / 2), size, min(size) / 3, lean_degrees=lean)

    style = rng.integers(4)
    if style == 0:
        return [panel(0, 1, rng.uniform(0.02, 0.09))]
    posts = [tube([at(side, 0), at(side, 0.95)], 0.014) for side in SIDES]
    if style == 1:
        return [*posts, panel(rng.uniform(0.3, 0.65), 1, rng.uniform(0.03, 0.06))]
    if style == 2:
        return [*posts, *(panel(top - 0.14, top, 0.02) for top in np.linspace(1, 0.35, rng.integers(2, 5)))]
    spindles = [
        tube([at(across, 0), at(across, 0.9)], 0.008) for across in np.linspace(-1, 1, rng.integers(4, 9))
    ]
    return [*posts, *spindles[1:-1], panel(0.85, 1, 0.03)]


def _arms(seat: _Seat, rng: np.random.Generator) -> Pieces:
    rise, style, width = rng.uniform(0.13, 0.24), rng.integers(3), rng.uniform(0.035, 0.08)
    z, low, high = seat.z * rng.uniform(0.55, 0.8), seat.top - 0.015, seat.top + rise
    pieces: Pieces = []
    for x in (side * seat.x * 0.98 for side in SIDES):
        if style == 0 and not seat.is_round:
            solids = [rounded_box((x, (low + high) / 2, 0), (width, high - low, 2 * z), 0.012)]
        elif style == 1 and not seat.is_round:
            solids = [tube([(x, low, z), (x, high, z * 0.7), (x, high, -z * 0.7), (x, low, -z)], width / 4)]
        else:
            post = tube([(x * 0.96, low, 0), (x, high, 0)], 0.014)
            solids = [post, rounded_box((x, high, 0), (width, 0.028, 2 * z), 0.01)]
        pieces.append(("arm", solids))
    return pieces
