"""One glTF primitive, decoded once however often the scene shows it."""

from functools import cached_property

import numpy as np

from zerops_label.errors import ShapeError
from zerops_label.shapes.readers.arrays import Lists, vertex_indices
from zerops_label.shapes.readers.gltf.accessors import as_fraction, read_accessor
from zerops_label.shapes.readers.gltf.document import Document, Json
from zerops_label.shapes.readers.gltf.materials import Materials, to_srgb
from zerops_label.shapes.readers.limits import check_points

POINTS, TRIANGLES, STRIP, FAN = 0, 4, 5, 6


class Primitive:
    def __init__(self, document: Document, materials: Materials, json: Json) -> None:
        self._document, self._materials, self._json = document, materials, json
        self.attributes: Json = json["attributes"]
        self.mode: int = json.get("mode", TRIANGLES)
        self._decoded = _decode_draco(document, json)
        if self._decoded:  # the decoder may split or merge vertices, whatever the accessors say
            self.vertex_count, corners = len(self._decoded["POSITION"]), self._decoded["indices"].size
            self.mode = TRIANGLES if corners else POINTS
        else:
            self.vertex_count = document.item("accessors", self.attributes["POSITION"])["count"]
            corners = document.item("accessors", json.get("indices", self.attributes["POSITION"]))["count"]
        self.triangle_count = {TRIANGLES: corners // 3, STRIP: corners - 2, FAN: corners - 2}.get(
            self.mode, 0
        )

    def attribute(self, name: str) -> np.ndarray:
        values = self._decoded.get(name)
        if values is None:
            values = read_accessor(self._document, self.attributes[name])
        if len(values) != self.vertex_count:
            raise ShapeError(f"a primitive has {len(values):,} of {name} for {self.vertex_count:,} vertices")
        return values

    @cached_property
    def points(self) -> np.ndarray:
        return self.attribute("POSITION")

    @cached_property
    def faces(self) -> np.ndarray:
        if self._decoded:
            corners = self._decoded["indices"].reshape(-1)
        elif "indices" in self._json:
            corners = read_accessor(self._document, self._json["indices"]).reshape(-1)
        else:
            corners = np.arange(self.vertex_count)
        if self.mode == FAN:
            faces = Lists.of_rows(corners[None]).fan()
        elif self.mode == STRIP:
            faces = np.lib.stride_tricks.sliding_window_view(corners, 3).copy()
            faces[1::2] = faces[1::2][:, [0, 2, 1]]
        else:
            faces = corners[: 3 * self.triangle_count].reshape(-1, 3)
        return vertex_indices(faces, self.vertex_count)

    @cached_property
    def tint(self) -> np.ndarray | None:
        """[V, 3] uint8."""
        if "COLOR_0" not in self.attributes:
            return None
        return (to_srgb(as_fraction(self.attribute("COLOR_0"))[:, [0, 1, 2]]) * 255 + 0.5).astype(np.uint8)

    @cached_property
    def uv(self) -> np.ndarray | None:
        name = self._materials.uv_attribute(self._json)
        if name is None or name not in self.attributes:
            return None
        return self._materials.place_uv(self._json, self.attribute(name))

    @cached_property
    def material(self) -> int:
        return self._materials.add(self._json, has_uv=self.uv is not None, tinted=self.tint is not None)


def _decode_draco(document: Document, json: Json) -> dict[str, np.ndarray]:
    """The attributes by name, and "indices". Empty if the primitive is not compressed."""
    draco = json.get("extensions", {}).get("KHR_draco_mesh_compression")
    if not draco or "bufferView" in document.item("accessors", json["attributes"]["POSITION"]):
        return {}
    import DracoPy

    check_points(document.item("accessors", json["attributes"]["POSITION"])["count"])
    decoded = DracoPy.decode(bytes(document.view(draco["bufferView"])))
    by_id = {attribute["unique_id"]: attribute["data"] for attribute in decoded.attributes}
    arrays = {"indices": np.asarray(getattr(decoded, "faces", []))}
    for name, id in draco["attributes"].items():
        is_fraction = document.item("accessors", json["attributes"][name]).get("normalized")
        arrays[name] = as_fraction(by_id[id]) if is_fraction else by_id[id]
    return arrays
