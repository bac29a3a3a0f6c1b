"""Programs that tests and benchmarks need, installed once from conda-forge."""

import shutil
import subprocess
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path


def installed(name: str, package: str) -> Path | None:
    """The environment's folder, or None if there is no micromamba to make it with."""
    cache = user_cache_path("zerops-label-tests", ensure_exists=True)
    folder = cache / name
    with FileLock(cache / "install.lock"):  # the tests run in several processes
        if not (folder / "installed").exists():
            if not shutil.which("micromamba"):
                return None
            create = ["micromamba", "create", "-y", "-q", "-p", str(folder), "-c", "conda-forge", package]
            subprocess.run(create, check=True)
            (folder / "installed").touch()
    return folder
