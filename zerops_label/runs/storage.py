"""Whole files, put and listed: no more than object storage offers."""

import os
import secrets
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from zerops_label.errors import UsageError

_UNFINISHED = ".unfinished-"


@dataclass(frozen=True)
class Storage:
    root: Path

    def put(self, name: str, content: bytes) -> None:
        """Write a file so that readers see all of it or none."""
        target = self.root / name
        unfinished = target.with_name(_UNFINISHED + secrets.token_hex(8))
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            with unfinished.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            unfinished.replace(target)
        except OSError as error:
            raise UsageError(f"Cannot write to {self.root}: {error.strerror}.") from error
        finally:
            with suppress(OSError):
                unfinished.unlink()

    def claim(self, marker: str, command: str) -> bool:
        """Marks a new or empty folder as one that the command writes. False if it holds other files."""
        if not (self.root / marker).is_file():
            if self.sizes():
                return False
            self.put(marker, f"zerops-label {command} writes this folder.\n".encode())
        return True

    def open(self, name: str) -> BinaryIO:
        return (self.root / name).open("rb")

    def sizes(self, folder: str = "") -> dict[str, int]:
        """The size of everything in a folder, by name. Hidden and unfinished files are left out."""
        if not (self.root / folder).exists():
            return {}
        with os.scandir(self.root / folder) as files:
            return {file.name: file.stat().st_size for file in files if not file.name.startswith(".")}

    def location(self, name: str = "") -> str:
        """Where a file is, for messages."""
        return str(self.root / name)
