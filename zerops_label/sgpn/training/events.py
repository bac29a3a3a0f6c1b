"""What a training tells whoever watches it."""

from dataclasses import dataclass

from zerops_label.sgpn.training.checkpoint import Epoch


@dataclass(frozen=True)
class Stepped:
    step: int
    loss: float


@dataclass(frozen=True)
class Damaged:
    cause: str  # names the file


Event = Stepped | Epoch | Damaged
