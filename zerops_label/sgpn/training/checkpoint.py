"""Where a training stands, in one file that is replaced whole. Imports no torch."""

import json
from dataclasses import asdict, dataclass, field

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from zerops_label.errors import UsageError
from zerops_label.sgpn.stored import FORMAT
from zerops_label.sgpn.training.schedule import TrainOptions
from zerops_label.storage import Storage

CHECKPOINT, CURVES = "checkpoint.safetensors", "curves.png"
_STATE = "state"  # JSON, as bytes


@dataclass(frozen=True)
class Epoch:
    number: int  # from 1
    losses: dict[str, float]  # the mean of each over the epoch's steps
    scores: dict[str, float | None]  # on validation shapes, or on training ones if there are none


@dataclass
class State:
    data: str  # the training set's fingerprint
    options: TrainOptions  # with nothing left unsaid
    step: int = 0
    skipped_steps: int = 0
    loss_sums: list[float] = field(default_factory=lambda: [0, 0, 0])  # of the epoch so far
    history: list[Epoch] = field(default_factory=list)


def write_checkpoint(storage: Storage, state: State, arrays: dict[str, np.ndarray]) -> None:
    text = np.frombuffer(json.dumps({"format": FORMAT, **asdict(state)}).encode(), np.uint8)
    storage.put(CHECKPOINT, safetensors.numpy.save({**arrays, _STATE: text}))


def read_checkpoint(storage: Storage) -> tuple[State, dict[str, np.ndarray]] | None:
    if not storage.exists(CHECKPOINT):
        return None
    try:
        arrays = safetensors.numpy.load(storage.get(CHECKPOINT))
        stored = json.loads(arrays.pop(_STATE).tobytes())
        if stored.pop("format") <= FORMAT:
            stored["options"] = TrainOptions(**stored["options"])
            stored["history"] = [Epoch(**epoch) for epoch in stored["history"]]
            return State(**stored), arrays
    except UsageError:
        raise
    except (SafetensorError, ValueError, KeyError, TypeError) as error:
        raise UsageError(
            f"{storage.location(CHECKPOINT)} is damaged ({error}). Give a new --out folder to start afresh."
        ) from error
    raise UsageError(f"{storage.location()} was begun by a later version. Upgrade zerops-label.")
