"""Whole files, put and listed: no more than object storage offers."""

import os
import secrets
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

_UNFINISHED = ".unfinished-"


@dataclass(frozen=True)
class Storage:
    root: Path

    def put(self, name: str, content: bytes) -> None:
        """Write a file so that readers see all of it or none."""
        target = self.root / name
        target.parent.mkdir(parents=True, exist_ok=True)
        unfinished = target.with_name(_UNFINISHED + secrets.token_hex(8))
        try:
            with unfinished.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            unfinished.replace(target)
        finally:
            unfinished.unlink(missing_ok=True)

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
