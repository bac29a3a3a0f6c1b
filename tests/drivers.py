"""Commands that run in the background while a test does things to them."""

import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

CHECKOUT = Path(__file__).parents[1]
TRIVIAL, UNRULY = "benchmarks.trivial_labeller", "tests.actors.unruly_labeller"


class Drivers:
    def __init__(self, folder):
        self._folder, self._started = folder, []

    def start(self, *words, module=TRIVIAL, under=(), **environment):
        command = [*under, sys.executable, "-P", "-m", module, *map(str, words)]
        environment = {"PYTHONPATH": str(CHECKOUT)} | os.environ | environment
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        self._started.append(psutil.Popen(command, cwd=self._folder, env=environment, **output))
        return self._started[-1]

    def run(self, *words, code=0, **options):
        return finish(self.start(*words, **options), code)

    def close(self):
        for process in self._started:
            if process.poll() is None:
                process.terminate()
                process.communicate()


def finish(process, code=0):
    """Its output."""
    output, _ = process.communicate(timeout=600)
    assert process.returncode == code and "Traceback" not in output, output
    return output


def wait_for(driver, find):
    """The first thing that `find` finds while the driver runs."""
    deadline = time.monotonic() + 600
    while driver.poll() is None and time.monotonic() < deadline:
        if found := find():
            return found
        time.sleep(0.02)
    if driver.poll() is None:
        driver.terminate()
    pytest.fail(f"the run ended first: {driver.communicate()[0]}")


@contextmanager
def kept_to_loopback(folder):
    """What to run a command under: a network namespace with only loopback, so a fault reaches nobody."""
    isolated = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]
    traced = ["strace", "-f", "--seccomp-bpf", "-qq", "-e", "trace=bind,connect,sendto"]
    under = [*isolated, *traced, "-o", folder / "trace"]
    if not shutil.which("unshare") or subprocess.run([*under, "true"]).returncode:
        pytest.skip("needs strace, ip and network namespaces")
    yield under
    trace = (folder / "trace").read_text()
    addresses = set(re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"', trace))
    assert addresses and addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert not re.search(r"htons\((9|53|80|443)\)", trace)


def result_files(run):
    """The names hold the checksums of the segmentations."""
    return sorted(
        path.relative_to(run) for kind in ("segments", "names") for path in run.glob(f"{kind}/*/[!.]*")
    )
