"""Slow libraries are imported when a file first needs them, which may be on any thread."""

from importlib import import_module
from threading import RLock
from types import ModuleType

# Two threads that enter trimesh by different modules can each get it half made.
_ONE_AT_A_TIME = RLock()


def import_late(name: str) -> ModuleType:
    with _ONE_AT_A_TIME:
        return import_module(name)
