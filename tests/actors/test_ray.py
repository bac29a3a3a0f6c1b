"""The command as a process, with a real Ray."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest

from zerops_label.models.weights import fetch_model
from zerops_label.runs import RunFolder
from zerops_label.settings import SegmentSettings

HOLD_A_CLUSTER = """
import os, sys
from zerops_label.actors.cluster import private_ray
with private_ray():
    import ray
    print(ray.get_runtime_context().gcs_address, os.environ["RAY_AUTH_TOKEN"], flush=True)
    sys.stdin.read()
"""


@pytest.fixture
def start(tmp_path):
    """Starts `run` on two small balls."""
    fetch_model(SegmentSettings().sam)
    (tmp_path / "shapes").mkdir()
    points = np.random.default_rng(0).normal(size=(1000, 3))
    for name in "ab":
        np.save(tmp_path / "shapes" / name, points / np.linalg.norm(points, axis=1, keepdims=True))
    started = []

    def start(*options, under=(), **environment):
        command = [
            *under,
            sys.executable,
            "-P",
            "-m",
            "zerops_label",
            "run",
            "shapes",
            "--out",
            "run",
            *options,
        ]
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        started.append(psutil.Popen(command, cwd=tmp_path, env=os.environ | environment, **output))
        return started[-1]

    yield start
    for process in started:
        if process.poll() is None:
            process.terminate()
            process.communicate()


def finish(process):
    output, _ = process.communicate(timeout=600)
    assert "Traceback" not in output
    return process.returncode, output


def wait_for(driver, read):
    """The first thing that `read` finds in a descendant. Any may end, or be half-way through exec."""
    while driver.poll() is None:
        for process in driver.children(recursive=True):
            with suppress(psutil.Error):
                if found := read(process):
                    return found
        time.sleep(0.02)
    pytest.fail(f"the run ended first: {finish(driver)}")


def busy_actor(driver):
    return wait_for(driver, lambda process: "LabelActor.update" in " ".join(process.cmdline()) and process)


def ray_home(driver):
    return Path(wait_for(driver, lambda child: child.name() == "gcs_server" and child.environ().get("HOME")))


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_dead_actor_costs_only_its_shape(start, tmp_path):
    driver = start("--shards", "1")
    busy_actor(driver).kill()
    code, output = finish(driver)
    assert code == 1 and "a.npy: Its actor died" in output
    assert [entry.id for entry in RunFolder.open(tmp_path / "run").done()] == ["b"]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("moment", ["starting", "working"])
def test_stopping_leaves_no_process_and_no_file(start, tmp_path, stop, moment):
    driver = start()
    if moment == "working":
        busy_actor(driver)
    ray_folder, family = ray_home(driver), driver.children(recursive=True)
    assert (ray_folder / "ray_bootstrap_config.yaml").exists()
    driver.send_signal(stop)
    code, output = finish(driver)
    assert code == 130 and "Stopped" in output
    assert not any(map(is_alive, family)) and not ray_folder.exists()
    assert len(RunFolder.open(tmp_path / "run").status().pending) == 2


@pytest.mark.skipif(sys.platform != "linux", reason="GNU OpenMP")
def test_the_threads_of_a_worker_do_not_spin_for_long():
    script = "from zerops_label.runs.job import *; Worker(Job(None, Settings(), 'cpu'))._pipeline"
    environment = {name: value for name, value in os.environ.items() if "OMP_" not in name}
    process = subprocess.run(
        [sys.executable, "-c", script], env=environment | {"OMP_DISPLAY_ENV": "VERBOSE"}, capture_output=True
    )
    assert set(re.findall(rb"GOMP_SPINCOUNT = '(\d+)'", process.stderr)) == {b"1000"}


def test_a_bad_device_stops_the_run_and_fails_no_shape(start, tmp_path):
    (tmp_path / "torch.py").write_text("raise ImportError('the working folder is not for imports')")
    code, output = finish(start("--device", "cuda:99", "--limit", "1"))
    assert code == 2 and "cuda:99" in output
    assert RunFolder.open(tmp_path / "run").failures() == []


def test_a_run_keeps_to_loopback(start, tmp_path):
    """In a network namespace that has nothing but loopback, so that a fault here reaches nobody."""
    isolated = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]
    traced = [
        "strace",
        "-f",
        "--seccomp-bpf",
        "-qq",
        "-e",
        "trace=bind,connect,sendto",
        "-o",
        tmp_path / "trace",
    ]
    if not shutil.which("unshare") or subprocess.run([*isolated, *traced, "true"]).returncode:
        pytest.skip("needs strace, ip and network namespaces")
    too_long_for_sockets = tmp_path / ("t" * 100)
    too_long_for_sockets.mkdir()
    environment = {"RAY_ADDRESS": "127.0.0.1:9", "TMPDIR": str(too_long_for_sockets)}
    code, output = finish(start("--limit", "1", under=[*isolated, *traced], **environment))
    assert code == 0, output
    trace = (tmp_path / "trace").read_text()
    addresses = set(re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"', trace))
    assert addresses and addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert not re.search(r"htons\((9|53|80|443)\)", trace)


def test_joining_a_cluster_takes_its_token(start, tmp_path):
    from huggingface_hub.constants import HF_HUB_CACHE

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    environment = os.environ | {"HF_HUB_CACHE": HF_HUB_CACHE}
    with subprocess.Popen([sys.executable, "-c", HOLD_A_CLUSTER], env=environment, **pipes) as cluster:
        address, token = cluster.stdout.readline().split()
        options = "--address", address, "--limit", "1"
        code, output = finish(start(*options, RAY_AUTH_MODE="token", RAY_AUTH_TOKEN="mistyped"))
        assert code == 2 and "Cannot join" in output
        code, output = finish(start(*options, RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=token))
        assert code == 0, output
        assert cluster.poll() is None
    assert len(RunFolder.open(tmp_path / "run").done()) == 1
    code, output = finish(start("--address", address))
    assert code == 2 and "No Ray cluster answers" in output
