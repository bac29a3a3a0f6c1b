"""An HDF5 file that grows a row at a time, from rows that were compressed beforehand.

HDF5 compresses on one thread, and would compress the same points for each of four files.
"""

from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
from zlib_ng import zlib_ng

MOST_ROWS = 1024
GZIP_LEVEL = 4


@dataclass(frozen=True)
class Chunk:
    """One row of one dataset, as HDF5's gzip filter stores it."""

    shape: tuple[int, ...]
    dtype: np.dtype
    content: bytes

    @classmethod
    def of(cls, array: np.ndarray) -> "Chunk":
        return cls(array.shape, array.dtype, zlib_ng.compress(np.ascontiguousarray(array), GZIP_LEVEL))


class DataFile:
    def __init__(self, path: Path) -> None:
        self._file = h5py.File(path, "w", locking=False)
        self._datasets: dict[str, h5py.Dataset] = {}

    def put(self, name: str, row: int, chunk: Chunk) -> None:
        if name not in self._datasets:
            self._datasets[name] = self._file.create_dataset(
                name,
                (MOST_ROWS, *chunk.shape),
                chunk.dtype,
                chunks=(1, *chunk.shape),
                compression="gzip",
                compression_opts=GZIP_LEVEL,
            )
        self._datasets[name].id.write_direct_chunk((row, *[0] * len(chunk.shape)), chunk.content)

    def trim(self, rows: int) -> None:
        for dataset in self._datasets.values():
            dataset.resize(rows, axis=0)

    def close(self) -> None:
        self._file.close()
