"""Installs the Label Studio server apart from this program, since it pins many packages."""

import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from zerops_label.errors import UsageError

VERSION = "1.23.2"
_LINES_SHOWN = 8


def server_python(tell: Callable[[str], None]) -> Path:
    """The interpreter that has Label Studio. The first call installs it."""
    name = f"label-studio-{VERSION}-{sys.implementation.cache_tag}"
    folder = user_cache_path("zerops-label", ensure_exists=True) / name
    python, finished = folder / "bin" / "python", folder / "installed"
    with FileLock(f"{folder}.lock"):
        if not (finished.exists() and python.exists()):
            tell(f"Installing Label Studio {VERSION} into {folder}. This takes 1 GB and a few minutes, once.")
            _run(sys.executable, "-m", "venv", "--clear", str(folder))
            _run(str(python), "-I", "-m", "pip", "install", "--no-input", f"label-studio=={VERSION}")
            finished.touch()
    return python


def _run(*command: str) -> None:
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
    if result.returncode:
        raise UsageError(f"Label Studio could not be installed:\n{last_lines(result.stdout)}")


def last_lines(output: str) -> str:
    return "\n".join(output.strip().splitlines()[-_LINES_SHOWN:])
