"""A file on a disk or on S3, which readers use alike."""

import errno
import io
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import Literal

from zerops_label.shapes.readers.s3_objects import SCHEME, S3Objects, Status, normal_url
from zerops_label.storage import Place, is_url

_CLOCK_STEP = 2  # seconds, on the coarsest disks: a folder may change twice under one time


@dataclass(frozen=True)
class S3Path:
    """The part of `Path` that readers use. It prints as its URL, which a `Path` would spoil."""

    url: str
    objects: S3Objects = field(compare=False, repr=False)

    def __str__(self) -> str:
        return self.url

    def __truediv__(self, name: str) -> "S3Path":
        return replace(self, url=f"{self.url}/{name}")

    @property
    def parent(self) -> "S3Path":
        return replace(self, url=SCHEME + self.url.removeprefix(SCHEME).rsplit("/", 1)[0])

    @property
    def stem(self) -> str:
        return PurePosixPath(self.url).stem

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.url).suffix

    def resolve(self) -> "S3Path":
        return replace(self, url=normal_url(self.url))

    def exists(self) -> bool:
        return self.objects.status(normal_url(self.url)) is not None

    def is_file(self) -> bool:
        return self.exists() and not self.stat().is_folder

    def stat(self) -> Status:
        if (status := self.objects.status(normal_url(self.url))) is None:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), self.url)
        return status

    def open(self, mode: Literal["rb"]) -> io.BufferedReader:
        return self.objects.open(normal_url(self.url))

    def read_bytes(self) -> bytes:
        with self.open("rb") as stream:
            return stream.read()


InputPath = Path | S3Path


def input_path(place: Place | InputPath, *, ranged: bool = False) -> InputPath:
    """An object is downloaded whole when it is first opened, unless it is to be read in ranges."""
    if isinstance(place, Path | S3Path):
        return place
    return S3Path(normal_url(str(place)), S3Objects(ranged=ranged)) if is_url(place) else Path(place)


@contextmanager
def reaching(place: Place | InputPath, *, ranged: bool = False) -> Iterator[InputPath]:
    """If the server fails meanwhile, this ends in a UsageError, whatever the code inside made of it."""
    path = input_path(place, ranged=ranged)
    try:
        yield path
    finally:
        if isinstance(path, S3Path) and path.objects.fault:
            raise path.objects.fault


def real_path(path: InputPath) -> InputPath:
    return path.resolve() if isinstance(path, S3Path) else Path(os.path.realpath(path))


def in_any_case(folder: InputPath, name: str) -> str:
    """How the folder spells the name, or the name itself if it has no such file."""
    if name == ".." or (folder / name).exists():
        return name
    if isinstance(folder, S3Path):
        return folder.objects.spellings(normal_url(folder.url)).get(name.lower(), name)
    changed = folder.stat().st_mtime
    spellings = _spellings if abs(time.time() - changed) > _CLOCK_STEP else _spellings.__wrapped__
    return spellings(folder, changed).get(name.lower(), name)


@lru_cache(maxsize=8)
def _spellings(folder: Path, changed: float) -> dict[str, str]:
    """Kept, since each of a folder's many meshes may lack a file."""
    return {name.lower(): name for name in sorted(os.listdir(folder), reverse=True)}  # noqa: PTH208


def open_utf8(path: InputPath, errors: str = "strict", newline: str | None = None) -> io.TextIOWrapper:
    return io.TextIOWrapper(path.open("rb"), "utf-8-sig", errors, newline)
