"""Where examples come from: the reviews of a run, or a labelled folder."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from zerops_label.errors import ShapeError, UsageError
from zerops_label.evaluation.labelled_folder import find_labelled_clouds
from zerops_label.inputs.parts import choose_categories, fold
from zerops_label.labels import LabelledShape, Naming, Segmentation
from zerops_label.naming.learning.example import KnownShape
from zerops_label.runs.folder import RunFolder
from zerops_label.runs.manifest import MANIFEST, ShapeEntry, fingerprint
from zerops_label.runs.records import read_record
from zerops_label.storage import Place, Storage, is_url, open_storage
from zerops_label.wording import listed

MOST_EXAMPLES = 64  # of a category, from one place; it bounds the time, the memory and the disk


class ExampleSource(Protocol):
    @property
    def entry(self) -> ShapeEntry: ...

    def content(self) -> tuple[list[bytes], tuple[str, ...]]:
        """Of the files that it is read from, and any part names that are not in them."""

    def read(self) -> KnownShape:
        """Raises ShapeError."""


Sources = dict[str, list[ExampleSource]]  # by category, those to prefer first


@dataclass(frozen=True)
class ReviewedShape:
    entry: ShapeEntry
    storage: Storage
    review: str
    machine: str | None

    def content(self) -> tuple[list[bytes], tuple[str, ...]]:
        return [self.storage.get(self.review)], ()

    def read(self) -> KnownShape:
        reviewed = LabelledShape(
            read_record(self.storage, self.review, Segmentation),
            read_record(self.storage, self.review, Naming),
        )
        machine = read_record(self.storage, self.machine, Segmentation) if self.machine else None
        return KnownShape.of(reviewed, machine)


def find_examples(folder: Place) -> Sources:
    """Raises UsageError if there is none."""
    if open_storage(folder).exists(MANIFEST):
        if not (sources := reviews_of(RunFolder.open(folder))):
            raise UsageError(f"No shape of the run {folder} is reviewed, so it has no examples.")
        return sources
    if is_url(folder):
        raise UsageError(f"{folder} is not a run. Copy a labelled folder from S3 to a disk first.")
    if not Path(folder).is_dir():
        raise UsageError(f"{folder} is not a folder of examples.")
    if not (clouds := find_labelled_clouds(Path(folder))):
        raise UsageError(
            f"{folder} holds no examples. Give a reviewed run, or a folder with a parts.json and, for each "
            "shape, <Category>/<id>/pc.ply beside its label.npz."
        )
    return _by_category(clouds)


def reviews_of(run: RunFolder) -> Sources:
    """Newest first, so that a fresh review always teaches."""
    reviewed = [
        ReviewedShape(entry, run.storage, review, run.stored(entry).segmentation)
        for entry in run.manifest.shapes
        if (review := run.reviews.newest(entry))
    ]
    return _by_category(sorted(reviewed, key=lambda each: each.review.split(".")[1], reverse=True))


def content_key(source: ExampleSource) -> str:
    """The same wherever the files are kept. Raises ShapeError."""
    try:
        files, names = source.content()
    except OSError as error:
        raise ShapeError(f"{error.filename or source.entry.id} cannot be read: {error.strerror}.") from error
    return fingerprint([hashlib.sha256(file).hexdigest() for file in files], names)


def read_known_shapes(folder: Place, category: str | None) -> Iterator[KnownShape]:
    sources = find_examples(folder)
    categories = choose_categories([category] if category else [], sources)
    if len(categories) > 1:
        raise UsageError(f"{folder} has examples of {listed(categories)}. Say which `category` to learn.")
    return (source.read() for source in sources[categories[0]][:MOST_EXAMPLES])


def _by_category(sources: Iterable[ExampleSource]) -> Sources:
    spelling, grouped = dict[str, str](), defaultdict[str, list[ExampleSource]](list)
    for source in sources:
        grouped[spelling.setdefault(fold(source.entry.category), source.entry.category)].append(source)
    return dict(grouped)
