"""The base colours of glTF materials. trimesh finds the images; it ignores how they are laid on."""

from typing import Any

import numpy as np

from zerops_label.shapes.readers.gltf.document import Json
from zerops_label.shapes.readers.paint import Texture, Wrap

_WRAPS: dict[int | None, Wrap] = {33071: "clamp", 33648: "mirror"}


def base_colour(material: Json) -> tuple[list[float] | None, Json]:
    """The linear factor, and the slot of the texture."""
    if glossy := material.get("extensions", {}).get("KHR_materials_pbrSpecularGlossiness"):
        factor, slot = glossy.get("diffuseFactor"), glossy.get("diffuseTexture", {})
    else:
        metallic = material.get("pbrMetallicRoughness", {})
        factor, slot = metallic.get("baseColorFactor"), metallic.get("baseColorTexture", {})
    # Scans are often black with a glowing texture, so that no light changes them.
    if not slot and "emissiveTexture" in material and factor and not any(factor[:3]):
        return None, material["emissiveTexture"]
    return factor, slot


def uv_attribute(material: Json) -> str | None:
    slot = base_colour(material)[1]
    return f"TEXCOORD_{_transform(slot).get('texCoord', slot.get('texCoord', 0))}" if slot else None


def place_uv(slot: Json, uv: np.ndarray) -> np.ndarray:
    """[V, 2] after the texture's transform, and from the bottom left."""
    transform = _transform(slot)
    cos, sin = np.cos(transform.get("rotation", 0)), np.sin(transform.get("rotation", 0))
    turned = (uv * transform.get("scale", 1)) @ np.array([[cos, -sin], [sin, cos]])
    return ((turned + transform.get("offset", 0)) * [1, -1] + [0, 1]).astype(np.float32)


def texture_of(tree: Json, slot: Json, image: Any) -> Texture:
    """From the bytes under the Pillow image that trimesh opened, which would keep its pixels once decoded."""
    texture = tree["textures"][slot["index"]]
    sampler = tree["samplers"][texture["sampler"]] if "sampler" in texture else {}
    wrap = (_WRAPS.get(sampler.get("wrapS"), "repeat"), _WRAPS.get(sampler.get("wrapT"), "repeat"))
    return Texture(image.fp.getvalue(), wrap)


def to_srgb(linear: np.ndarray) -> np.ndarray:
    """glTF's factors and vertex colours are linear; pictures are not."""
    linear = np.clip(np.nan_to_num(linear), 0, 1)
    return np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)


def _transform(slot: Json) -> Json:
    return slot.get("extensions", {}).get("KHR_texture_transform", {})
