"""The status command."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from zerops_label.cli.options import AsJson, RunPath
from zerops_label.cli.printing import command_line, duration, say, say_failures, say_json, say_stages
from zerops_label.cli.stopping import stopping_promptly
from zerops_label.storage import Place
from zerops_label.wording import counted

if TYPE_CHECKING:
    from zerops_label.runs import Failure

_TIMED_SHAPES = 200  # a sample, so that a large run answers as quickly
_CAUSES_SHOWN = 10


@stopping_promptly()
def status(run: RunPath, as_json: AsJson = False) -> None:
    """Count a run's shapes, give the rate and the time left, and say why any failed."""
    from zerops_label.runs import RunFolder
    from zerops_label.runs.activity import read_pace
    from zerops_label.runs.causes import count_by_cause

    folder = RunFolder.open(run)
    state, pace = folder.status(), read_pace(folder.storage)
    cost = folder.cost(state.done[:: len(state.done) // _TIMED_SHAPES + 1])
    counts = {
        "total": state.total,
        "done": len(state.done),
        "failed": len(state.failures),
        "pending": len(state.pending),
        "reviewed": sum(map(folder.is_reviewed, folder.shapes())),
        "rejected": sum(map(folder.reviews.is_rejected, folder.shapes())),
    }
    seconds_left = len(state.pending) / pace.rate if pace.rate else None if state.pending else 0
    if as_json:
        say_json(
            {
                **counts,
                "running": pace.running,
                "shapes_per_hour": pace.rate * 3600 or None,
                "seconds_left": seconds_left,
                "failures_by_cause": count_by_cause(state.failures),
                "failures": [each.as_json() for each in state.failures],
                "stage_seconds": cost.stage_seconds,
            }
        )
        return
    for name, count in counts.items():
        say(f"{name:<9}{count:>9,}")
    who = f"Running ({counted(pace.running, 'command')})" if pace.running else "Not running"
    if pace.rate:
        left = f", {duration(seconds_left)} left at that rate" if seconds_left else ""
        say(f"{who}. {'Rate' if pace.running else 'Last rate'}: {pace.rate * 3600:,.0f} shapes/h{left}.")
    else:
        say(f"{who}, with no rate yet." if pace.running else f"{who}.")
    say_stages(cost.stage_seconds)
    say_why_failed(state.failures, run)


def say_why_failed(failures: Sequence["Failure"], run: Place) -> None:
    from zerops_label.runs.causes import count_by_cause

    if not failures:
        return
    causes = list(count_by_cause(failures).items())
    say("Failures by cause:")
    for cause, count in causes[:_CAUSES_SHOWN]:
        say(f"{count:>9,}  {cause}")
    if rest := sum(count for _, count in causes[_CAUSES_SHOWN:]):
        say(f"{rest:>9,}  other causes")
    say("Failed shapes, which `run --retry-failed` tries again:")
    say_failures([(each.id, each.cause) for each in failures], f": {command_line('status', run, '--json')}")
