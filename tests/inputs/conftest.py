import io
import json
import struct

import numpy as np
import pytest
from PIL import Image

from zerops_label.shapes.readers import read_shape


@pytest.fixture
def write(tmp_path):
    def write(name, content=b"ply"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def read(write):
    return lambda name, content: read_shape(write(name, content))


@pytest.fixture(scope="session")
def face_colours():
    def at_centres(mesh):
        return mesh.colour_at(np.arange(len(mesh.faces)), np.full((len(mesh.faces), 3), 1 / 3)).tolist()

    return at_centres


@pytest.fixture(scope="session")
def png():
    """Red and green above, blue and white below."""
    texels = np.array([[[255, 0, 0], [0, 255, 0]], [[0, 0, 255], [255, 255, 255]]], np.uint8)
    stream = io.BytesIO()
    Image.fromarray(texels).save(stream, "PNG")
    return stream.getvalue()


class Glb:
    """Builds a GLB around one buffer."""

    def __init__(self):
        self.json = {"asset": {"version": "2.0"}, "accessors": [], "bufferViews": []}
        self.data = b""

    def view(self, data, **fields):
        self.json["bufferViews"].append(
            {"buffer": 0, "byteOffset": len(self.data), "byteLength": len(data), **fields}
        )
        self.data += data + bytes(-len(data) % 4)
        return len(self.json["bufferViews"]) - 1

    def accessor(self, values, dtype="f4", **fields):
        array = np.array(values, dtype).reshape(len(values), -1)
        accessor = {
            "bufferView": self.view(array.tobytes()),
            "componentType": {"u1": 5121, "i2": 5122, "u2": 5123, "f4": 5126}[dtype],
            "count": len(array),
            "type": {1: "SCALAR", 2: "VEC2", 3: "VEC3", 4: "VEC4", 16: "MAT4"}[array.shape[1]],
        }
        self.json["accessors"].append(accessor | fields)
        return len(self.json["accessors"]) - 1

    def triangle(self, **attributes):
        return {"attributes": {"POSITION": self.accessor(np.eye(3)), **attributes}}

    def build(self, *primitives, **fields):
        scene = {"meshes": [{"primitives": list(primitives)}], "nodes": [{"mesh": 0}]}
        text = json.dumps(self.json | scene | {"buffers": [{"byteLength": len(self.data)}]} | fields).encode()
        text += b" " * (-len(text) % 4)
        header = struct.pack("<4sIII4s", b"glTF", 2, 28 + len(text) + len(self.data), len(text), b"JSON")
        return header + text + struct.pack("<I4s", len(self.data), b"BIN\0") + self.data


@pytest.fixture
def glb():
    return Glb()
