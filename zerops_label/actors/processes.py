"""Sees to it that the processes which Ray started for us end with the run."""

import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import psutil

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_PATIENCE = 5  # seconds


@contextmanager
def ending_new_processes(shut_down: Callable[[], None]) -> Iterator[None]:
    """On leaving, call `shut_down`, then kill every descendant that began inside the block.

    Ray's own shutdown leaves busy workers to notice later, and misses a start that was interrupted.
    """
    me = psutil.Process()
    earlier = set(me.children())
    handlers = {number: signal.getsignal(number) for number in _STOP_SIGNALS}  # Ray replaces one
    try:
        yield
    finally:
        for number in _STOP_SIGNALS:  # a second Ctrl-C must not cut this short
            signal.signal(number, signal.SIG_IGN)
        children = set(me.children()) - earlier
        started = [process for child in children for process in _family(child)]
        try:
            shut_down()
        finally:
            for process in started:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            psutil.wait_procs(children, timeout=_PATIENCE)
            deadline = time.monotonic() + _PATIENCE
            while any(map(_is_alive, started)) and time.monotonic() < deadline:
                time.sleep(0.01)
            for number, handler in handlers.items():
                signal.signal(number, handler)


def _family(process: psutil.Process) -> list[psutil.Process]:
    try:
        return [process, *process.children(recursive=True)]
    except psutil.NoSuchProcess:
        return []


def _is_alive(process: psutil.Process) -> bool:
    """A zombie has ended; when init collects it is not up to us."""
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
