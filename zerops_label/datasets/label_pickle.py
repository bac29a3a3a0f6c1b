"""PartNetE's `label.npy`: a pickled dict of arrays inside an NPY file."""

import io
import pickle
from pathlib import Path
from typing import Any

import numpy as np

from zerops_label.shapes.readers.npy import read_header

_HEADER = {"descr": "|O", "fortran_order": False, "shape": ()}


def encode_labels(arrays: dict[str, np.ndarray]) -> bytes:
    content = io.BytesIO()
    np.lib.format.write_array_header_1_0(content, _HEADER)
    # NumPy 1, which PartNetE's code runs on, has no `_core`. Protocol 3 names a module once, as a plain line.
    pickled = pickle.dumps(np.array(arrays), protocol=3).replace(b"cnumpy._core.", b"cnumpy.core.", 1)
    return content.getvalue() + pickled


def read_labels(path: Path) -> dict[str, np.ndarray]:
    """The dict's arrays and lists of numbers. Raises ValueError for a pickle that asks for anything else."""
    with path.open("rb") as file:
        _, dtype = read_header(file)
        if dtype.kind != "O":
            raise ValueError("it is a plain array, not a dict of semantic_seg and instance_seg")
        content = io.BytesIO(file.read())
    try:
        (stored,) = _Unpickler(content, encoding="latin1").load().state[-1]
        return {key: array for key, value in stored.items() if (array := _numbers(value)) is not None}
    except Exception as error:  # a damaged pickle can raise anything
        raise ValueError(f"it is not a pickled dict of plain arrays ({error})") from error


class _Inert:
    """Keeps what a pickle would have given to NumPy, whose own constructors can be made to forge pointers."""

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments
        self.state: Any = None

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Unpickler(pickle._Unpickler):
    """A few bytes can make the C unpickler take gigabytes, and this one too with protocol 5's bytearray."""

    dispatch = pickle._Unpickler.dispatch.copy()
    del dispatch[pickle.BYTEARRAY8[0]]
    _ALLOWED = frozenset(
        [("numpy", "ndarray"), ("numpy", "dtype"), ("_codecs", "encode")]
        + [("numpy.core.multiarray", name) for name in ("_reconstruct", "scalar")]
    )

    def find_class(self, module: str, name: str) -> type:
        if (module.replace("._core.", ".core."), name) not in self._ALLOWED:
            raise pickle.UnpicklingError(f"it asks for {module}.{name}, which could run code")
        return _Inert


def _numbers(value: Any) -> np.ndarray | None:
    if isinstance(value, list) and all(isinstance(each, int | float) for each in value):
        return np.array(value)
    if not isinstance(value, _Inert) or value.state is None:
        return None
    *_, shape, dtype, is_fortran, data = value.state
    code, byte_order = dtype.arguments[0], dtype.state[1]
    if code[0] not in "biuf":
        return None
    data = data.arguments[0] if isinstance(data, _Inert) else data  # protocol 2 has bytes only as text
    flat = np.frombuffer(data.encode("latin1") if isinstance(data, str) else data, byte_order + code)
    return flat.reshape(shape, order="F" if is_fortran else "C")
