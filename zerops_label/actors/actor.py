"""What runs on a node. Numerical libraries read their thread counts on import, so this imports none.

A UsageError is returned: raised, it would come back wrapped in Ray's traceback.
"""

import os
import pickle
from typing import TYPE_CHECKING

from zerops_label.cores import collect_garbage_seldom
from zerops_label.errors import UnreadableError, UsageError, describe_error

if TYPE_CHECKING:
    from zerops_label.actors.needs import Needs
    from zerops_label.runs.job import Job, Outcome, Work

SHAPES_AT_ONCE = 2  # one with the models, and one being read and prepared, or written
_THREAD_COUNTS = (
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
    "RAYON_NUM_THREADS",
)


def take_on(threads: int, environment: dict[str, str]) -> None:
    os.environ.update(environment, **dict.fromkeys(_THREAD_COUNTS, str(threads)))
    os.chdir(environment.get("PWD", "."))


def ready_node(job: "Job", needs: "Needs", environment: dict[str, str]) -> float | UsageError:
    """Once for each node, before its actors. Returns the bytes of a GPU."""
    from zerops_label.actors.sizing import gpu_bytes

    os.environ.update(environment)
    try:
        needs.check_files(job)
        needs.fetch_models(job)
    except UsageError as error:
        return error
    return gpu_bytes()


class LabelActor:
    def start(self, threads: int, environment: dict[str, str], orders: bytes) -> str | UsageError:
        """Returns the kind of its device. `orders` stay packed until the thread counts are set."""
        take_on(threads, environment)
        collect_garbage_seldom()
        from zerops_label.runs.worker import Worker

        job, needs = pickle.loads(orders)
        try:
            needs.fetch_models(job)
            self._worker, self._segments = Worker(job, overlaps=True), needs.segments
        except UsageError as error:
            return error
        return self._worker.pipeline.hardware.device.type

    def update(self, work: "Work", again: bool) -> "Outcome | UnreadableError | UsageError | str":
        """A string describes an error that nobody foresaw."""
        try:
            return self._worker.update(work, again=again)
        except (UnreadableError, UsageError) as error:
            return error
        except Exception as error:
            return describe_error(error)

    def test(self) -> str | None:
        """The error, if it cannot segment even a plain shape."""
        try:
            if self._segments:
                self._worker.segment_a_ball()
        except Exception as error:
            return describe_error(error)
        return None
