"""Runs a command, and measures it from outside."""

import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import psutil


@dataclass(frozen=True)
class Measured:
    seconds: float
    own_cpu: float  # seconds, without its children's
    own_peak: int  # resident bytes, likewise


def measure(
    module: str,
    *words: object,
    under: Sequence[str] = (),
    watch: Callable[[psutil.Process], None] = lambda process: None,
) -> Measured:
    """`watch` is called a few times a second."""
    start, cpu, peak = time.monotonic(), 0.0, 0
    command = [*under, sys.executable, "-m", module, *map(str, words)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as running:
        process = psutil.Process(running.pid)
        while running.poll() is None:
            with suppress(psutil.Error, OSError, IndexError):
                cpu, peak = sum(process.cpu_times()[:2]), high_water_mark(process)
                watch(process)
            with suppress(subprocess.TimeoutExpired):
                running.wait(0.2)
    if running.returncode:
        sys.exit(f"{command} ended with {running.returncode}.")
    return Measured(time.monotonic() - start, cpu, peak)


def high_water_mark(process: psutil.Process) -> int:
    with open(f"/proc/{process.pid}/status") as status:  # noqa: PTH123
        return int(status.read().split("VmHWM:")[1].split()[0]) * 1024
