"""A shape's file, and the one way to reach the other files that it names."""

import logging
import os
import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import TextIO

from zerops_label.errors import ShapeError

HEAD_SIZE = 1 << 16

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ShapeFile:
    path: Path
    row: int | None = None
    root: Path | None = None  # the input folder that it was found in

    def find(self, name: str, beside: Path | None = None) -> Path | None:
        """The file that this one (or its sidecar `beside`) calls `name`, if it lies within the inputs."""
        named = PurePosixPath(name.strip().strip('"').replace("\\", "/"))
        homes = list(dict.fromkeys([_real(self.path.parent), _real(self.path).parent]))
        allowed = [*homes, _real(self.root)] if self.root else homes
        # Exporters write paths of the author's machine; the file then usually lies beside the mesh.
        below = named.parts[1:] if named.is_absolute() else named.parts
        is_foreign = named.is_absolute() and not any(Path(named).is_relative_to(root) for root in allowed)
        for relative in dict.fromkeys([() if is_foreign else named.parts, below[-2:], below[-1:]]):
            for folder in [beside.parent, *homes] if beside else homes:
                found = _find_in_any_case(folder, relative, allowed)
                if found:
                    return found
        return None

    def find_or_warn(self, name: str, beside: Path | None = None) -> Path | None:
        found = self.find(name, beside)
        if found is None:
            log.warning("%s: %r is not among the inputs, so its colours are left out", self.path, name[:200])
        return found


def open_text(path: Path, skip_lines: int = 0) -> TextIO:
    stream = path.open(encoding="utf-8-sig", errors="backslashreplace")
    for _ in range(skip_lines):
        stream.readline()
    return stream


def split_header(path: Path, last_line: str) -> tuple[list[str], int]:
    """The lines up to the one that begins with `last_line`, and the byte at which the data starts."""
    with path.open("rb") as stream:
        head = stream.read(HEAD_SIZE)
    end = re.search(rb"(?i)[\r\n][ \t]*%b[^\r\n]*(\r\n|\n|\r|\Z)" % last_line.encode(), head)
    if end is None:
        raise ShapeError(f"truncated, or not a {path.suffix[1:].upper()} file: no line says {last_line}")
    return [
        line.decode("utf-8-sig", "backslashreplace") for line in head[: end.end()].splitlines()
    ], end.end()


def head_lines(path: Path, size: int = HEAD_SIZE) -> list[str]:
    """The whole lines at the start of a text file."""
    with open_text(path) as stream:
        text = stream.read(size)
    lines = text.split("\n")
    return lines[:-1] if len(text) == size else lines


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _find_in_any_case(folder: Path, parts: tuple[str, ...], allowed: list[Path]) -> Path | None:
    def inside(path: Path) -> bool:
        return any(_real(path).is_relative_to(root) for root in allowed)

    try:
        for part in parts:
            step = folder / part
            if not step.exists() and inside(folder):
                step = min(
                    (path for path in folder.iterdir() if path.name.lower() == part.lower()), default=step
                )
            folder = step
        return folder if inside(folder) and folder.is_file() else None
    except (OSError, ValueError):  # a name that no file can have
        return None
