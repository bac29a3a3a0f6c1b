"""What a command asks of its workers, and what they answer."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from zerops_label.cores import calm_idle_threads
from zerops_label.errors import UsageError
from zerops_label.runs.lessons import Lesson
from zerops_label.runs.manifest import ShapeEntry
from zerops_label.runs.records import Cost
from zerops_label.runs.results import Keys, Stored, put_failure
from zerops_label.settings import Settings
from zerops_label.sgpn.stored import StoredModel
from zerops_label.storage import Storage

if TYPE_CHECKING:
    from zerops_label.pipeline import Pipeline

MakePipeline = Callable[["Job"], "Pipeline"]


def make_pipeline(job: "Job") -> "Pipeline":
    calm_idle_threads()
    try:
        from zerops_label.pipeline import Pipeline
    except (ImportError, OSError) as error:
        raise UsageError(f"The installation is broken: {error}") from error
    return Pipeline(job.settings, device=job.device, model=job.model)


@dataclass(frozen=True)
class Job:
    """What the tasks of one command share."""

    storage: Storage
    settings: Settings
    revisions: dict[str, str] = field(default_factory=dict)  # by model
    witness: str = ""  # a file that this command has put: who cannot see it has another folder
    device: str | None = None
    model: StoredModel | None = None  # a trained one is small, and so travels to every actor
    make_pipeline: MakePipeline = make_pipeline


@dataclass(frozen=True, slots=True)
class Task:
    entry: ShapeEntry
    keys: Keys
    stored: Stored
    examples: tuple[str, ...] = ()  # the keys of its category's


Work = Task | Lesson


def entry_of(work: Work) -> ShapeEntry:
    return work.source.entry if isinstance(work, Lesson) else work.entry


@dataclass(frozen=True)
class Outcome:
    id: str
    cost: Cost | None = None  # if it is done
    cause: str | None = None  # if it failed
    warnings: tuple[str, ...] = ()  # such as a missing texture


def record_failure(job: Job, work: Work, cause: str) -> Outcome:
    if isinstance(work, Task):
        if work.entry.file not in cause:  # only the readers know the file
            cause = f"{work.entry.file}: {cause}"
        put_failure(job.storage, work.keys, cause)
    return Outcome(entry_of(work).id, cause=cause)
