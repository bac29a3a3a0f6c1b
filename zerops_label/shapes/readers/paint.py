"""The colour at any place on a mesh: a material's colour, times its texture, times the corners' colours."""

import io
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

from zerops_label.shapes.readers.input_path import InputPath, S3Path

if TYPE_CHECKING:
    from PIL.Image import Image

Wrap = Literal["repeat", "clamp", "mirror"]
WHITE = (1.0, 1.0, 1.0)
GREY = (0.7, 0.7, 0.7)  # for faces with no colour, on a mesh that has some
_IMAGE_FORMATS = ("PNG", "JPEG", "WEBP", "BMP", "TIFF", "GIF", "DDS", "PPM", "TGA")
_ENOUGH_TEXELS = (2048, 2048)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Layer:
    """Values at the corners of triangles."""

    values: np.ndarray  # [M, C]
    corners: np.ndarray  # [F, 3] int, into values

    @classmethod
    def flat(cls, per_triangle: np.ndarray) -> "Layer":
        count = len(per_triangle)
        return cls(per_triangle, np.broadcast_to(np.arange(count, dtype=np.int32)[:, None], (count, 3)))

    def at(self, faces: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.einsum("kc,kcv->kv", weights, self.values[self.corners[faces]].astype(np.float32))


@dataclass(frozen=True)
class Texture:
    """An image that is decoded only while it is sampled, so that many of them need little memory."""

    source: InputPath | bytes
    wrap: tuple[Wrap, Wrap] = ("repeat", "repeat")

    @classmethod
    def of(cls, source: InputPath | None) -> "Texture | None":
        """None unless the source is an image."""
        if source is None:
            return None
        texture = cls(source)
        try:
            texture._open().close()
        except Exception as error:  # Pillow's errors differ by format
            texture._warn(error)
            return None
        return texture

    def at(self, uv: np.ndarray) -> np.ndarray:
        """[K, 2] from the bottom left -> [K, 3] in 0..1. Where uv is not finite, the mean colour."""
        try:
            texels = self._decode()
        except Exception as error:
            self._warn(error)
            return np.array(GREY)
        known = np.isfinite(uv).all(axis=1)
        uv = np.where(known[:, None], uv, 0)
        columns = _texel(uv[:, 0], texels.shape[1], self.wrap[0])
        rows = _texel(1 - uv[:, 1], texels.shape[0], self.wrap[1])
        colours = texels[rows, columns] / 255
        if not known.all():
            colours[~known] = texels.mean(axis=(0, 1)) / 255
        return colours

    def _open(self) -> "Image":
        from PIL import Image

        if isinstance(self.source, S3Path):
            return Image.open(self.source.open("rb"), formats=_IMAGE_FORMATS)
        source = io.BytesIO(self.source) if isinstance(self.source, bytes) else self.source
        return Image.open(source, formats=_IMAGE_FORMATS)

    def _decode(self) -> np.ndarray:
        with self._open() as image:
            image.draft("RGB", _ENOUGH_TEXELS)
            if image.mode.startswith("I;16"):  # Pillow would clip these to 255
                return np.repeat(np.asarray(image)[..., None] >> 8, 3, axis=2)
            return np.asarray(image.convert("RGBA" if image.has_transparency_data else "RGB"))[..., :3]

    def _warn(self, error: Exception) -> None:
        name = "An embedded texture" if isinstance(self.source, bytes) else self.source
        log.warning("%s is not a readable image, so its colours are left out (%s)", name, error)


@dataclass(frozen=True)
class Material:
    colour: Sequence[float] = WHITE  # sRGB in 0..1
    texture: Texture | None = None
    uv_scale: tuple[float, float] = (1, 1)
    uv_offset: tuple[float, float] = (0, 0)


@dataclass(frozen=True)
class Paint:
    """A mesh's `colour_at`."""

    materials: Sequence[Material] = (Material(),)
    face_material: np.ndarray | None = None  # [F] int; None: all have the first
    uv: Layer | None = None
    tint: Layer | None = None  # 0..255

    @property
    def plain_material(self) -> np.ndarray | None:
        """[F] int. All textured materials count as one, since a scan is cut among them at random."""
        if self.face_material is None:
            return None
        numbers = [0 if each.texture else number for number, each in enumerate(self.materials, 1)]
        return np.array(numbers, np.int32)[self.face_material]

    def __call__(self, faces: np.ndarray, weights: np.ndarray) -> np.ndarray:
        chosen = np.zeros(len(faces), int) if self.face_material is None else self.face_material[faces]
        colours = np.array([material.colour for material in self.materials], np.float32)[chosen]
        # Materials that share an image decode it once.
        numbers: dict[Texture | None, int] = {}
        texture_of = np.array([numbers.setdefault(m.texture, len(numbers)) for m in self.materials])[chosen]
        moves = np.array([(material.uv_scale, material.uv_offset) for material in self.materials])
        for texture, number in numbers.items():
            if texture and self.uv and len(here := np.flatnonzero(texture_of == number)):
                scale, offset = moves[chosen[here]].transpose(1, 0, 2)
                with np.errstate(invalid="ignore", over="ignore"):
                    colours[here] *= texture.at(self.uv.at(faces[here], weights[here]) * scale + offset)
        colours *= self.tint.at(faces, weights) if self.tint else 255
        return np.clip(np.nan_to_num(colours) + 0.5, 0, 255).astype(np.uint8)


def _texel(place: np.ndarray, size: int, wrap: Wrap) -> np.ndarray:
    if wrap == "mirror":
        place = 1 - np.abs(place % 2 - 1)
    elif wrap == "repeat":
        place = np.where(place == 1, 1, place % 1)
    return np.minimum((np.clip(place, 0, 1) * size).astype(np.int64), size - 1)
