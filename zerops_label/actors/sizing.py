"""How many actors to start, and what each gets."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from zerops_label.models.weights import weight_bytes
from zerops_label.settings import Settings

ACTOR_MEMORY = 3 * 10**9  # with the default models
_DEFAULT_SAM_BYTES = 0.2e9
_LARGEST_DETECTOR_BYTES = 1.8e9  # GLIP-L. Its file is larger, with an optimiser's state
_PAPER_MEMORY = 2e9  # for 20 views, encoded whole
ACTORS_PER_GPU = 3  # one computes while the others read and prepare
MOST_THREADS = 16  # one shape gains nothing from more


@dataclass(frozen=True)
class Machine:
    cores: int
    gpus: int
    memory: float  # bytes available


@dataclass(frozen=True)
class ActorSize:
    threads: int
    gpus: float = 0


def actor_memory(settings: Settings, *, segments: bool, names: bool) -> float:
    """Bytes, for an actor that has these steps to do."""
    memory: float = ACTOR_MEMORY
    if segments:
        memory += max(0, weight_bytes(settings.segment.sam) - _DEFAULT_SAM_BYTES)
        memory += _PAPER_MEMORY * (settings.segment.method == "paper")
    if names and settings.naming.route == "detector":
        memory += min(weight_bytes(settings.naming.model), _LARGEST_DETECTOR_BYTES)
    return memory


def size_actors(machines: Sequence[Machine], most: int, memory: float = ACTOR_MEMORY) -> list[ActorSize]:
    """At most `most` actors, over the machines with GPUs if there are any.

    One thread on each of many shapes beats many threads on one, so an actor has several threads only
    where shapes, memory or GPUs allow fewer actors than cores.
    """
    machines = [machine for machine in machines if machine.gpus] or machines
    room = [_room(machine, memory) for machine in machines]
    turns = sorted((turn, index) for index, count in enumerate(room) for turn in range(count))
    counts = [0] * len(machines)
    for _, index in turns[:most]:
        counts[index] += 1
    return [size for machine, count in zip(machines, counts, strict=True) for size in _share(machine, count)]


def _room(machine: Machine, memory: float) -> int:
    # A 16 GB card has no room for three copies of the largest models.
    by_gpus = machine.gpus * (ACTORS_PER_GPU if memory <= 2 * ACTOR_MEMORY else 1) or machine.cores
    return min(machine.cores, by_gpus, max(1, int(machine.memory // memory)))


def _share(machine: Machine, actors: int) -> list[ActorSize]:
    if not actors:
        return []
    # Ray fills one GPU before the next, so the largest share that fits spreads the actors best.
    gpus = math.floor(1000 / math.ceil(actors / machine.gpus)) / 1000 if machine.gpus else 0
    threads, spare = divmod(machine.cores, actors)
    return [ActorSize(min(threads + (index < spare), MOST_THREADS), gpus) for index in range(actors)]
