"""What a node must have for some work: the files, the models and the memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from zerops_label.actors.sizing import Memory
from zerops_label.errors import UsageError
from zerops_label.inputs import ShapeSource, source_exists
from zerops_label.models.gpu_memory import LARGEST_DETECTOR_BYTES, gpu_bytes_needed
from zerops_label.models.weights import use_revision, weight_bytes
from zerops_label.runs.example_sources import ReviewedShape
from zerops_label.runs.job import Job, Task, Work, entry_of
from zerops_label.runs.lessons import Lesson
from zerops_label.settings import Settings

ACTOR_MEMORY = 3 * 10**9  # with the default models
_TRAINED_MEMORY = 10**9
_DEFAULT_SAM_BYTES, _DEFAULT_SIGLIP_BYTES = 0.2e9, 1.6e9
_PAPER_MEMORY = 2e9  # for 20 views, encoded whole
_THREAD_MEMORY, _LARGE_THREAD_MEMORY = 0.15e9, 0.5e9
_SAMPLED_INPUTS = 3
_ADVICE = "Keep it on S3, or on a file system that every node has at the same path."


@dataclass(frozen=True)
class Needs:
    segments: bool
    names: bool
    learns: bool = False  # from examples
    inputs: tuple[ShapeSource, ...] = ()  # a few that the driver can see

    @classmethod
    def of(cls, works: Sequence[Work]) -> "Needs":
        sources = (entry_of(work).source for work in works if _reads_input(work))
        return cls(
            segments=any(map(_reads_input, works)),
            names=any(isinstance(work, Task) and work.entry.part_names for work in works),
            learns=any(isinstance(work, Lesson) or work.examples for work in works),
            inputs=tuple(islice(filter(source_exists, islice(sources, 100)), _SAMPLED_INPUTS)),
        )

    def check_files(self, job: Job) -> None:
        """Else a node would write results to a disk of its own, or fail every shape as missing."""
        if not job.storage.exists(job.witness):
            raise UsageError(f"It cannot see the run folder {job.storage.location()}. {_ADVICE}")
        if self.inputs and not any(map(source_exists, self.inputs)):
            raise UsageError(f"It cannot see the input {self.inputs[0].file}. {_ADVICE}")

    def fetch_models(self, job: Job) -> None:
        if job.model:
            return
        settings = job.settings
        steps = (
            (self.segments, settings.segment.sam),
            (self.names, settings.naming.model),
            (self.learns, settings.examples.model),
        )
        for is_needed, model in steps:
            if is_needed and model in job.revisions:
                use_revision(model, job.revisions[model])

    def memory(self, settings: Settings) -> Memory:
        if settings.segment.trained:
            return Memory(_TRAINED_MEMORY, _THREAD_MEMORY)
        memory: float = ACTOR_MEMORY
        if self.segments:
            memory += max(0, weight_bytes(settings.segment.sam) - _DEFAULT_SAM_BYTES)
            memory += _PAPER_MEMORY * (settings.segment.method == "paper")
        if self.names and settings.naming.route == "detector":
            memory += min(weight_bytes(settings.naming.model), LARGEST_DETECTOR_BYTES)
        elif self.names:
            memory += max(0, weight_bytes(settings.naming.model) - _DEFAULT_SIGLIP_BYTES)
        return Memory(memory, _THREAD_MEMORY if settings.is_light else _LARGE_THREAD_MEMORY)

    def actors_per_gpu(self, settings: Settings, gpu_bytes: float) -> int:
        each = gpu_bytes_needed(settings, gpu_bytes, segments=self.segments, names=self.names)
        return max(1, int(gpu_bytes // each))


def _reads_input(work: Work) -> bool:
    return not (
        isinstance(work.source, ReviewedShape) if isinstance(work, Lesson) else work.stored.segmentation
    )
