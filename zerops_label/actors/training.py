"""Trains on several workers, through Ray Train."""

import os
import pickle
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from zerops_label.actors.actor import take_on
from zerops_label.actors.cluster import Cluster, joined_ray, private_ray
from zerops_label.errors import UsageError
from zerops_label.sgpn.training.events import Event
from zerops_label.sgpn.training.plan import TrainingPlan
from zerops_label.storage import S3Storage
from zerops_label.wording import counted

_RESTARTS = 3  # after a worker dies, each from the checkpoint
_MOST_THREADS = 8
_LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo", "NCCL_RAS_ENABLE": "0"}


@dataclass(frozen=True)
class _Orders:
    plan: bytes  # packed until the thread counts are set
    workers: int
    threads: int
    on_gpus: bool
    is_private: bool
    environment: dict[str, str]
    events: Any


def train_on_workers(
    plan: TrainingPlan, workers: int, address: str | None, tell: Callable[[Event], None]
) -> None:
    uses_s3 = isinstance(plan.storage, S3Storage)
    with joined_ray(address, uses_s3=uses_s3) if address else private_ray() as cluster:
        import ray
        from ray.util.queue import Queue

        on_gpus, threads = _place(cluster, workers, plan.device)
        events = Queue(actor_options={"num_cpus": 0})
        orders = _Orders(
            pickle.dumps(plan), workers, threads, on_gpus, cluster.is_private, cluster.environment, events
        )
        # In a task, since `fit` blocks, prints, and takes Ctrl-C for itself.
        fitting = ray.remote(num_cpus=0, max_retries=0)(_fit).remote(orders)
        try:
            is_over = False
            while not is_over:
                is_over = bool(ray.wait([fitting], timeout=0.25)[0])
                for event in events.get_nowait_batch(events.qsize()):
                    if isinstance(event, UsageError):
                        raise event
                    tell(event)
            cause = ray.get(fitting)
        except ray.exceptions.RayError as error:
            cause = _last_line(error)
        if cause:
            raise UsageError(f"The workers failed: {cause} The same command goes on from the checkpoint.")


def _place(cluster: Cluster, workers: int, device: str | None) -> tuple[bool, int]:
    """Whether each worker has a GPU, and its threads."""
    if device not in (None, "cpu", "cuda"):
        raise UsageError(
            "With several workers, --device is cpu or cuda. CUDA_VISIBLE_DEVICES chooses the GPUs."
        )
    machines = [machine for machine in cluster.machines() if machine.cores]
    on_gpus = device == "cuda" or (device is None and any(machine.gpus for machine in machines))
    for threads in range(_MOST_THREADS, 0, -1):
        room = sum(min(each.cores // threads, each.gpus if on_gpus else workers) for each in machines)
        if room >= workers:
            return on_gpus, threads
    raise UsageError(
        f"Each worker needs {'a GPU and ' if on_gpus else ''}a core, and there is room for "
        f"{counted(room, 'worker')}, not {workers}."
    )


def _fit(orders: _Orders) -> str | None:
    """Returns the cause, if it fails."""
    from ray.train import FailureConfig, RunConfig, ScalingConfig, TrainingFailedError
    from ray.train.backend import Backend
    from ray.train.torch import TorchConfig, TorchTrainer

    class Unconnected(Backend):
        share_cuda_visible_devices = True

    class OwnProcessGroup(TorchConfig):
        """Ray's would meet at a TCP store, which listens on every interface."""

        backend_cls = property(lambda self: Unconnected)

    # A private Ray's HOME is its own folder, which goes when it does.
    with tempfile.TemporaryDirectory(dir=os.environ["HOME"] if orders.is_private else None) as folder:
        trainer = TorchTrainer(
            lambda: _work(orders, folder),
            torch_config=OwnProcessGroup() if orders.is_private else TorchConfig(),
            scaling_config=ScalingConfig(
                num_workers=orders.workers,
                use_gpu=orders.on_gpus,
                resources_per_worker={"CPU": orders.threads, "GPU": int(orders.on_gpus)},
            ),
            run_config=RunConfig(storage_path=folder, failure_config=FailureConfig(max_failures=_RESTARTS)),
        )
        try:
            trainer.fit()
        except TrainingFailedError as error:
            return _last_line(error)
    return None


def _work(orders: _Orders, folder: str) -> None:
    take_on(orders.threads, orders.environment | (_LOOPBACK if orders.is_private else {}))
    import ray.train.collective
    import ray.train.torch
    import torch

    from zerops_label.sgpn.training.trainer import Trainer

    torch.set_num_threads(orders.threads)
    rank, device = ray.train.get_context().get_world_rank(), ray.train.torch.get_device()
    if orders.is_private:
        # A new name each time, since workers that died have left their file behind.
        name = ray.train.collective.broadcast_from_rank_zero(os.urandom(8).hex())
        store = torch.distributed.FileStore(f"{folder}/{name}", orders.workers)
        backend = "nccl" if orders.on_gpus else "gloo"
        torch.distributed.init_process_group(backend, store=store, rank=rank, world_size=orders.workers)
    try:
        plan = replace(pickle.loads(orders.plan), device=str(device))
        plan.check_files()
        Trainer(plan, orders.events.put, rank, orders.workers).run()
    except UsageError as error:
        orders.events.put(error)


def _last_line(error: Exception) -> str:
    return str(error).strip().splitlines()[-1].strip().removesuffix(".") + "."
