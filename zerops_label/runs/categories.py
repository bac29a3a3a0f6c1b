"""Which category each shape has, and which part names each category."""

from collections.abc import Collection
from dataclasses import dataclass

from zerops_label.errors import UsageError
from zerops_label.inputs import ShapeSource, parts_for
from zerops_label.inputs.parts import tidy
from zerops_label.runs.manifest import ShapeEntry
from zerops_label.settings import DEFAULT_CATEGORY
from zerops_label.wording import listed

PartTable = dict[str, tuple[str, ...]]


@dataclass(frozen=True)
class PartOptions:
    """None where the user did not say, which keeps what the run has."""

    names: tuple[str, ...] | None = None  # for every category
    table: PartTable | None = None  # by category
    category: str | None = None

    def __post_init__(self) -> None:
        if self.names is not None and self.table is not None:
            raise UsageError("Give --parts or --parts-file, not both.")
        if self.category is not None and not self.category.strip():
            raise UsageError("--category is empty.")

    def category_rule(self, earlier: str | None) -> str | None:
        """The category of new shapes, or None if that is their first folder."""
        return tidy(self.category or "") or (None if self.table is not None else earlier)

    def category_of(self, source: ShapeSource, entry: ShapeEntry, *, is_new: bool, rule: str | None) -> str:
        """`source` has its category from a list, its first folder or --category, and else the default."""
        if is_new or self.category:
            return rule if rule and source.category == DEFAULT_CATEGORY else source.category
        if self.table is not None:
            return self.listed_category(entry, source.category)
        from_a_list = rule is not None and source.category != DEFAULT_CATEGORY
        return source.category if from_a_list else entry.category

    def listed_category(self, entry: ShapeEntry, other: str) -> str:
        """The other category, unless the parts file lacks it and the shape has one already."""
        known = self.table is not None and parts_for(other, self.table) is not None
        return other if known or entry.category == DEFAULT_CATEGORY else entry.category

    def names_of(self, category: str) -> tuple[str, ...] | None:
        return self.names if self.table is None else parts_for(category, self.table)

    def names_for(
        self, categories: Collection[str], earlier: PartTable, taught: PartTable
    ) -> tuple[PartTable, list[str]]:
        """The run's part names after these options are applied to these categories, and what to tell.

        `taught` has the names that examples give to categories for which the user gave none.
        """
        given = {category: taught.get(category) or self.names_of(category) for category in sorted(categories)}
        missing = [category for category, names in given.items() if names is None]
        if self.table is not None and len(missing) == len(given):
            raise UsageError(
                f"The parts file has none of the shapes' categories ({listed(missing)}); it has "
                f"{listed(list(self.table))}. A shape's category is its first folder below the input "
                "folder, or what `run --category` says."
            )
        parts = earlier | taught | {category: names for category, names in given.items() if names is not None}
        notes = []
        if changed := [category for category in earlier if earlier[category] != parts[category]]:
            notes.append(f"The part names of {listed(changed)} have changed.")
        reason = "No part names given" if self.table is None else "Not in the parts file"
        if kept := [category for category in missing if parts.get(category)]:
            notes.append(f"{reason}, so keeping the run's names for: {listed(kept)}.")
        unnamed = [category for category in missing if not parts.get(category)]
        if unnamed and (self.table is not None or parts):
            notes.append(f"{reason}, so the parts stay unnamed for: {listed(unnamed, most=50)}.")
        return parts, notes
