"""Measures a program from outside, or a call."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

_LOOK, _LOOKS_A_ROUND = 0.025, 10  # seconds; the children are looked at once a round


@dataclass(frozen=True)
class Measured:
    seconds: float
    own_cpu: float  # seconds, without its children's
    own_peak: int  # resident bytes, likewise
    peak: int  # of the largest process, which may be an actor
    output: str


def measure(
    module: str,
    *words: object,
    under: Sequence[str] = (),
    watch: Callable[[psutil.Process], None] = lambda process: None,
) -> Measured:
    """`watch` is called a few times a second."""
    start, cpu, own_peak, peak, looks = time.monotonic(), 0.0, 0, 0, 0
    command = [*under, sys.executable, "-m", module, *map(str, words)]
    with (
        tempfile.TemporaryFile("w+") as log,
        psutil.Popen(command, stdout=log, stderr=subprocess.STDOUT) as process,
    ):
        while process.poll() is None:
            with suppress(psutil.Error, OSError, IndexError):
                cpu, own_peak = sum(process.cpu_times()[:2]), high_water_mark(process)
                if (looks := looks + 1) % _LOOKS_A_ROUND == 0:
                    watch(process)
                    peak = max([peak, *map(high_water_mark, process.children(recursive=True))])
            time.sleep(_LOOK)
        log.seek(0)
        output = log.read()
    if process.returncode:
        sys.exit(f"{command} ended with {process.returncode}:\n{output}")
    return Measured(time.monotonic() - start, cpu, own_peak, max(peak, own_peak), output)


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def high_water_mark(process: psutil.Process) -> int:
    return int(Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024
