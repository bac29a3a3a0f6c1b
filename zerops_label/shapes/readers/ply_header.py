"""The header of a PLY file."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from zerops_label.errors import ShapeError
from zerops_label.shapes.readers.shape_file import HEAD_SIZE

_TYPES = {
    **{"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"},
    **{"half": "f2", "float": "f4", "double": "f8", "float16": "f2", "float32": "f4", "float64": "f8"},
    **{f"{name}{8 * size}": f"{name[0]}{size}" for name in ("int", "uint") for size in (1, 2, 4, 8)},
}
_BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}


@dataclass(frozen=True)
class Property:
    name: str
    dtype: str
    length_dtype: str | None = None  # only a list has one


@dataclass(frozen=True)
class Element:
    name: str
    count: int
    properties: list[Property] = field(default_factory=list)


@dataclass(frozen=True)
class Header:
    is_text: bool
    elements: list[Element]
    textures: list[str]
    size: int  # bytes
    lines: int


def read_header(path: Path) -> Header:
    with path.open("rb") as stream:
        head = stream.read(HEAD_SIZE)
    if not re.match(rb"(\xef\xbb\xbf)?\s*ply\s", head, re.IGNORECASE):
        raise ShapeError("not a PLY file: it does not begin with 'ply'")
    end = re.search(rb"[\r\n][ \t]*end_header[ \t]*(\r\n|\n|\r|\Z)", head, re.IGNORECASE)
    if end is None:
        raise ShapeError("truncated: the PLY header has no end")
    lines = head[: end.end()].splitlines()
    order, elements, textures = None, [], []
    for number, line in enumerate((line.decode(errors="backslashreplace") for line in lines), 1):
        match line.lower().split():
            case ["format", encoding, *_] if encoding in _BYTE_ORDERS:
                order = _BYTE_ORDERS[encoding]
            case ["comment", "texturefile", _, *_]:
                textures.append(line.split(maxsplit=2)[2].strip())
            case ["element", name, count] if count.isdecimal():
                elements.append(Element(name, int(count)))
            case ["property", kind, name, *_] if order and elements and kind in _TYPES:
                elements[-1].properties.append(Property(name, order + _TYPES[kind]))
            case ["property", "list", length, kind, name] if (
                order and elements and kind in _TYPES and _TYPES.get(length, "f")[0] != "f"
            ):
                elements[-1].properties.append(Property(name, order + _TYPES[kind], order + _TYPES[length]))
            case ["format" | "element" | "property", *_]:
                raise ShapeError(f"line {number} of the PLY header is not valid: {line[:60]!r}")
    return Header(order == "=", elements, textures, end.end(), len(lines))
