"""Starts a private Ray on loopback, or joins an existing cluster."""

import importlib.util
import logging
import os
import secrets
import signal
import site
import socket
import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

import psutil

from zerops_label.actors.processes import ending_new_processes
from zerops_label.actors.sizing import Machine
from zerops_label.cores import allowed_cores
from zerops_label.errors import UsageError
from zerops_label.wording import counted

_OBJECT_STORE_BYTES = 80 * 2**20  # about the least that Ray accepts; results go to files
_LONGEST_TEMP_FOLDER = 25  # Ray's sockets lie 78 bytes below it, and a socket's path has at most 103

# ray.init has no options for these. The three servers take seconds to start and serve nobody here, and
# the graceful stop waits for processes that hold nothing. If Ray renames one, a run is only slower.
_SKIPPED_NODE_METHODS = ("start_api_server", "start_monitor", "start_log_monitor", "kill_all_processes")

_VITAL = {"raylet", "gcs_server"}
_TOKEN = secrets.token_hex(32)  # Ray keeps the first that it sees, and a command may start it twice

# Ray reads these when it is imported.
_ALWAYS = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on Linux too: loopback, and no probe of 8.8.8.8
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # else `uv run` makes it copy the working folder for each worker
}


# glibc would hand every large tensor back to the kernel, and fault its pages in again.
_MALLOC = {
    "MALLOC_MMAP_THRESHOLD_": str(32 * 2**20),
    "MALLOC_TRIM_THRESHOLD_": str(256 * 2**20),
    "MALLOC_ARENA_MAX": "1",  # the other threads' heaps ignore the thresholds
}
_S3_ACCESS = (
    "AWS_ENDPOINT_URL",
    "AWS_ENDPOINT_URL_S3",
    "AWS_REGION",
    "AWS_DEFAULT_REGION",
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "AWS_EC2_METADATA_DISABLED",
    "AWS_REQUEST_CHECKSUM_CALCULATION",
)


@dataclass(frozen=True)
class Cluster:
    environment: dict[str, str]  # for the actors
    own_machine: Machine | None = None  # of a private Ray

    @property
    def is_private(self) -> bool:
        return self.own_machine is not None

    def machines(self) -> list[Machine]:
        """Those that are up now."""
        import ray

        if self.own_machine:
            node: Any = ray._private.worker._global_node
            if _VITAL & dict(node.dead_processes()).keys():
                raise UsageError("Ray was killed, perhaps for memory. The same command goes on from here.")
            return [self.own_machine]
        return [
            Machine.with_resources(node["Resources"], id := node["NodeID"], f"{node['NodeName']} ({id[:8]})")
            for node in ray.nodes()
            if node["Alive"]
        ]

    def free_cores(self) -> dict[str, float]:
        """By node."""
        from ray._private.state import available_resources_per_node

        if self.own_machine:
            return {self.own_machine.id: self.own_machine.cores}
        return {id: free.get("CPU", 0) for id, free in available_resources_per_node().items()}

    def why_no_room(self, on_gpus: bool) -> str:
        if self.is_private:
            return "This machine has no device 'cuda': it has no GPU, or PyTorch was built without CUDA."
        machines = self.machines()
        cores, gpus = sum(each.cores for each in machines), sum(each.gpus for each in machines)
        return (
            f"No actor can be placed: one needs {'a GPU and ' if on_gpus else ''}a CPU on one node. The "
            f"cluster has {counted(cores, 'CPU')} and {counted(gpus, 'GPU')} on "
            f"{counted(len(machines), 'node')}, and no autoscaler that can add such a node."
        )


def submitted_to() -> str | None:
    """The cluster's address, if this process is a job of `ray job submit`."""
    return os.environ.get("RAY_ADDRESS") if "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ else None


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
            "RAY_AUTH_TOKEN": _TOKEN,
            "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",  # an actor given `cuda:1` must see the GPUs
        }
        actor_environment = {"HOME": str(Path.home()), "PWD": str(Path.cwd())}  # to find the model cache
        others = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
        with patch.dict(os.environ, others | _ALWAYS | _MALLOC | private, clear=True):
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
                id = ray.get_runtime_context().get_node_id()
                yield Cluster(actor_environment, Machine(cores, gpus, memory, id, "this machine"))


@contextmanager
def joined_ray(address: str, *, uses_s3: bool) -> Iterator[Cluster]:
    """The cluster that this machine is a node of."""
    if address != "auto":
        _check_reachable(address)
    with patch.dict(os.environ, _ALWAYS):
        import ray
        from ray._private.services import find_node_ids

        if not find_node_ids():  # Ray would look for a minute
            raise UsageError(
                f"Cannot join the Ray cluster at {address}: this machine is none of its nodes. Run the "
                "command on one, or send it there with `ray job submit`."
            )
        handler = signal.getsignal(signal.SIGTERM)  # Ray replaces it
        try:
            try:
                _init(address=address, runtime_env={"env_vars": _MALLOC})
            except (ConnectionError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
                raise UsageError(
                    f"Cannot join the Ray cluster at {address}: {error.__cause__ or error}"
                ) from error
            # Sent to each actor itself. In the runtime environment, the dashboard would show them.
            access = {name: os.environ[name] for name in _S3_ACCESS if uses_s3 and name in os.environ}
            if "AWS_ACCESS_KEY_ID" in access:
                access.setdefault("AWS_SESSION_TOKEN", "")  # a node's own belongs to other keys
            yield Cluster(access)
        finally:
            ray.shutdown()
            signal.signal(signal.SIGTERM, handler)


def _init(**options: Any) -> None:
    import ray

    # Ray has its workers import from the working folder first, where a user's files may lie.
    # It would also print a page about each dead actor to stdout, and has no option against that.
    quiet = patch("ray._private.worker.listen_error_messages", lambda *args: None, create=True)
    with chdir(Path(__file__).parents[2]), quiet:
        ray.init(log_to_driver=False, logging_level=logging.ERROR, **options)


def _check_reachable(address: str) -> None:
    """Ray itself would keep trying for minutes."""
    try:
        place = urlsplit(f"//{address}")
        if not (place.hostname and place.port):
            raise ValueError
    except ValueError:
        raise UsageError(
            f"--address is HOST:PORT of a Ray head, or `auto`, not {address!r}. From outside a cluster, "
            "send the command to it with `ray job submit`."
        ) from None
    try:
        socket.create_connection((place.hostname, place.port), timeout=10).close()
    except OSError as error:
        raise UsageError(f"No Ray cluster answers at {address}: {error}.") from error


def _torch_has_gpu_support() -> bool:
    """Found out without importing torch, which takes seconds."""
    torch = importlib.util.find_spec("torch")
    libraries = Path(torch.origin).with_name("lib") if torch and torch.origin else Path()
    return any(libraries.glob("libtorch_cuda.*")) or any(libraries.glob("libtorch_hip.*"))
