"""Keeps every actor busy with one shape at a time, and replaces those that die."""

from collections.abc import Generator, Sequence
from dataclasses import replace
from typing import Any

from zerops_label.actors.actor import LabelActor
from zerops_label.actors.cluster import Cluster, joined_ray, private_ray
from zerops_label.actors.shards import Shards
from zerops_label.actors.sizing import ActorSize, actor_memory, size_actors
from zerops_label.errors import UsageError
from zerops_label.runs.example_sources import ReviewedShape
from zerops_label.runs.job import Job, Outcome, Task, record_failure
from zerops_label.runs.lessons import Lesson

_DEATHS_IN_A_ROW = 10  # for each actor; so many are not the shapes' fault


def run_on_actors(
    job: Job, tasks: Sequence[Task | Lesson], *, shards: int | None = None, address: str | None = None
) -> Generator[Outcome, None, None]:
    """Yields each task's outcome as it comes. Closing the generator ends the actors."""
    if address and job.device and ":" in job.device:
        raise UsageError("A cluster assigns its own GPUs: with --address, --device is cpu or cuda.")
    with joined_ray(address) if address else private_ray() as cluster:
        sizes = _sizes(cluster, job.device, min(len(tasks), shards or len(tasks)), _memory(job, tasks))
        yield from _Pool(job, cluster, sizes).work(Shards(tasks, shards or len(sizes)))


def _memory(job: Job, tasks: Sequence[Task | Lesson]) -> float:
    return actor_memory(
        job.settings,
        segments=any(map(_needs_sam, tasks)),
        names=any(isinstance(task, Task) and task.entry.part_names for task in tasks),
    )


def _needs_sam(task: Task | Lesson) -> bool:
    return not (
        isinstance(task.source, ReviewedShape) if isinstance(task, Lesson) else task.stored.segmentation
    )


def _sizes(cluster: Cluster, device: str | None, most: int, memory: float) -> list[ActorSize]:
    if device in (None, "cuda"):
        sizes = size_actors(cluster.machines, most, memory)
    else:  # the processor, or one GPU that the actors pick themselves
        machines = [replace(machine, gpus=int(device != "cpu")) for machine in cluster.machines]
        sizes = [replace(size, gpus=0) for size in size_actors(machines, most, memory)]
    if not sizes:
        raise UsageError("The cluster has no node with a CPU for an actor.")
    return sizes


class _Pool:
    def __init__(self, job: Job, cluster: Cluster, sizes: list[ActorSize]) -> None:
        self._job, self._cluster, self._sizes = job, cluster, sizes
        self._actors: dict[int, Any] = {}  # by their index in sizes
        self._in_flight: dict[Any, tuple[int, Task | Lesson]] = {}

    def work(self, shards: Shards[Task | Lesson]) -> Generator[Outcome, None, None]:
        import ray

        deaths = 0
        for slot in range(len(self._sizes)):
            self._hand_out(slot, shards.take(slot))
        while self._in_flight:
            [ready], _ = ray.wait(list(self._in_flight))
            slot, task = self._in_flight.pop(ready)
            try:
                outcome, deaths = ray.get(ready), 0
            except ray.exceptions.RayTaskError as error:
                raise UsageError(f"An actor cannot work: {error.cause!r}") from error
            except ray.exceptions.RayError as error:
                outcome, deaths = record_failure(self._job, task, _cause_of_death(error)), deaths + 1
                del self._actors[slot]
                if deaths >= _DEATHS_IN_A_ROW * len(self._sizes):
                    raise UsageError(
                        f"Stopped, since {deaths} actors died in a row. The last: {error}"
                    ) from error
            if isinstance(outcome, UsageError):
                raise outcome
            self._hand_out(slot, shards.take(slot))
            yield outcome

    def _hand_out(self, slot: int, task: Task | Lesson | None) -> None:
        import ray

        if task is None:
            self._actors.pop(slot, None)  # Ray ends an actor with its last handle, which frees its memory
            return
        if slot not in self._actors:
            size = self._sizes[slot]
            actor_class = ray.remote(num_cpus=size.threads, num_gpus=size.gpus)(LabelActor)
            self._actors[slot] = actor_class.remote(size.threads, self._cluster.actor_environment)
        self._in_flight[self._actors[slot].update.remote(self._job, task)] = slot, task


def _cause_of_death(error: Exception) -> str:
    import ray

    if isinstance(error, ray.exceptions.OutOfMemoryError):
        return "The machine ran out of memory. Fewer --shards leave more for each actor."
    return "Its actor died: it crashed, was killed or ran out of memory."
