"""The input's own points or triangles as binary PLY, coloured by part."""

import json
import re
from collections.abc import Sequence

import numpy as np

from zerops_label.exporters.selection import ExportShape
from zerops_label.exporters.source import read_source
from zerops_label.exporters.writer import FileWriter
from zerops_label.report.palette import part_colours
from zerops_label.shapes.shape import Mesh

Columns = dict[str, np.ndarray]  # property -> [N] or, for a list, [N, K]

_PLY_TYPES = {"uint8": "uchar", "int32": "int", "float32": "float", "float64": "double"}
# Readers search the whole header for these words, so a name that holds one has a letter escaped.
_KEYWORD_LETTER = re.compile(r"(?<=end)_(?=header)|(?<=te)x(?=turefile)", re.IGNORECASE)


class PlyWriter(FileWriter):
    def encode(self, shape: ExportShape) -> bytes:
        labelled = shape.labelled
        instance = labelled.instance_seg
        source = read_source(self.run, shape)
        labels = colour_columns(part_colours(instance))
        labels |= {"semantic": labelled.semantic_seg, "instance": instance}
        if isinstance(source, Mesh):
            faces = {"vertex_indices": source.faces.astype(np.int32)}
            elements = {"vertex": coordinate_columns(source.vertices), "face": faces | labels}
        else:
            elements = {"vertex": coordinate_columns(source.points) | labels}
        return ply_file(elements, _name_comments(labelled.part_names))


def ply_file(elements: dict[str, Columns], comments: Sequence[str] = ()) -> bytes:
    header = ["ply", "format binary_little_endian 1.0", *comments]
    tables = []
    for element, columns in elements.items():
        properties, table = _table(columns)
        header += [f"element {element} {len(table)}", *properties]
        tables.append(table.data)
    return b"".join(["\n".join([*header, "end_header\n"]).encode(), *tables])


def colour_columns(colours: np.ndarray) -> Columns:
    return dict(zip(("red", "green", "blue"), colours.T, strict=True))


def coordinate_columns(points: np.ndarray) -> Columns:
    return dict(
        zip("xyz", (points if points.dtype == np.float32 else np.asarray(points, float)).T, strict=True)
    )


def _name_comments(names: Sequence[str]) -> list[str]:
    """Each name as a JSON string, which is one line of ASCII whatever the name holds."""
    return [f"comment semantic {number} {_quoted(name)}" for number, name in enumerate(names)]


def _quoted(name: str) -> str:
    return _KEYWORD_LETTER.sub(lambda letter: f"\\u{ord(letter[0]):04x}", json.dumps(name))


def _table(columns: Columns) -> tuple[list[str], np.ndarray]:
    """An element's property lines, and its rows as they lie in the file."""
    properties = []
    fields: Columns = {}
    for name, column in columns.items():
        kind = _PLY_TYPES[column.dtype.name]
        if column.ndim == 2:
            kind = f"list uchar {kind}"
            fields[f"{name} length"] = np.full(len(column), column.shape[1], np.uint8)
        fields[name] = column
        properties.append(f"property {kind} {name}")
    layout = [(name, field.dtype.newbyteorder("<"), field.shape[1:]) for name, field in fields.items()]
    return properties, np.rec.fromarrays(list(fields.values()), dtype=np.dtype(layout))
