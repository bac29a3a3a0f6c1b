"""Works out which examples teach each category of a run, and which of them are still to be learnt."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

from zerops_label.errors import ShapeError, UsageError
from zerops_label.inputs import clean_part_names
from zerops_label.inputs.parts import fold
from zerops_label.naming.words import positions
from zerops_label.runs import recipes
from zerops_label.runs.categories import PartOptions, PartTable
from zerops_label.runs.example_sources import (
    MOST_EXAMPLES,
    ExampleSource,
    Sources,
    content_key,
    find_examples,
    reviews_of,
)
from zerops_label.runs.folder import RunFolder
from zerops_label.runs.lessons import Lesson, learnt_keys
from zerops_label.runs.manifest import Manifest, Recipe, Teaching, fingerprint
from zerops_label.runs.placing import also_examples, placed
from zerops_label.settings import DEFAULT_CATEGORY, ExampleSettings
from zerops_label.storage import Place, open_storage
from zerops_label.wording import counted, listed

_EXAMPLE_FORMAT = 1  # raise it when `Traits` or `Example` changes its meaning


@dataclass(frozen=True)
class ExampleOptions:
    folder: Place | None = None  # None keeps the examples that the run has
    none: bool = False  # back to zero-shot

    def __post_init__(self) -> None:
        if self.folder and self.none:
            raise UsageError("Give --examples or --no-examples, not both.")


@dataclass
class Taught:
    manifest: Manifest  # with its teaching, and its shapes in the examples' categories
    lessons: list[Lesson] = field(default_factory=list)
    names: PartTable = field(default_factory=dict)  # that the examples give to categories
    notes: list[str] = field(default_factory=list)


def plan_teaching(
    run: RunFolder,
    manifest: Manifest,
    options: ExampleOptions,
    parts: PartOptions,
    settings: ExampleSettings,
    *,
    from_reviews: bool,
) -> Taught:
    earlier = run.manifest.teaching
    recipe = recipes.following(Recipe.of(settings), earlier.recipe)
    if options.none:
        return Taught(replace(manifest, teaching=Teaching(recipe)))
    given = find_examples(options.folder) if options.folder else {}
    if options.folder and open_storage(options.folder).is_same(run.storage):
        given, from_reviews = {}, True
    manifest, notes = (
        placed(manifest, [*earlier.given, *given], parts) if not parts.category else (manifest, [])
    )
    own = reviews_of(run.under(manifest)) if from_reviews else {}
    if not (given or own or earlier.categories):
        return Taught(replace(manifest, teaching=Teaching(recipe)))

    recipe = recipes.with_weights(recipe)
    categories = sorted({entry.category for entry in manifest.shapes})
    teacher = _Teacher(run, parts, recipe, Taught(manifest, notes=notes))
    fresh = teacher.take_given(given, categories, options.folder) if given else {}
    teaching = Teaching(
        recipe,
        earlier.given | fresh,
        teacher.take(own, adds_names=True) if from_reviews else earlier.reviewed,
    )
    if recipe.revision != earlier.recipe.revision and teaching.all_examples & earlier.all_examples:
        change = recipes.differences(earlier.recipe, recipe)
        raise UsageError(
            f"The run's examples were learnt with other weights: {change}. "
            "Use `rename` with the same --examples to learn them again, or --no-examples."
        )
    teacher.tell(teaching, categories)
    return replace(teacher.taught, manifest=replace(manifest, teaching=teaching))


class _Teacher:
    def __init__(self, run: RunFolder, parts: PartOptions, recipe: Recipe, taught: Taught) -> None:
        self._run, self._parts, self.taught = run, parts, taught
        self._learnt = learnt_keys(run.storage)
        self._basis = (_EXAMPLE_FORMAT, recipe.revision, taught.manifest.segment.settings["up"])
        self._taken: list[ExampleSource] = []
        self._faults: list[str] = []

    def take_given(self, given: Sources, categories: list[str], folder: Place | None) -> PartTable:
        by_name = {fold(category): sources for category, sources in given.items()}
        if list(given) == [DEFAULT_CATEGORY] and len(categories) == 1:  # from a run with no categories
            by_name = {fold(categories[0]): given[DEFAULT_CATEGORY]}
        wanted = {category: by_name[fold(category)] for category in categories if fold(category) in by_name}
        keys = self.take(wanted, adds_names=False)
        if not wanted:
            self.taught.notes.append(
                f"{folder} has examples only of {listed(list(given))}. A shape's category is its first "
                "folder, or what `run --category` says."
            )
        elif not keys:
            raise UsageError(f"No example in {folder} can be used. For one, {self._faults[0]}")
        if ids := also_examples(self._run.under(self.taught.manifest), self._taken):
            self.taught.notes.append(
                f"Also among the examples, so their scores say nothing of other shapes: "
                f"{counted(len(ids))} ({listed(ids)})."
            )
        return keys

    def take(self, sources: Sources, *, adds_names: bool) -> PartTable:
        """The keys of each category's sound examples."""
        table = {category: self._take(category, each, adds_names) for category, each in sources.items()}
        return {category: keys for category, keys in table.items() if keys}

    def tell(self, teaching: Teaching, categories: Collection[str]) -> None:
        notes = self.taught.notes
        notes += [f"Left out an example: {fault}" for fault in self._faults]
        counts = {category: len(teaching.examples(category)) for category in categories}
        if taught := [f"{category} ({count})" for category, count in counts.items() if count]:
            notes.append(f"Naming after examples: {listed(taught, most=50)}.")
        if untaught := [category for category, count in counts.items() if not count]:
            notes.append(f"No examples, so naming stays zero-shot for: {listed(untaught, most=50)}.")

    def _take(self, category: str, sources: list[ExampleSource], adds_names: bool) -> tuple[str, ...]:
        keys: set[str] = set()
        in_use = self._learnt & set(self._run.manifest.teaching.examples(category))
        names, shown = list[str](), list[str]()
        for source in sources:
            if len(keys) == MOST_EXAMPLES:
                which = "newest" if adds_names else "first"
                self.taught.notes.append(
                    f"{category} has {len(sources):,} examples. The {which} {MOST_EXAMPLES} are used."
                )
                break
            try:
                key = fingerprint(content_key(source), *self._basis)
                if key not in in_use:
                    known = source.read()
                    names += known.names
                    shown += known.shown
            except ShapeError as error:
                self._faults.append(str(error))
                continue
            if key not in self._learnt:
                self._learnt.add(key)
                self.taught.lessons.append(Lesson(key, source))
            keys.add(key)
            self._taken.append(source)
        self._settle_names(category, clean_part_names(names), clean_part_names(shown), adds_names)
        return tuple(sorted(keys))

    def _settle_names(
        self, category: str, names: tuple[str, ...], shown: tuple[str, ...], adds: bool
    ) -> None:
        """The user's list stands. A name that a reviewer of this run brought in joins it."""
        asked = self._parts.names_of(category)
        current = self.taught.names.get(category) or self.taught.manifest.parts.get(category, ())
        if asked is None and names and not current:
            self.taught.names[category] = names
            return
        found = positions(shown, current if asked is None else asked, category)
        if not (others := [name for name, at in zip(shown, found, strict=True) if at < 0]):
            return
        if adds and asked is None:
            self.taught.names[category] = (*current, *others)
        else:
            self.taught.notes.append(
                f"In the examples of {category} but not in its part names, so left unnamed: {listed(others)}."
            )
