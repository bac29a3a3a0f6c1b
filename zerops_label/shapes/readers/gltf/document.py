"""The JSON of a glTF file, and the bytes that it points to."""

import base64
import json
import struct
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from zerops_label.errors import ShapeError
from zerops_label.shapes.readers.limits import check_bytes
from zerops_label.shapes.readers.shape_file import ShapeFile

Json = dict[str, Any]
_GLB_HEADER = struct.Struct("<4sIII4s")  # magic, version, file size, JSON size, chunk type
_CHUNK_HEADER_SIZE = 8


class Document:
    def __init__(self, file: ShapeFile) -> None:
        self.file = file
        self._buffers: dict[int, memoryview] = {}
        with file.path.open("rb") as stream:
            head = stream.read(_GLB_HEADER.size)
            if head.startswith(b"glTF"):
                check_bytes(_GLB_HEADER.size, len(head))
                _, version, size, json_size, _ = _GLB_HEADER.unpack(head)
                _check_version(version)
                check_bytes(max(size, json_size), file.path.stat().st_size)
                text = stream.read(json_size).rstrip(b"\0")
            else:
                text = head + stream.read()
            self._binary_start = stream.tell() + _CHUNK_HEADER_SIZE
        try:
            self.json: Json = json.loads(text.decode("utf-8-sig", errors="replace"))
            version = self.json["asset"].get("version", "2.0")
        except (ValueError, KeyError, TypeError) as error:
            raise ShapeError(f"truncated, or not a glTF file ({error})") from error
        _check_version(version)

    def item(self, kind: str, index: Any) -> Json:
        items = self.json.get(kind, [])
        if not isinstance(index, int) or not 0 <= index < len(items):
            raise ShapeError(f"it refers to {kind}[{index!r}], which is not there")
        return items[index]

    def view(self, index: int) -> memoryview:
        view = self.item("bufferViews", index)
        if "EXT_meshopt_compression" in view.get("extensions", {}) or "KHR_meshopt_compression" in view.get(
            "extensions", {}
        ):
            raise ShapeError("meshopt compression cannot be read; export the file without it")
        buffer, start = self._buffer(view["buffer"]), view.get("byteOffset", 0)
        check_bytes(start + view["byteLength"], len(buffer))
        return buffer[start : start + view["byteLength"]]

    def image(self, index: int) -> Path | bytes | None:
        image = self.item("images", index)
        if "bufferView" in image:
            return bytes(self.view(image["bufferView"]))
        uri = image.get("uri", "")
        return _embedded(uri) or self.find(uri) or self.file.find_or_warn(uri)

    def find(self, uri: str) -> Path | None:
        return None if uri.startswith("data:") else self.file.find(unquote(uri)) or self.file.find(uri)

    def _buffer(self, index: int) -> memoryview:
        if index not in self._buffers:
            self._buffers[index] = self._load(self.item("buffers", index).get("uri"))
        return self._buffers[index]

    def _load(self, uri: str | None) -> memoryview:
        if uri is None:
            return memoryview(self.file.path.read_bytes())[self._binary_start :]
        if path := self.find(uri):
            return memoryview(path.read_bytes())
        if data := _embedded(uri):
            return memoryview(data)
        raise ShapeError(f"its buffer {uri[:200]!r} is missing, or lies outside the inputs")


def _embedded(uri: str) -> bytes | None:
    return base64.b64decode(uri.partition(",")[2] + "==") if uri.startswith("data:") else None


def _check_version(version: object) -> None:
    if str(version).split(".")[0] != "2":
        raise ShapeError(f"glTF {version} cannot be read; convert it to glTF 2")
