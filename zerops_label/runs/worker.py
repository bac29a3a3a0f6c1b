"""Bringing one shape up to date. A plain loop and the Ray actors both do it this way."""

import logging
import resource
import sys
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import replace
from functools import lru_cache, partial
from logging.handlers import BufferingHandler
from typing import TypeVar

import numpy as np

from zerops_label.errors import ShapeError, UnreadableError, UsageError, describe_error
from zerops_label.inputs import read_source
from zerops_label.inputs.stamps import UNREADABLE
from zerops_label.labels import Naming, Recut, Segmentation
from zerops_label.naming.learning.example import Example
from zerops_label.runs.folder import combined_cost
from zerops_label.runs.job import Job, Outcome, Task, Work, entry_of, record_failure
from zerops_label.runs.lessons import Lesson, put_example, read_example
from zerops_label.runs.records import Cost, Provenance, read_record
from zerops_label.runs.results import Listing, put_naming, put_segmentation
from zerops_label.settings import DEFAULT_CATEGORY
from zerops_label.shapes.shape import PointCloud
from zerops_label.timing import StageTimer

Result = TypeVar("Result")
_BALL_POINTS = 2_000
_EXAMPLES_HELD = 256  # half a megabyte each
_warnings: ContextVar[logging.Handler | None] = ContextVar("warnings", default=None)


class Worker:
    """Holds the models, which load while the first shape that needs them is read.

    With `overlaps`, several threads may call `update`. Each reads, prepares and writes its own shape, while
    the models take one shape at a time, on a thread of their own. Ctrl-C cannot stop that thread.
    """

    def __init__(self, job: Job, *, overlaps: bool = False) -> None:
        self._job = job
        self._example = lru_cache(_EXAMPLES_HELD)(partial(read_example, job.storage))
        self.pipeline = job.make_pipeline(job)
        self._models = ThreadPoolExecutor(1)
        self._overlaps = overlaps
        self._in_line = threading.Lock()

    def update(self, work: Work, *, again: bool = False) -> Outcome:
        """Do the steps that the shape lacks; `again` looks for what another try left.

        A ShapeError is recorded as the shape's failure, unless its file has only now become unreadable.
        Any other error is raised.
        """
        with _collecting_warnings() as records:
            try:
                if isinstance(work, Lesson):
                    outcome = self._learn(work)
                else:
                    stored = Listing(self._job.storage, work.keys).find(work.keys) if again else work.stored
                    outcome = self._label(replace(work, stored=stored))
            except ShapeError as error:
                if isinstance(error, UnreadableError) and entry_of(work).stamp != UNREADABLE:
                    raise
                outcome = record_failure(self._job, work, str(error))
            return replace(outcome, warnings=tuple(dict.fromkeys(record.getMessage() for record in records)))

    def segment_a_ball(self) -> None:
        """Raises whatever goes wrong, which is then no shape's fault."""
        points = np.random.default_rng(0).normal(size=(_BALL_POINTS, 3))
        ball = PointCloud(points / np.linalg.norm(points, axis=1, keepdims=True))
        category = self._job.model.categories[0].name if self._job.model else DEFAULT_CATEGORY
        self._on_models(partial(self.pipeline.segment, self.pipeline.prepare(ball, category))).result()

    def _label(self, task: Task) -> Outcome:
        storage, entry, costs = self._job.storage, task.entry, []
        if task.stored.naming:
            return Outcome(entry.id, Cost())
        name = partial(self._name, task, [self._example(key) for key in task.examples], self._previous(task))
        if file := task.stored.segmentation:
            named = self._on_models(partial(name, read_record(storage, file, Segmentation)))
        else:
            namer = bool(entry.part_names) and not (task.examples or self._job.model)
            loading = self._models.submit(self._timed, partial(self.pipeline.load, namer=namer))
            timer = StageTimer()
            with timer.stage("read"):
                shape, digest = read_source(entry.source)
            with timer.stage("prepare"):
                prepared = self.pipeline.prepare(shape, entry.category)

            def segment() -> Segmentation:
                loading.result()  # raises what went wrong
                return self.pipeline.segment(prepared)

            if not self._overlaps:
                loading.result()  # this thread is about to use the models
            with self._in_line:  # one straight after the other, since the naming reuses the views
                segmented = self._on_models(segment)
                named = self._on_models(lambda: name(segmented.result()[0]))
            segmentation, cost = segmented.result()
            costs.append(combined_cost([Cost(timer.take()), loading.result()[1], cost]))
            file = put_segmentation(storage, task.keys, segmentation, Provenance(costs[0], digest))
        (naming, recut), cost = named.result()
        put_naming(storage, task.keys, file, naming, Provenance(cost), recut)
        return Outcome(entry.id, combined_cost([*costs, cost]))

    def _name(
        self, task: Task, examples: list[Example], previous: Naming | None, segmentation: Segmentation
    ) -> tuple[Naming, Recut | None]:
        return self.pipeline.name_after(
            examples, segmentation, task.entry.part_names, category=task.entry.category, previous=previous
        )

    def _learn(self, lesson: Lesson) -> Outcome:
        example, cost = self._on_models(partial(self.pipeline.study, lesson.source.read())).result()
        put_example(self._job.storage, lesson.key, example, cost)
        return Outcome(lesson.source.entry.id, cost)

    def _on_models(self, step: Callable[[], Result]) -> Future[tuple[Result, Cost]]:
        if self._overlaps:
            return self._models.submit(copy_context().run, self._timed, step)
        done: Future[tuple[Result, Cost]] = Future()
        done.set_result(self._timed(step))
        return done

    def _timed(self, step: Callable[[], Result]) -> tuple[Result, Cost]:
        self.pipeline.timer.take()  # what a failed shape left on the clock
        return step(), Cost(self.pipeline.timer.take(), _peak_memory())

    def _previous(self, task: Task) -> Naming | None:
        try:
            name = task.stored.earlier_naming
            return read_record(self._job.storage, name, Naming) if name else None
        except ShapeError:
            return None  # it would only have saved time


def run_in_process(job: Job, works: Iterable[Work]) -> Generator[Outcome, None, None]:
    worker = Worker(job)
    for work in works:
        try:
            yield worker.update(work)
        except UsageError:
            raise
        except Exception as error:
            yield record_failure(job, work, describe_error(error))


@contextmanager
def _collecting_warnings() -> Iterator[list[logging.LogRecord]]:
    """What an actor logs reaches nobody, so it travels with the outcome of the shape that it is about."""
    log, handler = logging.getLogger("zerops_label"), BufferingHandler(capacity=sys.maxsize)
    handler.setLevel(logging.WARNING)
    handler.addFilter(lambda _: _warnings.get() is handler)
    token = _warnings.set(handler)
    log.addHandler(handler)
    try:
        yield handler.buffer
    finally:
        log.removeHandler(handler)
        _warnings.reset(token)


def _peak_memory() -> int:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else peak * 1024
