"""The training loop. One process runs it alone, and each of Ray Train's workers runs it too."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing
from copy import deepcopy
from dataclasses import asdict, dataclass, replace

import numpy as np
import safetensors.numpy
import torch

from zerops_label.cores import in_threads
from zerops_label.errors import ShapeError, UsageError
from zerops_label.evaluation.scores import METRICS, Scores
from zerops_label.models.batches import set_kernel_threads
from zerops_label.models.hardware import choose_hardware
from zerops_label.sgpn.losses import Losses
from zerops_label.sgpn.network import Sgpn, as_batch
from zerops_label.sgpn.stored import MOST_POINTS, StoredModel
from zerops_label.sgpn.training.checkpoint import CURVES, Epoch, read_checkpoint, write_checkpoint
from zerops_label.sgpn.training.curves import draw_curves
from zerops_label.sgpn.training.events import Damaged, Event, Stepped
from zerops_label.sgpn.training.learner import Learner
from zerops_label.sgpn.training.plan import TrainingPlan
from zerops_label.sgpn.training.samples import Sample, augmented, make_sample, shuffled
from zerops_label.sgpn.training.shapes import LabelledCloud
from zerops_label.sgpn.training.validation import Validator, across_categories, unfitted

_SECONDS_BETWEEN_CHECKPOINTS = 60  # within an epoch
_SECONDS_BETWEEN_PLOTS = 60
_SECONDS_BETWEEN_EVENTS = 0.25
_VALIDATED_SHARE = 1 / 32  # of an epoch's shapes; one takes as long as three that are trained on
_FITTED_A_CATEGORY = 32
_MOST_HELD_BYTES = 2e9


@dataclass
class _Every:
    seconds: float
    last: float = 0

    def is_due(self) -> bool:
        now = time.monotonic()
        self.last = self.last or now
        if is_due := now - self.last >= self.seconds:
            self.last = now
        return is_due


class Trainer:
    """What a step sees follows from the seed and its number, so neither a stop nor more workers change it."""

    def __init__(
        self, plan: TrainingPlan, tell: Callable[[Event], None], rank: int = 0, workers: int = 1
    ) -> None:
        self._plan, self._tell, self._rank, self._workers = plan, tell, rank, workers
        self._data, self._schedule, self._state = plan.data, plan.schedule, deepcopy(plan.state)
        self._hardware = choose_hardware(plan.device)
        torch.manual_seed(self._state.options.seed)
        network = Sgpn(self._state.options.backbone, [len(names) for names in self._data.part_names.values()])
        self._learner = Learner(network, self._hardware)
        if checkpoint := read_checkpoint(plan.storage):
            # After workers were restarted, it is later than the plan.
            self._state = replace(checkpoint[0], options=plan.state.options)
            self._learner.restore(checkpoint[1])
        self._validator = Validator(network, self._hardware, self._on_damage)
        self._damaged: set[str] = set()
        self._unusable: set[int] = set()  # training shapes
        self._held: dict[int, LabelledCloud] = {}
        self._held_bytes = 0

    def run(self) -> None:
        threads = torch.get_num_threads()
        set_kernel_threads(max(1, threads * 2 // 3))  # the rest of the cores prepare the next batches
        try:
            self._train()
        finally:
            set_kernel_threads(threads)
        if self._rank == 0:
            self._finish()

    def _train(self) -> None:
        state, schedule = self._state, self._schedule
        saving, plotting = _Every(_SECONDS_BETWEEN_CHECKPOINTS), _Every(_SECONDS_BETWEEN_PLOTS)
        telling = _Every(_SECONDS_BETWEEN_EVENTS)
        with closing(in_threads(self._batch, self._shapes_by_step())) as batches:
            for future in batches:
                samples = future.result()
                losses = self._learner.step(
                    as_batch(samples, self._hardware),
                    schedule.rate(state.step),
                    schedule.alpha(state.step),
                    len(samples) * self._workers / schedule.batch,
                )
                state.step += 1
                state.skipped_steps += losses is None
                state.loss_sums = np.add(state.loss_sums, losses or 0).tolist()
                if self._rank:
                    continue
                if losses and telling.is_due():
                    self._tell(Stepped(state.step, sum(losses)))
                if state.step % schedule.steps_an_epoch == 0:
                    self._end_epoch()
                    if plotting.is_due():
                        self._plot()
                elif saving.is_due():
                    self._save()

    def _shapes_by_step(self) -> Iterator[tuple[int, list[int]]]:
        schedule, trust = self._schedule, np.array([shape.trust for shape in self._data.train])
        first_epoch, skipped = divmod(self._state.step, schedule.steps_an_epoch)
        for epoch in range(first_epoch, schedule.epochs):
            steps = list(enumerate(schedule.order(epoch, trust).tolist(), epoch * schedule.steps_an_epoch))
            yield from steps[skipped if epoch == first_epoch else 0 :]

    def _batch(self, work: tuple[int, list[int]]) -> list[Sample[np.ndarray]]:
        step, shapes = work
        places = range(self._rank, len(shapes), self._workers)
        seed = self._state.options.seed
        return [
            self._sample(shapes[place], np.random.default_rng([seed, step, place, 1])) for place in places
        ]

    def _sample(self, first: int, rng: np.random.Generator) -> Sample[np.ndarray]:
        """A shape that cannot be read gives its turn to the next."""
        shapes = self._data.train
        for index in (each % len(shapes) for each in range(first, first + len(shapes))):
            if index not in self._unusable:
                try:
                    cloud = shuffled(self._read(index), MOST_POINTS, rng)
                    cloud = augmented(cloud, rng, self._state.options.any_heading)
                    return make_sample(cloud, shapes[index].category, rng)
                except ShapeError as error:
                    self._on_damage(error)
                    self._unusable.add(index)
        raise UsageError(f"No training shape can be read. {min(self._damaged)}")

    def _read(self, index: int) -> LabelledCloud:
        """Other people's files pack many rows together, and one can take longer to unpack than to learn."""
        if index not in self._held:
            cloud = self._data.train[index].read()
            if self._held_bytes > _MOST_HELD_BYTES:
                return cloud
            self._held[index] = cloud
            self._held_bytes += sum(array.nbytes for array in cloud)
        return self._held[index]

    def _on_damage(self, error: ShapeError) -> None:
        if str(error) not in self._damaged:
            self._damaged.add(str(error))
            self._tell(Damaged(str(error)))

    def _end_epoch(self) -> None:
        state, steps = self._state, self._schedule.steps_an_epoch
        most = max(
            4, min(len(self._data.part_names), 16), round(steps * self._schedule.batch * _VALIDATED_SHARE)
        )
        shapes = across_categories(self._data.val or self._data.train, most)
        scores = _headline(self._validator.score(shapes, unfitted(self._data.part_names)))
        losses = {
            name: round(total / steps, 5) for name, total in zip(Losses._fields, state.loss_sums, strict=True)
        }
        state.history.append(Epoch(state.step // steps, losses, scores))
        state.loss_sums = [0] * len(losses)
        self._save()
        self._tell(state.history[-1])

    def _save(self) -> None:
        write_checkpoint(self._plan.storage, self._state, self._learner.arrays())

    def _plot(self) -> None:
        self._plan.storage.put(CURVES, draw_curves(self._state.history, is_validated=bool(self._data.val)))

    def _finish(self) -> None:
        data, state = self._data, self._state
        validated = {shape.category for shape in data.val}
        stand_ins = [shape for shape in data.train if shape.category not in validated]
        most = _FITTED_A_CATEGORY * len(data.part_names)
        fitted_on = across_categories(data.val + stand_ins, most)
        categories = self._validator.fit(fitted_on, unfitted(data.part_names))
        scored = across_categories(data.val, most) or fitted_on
        training = {
            "options": asdict(state.options),
            "steps": state.step,
            "skipped_steps": state.skipped_steps,
            "shapes": {"train": len(data.train), "val": len(data.val), "scored": len(scored)},
            "scores": _headline(self._validator.score(scored, categories)),
            "epochs": [asdict(epoch) for epoch in state.history],
        }
        points = min(MOST_POINTS, max(shape.shard.points for shape in data.train))
        self._plot()
        weights = safetensors.numpy.save(self._learner.weights())
        StoredModel(state.options.backbone, points, tuple(categories), weights, training).write(
            self._plan.storage
        )


def _headline(scores: Scores) -> dict[str, float | None]:
    named = {key: getattr(scores, key) for key in METRICS}
    return {name: score and round(score, 2) for name, score in named.items()}
