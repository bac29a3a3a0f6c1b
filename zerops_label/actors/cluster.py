"""Starts a private Ray on loopback, or joins an existing cluster."""

import importlib.util
import logging
import os
import secrets
import site
import socket
import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

import psutil

from zerops_label.actors.processes import ending_new_processes
from zerops_label.actors.sizing import Machine
from zerops_label.cores import allowed_cores
from zerops_label.errors import UsageError

_OBJECT_STORE_BYTES = 80 * 2**20  # about the least that Ray accepts; results go to files
_LONGEST_TEMP_FOLDER = 25  # Ray's sockets lie 78 bytes below it, and a socket's path has at most 103

# ray.init has no options for these. The three servers take seconds to start and serve nobody here, and
# the graceful stop waits for processes that hold nothing. If Ray renames one, a run is only slower.
_SKIPPED_NODE_METHODS = ("start_api_server", "start_monitor", "start_log_monitor", "kill_all_processes")

# Ray reads these when it is imported.
_ALWAYS = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on Linux too: loopback, and no probe of 8.8.8.8
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # else `uv run` makes it copy the working folder for each worker
}


@dataclass(frozen=True)
class Cluster:
    machines: list[Machine]
    actor_environment: dict[str, str] = field(default_factory=dict)


@contextmanager
def private_ray() -> Iterator[Cluster]:
    """A Ray that only this process can use, that calls no other host, and that leaves nothing behind."""
    short = len(os.fsencode(tempfile.gettempdir())) <= _LONGEST_TEMP_FOLDER
    with tempfile.TemporaryDirectory(prefix="zl-", dir=None if short else "/tmp") as folder:
        # Ray asks three clouds' metadata servers where it runs, unless its HOME has this file.
        Path(folder, "ray_bootstrap_config.yaml").write_text("{}\n")
        private = {
            "HOME": folder,
            "PYTHONUSERBASE": site.getuserbase(),  # which would otherwise follow HOME
            "PYTHONPATH": os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path),
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",  # an actor given `cuda:1` must see the GPUs
            # glibc would hand every large tensor back to the kernel, and fault its pages in again.
            "MALLOC_MMAP_THRESHOLD_": str(32 * 2**20),
            "MALLOC_TRIM_THRESHOLD_": str(256 * 2**20),
        }
        actor_environment = {"HOME": str(Path.home()), "PWD": str(Path.cwd())}  # to find the model cache
        others = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
        with patch.dict(os.environ, others | _ALWAYS | private, clear=True):
            import ray
            from ray._private import node, ray_constants, utils

            if ray_constants.ENABLE_RAY_CLUSTER or ray.is_initialized():
                raise UsageError("Ray is already set up in this process, so it cannot be kept to loopback.")
            cores = max(1, min(int(utils.get_num_cpus(override_docker_cpu_warning=True)), allowed_cores()))
            memory = min(utils.estimate_available_memory(), psutil.virtual_memory().available)
            skipped: dict[str, Any] = dict.fromkeys(_SKIPPED_NODE_METHODS, lambda *args, **kwargs: None)
            with patch.multiple(node.Node, create=True, **skipped), ending_new_processes(ray.shutdown):
                _init(
                    address="local",
                    num_cpus=cores,
                    resources={"TPU": 0},  # Ray asks a metadata server about any TPU that it finds
                    object_store_memory=_OBJECT_STORE_BYTES,
                    include_dashboard=False,
                    _temp_dir=folder,
                )
                gpus = int(ray.cluster_resources().get("GPU", 0)) if _torch_has_gpu_support() else 0
                yield Cluster([Machine(cores, gpus, memory)], actor_environment)


@contextmanager
def joined_ray(address: str) -> Iterator[Cluster]:
    """The cluster that this machine is a node of."""
    if address != "auto":
        _check_reachable(address)
    with patch.dict(os.environ, _ALWAYS):
        import ray

        try:
            _init(address=address)
        except (ConnectionError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
            raise UsageError(
                f"Cannot join the Ray cluster at {address}: {error.__cause__ or error}"
            ) from error
        try:
            nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
            yield Cluster(
                [Machine(int(n.get("CPU", 0)), int(n.get("GPU", 0)), n.get("memory", 0)) for n in nodes]
            )
        finally:
            ray.shutdown()


def _init(**options: Any) -> None:
    import ray

    # Ray has its workers import from the working folder first, where a user's files may lie.
    with chdir(Path(__file__).parents[2]):
        ray.init(log_to_driver=False, logging_level=logging.ERROR, **options)


def _check_reachable(address: str) -> None:
    """Ray itself would keep trying for minutes."""
    try:
        place = urlsplit(f"//{address}")
        if not (place.hostname and place.port):
            raise ValueError
    except ValueError:
        raise UsageError(f"--address is HOST:PORT of a Ray head, or `auto`, not {address!r}.") from None
    try:
        socket.create_connection((place.hostname, place.port), timeout=10).close()
    except OSError as error:
        raise UsageError(f"No Ray cluster answers at {address}: {error}.") from error


def _torch_has_gpu_support() -> bool:
    """Found out without importing torch, which takes seconds."""
    torch = importlib.util.find_spec("torch")
    libraries = Path(torch.origin).with_name("lib") if torch and torch.origin else Path()
    return any(libraries.glob("libtorch_cuda.*")) or any(libraries.glob("libtorch_hip.*"))
