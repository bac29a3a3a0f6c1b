"""Segmentations, namings and examples as compressed .npz files, with no pickle."""

import io
import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, fields
from typing import Any, TypeVar

import numpy as np

from zerops_label.errors import ShapeError, UsageError
from zerops_label.labels import Naming, Recut, Segmentation
from zerops_label.naming.learning.example import Example
from zerops_label.storage import Storage

Record = TypeVar("Record", Segmentation, Naming, Recut, Example)

_HEADER = "header"  # JSON: the fields that are not arrays, and the input's digest
# The cost is the archive's comment, at a fixed size. All else in the file follows from the labels.
_COST_BYTES = 512
_STORED_AS_STEPS = {"source_index"}  # it mostly rises by one, and its steps compress to nothing
# A cloud's `input_superpoint` without the working points, which have theirs in `superpoint`.
_OTHER_INPUTS = "other_input_superpoint"
_SIGNS_OF_DAMAGE = (
    OSError,
    EOFError,
    KeyError,
    TypeError,
    ValueError,
    RuntimeError,
    zipfile.BadZipFile,
    zlib.error,
)


@dataclass(frozen=True)
class Cost:
    stage_seconds: dict[str, float] = field(default_factory=dict)  # for one shape
    peak_memory: int = 0  # bytes: the largest resident size that the process had reached


@dataclass(frozen=True)
class Provenance:
    cost: Cost
    input_digest: str = ""


def encode(*records: Segmentation | Naming | Recut | Example, provenance: Provenance) -> bytes:
    """One file, from which each of the records can be read."""
    values = {spec.name: getattr(record, spec.name) for record in records for spec in fields(record)}
    arrays = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
    plain = {name: value for name, value in values.items() if name not in arrays}
    if "superpoint" in arrays and _repeats_superpoints(arrays):
        arrays[_OTHER_INPUTS] = np.delete(arrays.pop("input_superpoint"), arrays["source_index"])
    for name in _STORED_AS_STEPS & arrays.keys():
        arrays[name] = np.diff(arrays[name], prepend=arrays[name].dtype.type(0))
    header = json.dumps({"fields": plain, "input_digest": provenance.input_digest}, default=np.generic.item)
    buffer = io.BytesIO()
    # np.savez_compressed has no level, and takes half as long again to save 1%.
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=4) as archive:
        for name, array in (arrays | {_HEADER: np.array(header)}).items():
            with archive.open(f"{name}.npy", "w") as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
    seconds = {stage: round(value, 6) for stage, value in provenance.cost.stage_seconds.items()}
    cost = json.dumps(asdict(Cost(seconds, provenance.cost.peak_memory))).encode().ljust(_COST_BYTES)
    # An archive ends with the length of its comment, and then the comment.
    return b"".join([buffer.getbuffer()[:-2], len(cost).to_bytes(2, "little"), cost])


def _repeats_superpoints(arrays: dict[str, np.ndarray]) -> bool:
    source = arrays["source_index"]
    is_distinct = (np.diff(source) > 0).all()
    return bool(is_distinct and np.array_equal(arrays["input_superpoint"][source], arrays["superpoint"]))


def checksum_of(content: bytes) -> str:
    """The same for the same labels, however long they took."""
    return f"{zlib.crc32(memoryview(content)[:-_COST_BYTES]):08x}"


def read_record(storage: Storage, name: str, kind: type[Record]) -> Record:
    with _opened(storage, name) as (header, arrays):
        return _decode(header, arrays, kind)


def read_naming(storage: Storage, name: str) -> tuple[Naming, Recut | None]:
    """With its recut, unless it names the parts as they were first cut."""
    with _opened(storage, name) as (header, arrays):
        has_recut = fields(Recut)[0].name in arrays
        return _decode(header, arrays, Naming), _decode(header, arrays, Recut) if has_recut else None


def read_provenance(storage: Storage, name: str) -> Provenance:
    """Reads only the header."""
    with _opened(storage, name) as (header, arrays):
        return Provenance(Cost(**json.loads(arrays.zip.comment)), header["input_digest"])


def from_stored(kind: type[Any], stored: dict[str, Any]) -> Any:
    """A dataclass from the stored fields that it still has, with JSON's lists as tuples again."""
    return kind(**{spec.name: _frozen(stored[spec.name]) for spec in fields(kind) if spec.name in stored})


def _decode(header: dict[str, Any], arrays: Any, kind: type[Record]) -> Record:
    wanted = [spec.name for spec in fields(kind) if spec.name in arrays]
    stored = {**header["fields"], **{key: arrays[key] for key in wanted}}
    for key in _STORED_AS_STEPS & stored.keys():
        stored[key] = stored[key].cumsum(dtype=stored[key].dtype)
    if kind is Segmentation and _OTHER_INPUTS in arrays:
        stored["input_superpoint"] = _with_working_points(arrays[_OTHER_INPUTS], stored)
    return from_stored(kind, stored)


def _with_working_points(others: np.ndarray, stored: dict[str, Any]) -> np.ndarray:
    result = np.empty(len(others) + len(stored["source_index"]), others.dtype)
    is_other = np.ones(len(result), bool)
    is_other[stored["source_index"]] = False
    result[is_other], result[stored["source_index"]] = others, stored["superpoint"]
    return result


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


@contextmanager
def _opened(storage: Storage, name: str) -> Iterator[tuple[dict[str, Any], Any]]:
    try:
        with storage.open(name) as file, np.load(file, allow_pickle=False) as arrays:
            yield json.loads(arrays[_HEADER].item()), arrays
    except UsageError:  # the storage's
        raise
    except _SIGNS_OF_DAMAGE as error:
        raise ShapeError(
            f"The result {storage.location(name)} is damaged ({type(error).__name__}). "
            "Delete it, and the next run labels this shape again."
        ) from error
