"""Names as a model should read them."""

import re


def spoken(name: str) -> str:
    """`CoffeeMachine` and `coffee_machine` both become `coffee machine`."""
    return " ".join(re.sub(r"(?<=[a-z])(?=[A-Z])|[_/]", " ", name).lower().split())
