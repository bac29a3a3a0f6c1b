"""The elements of a PLY file, as text or binary. Lists may differ in length from row to row."""

import mmap
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from zerops_label.errors import ShapeError
from zerops_label.shapes.readers.arrays import Lists, spans
from zerops_label.shapes.readers.limits import check_bytes
from zerops_label.shapes.readers.ply_header import Element, Header


@dataclass(frozen=True)
class Table:
    columns: dict[str, np.ndarray] = field(default_factory=dict)
    lists: dict[str, Lists] = field(default_factory=dict)


def read_tables(path: Path, header: Header) -> dict[str, Table]:
    elements = [element for element in header.elements if element.count and element.properties]
    tables = (
        _text_tables(path, header, elements) if header.is_text else _binary_tables(path, header, elements)
    )
    return {element.name: table for element, table in zip(elements, tables, strict=True)}


def _text_tables(path: Path, header: Header, elements: list[Element]) -> Iterator[Table]:
    from zerops_label.shapes.readers.text import RowReader

    check_bytes(sum(element.count * len(element.properties) for element in elements), path.stat().st_size)
    reader = RowReader(path, header.lines)
    for element in elements:
        # Writers declare `float` and then print survey coordinates in full, or `uchar` and print 0-1.
        columns = {
            p.name: np.empty(element.count, np.float64 if p.name in ("x", "y", "z") else np.float32)
            for p in element.properties
            if not p.length_dtype
        }
        lists: dict[str, list[Lists]] = {p.name: [] for p in element.properties if p.length_dtype}
        done = 0
        for rows in reader.take(element.count, f"{element.name} rows"):
            place = np.zeros(len(rows), np.int64)
            for prop in element.properties:
                if prop.length_dtype:
                    lists[prop.name].append(rows.counted_lists(place))
                    place += lists[prop.name][-1].counts
                else:
                    with np.errstate(over="ignore"):
                        columns[prop.name][done : done + len(rows)] = rows.column(place)
                place += 1
            done += len(rows)
        yield Table(columns, {name: Lists.joined(pieces) for name, pieces in lists.items()})
    reader.finish()


def _binary_tables(path: Path, header: Header, elements: list[Element]) -> Iterator[Table]:
    with path.open("rb") as stream:
        data = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
    start = header.size
    for element in elements:
        least = sum(np.dtype(p.length_dtype or p.dtype).itemsize for p in element.properties)
        check_bytes(start + element.count * least, len(data))
        table, start = _even_rows(data, start, element) or _uneven_rows(data, start, element)
        yield table


def _even_rows(data: mmap.mmap, start: int, element: Element) -> tuple[Table, int] | None:
    """Views of the file, if every list is as long as in the first row."""
    first = _row_bounds(data, start, element, 1)
    size = int(first[1]) - start
    end = start + size * element.count
    if end > len(data):
        return None

    def view(dtype: str, place: int, width: int) -> np.ndarray:
        return np.ndarray((element.count, width), dtype, data, place, (size, np.dtype(dtype).itemsize))

    table, place = Table(), start
    for prop in element.properties:
        if prop.length_dtype:
            lengths = view(prop.length_dtype, place, 1)
            if (lengths != lengths[0]).any():
                return None
            place += lengths.itemsize
            values = view(prop.dtype, place, int(lengths[0, 0]))
            table.lists[prop.name] = Lists.of_rows(values.copy())
        else:
            values = view(prop.dtype, place, 1)
            table.columns[prop.name] = values[:, 0]
        place += values.shape[1] * values.itemsize
    return table, end


def _uneven_rows(data: mmap.mmap, start: int, element: Element) -> tuple[Table, int]:
    def gather(dtype: str, places: np.ndarray) -> np.ndarray:
        at_every_byte = np.ndarray((len(data) - np.dtype(dtype).itemsize + 1,), dtype, data, 0, (1,))
        return at_every_byte[places]

    bounds = _row_bounds(data, start, element, element.count)
    table, places = Table(), bounds[:-1].copy()
    for prop in element.properties:
        size = np.dtype(prop.dtype).itemsize
        if prop.length_dtype:
            counts = gather(prop.length_dtype, places).astype(np.int64)
            places += np.dtype(prop.length_dtype).itemsize
            table.lists[prop.name] = Lists(gather(prop.dtype, spans(places, counts, size)), counts)
            places += counts * size
        else:
            table.columns[prop.name] = gather(prop.dtype, places)
            places += size
    return table, int(bounds[-1])


def _row_bounds(data: mmap.mmap, place: int, element: Element, count: int) -> np.ndarray:
    """[count + 1]: where the rows start and end. Each follows from the lengths in the one before."""
    sizes = [
        (np.dtype(p.length_dtype).itemsize if p.length_dtype else 0, np.dtype(p.dtype).itemsize)
        for p in element.properties
    ]
    big_endian = element.properties[0].dtype[0] == ">"
    bounds = np.full(count + 1, place)
    for row in range(count):
        for length_size, size in sizes:
            if length_size:
                size *= int.from_bytes(data[place : place + length_size], "big" if big_endian else "little")
            place += length_size + size
        if place > len(data):
            raise ShapeError(f"truncated: it ends in {element.name} {row + 1:,} of {element.count:,}")
        bounds[row + 1] = place
    return bounds
