"""The command that makes shapes to try things on."""

from pathlib import Path
from typing import Annotated

from typer import Option

from zerops_label.cli.printing import say
from zerops_label.errors import UsageError
from zerops_label.wording import counted


def generate(
    out: Annotated[Path, Option(metavar="DIR", help="A new folder, or one that this command wrote.")],
    count: Annotated[int, Option(min=1, max=100_000, metavar="N", help="How many.")] = 20,
    first: Annotated[int, Option(min=0, metavar="N", help="The first one's number, which is its seed.")] = 0,
) -> None:
    """Write made-up chairs with their true labels, to try things on."""
    from zerops_label.examples import write_chairs
    from zerops_label.storage import DiskStorage

    if not DiskStorage(out).claim(".zerops-label-chairs", "generate"):
        raise UsageError(f"{out} holds other files. Give a new or empty folder.")
    write_chairs(out, range(first, first + count))
    say(f"Wrote {counted(count, 'chair')} to {out}.")
