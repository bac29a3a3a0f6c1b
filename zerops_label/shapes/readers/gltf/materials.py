"""The base colours of glTF materials."""

from functools import cache

import numpy as np

from zerops_label.shapes.readers.gltf.document import Document, Json
from zerops_label.shapes.readers.paint import GREY, Material, Texture, Wrap

_WRAPS: dict[int | None, Wrap] = {33071: "clamp", 33648: "mirror"}


class Materials:
    """The materials that primitives have asked for."""

    def __init__(self, document: Document) -> None:
        self.used: list[Material] = []
        self.any_colour = False
        self._document = document
        self._image = cache(document.image)
        self._texture = cache(self._load_texture)

    def add(self, primitive: Json, *, has_uv: bool, tinted: bool) -> int:
        factor, slot = self._base(primitive)
        texture = self._texture(slot["index"]) if slot and has_uv else None
        coloured = bool(factor or texture or tinted)
        self.any_colour |= coloured
        colour = to_srgb(np.array(factor or [1, 1, 1], float)[[0, 1, 2]]).tolist() if coloured else GREY
        self.used.append(Material(colour, texture))
        return len(self.used) - 1

    def uv_attribute(self, primitive: Json) -> str | None:
        slot = self._base(primitive)[1]
        return f"TEXCOORD_{_transform(slot).get('texCoord', slot.get('texCoord', 0))}" if slot else None

    def place_uv(self, primitive: Json, uv: np.ndarray) -> np.ndarray:
        """[V, 2] after the texture's transform, and from the bottom left."""
        transform = _transform(self._base(primitive)[1])
        cos, sin = np.cos(transform.get("rotation", 0)), np.sin(transform.get("rotation", 0))
        uv = (uv * transform.get("scale", 1)) @ np.array([[cos, -sin], [sin, cos]]) + transform.get(
            "offset", 0
        )
        return (uv * [1, -1] + [0, 1]).astype(np.float32)

    def _base(self, primitive: Json) -> tuple[list[float] | None, Json]:
        material = self._document.item("materials", primitive["material"]) if "material" in primitive else {}
        if glossy := material.get("extensions", {}).get("KHR_materials_pbrSpecularGlossiness"):
            factor, slot = glossy.get("diffuseFactor"), glossy.get("diffuseTexture", {})
        else:
            metallic = material.get("pbrMetallicRoughness", {})
            factor, slot = metallic.get("baseColorFactor"), metallic.get("baseColorTexture", {})
        # Scans are often black with a glowing texture, so that no light changes them.
        if not slot and "emissiveTexture" in material and factor and not any(factor[:3]):
            return None, material["emissiveTexture"]
        return factor, slot

    def _load_texture(self, index: int) -> Texture | None:
        texture = self._document.item("textures", index)
        source = texture.get(
            "source", texture.get("extensions", {}).get("EXT_texture_webp", {}).get("source")
        )
        sampler = self._document.item("samplers", texture["sampler"]) if "sampler" in texture else {}
        wrap = (_WRAPS.get(sampler.get("wrapS"), "repeat"), _WRAPS.get(sampler.get("wrapT"), "repeat"))
        return None if source is None else Texture.of(self._image(source), wrap)


def to_srgb(linear: np.ndarray) -> np.ndarray:
    """glTF's factors and vertex colours are linear; pictures are not."""
    linear = np.clip(np.nan_to_num(linear), 0, 1)
    return np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)


def _transform(slot: Json) -> Json:
    return slot.get("extensions", {}).get("KHR_texture_transform", {})
