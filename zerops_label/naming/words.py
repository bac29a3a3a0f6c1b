"""Names as a model should read them, and as another list spells them."""

import re
from collections.abc import Sequence

from zerops_label.inputs.parts import fold, tidy


def spoken(name: str) -> str:
    """`CoffeeMachine` and `coffee_machine` both become `coffee machine`."""
    return " ".join(re.sub(r"(?<=[a-z])(?=[A-Z])|[_/]", " ", name).lower().split())


def positions(names: Sequence[str], among: Sequence[str], category: str) -> list[int]:
    """Where each name is in the other list, or -1.

    Case, spacing and underscores do not count, and nor does the category in PartNet's `chair_back`.
    """

    def plain(name: str) -> str:
        return fold(tidy(name.replace("_", " ")))

    def short(name: str) -> str:
        return plain(name).removeprefix(f"{plain(category)} ")

    found = [-1] * len(names)
    for spell in (str, plain, short):
        taken = set(found)
        free = {spell(name): at for at, name in enumerate(among) if at not in taken}
        found = [at if at >= 0 else free.pop(spell(name), -1) for name, at in zip(names, found, strict=True)]
    return found
