"""What a trained model changes in a plan: it brings the categories and their part names."""

from collections.abc import Collection
from dataclasses import replace

from zerops_label.errors import UsageError
from zerops_label.runs.categories import PartOptions
from zerops_label.runs.teaching import ExampleOptions
from zerops_label.settings import DEFAULT_CATEGORY
from zerops_label.sgpn.stored import StoredModel
from zerops_label.wording import listed


def finding_categories(
    model: StoredModel, parts: PartOptions, examples: ExampleOptions, earlier: str | None
) -> tuple[PartOptions, str | None]:
    """The options, and the category of new shapes, where the user has left those to the model."""
    if parts.names is not None or examples.folder is not None:
        option = "--examples" if parts.names is None else "--parts"
        raise UsageError(f"A trained model brings its own part names, so {option} does not go with it.")
    if (rule := parts.category_rule(earlier)) != DEFAULT_CATEGORY or parts.category:
        return parts, rule
    if len(model.categories) == 1:
        return parts, model.categories[0].name
    return replace(parts, table=model.part_table), None


def names_of(model: StoredModel, categories: Collection[str]) -> tuple[PartOptions, list[str]]:
    """The model's names for the shapes' categories, and what to tell."""
    numbers = {category: model.find(category) for category in sorted(categories)}
    unknown = [category for category, number in numbers.items() if number is None]
    known = f"It has {listed(list(model.part_table), most=50)}."
    if len(unknown) == len(numbers):
        raise UsageError(
            f"The model has none of the shapes' categories ({listed(unknown)}). {known} A shape's category "
            "is its first folder below the input folder, or what --category says."
        )
    table = {name: () if at is None else model.categories[at].part_names for name, at in numbers.items()}
    notes = [f"The model lacks {listed(unknown)}, so those shapes will fail. {known}"] if unknown else []
    return PartOptions(table=table), notes
