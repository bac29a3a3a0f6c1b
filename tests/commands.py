"""Runs the command line as a user does."""

import re
import subprocess
import sys


def call(*words, code=0):
    """The finished process, with the modules that it imported as `imported`."""
    command = [sys.executable, "-X", "importtime", "-m", "zerops_label", *map(str, words)]
    process = subprocess.run(command, capture_output=True, text=True)
    timings = re.compile(r"^import time:.*\| +(\S+|imported package)\n", re.MULTILINE)
    process.imported = set(timings.findall(process.stderr))
    process.stderr = timings.sub("", process.stderr)
    assert process.returncode == code and "Traceback" not in process.stderr, process.stdout + process.stderr
    return process
