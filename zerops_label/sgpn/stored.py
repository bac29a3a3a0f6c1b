"""A model's two files: its weights, and the JSON that says what they mean. Imports no torch."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, Literal, get_args

from zerops_label.errors import ShapeError, UsageError
from zerops_label.inputs.parts import clean_part_names, fold, tidy
from zerops_label.settings import DEFAULT_CATEGORY
from zerops_label.storage import Place, Storage, open_storage
from zerops_label.wording import listed

Backbone = Literal["pointnet2", "pointnet"]
FORMAT = 1
CARD, WEIGHTS = "model.json", "model.safetensors"
_FEWEST_POINTS, MOST_POINTS = 16, 10_000  # of a row that is trained on
MOST_CATEGORIES = 2_000
_MOST_BYTES = 10**9


@dataclass(frozen=True)
class Category:
    """Class 0 is "no name", and class c is `part_names[c - 1]`."""

    name: str
    part_names: tuple[str, ...]
    thresholds: tuple[float, ...]  # for each class, the squared distance within which points are grouped
    least_shares: tuple[float, ...]  # for each class, the smallest share of the points that is a part


@dataclass(frozen=True)
class StoredModel:
    backbone: Backbone
    points: int
    categories: tuple[Category, ...]
    weights: bytes = field(repr=False)  # safetensors
    training: dict[str, Any] = field(default_factory=dict)  # for people; labels do not depend on it
    location: str = ""

    @cached_property
    def revision(self) -> str:
        return _digest(json.dumps(self._meaning).encode())[:40]

    @property
    def part_table(self) -> dict[str, tuple[str, ...]]:
        return {category.name: category.part_names for category in self.categories}

    def find(self, category: str) -> int | None:
        """A model of one category takes any shape that has none, and any shape if it has none itself."""
        if len(self.categories) == 1 and DEFAULT_CATEGORY in (category, self.categories[0].name):
            return 0
        return self._numbers.get(category, self._numbers.get(fold(tidy(category))))

    def number_of(self, category: str) -> int:
        if (number := self.find(category)) is None:
            raise ShapeError(f"the model has no category {category}; it has {listed(list(self.part_table))}")
        return number

    def write(self, storage: Storage) -> None:
        storage.put(WEIGHTS, self.weights)
        card = {"format": FORMAT, **self._meaning, "training": self.training}
        storage.put(CARD, json.dumps(card, indent=2, ensure_ascii=False).encode() + b"\n")

    @cached_property
    def _numbers(self) -> dict[str, int]:
        exact = {category.name: number for number, category in enumerate(self.categories)}
        return {fold(tidy(name)): number for name, number in exact.items()} | exact

    @cached_property
    def _meaning(self) -> dict[str, Any]:
        return {
            "backbone": self.backbone,
            "points": self.points,
            "weights_sha256": _digest(self.weights),
            "categories": [asdict(category) for category in self.categories],
        }


def read_model(place: Place) -> StoredModel:
    storage = open_storage(place)
    if not storage.exists(CARD):
        raise UsageError(
            f"{place} is not a trained model: it has no {CARD}. Give the folder that `train --out` wrote, "
            "once the training has finished."
        )
    try:
        card = json.loads(_get(storage, CARD))
        if card["format"] > FORMAT:
            raise UsageError(
                f"{place} is a model of format {card['format']}, and this version reads up to format "
                f"{FORMAT}. Upgrade zerops-label."
            )
        model, digest = _from_json(card, _get(storage, WEIGHTS), storage.location()), card["weights_sha256"]
    except UsageError:
        raise
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise UsageError(f"{storage.location(CARD)} is damaged: {cause}.") from error
    if digest != _digest(model.weights):
        raise UsageError(
            f"{storage.location(WEIGHTS)} is damaged, or is of another model than its {CARD}. Copy both "
            "again, or give the `train` command again."
        )
    return model


def _get(storage: Storage, name: str) -> bytes:
    if (size := storage.sizes().get(name)) is None or size > _MOST_BYTES:
        raise UsageError(f"{storage.location(name)} is {'missing' if size is None else 'over 1 GB'}.")
    return storage.get(name)


def _from_json(card: dict[str, Any], weights: bytes, location: str) -> StoredModel:
    categories = tuple(map(_category, card["categories"]))
    if card["backbone"] not in get_args(Backbone):
        raise ValueError(f"there is no backbone {card['backbone']!r}")
    if card["points"] not in range(_FEWEST_POINTS, MOST_POINTS + 1):
        raise ValueError(f"`points` is from {_FEWEST_POINTS} to {MOST_POINTS}")
    if not 0 < len({category.name for category in categories}) == len(categories) <= MOST_CATEGORIES:
        raise ValueError(f"a model has from 1 to {MOST_CATEGORIES} categories, each with a name of its own")
    training = card.get("training", {})
    return StoredModel(card["backbone"], int(card["points"]), categories, weights, training, location)


def _category(stored: dict[str, Any]) -> Category:
    names = tuple(stored["part_names"])
    numbers = [tuple(map(float, stored[key])) for key in ("thresholds", "least_shares")]
    try:
        clean_part_names([stored["name"]]), clean_part_names(names)
    except UsageError as error:
        raise ValueError(str(error).rstrip(".")) from None
    if any(len(each) != len(names) + 1 or not all(0 <= x < 1e6 for x in each) for each in numbers):
        raise ValueError(f"{stored['name']} needs a threshold and a least share for no name and each name")
    return Category(stored["name"], names, *numbers)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
