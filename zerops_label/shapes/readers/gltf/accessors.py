"""The arrays of a glTF file."""

import numpy as np

from zerops_label.errors import ShapeError
from zerops_label.shapes.readers.gltf.document import Document, Json
from zerops_label.shapes.readers.limits import check_bytes, check_triangles

_DTYPES = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5124: "<i4", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}


def read_accessor(document: Document, index: int) -> np.ndarray:
    """[count, width]."""
    accessor = document.item("accessors", index)
    count, width, dtype = accessor["count"], _WIDTHS[accessor["type"]], _DTYPES[accessor["componentType"]]
    if "bufferView" in accessor:
        values = _stored(document, accessor, count, width, dtype)
    elif "sparse" in accessor:
        check_triangles(count // 3)
        values = np.zeros((count, width), dtype)
    else:
        raise ShapeError(f"accessors[{index}] has no data")
    if sparse := accessor.get("sparse"):
        places = sparse["indices"]
        changed = _stored(document, places, sparse["count"], 1, _DTYPES[places["componentType"]])[:, 0]
        values = values.copy()
        values[changed] = _stored(document, sparse["values"], sparse["count"], width, dtype)
    return as_fraction(values) if accessor.get("normalized") else values


def as_fraction(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind == "f":
        return values
    return np.maximum(values.astype(np.float32) / np.iinfo(values.dtype).max, -1)


def _stored(document: Document, place: Json, count: int, width: int, dtype: str) -> np.ndarray:
    data, start, size = (
        document.view(place["bufferView"]),
        place.get("byteOffset", 0),
        np.dtype(dtype).itemsize,
    )
    stride = max(document.item("bufferViews", place["bufferView"]).get("byteStride", 0), width * size)
    check_bytes(start + (count - 1) * stride + width * size, len(data))
    return np.ndarray((count, width), dtype, data, start, (stride, size))
