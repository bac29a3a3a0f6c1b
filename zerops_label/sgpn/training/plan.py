"""What `train` has to do, given what its folder holds. Imports no torch."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, get_args

from zerops_label.errors import UsageError
from zerops_label.sgpn.stored import CARD, Backbone, read_model
from zerops_label.sgpn.training.checkpoint import CHECKPOINT, State, read_checkpoint
from zerops_label.sgpn.training.schedule import Schedule, TrainOptions
from zerops_label.sgpn.training.training_set import TrainingSet, open_training_set
from zerops_label.storage import Place, Storage, open_storage

_CLAIM = ".zerops-label-model"
_AFRESH = "Give a new --out folder, or delete this one, to start afresh."


@dataclass(frozen=True)
class TrainingPlan:
    data: TrainingSet
    storage: Storage
    state: State  # to start from
    device: str | None = None

    @property
    def schedule(self) -> Schedule:
        return Schedule.of(len(self.data.train), self.state.options)

    @property
    def is_done(self) -> bool:
        with suppress(UsageError):
            return read_model(self.storage.location()).training.get("steps") == self.schedule.steps
        return False

    def check_files(self) -> None:
        """Else a worker on another machine would keep the model to itself, or find every shape missing."""
        export, advice = self.data.train[0].shard.path, "Every node needs it at the same path."
        if not export.is_file():
            raise UsageError(f"A worker cannot see {export}. {advice}")
        if not (self.storage.exists(_CLAIM) or self.storage.exists(CHECKPOINT)):
            raise UsageError(f"A worker cannot see {self.storage.location()}. {advice} S3 will do too.")


def plan_training(
    export: Place, out: Place, given: Mapping[str, Any], workers: int = 1, device: str | None = None
) -> TrainingPlan:
    """`given` has fields of TrainOptions. One that is None keeps what the training in `out` began with."""
    given = {name: value for name, value in given.items() if value is not None}
    if given.get("backbone", TrainOptions.backbone) not in get_args(Backbone):
        raise UsageError(f"--backbone is {' or '.join(get_args(Backbone))}, not {given['backbone']!r}.")
    storage = open_storage(out)
    if storage.exists(""):
        raise UsageError(f"{out} is a file. A model needs a folder.")
    checkpoint = read_checkpoint(storage)
    options = replace(checkpoint[0].options if checkpoint else TrainOptions(), **given)
    data = open_training_set(export, options.categories, options.level)
    if checkpoint:
        _refuse_changes(checkpoint[0], data, options, out)
        state = replace(checkpoint[0], options=options)
    elif storage.exists(CARD):
        raise UsageError(f"{out} holds a model, and no {CHECKPOINT} to go on from. {_AFRESH}")
    else:
        usual = Schedule.of(len(data.train), options).batch
        options = replace(options, batch=options.batch or -(-usual // workers) * workers)
        state = State(data.fingerprint, replace(options, epochs=Schedule.of(len(data.train), options).epochs))
    plan = TrainingPlan(data, storage, state, device)
    if plan.schedule.batch < workers:
        raise UsageError(f"A batch of {plan.schedule.batch} shapes is too few for {workers} workers.")
    if state.step > plan.schedule.steps:
        raise UsageError(f"{out} has been trained for more than {plan.schedule.epochs} epochs. {_AFRESH}")
    if not storage.claim(_CLAIM, "train") and not checkpoint:
        raise UsageError(f"{out} holds other files and is not a model. Give a new or empty folder.")
    return plan


def _refuse_changes(state: State, data: TrainingSet, options: TrainOptions, out: Place) -> None:
    if state.data != data.fingerprint:
        raise UsageError(f"{out} was trained on other shapes or labels. {_AFRESH}")
    for name in ("backbone", "any_heading", "batch", "seed"):
        if (value := getattr(options, name)) != (earlier := getattr(state.options, name)):
            option = name.replace("_", "-")
            raise UsageError(f"{out} was begun with --{option} {earlier}, not {value}. {_AFRESH}")
