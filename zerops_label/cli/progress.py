"""A progress bar on a terminal, and plain lines in a log."""

import time
from collections.abc import Iterable, Iterator

from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn

from zerops_label.cli.printing import duration, err, warn
from zerops_label.runs.job import Outcome

_SECONDS_BETWEEN_LINES = 10


def with_progress(outcomes: Iterable[Outcome], total: int) -> Iterator[Outcome]:
    start = last_line = time.monotonic()
    columns = SpinnerColumn(), BarColumn(), TextColumn("{task.description}", markup=False)
    live = err.is_interactive
    with Progress(*columns, console=err, transient=True, disable=not live, refresh_per_second=4) as bar:
        row = bar.add_task(f"0/{total:,}, starting", total=total)
        failed = 0
        for finished, outcome in enumerate(outcomes, 1):
            now = time.monotonic()
            failed += outcome.cause is not None
            line = progress_line(finished, failed, total, now - start)
            bar.update(row, completed=finished, description=line)
            if not live and (now - last_line >= _SECONDS_BETWEEN_LINES or finished == 1):
                warn(line, style=None)
                last_line = now
            yield outcome


def progress_line(finished: int, failed: int, total: int, seconds: float) -> str:
    line = f"{finished:,}/{total:,}" + (f", {failed:,} failed" if failed else "")
    # Failures are mostly instant, and would flatter the rate.
    if done := finished - failed:
        line += (
            f", {done / seconds * 3600:,.0f} shapes/h, {duration((total - finished) * seconds / done)} left"
        )
    return line
