"""An export's folder. Its marker lists what exports wrote, and nothing else is replaced or removed."""

import json
import os
import zlib
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from zerops_label.errors import ShapeError, UsageError
from zerops_label.runs.storage import Storage

MARKER = ".zerops-label-export"


class ExportFolder:
    """The marker has a JSON line for each file: its name, its checksum and the result that it came from."""

    def __init__(self, root: Path) -> None:
        self._storage = Storage(root)
        self._marker = root / MARKER
        self._written: defaultdict[str, dict[int, str]] = defaultdict(dict)  # name -> checksum -> result
        self._fresh: dict[str, int] = {}  # name -> checksum, of this export's files
        if self._marker.is_file():
            for line in self._marker.read_bytes().splitlines():
                with suppress(ValueError, TypeError):  # a kill can cut a line short
                    name, checksum, result = json.loads(line)
                    if not Path(name).is_absolute() and ".." not in Path(name).parts:
                        self._written[name][checksum] = result
        elif self._storage.sizes():
            raise UsageError(f"{root} holds other files and is not an export. Give a new or empty folder.")
        else:
            self._storage.put(MARKER, b"")

    def put(self, name: str, content: bytes, result: str) -> None:
        path = self._storage.root / name
        checksum = zlib.crc32(content)
        present = self._checksum_of(name)
        if os.path.lexists(path) and present != checksum and present not in self._written[name]:
            raise ShapeError(
                f"{path} is in the way: no export wrote it, or it has been edited. Move it away."
            )
        # Listed first, so that a killed export leaves no file that the next would take for the user's.
        with self._marker.open("ab") as marker:
            marker.write(_marker_line(name, checksum, result))
        self._written[name][checksum] = result
        try:
            if present != checksum:
                self._storage.put(name, content)
        except UsageError as error:  # the cause may lie in this one name
            raise ShapeError(str(error)) from error
        self._fresh[name] = checksum

    def remove_stale(self, suffix: str, current: Mapping[str, str]) -> None:
        """Remove our files with this suffix, but for those made from their `current` result."""
        lines = []
        for name, results in self._written.items():
            if name.endswith(suffix):
                checksum = self._fresh.get(name) or self._checksum_of(name)
                if checksum is None or checksum not in results:
                    continue
                if results[checksum] != current.get(name):
                    self._remove(name)
                    continue
                results = {checksum: results[checksum]}
            lines += [_marker_line(name, *written) for written in results.items()]
        self._storage.put(MARKER, b"".join(lines))

    def _checksum_of(self, name: str) -> int | None:
        try:
            with self._storage.open(name) as file:
                return zlib.crc32(file.read())
        except OSError:
            return None

    def _remove(self, name: str) -> None:
        (self._storage.root / name).unlink()
        with suppress(OSError):  # stops at the first folder that holds something
            for folder in Path(name).parents[:-1]:
                (self._storage.root / folder).rmdir()


def _marker_line(name: str, checksum: int, result: str) -> bytes:
    # The line break goes first, so that a line cut short does not spoil the next.
    return b"\n" + json.dumps([name, checksum, result]).encode()
