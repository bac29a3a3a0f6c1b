"""The example objects, in metres, with y up and their fronts towards +z."""

from dataclasses import dataclass
from typing import Literal

from zerops_label.examples import materials
from zerops_label.examples.materials import Material
from zerops_label.examples.solids import Solid, lathe, rounded_box, tube

SIDES = (-1, 1)
CORNERS = [(x, z) for x in SIDES for z in SIDES]


@dataclass(frozen=True)
class Part:
    name: str
    material: Material
    solids: list[Solid]


@dataclass(frozen=True)
class Example:
    category: str
    name: str
    suffix: Literal[".glb", ".ply"]
    parts: list[Part]

    @property
    def part_names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(part.name for part in self.parts))


def armchair() -> Example:
    wool, walnut = materials.WOOL, materials.WALNUT
    seat = rounded_box((0, 0.42, 0.01), (0.54, 0.10, 0.52), 0.035)
    back = rounded_box((0, 0.705, -0.265), (0.52, 0.54, 0.08), 0.035, lean_degrees=11)
    parts = [Part("seat", wool, [seat]), Part("back", wool, [back])]
    for x in SIDES:
        rest = rounded_box((x * 0.28, 0.65, -0.03), (0.065, 0.03, 0.50), 0.013)
        post = tube([(x * 0.255, 0.41, 0.18), (x * 0.283, 0.50, 0.175), (x * 0.28, 0.645, 0.16)], 0.017)
        parts.append(Part("arm", walnut, [rest, post]))
    for x, z in CORNERS:
        leg = tube([(x * 0.255, 0, z * 0.255), (x * 0.205, 0.39, z * 0.19)], (0.015, 0.027))
        parts.append(Part("leg", walnut, [leg]))
    return Example("Chair", "armchair", ".glb", parts)


def table_lamp() -> Example:
    foot = lathe([(0, 0), (0.095, 0), (0.1, 0.005), (0.1, 0.018), (0.094, 0.025), (0.04, 0.029), (0, 0.029)])
    belly = [(0, 0.02), (0.034, 0.02), (0.048, 0.05), (0.076, 0.11), (0.068, 0.17), (0.03, 0.24)]
    vase = lathe([*belly, (0.018, 0.31), (0.018, 0.38), (0, 0.38)])
    bulb = lathe([(0, 0.375), (0.014, 0.375), (0.017, 0.405), (0.034, 0.445), (0.026, 0.475), (0, 0.487)])
    shade = lathe([(0.17, 0.33), (0.171, 0.33), (0.103, 0.54), (0.102, 0.54), (0.17, 0.33)], smooth=False)
    spokes = [tube([(-0.156, 0.37, 0), (0.156, 0.37, 0)], 0.003)]
    parts = [
        Part("base", materials.BRASS, [foot]),
        Part("body", materials.GREEN_GLAZE, [vase]),
        Part("bulb", materials.FROSTED_GLASS, [bulb]),
        Part("shade", materials.LINEN, [shade, *spokes]),
    ]
    return Example("Lamp", "table_lamp", ".ply", parts)


def teapot() -> Example:
    glaze = materials.BLUE_GLAZE
    belly = [(0, 0), (0.052, 0), (0.056, 0.007), (0.078, 0.03), (0.086, 0.06), (0.077, 0.092)]
    body = lathe([*belly, (0.054, 0.116), (0.044, 0.121), (0, 0.121)])
    dome = [(0, 0.119), (0.047, 0.12), (0.052, 0.125), (0.046, 0.132), (0.028, 0.142), (0.008, 0.148)]
    lid = lathe([*dome, (0.007, 0.153), (0.013, 0.162), (0.009, 0.17), (0, 0.172)])
    spout_path = [(0.062, 0.045), (0.102, 0.054), (0.122, 0.085), (0.134, 0.113), (0.152, 0.127)]
    spout = tube([(x, y, 0) for x, y in spout_path], (0.024, 0.017, 0.012, 0.0095, 0.008))
    handle_path = [
        (0.062, 0.094),
        (0.102, 0.113),
        (0.137, 0.098),
        (0.134, 0.06),
        (0.1, 0.037),
        (0.068, 0.032),
    ]
    handle = tube([(-x, y, 0) for x, y in handle_path], (0.009, 0.008, 0.007))
    parts = [
        Part("body", glaze, [body]),
        Part("lid", glaze, [lid]),
        Part("spout", glaze, [spout]),
        Part("handle", materials.WALNUT, [handle]),
    ]
    return Example("Teapot", "teapot", ".ply", parts)


def chest_of_drawers() -> Example:
    carcass = rounded_box((0, 0.45, 0), (0.66, 0.60, 0.40), 0.008)
    top = rounded_box((0, 0.76, 0.008), (0.71, 0.03, 0.45), 0.012)
    parts = [Part("body", materials.WALNUT, [carcass]), Part("top", materials.WALNUT, [top])]
    for y in (0.262, 0.45, 0.638):
        front = rounded_box((0, y, 0.2), (0.60, 0.168, 0.036), 0.007)
        bow = [(-0.09, 0.21), (-0.078, 0.246), (0, 0.258), (0.078, 0.246), (0.09, 0.21)]
        parts.append(Part("drawer", materials.OAK, [front]))
        parts.append(Part("handle", materials.DARK_IRON, [tube([(x, y, z) for x, z in bow], 0.011)]))
    for x, z in CORNERS:
        leg = tube([(x * 0.295, 0, z * 0.165), (x * 0.27, 0.16, z * 0.145)], (0.015, 0.027))
        parts.append(Part("leg", materials.OAK, [leg]))
    return Example("Cabinet", "chest_of_drawers", ".glb", parts)


def build_examples() -> list[Example]:
    return [chest_of_drawers(), armchair(), table_lamp(), teapot()]
