"""Results go to stdout, and everything else to stderr. Users' text is never read as markup."""

import json
import shlex
from collections.abc import Sequence
from typing import Any

from rich.console import Console

_FAILURES_SHOWN = 20

out = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
err = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)


def say(text: str, style: str | None = None) -> None:
    out.print(_printable(text), style=style)


def warn(text: str, style: str | None = "yellow") -> None:
    err.print(_printable(text), style=style)


def _printable(text: str) -> str:
    """File names can hold control characters, and bytes that are not text."""
    return "".join(char if char.isprintable() or char == "\n" else ascii(char)[1:-1] for char in text)


def say_json(value: Any) -> None:
    print(json.dumps(value, indent=2))


def say_failures(failures: Sequence[tuple[str, str]], rest: str = "") -> None:
    for id, cause in failures[:_FAILURES_SHOWN]:
        say(f"  {id}: {cause}", style="red")
    if len(failures) > _FAILURES_SHOWN:
        say(f"  and {len(failures) - _FAILURES_SHOWN:,} more{rest}")


def say_stages(stage_seconds: dict[str, float]) -> None:
    if stage_seconds:
        stages = ", ".join(f"{stage} {seconds:.2f}" for stage, seconds in stage_seconds.items())
        say(f"Mean seconds a shape: {stages}.")


def command_line(*words: object) -> str:
    return shlex.join(["zerops-label", *map(str, words)])


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
