"""What a person can do to a shape's parts, in terms of no annotation tool."""

from dataclasses import dataclass, field

Place = tuple[float, float]  # (x, y) in a view, from 0 to 1
Region = int | str  # a part that the shape has, or the key of an added one


@dataclass(frozen=True)
class Click:
    view: int  # among the shape's cameras
    place: Place


@dataclass(frozen=True)
class Outline:
    view: int
    corners: tuple[Place, ...]


@dataclass(frozen=True)
class Addition:
    """A new part, cut from whatever lay there."""

    name: str | None
    mark: Click | Outline
    author: str = ""  # tells one person's additions from another's


@dataclass(frozen=True)
class Redrawing:
    before: Outline
    after: Outline


@dataclass(frozen=True)
class Edits:
    """With none, the shape is accepted as it is."""

    renamed: dict[int, str | None] = field(default_factory=dict)
    deleted: frozenset[int] = frozenset()
    redrawn: dict[int, Redrawing] = field(default_factory=dict)
    added: dict[str, Addition] = field(default_factory=dict)  # oldest first
    merged: tuple[tuple[Region, Region], ...] = ()  # the first of each pair joins the second
    rejected: bool = False
