"""The other files that a shape's file draws on, found without reading its geometry."""

import re
from contextlib import suppress
from pathlib import Path

from zerops_label.shapes.readers.gltf.document import find_uri, read_tree
from zerops_label.shapes.readers.mtl import find_libraries, read_materials
from zerops_label.shapes.readers.shape_file import ShapeFile, head_lines, split_header


def find_sidecars(file: ShapeFile) -> list[Path]:
    # A damaged file has none; reading it will say what is wrong.
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return list(dict.fromkeys(filter(None, _named_files(file))))
    return []


def ply_textures(header: list[str]) -> list[str]:
    return re.findall(r"(?im)^[ \t]*comment[ \t]+TextureFile[ \t]+(.*\S)", "\n".join(header))


def _named_files(file: ShapeFile) -> list[Path | None]:
    match file.path.suffix.lower():
        case ".ply":
            return [file.find(name) for name in ply_textures(split_header(file.path, "end_header")[0])]
        case ".obj":
            lines = [line.split() for line in head_lines(file.path) if "mtllib" in line.lower()]
            libraries = find_libraries(
                file, [" ".join(rest) for word, *rest in lines if word.lower() == "mtllib"]
            )
            images = dict.fromkeys(
                (entry.image, entry.library) for entry in read_materials(libraries).values()
            )
            return [*libraries, *(file.find(image, library) for image, library in images if image)]
        case ".glb" | ".gltf":
            tree = read_tree(file.path)[0]
            items = tree.get("buffers", []) + tree.get("images", [])
            return [find_uri(file, item["uri"]) for item in items if "uri" in item]
    return []
