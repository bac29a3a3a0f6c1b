"""How a run's shapes relate to examples: which category they take, and which are examples themselves."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import filterfalse, islice

from zerops_label.errors import ShapeError
from zerops_label.inputs import source_digest
from zerops_label.inputs.parts import fold
from zerops_label.runs.categories import PartOptions
from zerops_label.runs.example_sources import ExampleSource, ReviewedShape
from zerops_label.runs.folder import RunFolder
from zerops_label.runs.manifest import Manifest, ShapeEntry
from zerops_label.runs.records import read_provenance
from zerops_label.settings import DEFAULT_CATEGORY
from zerops_label.wording import counted

_FOLDERS_ABOVE = 3
_MOST_COMPARED = 1_000  # a million clouds may all have one size, and this is only for a note


def placed(manifest: Manifest, categories: Collection[str], parts: PartOptions) -> tuple[Manifest, list[str]]:
    """Shapes with no category take the examples', by their folders. Returns notes too."""
    known = {fold(category): category for category in categories}
    loose = [entry for entry in manifest.shapes if entry.category == DEFAULT_CATEGORY]
    if not (known and loose) or fold(DEFAULT_CATEGORY) in known:
        return manifest, []
    names = manifest.parts.get(DEFAULT_CATEGORY)
    new = {entry.id: category for entry in loose if (category := _by_folder(entry, known))}
    notes = []
    by_no_folder = not new and not any(
        fold(entry.category) in known and "/" in entry.id for entry in manifest.shapes
    )
    if by_no_folder and len(known) == 1 and (flat := [entry.id for entry in loose if "/" not in entry.id]):
        new = dict.fromkeys(flat, only := next(iter(known.values())))
        notes.append(f"Taking {counted(len(flat))} with no category to be {only}, as the examples are.")
    if not names and parts.names is None:  # else the rest would lose their names
        new = {entry.id: entry.id.split("/")[0] for entry in loose if "/" in entry.id} | new
    shapes = (
        replace(entry, category=new[entry.id]) if entry.id in new else entry for entry in manifest.shapes
    )
    inherited = dict.fromkeys(new.values(), names) if names else {}
    return replace(manifest, shapes=tuple(shapes), parts=inherited | manifest.parts), notes


def also_examples(run: RunFolder, sources: Sequence[ExampleSource]) -> list[str]:
    """The ids of the unreviewed shapes whose input is an example's. Only files of a like size are hashed."""
    sizes, digests = set[tuple[int, int | None]](), set[str]()
    for source in sources:
        with suppress(OSError, ShapeError):
            if not isinstance(source, ReviewedShape):
                sizes.add((source.entry.source.path.stat().st_size, None))
                digests.add(source_digest(source.entry.source))
            elif source.machine:
                sizes.add((source.entry.size, source.entry.row))
                digests.add(read_provenance(source.storage, source.machine).input_digest)
    ids = []
    alike = (entry for entry in run.manifest.shapes if (entry.size, entry.row) in sizes)
    for entry in islice(filterfalse(run.is_reviewed, alike), _MOST_COMPARED):
        with suppress(OSError):
            if (run.input_digest(entry) or source_digest(entry.source)) in digests:
                ids.append(entry.id)
    return ids


def _by_folder(entry: ShapeEntry, known: dict[str, str]) -> str | None:
    folders = [*entry.id.split("/")[:-1][:1], *entry.path.parent.parts[::-1][:_FOLDERS_ABOVE]]
    return next((known[fold(folder)] for folder in folders if fold(folder) in known), None)
