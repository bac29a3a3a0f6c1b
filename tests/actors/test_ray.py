"""The command as a process, with a real Ray."""

import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import pytest

from tests.commands import call
from tests.drivers import finish, kept_to_loopback, result_files, wait_for
from zerops_label.models.weights import fetch_model
from zerops_label.runs import RunFolder
from zerops_label.settings import SegmentSettings


@pytest.fixture
def start(drivers, tmp_path):
    """Starts `run` on two small balls."""
    fetch_model(SegmentSettings().sam)
    (tmp_path / "shapes").mkdir()
    points = np.random.default_rng(0).normal(size=(1000, 3))
    for name in "ab":
        np.save(tmp_path / "shapes" / name, points / np.linalg.norm(points, axis=1, keepdims=True))
    return partial(drivers.start, "run", "shapes", "--out", "run", module="zerops_label")


def in_descendants(driver, read):
    """The first thing that `read` finds in one. Any may end, or be half-way through exec."""

    def find():
        for process in driver.children(recursive=True):
            with suppress(psutil.Error):
                if found := read(process):
                    return found

    return wait_for(driver, find)


def busy_actor(driver):
    def has_torch(process):
        is_actor = "LabelActor" in " ".join(process.cmdline())
        return is_actor and any("libtorch" in each.path for each in process.memory_maps())

    return in_descendants(driver, has_torch)


def ray_home(driver):
    return Path(
        in_descendants(driver, lambda each: each.name() == "gcs_server" and each.environ().get("HOME"))
    )


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_one_actor_that_is_killed_gives_the_labels_of_several_that_are_not(drivers, demo, tmp_path):
    examples, run = demo[0] / "examples", tmp_path / "run"
    words = "run", examples, "--out", run, "--parts-file", examples / "parts.json", "--shards", 1
    driver = drivers.start(*words, module="zerops_label")
    wait_for(driver, lambda: result_files(run))
    in_descendants(driver, lambda each: "LabelActor" in " ".join(each.cmdline()) and each).kill()
    finish(driver)
    assert result_files(run) == result_files(demo[0])
    ours, theirs = RunFolder.open(run), RunFolder.open(demo[0])
    for entry in ours.shapes():
        np.testing.assert_equal(vars(ours.load_naming(entry)), vars(theirs.load_naming(entry)))


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("moment", ["starting", "working"])
def test_stopping_leaves_no_process_and_no_file(start, tmp_path, stop, moment):
    driver = start()
    if moment == "working":
        busy_actor(driver)
    ray_folder, family = ray_home(driver), driver.children(recursive=True)
    assert (ray_folder / "ray_bootstrap_config.yaml").exists()
    driver.send_signal(stop)
    assert "Stopped" in finish(driver, 130)
    assert not any(map(is_alive, family)) and not ray_folder.exists()
    assert len(RunFolder.open(tmp_path / "run").status().pending) == 2


@pytest.mark.skipif(sys.platform != "linux", reason="GNU OpenMP")
def test_the_threads_of_a_worker_do_not_spin_for_long():
    script = "from zerops_label.runs.job import *; make_pipeline(Job(None, Settings(), device='cpu'))"
    environment = {name: value for name, value in os.environ.items() if "OMP_" not in name}
    process = subprocess.run(
        [sys.executable, "-c", script], env=environment | {"OMP_DISPLAY_ENV": "VERBOSE"}, capture_output=True
    )
    assert set(re.findall(rb"GOMP_SPINCOUNT = '(\d+)'", process.stderr)) == {b"1000"}


@pytest.mark.parametrize("device", ["cuda:99", "cuda"])
def test_a_bad_device_stops_the_run_and_fails_no_shape(start, tmp_path, device):
    (tmp_path / "torch.py").write_text("raise ImportError('the working folder is not for imports')")
    driver = start("--device", device, "--limit", "1", CUDA_VISIBLE_DEVICES="")
    assert f"no device {device!r}" in finish(driver, 2)
    assert RunFolder.open(tmp_path / "run").failures() == []


def test_a_run_of_one_shape_needs_ray_only_for_a_timeout_or_after_a_failure(tmp_path):
    (file := tmp_path / "empty.ply").touch()
    for out, options, has_ray in [
        ("a", [], False),
        ("a", ["--retry-failed"], True),
        ("b", ["--timeout", 9], True),
    ]:
        process = call("run", file, "--out", tmp_path / out, *options, code=1)
        assert "is empty" in process.stdout and ("ray" in process.imported) == has_ray


def test_a_command_can_start_ray_twice():
    """As one does that learns many examples, and then names many shapes."""
    script = """
from zerops_label.actors.cluster import private_ray
for number in (1, 2):
    with private_ray():
        import ray
        print(ray.get(ray.remote(lambda: number).remote()))
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).stdout == b"1\n2\n"


def test_a_run_keeps_to_loopback(start, tmp_path):
    too_long_for_sockets = tmp_path / ("t" * 100)
    too_long_for_sockets.mkdir()
    environment = {"RAY_ADDRESS": "127.0.0.1:9", "TMPDIR": str(too_long_for_sockets)}
    with kept_to_loopback(tmp_path) as under:
        finish(start("--limit", "1", under=under, **environment))
