"""Wording for what a command tells the user about many shapes at once."""

from collections.abc import Sequence

_LISTED = 5


def counted(number: int, thing: str = "shape") -> str:
    return f"{number:,} {thing}{'' if number == 1 else 's'}"


def listed(names: Sequence[str], most: int = _LISTED) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
