"""The actor. Numerical libraries read their thread counts on import, so this module imports none."""

import os
from typing import TYPE_CHECKING

from zerops_label.errors import UsageError

if TYPE_CHECKING:
    from zerops_label.runs.job import Job, Outcome, Task, Worker
    from zerops_label.runs.lessons import Lesson

_THREAD_COUNTS = (
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
    "RAYON_NUM_THREADS",
)


class LabelActor:
    def __init__(self, threads: int, environment: dict[str, str]) -> None:
        os.environ.update(environment, **dict.fromkeys(_THREAD_COUNTS, str(threads)))
        os.chdir(environment.get("PWD", "."))
        self._worker: Worker | None = None

    def update(self, job: "Job", task: "Task | Lesson") -> "Outcome | UsageError":
        from zerops_label.runs.job import Worker

        self._worker = self._worker or Worker(job)
        try:
            return self._worker.update(task)
        except UsageError as error:
            return error  # raised, it would come back wrapped in Ray's traceback
