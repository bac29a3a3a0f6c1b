"""How long to train, on which shapes at each step, and how hard. Imports no torch."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from zerops_label.sgpn.stored import Backbone

_LEAST_EPOCH = 128  # shapes; a smaller set is gone through several times, or validation would take longest
_LEAST_EPOCHS = 10
_RATE = 3e-3
_WARM_UP = 0.03
_FIRST_ALPHA, _LAST_ALPHA = 2, 10


@dataclass(frozen=True)
class TrainOptions:
    """None where the user did not say."""

    categories: Sequence[str] = ()  # none for all
    level: int | None = None
    epochs: int | None = None
    batch: int | None = None
    backbone: Backbone = "pointnet2"
    any_heading: bool = False
    seed: int = 0


@dataclass(frozen=True)
class Schedule:
    epochs: int
    steps_an_epoch: int
    batch: int  # shapes a step, over all workers
    seed: int

    @classmethod
    def of(cls, shapes: int, options: TrainOptions) -> "Schedule":
        batch = options.batch or (4 if shapes < 2_000 else 16 if shapes < 20_000 else 64)
        steps = math.ceil(max(shapes, _LEAST_EPOCH) / batch)
        seen = 5000 + 1000 * math.sqrt(shapes)
        usual = max(_LEAST_EPOCHS, round(seen / (steps * batch)))
        return cls(options.epochs or usual, steps, batch, options.seed)

    @property
    def steps(self) -> int:
        return self.epochs * self.steps_an_epoch

    def rate(self, step: int) -> float:
        """Up, level, and then down to nothing, so that the last weights are the ones to keep."""
        done = (step + 0.5) / self.steps
        return _RATE * min(done / _WARM_UP, 1, (1 - done) / 0.6)

    def alpha(self, step: int) -> float:
        return _FIRST_ALPHA + (_LAST_ALPHA - _FIRST_ALPHA) * min(1, 2 * step / self.steps)

    def order(self, epoch: int, trust: np.ndarray) -> np.ndarray:
        """[steps, batch] shapes. Each comes as often as its trust gives it, to within one."""
        rng, count = np.random.default_rng([self.seed, epoch]), self.steps_an_epoch * self.batch
        ends = trust.cumsum()
        drawn = ends.searchsorted((np.arange(count) + rng.random()) * (ends[-1] / count))
        return rng.permutation(drawn.clip(max=len(trust) - 1)).reshape(-1, self.batch)
