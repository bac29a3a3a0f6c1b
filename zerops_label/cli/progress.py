"""A progress bar on a terminal, and plain lines in a log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn

from zerops_label.cli.printing import duration, err, warn

_SECONDS_BETWEEN_LINES = 10


@contextmanager
def showing_progress() -> Iterator[Callable[..., None]]:
    """Gives a function to call after each shape, with the counts of finished, all and failed shapes."""
    start = time.monotonic()
    with showing_lines() as show:
        yield lambda finished, total, failed=0: show(
            finished, total, progress_line(finished, failed, total, time.monotonic() - start)
        )


@contextmanager
def showing_lines() -> Iterator[Callable[[int, int, str], None]]:
    """Gives a function to call with how much is finished, of how much, and that in words."""
    last_line = time.monotonic()
    columns = SpinnerColumn(), BarColumn(), TextColumn("{task.description}", markup=False)
    live = err.is_interactive
    with Progress(*columns, console=err, transient=True, disable=not live, refresh_per_second=4) as bar:
        row = bar.add_task("starting", total=None)

        def show(finished: int, total: int, line: str) -> None:
            nonlocal last_line
            now = time.monotonic()
            if live:
                bar.update(row, completed=finished, total=total, description=line)
            elif now - last_line >= _SECONDS_BETWEEN_LINES:
                warn(line, style=None)
                last_line = now

        yield show


def progress_line(finished: int, failed: int, total: int, seconds: float) -> str:
    line = f"{finished:,}/{total:,}" + (f", {failed:,} failed" if failed else "")
    # Failures are mostly instant, and would flatter the rate.
    if done := finished - failed:
        line += (
            f", {done / seconds * 3600:,.0f} shapes/h, {duration((total - finished) * seconds / done)} left"
        )
    return line
