"""Users' names, spelt so that folders and files of whitespace-separated words can hold them."""

import re
from collections.abc import Callable, Iterable
from urllib.parse import quote

from zerops_label.inputs.ids import safe_path, spellings
from zerops_label.inputs.parts import fold


def folder_name(name: str) -> str:
    """PartNet's scripts put it in shell commands with no quotes."""
    return safe_path(re.sub(r"[\x00-,/:-@\[-^`{-}\s]|^-", "_", name))


def ascii_word(name: str) -> str:
    """PartNet's Python 2 matches names between its text and JSON files only if they are ASCII."""
    return quote(name.replace(" ", "_"), safe="")


class Spelling:
    """Gives each name a spelling of its own, on a disk that ignores case too."""

    def __init__(self, spell: Callable[[str], str]) -> None:
        self._spell = spell
        self._taken: set[str] = set()

    def new(self, name: str) -> str:
        spelt = next(each for each in spellings(self._spell(name)) if fold(each) not in self._taken)
        self._taken.add(fold(spelt))
        return spelt

    def table(self, names: Iterable[str]) -> dict[str, str]:
        """A name that needs no change keeps its spelling, whatever the order."""
        names = list(names)
        spelt = {name: self.new(name) for name in sorted(names, key=lambda name: self._spell(name) != name)}
        return {name: spelt[name] for name in names}
