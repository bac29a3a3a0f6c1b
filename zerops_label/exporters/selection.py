"""Which shapes go into an export, in which split, and under which part names."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from zerops_label.datasets.export_files import SPLITS
from zerops_label.errors import ShapeError, UsageError
from zerops_label.exporters.options import ExportOptions
from zerops_label.exporters.split_lists import split_by_lists
from zerops_label.exporters.splits import parse_shares, split_by_hash
from zerops_label.inputs import clean_part_names
from zerops_label.inputs.parts import choose_categories, fold
from zerops_label.labels import LabelledShape, Naming
from zerops_label.runs import RunFolder, ShapeEntry
from zerops_label.storage import is_url
from zerops_label.wording import counted, listed

LONE_CLASS = "part"


@dataclass(frozen=True)
class ExportShape:
    entry: ShapeEntry
    split: str
    labelled: LabelledShape  # with its category's part names
    reviewed: bool
    input_digest: str | None  # only for a training set
    remarks: list[str] = field(default_factory=list)  # each begins with "has"


class Selection:
    """`entries` come by category and then by split, so that a writer fills one shard at a time."""

    def __init__(self, run: RunFolder, options: ExportOptions, needs_classes: bool) -> None:
        self._run, self._needs_classes = run, needs_classes
        self.entries = run.shapes()
        self.left_out: Counter[str] = Counter()
        self.notes: list[str] = []
        self._moved: list[ShapeEntry] = []
        self.wanted_splits: tuple[str, ...] = SPLITS

        self._keep(lambda entry: run.labels_key(entry) is not None, "not labelled")
        if not self.entries:
            raise UsageError(f"{run.location} has no labelled shape to export.")
        chosen = set(choose_categories(options.categories, {entry.category for entry in self.entries}))
        self._keep(lambda entry: entry.category in chosen, "in other categories")
        # Before the other filters, so that these change neither a shape's side nor a class's number.
        self.splits = self._split(options.split)
        self.part_names = self._part_names()
        self._keep(lambda entry: entry.id in self.splits, "in none of the lists")
        self._keep(lambda entry: not run.reviews.is_rejected(entry), "rejected in review")
        if options.reviewed_only:
            self._keep(run.is_reviewed, "not reviewed")
        if options.min_confidence:
            self._keep_confident(options.min_confidence)
        self.entries.sort(key=lambda entry: (entry.category, SPLITS.index(self.splits[entry.id])))

    def load(self, entry: ShapeEntry) -> ExportShape:
        """Raises ShapeError."""
        labelled = self._run.load(entry)
        names = self.part_names[entry.category]
        number = {fold(name): position for position, name in enumerate(names)}
        unnamed = 0 if self._needs_classes and not entry.part_names else -1
        renumbered = np.array([*(number[fold(name)] for name in labelled.part_names), unnamed], np.int16)
        naming = replace(labelled.naming, names=names, part_name=renumbered[labelled.naming.part_name])
        digest = self._run.input_digest(entry) if self._needs_classes else None
        return ExportShape(
            entry,
            self.splits[entry.id],
            replace(labelled, naming=naming),
            self._run.is_reviewed(entry),
            digest,
        )

    def record_moves(self) -> list[str]:
        """Keep in train for good the shapes that were moved there, and give a note on them."""
        moved = [entry.id for entry in self._moved]
        note = f"Moved {counted(len(moved))} to train, so that each category has one: {listed(moved)}."
        try:
            for entry in self._moved:
                self._run.keep_for_training(entry)
        except UsageError as error:
            note += f" {error} So a later export may move them back."
        return [note] if moved else []

    def _keep_confident(self, least: float) -> None:
        seen = {entry.id: naming.confidence for entry, naming in self._namings(self.entries)}
        self._keep(
            lambda entry: seen.get(entry.id, least) >= least or self._run.is_reviewed(entry),
            f"below confidence {least:g}",
        )
        if seen and not self.entries:
            highest = max(seen.values())
            raise UsageError(f"No shape has a confidence of {least:g}. The highest is {highest:.3f}.")

    def _namings(self, entries: list[ShapeEntry]) -> Iterator[tuple[ShapeEntry, Naming]]:
        for entry, naming in zip(
            entries, self._run.storage.ahead(self._run.load_naming, entries), strict=True
        ):
            with suppress(ShapeError):  # it fails by name when it is loaded
                yield entry, naming()

    def _keep(self, passes: Callable[[ShapeEntry], bool], reason: str) -> None:
        kept = list(filter(passes, self.entries))
        self.left_out += Counter({reason: len(self.entries) - len(kept)})
        self.entries = kept

    def _split(self, how: str) -> dict[str, str]:
        if is_url(how) or (how and Path(how).expanduser().is_dir()):
            folder = how if is_url(how) else Path(how).expanduser()
            splits, self.notes = split_by_lists(folder, self._run.shapes())
            self.wanted_splits = tuple(split for split in SPLITS if split in splits.values())
            return splits
        shares = parse_shares(how)
        self.wanted_splits = tuple(split for split, share in zip(SPLITS, shares, strict=True) if share)
        splits, self._moved = split_by_hash(self._run, self.entries, shares)
        return splits

    def _part_names(self) -> dict[str, tuple[str, ...]]:
        """The run's names for each category, and then any that only its reviews have."""
        fallback = (LONE_CLASS,) if self._needs_classes else ()
        names = {entry.category: entry.part_names or fallback for entry in self.entries}
        for entry, naming in self._namings(list(filter(self._run.is_reviewed, self.entries))):
            names[entry.category] = clean_part_names([*names[entry.category], *naming.names])
        return names
