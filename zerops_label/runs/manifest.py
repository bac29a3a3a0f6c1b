"""The manifest: what a run was asked to do. Only the command writes it, never a worker."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from zerops_label.errors import UsageError
from zerops_label.inputs import ShapeSource
from zerops_label.inputs.kinds import RUN_MARKER
from zerops_label.runs.records import from_stored
from zerops_label.settings import DEFAULT_CATEGORY, ExampleSettings, NamingSettings, SegmentSettings, Settings
from zerops_label.storage import Storage

MANIFEST = RUN_MARKER
FORMAT = 1
MODEL_FIELDS = ("trained", "sam", "model")
_CANONICAL_JSON = json.JSONEncoder(sort_keys=True, check_circular=False)


def fingerprint(*values: Any) -> str:
    return digest_of(_CANONICAL_JSON.encode(values).encode())


def digest_of(content: bytes) -> str:
    return hashlib.blake2b(content, digest_size=8).hexdigest()


@dataclass(frozen=True, slots=True)
class ShapeEntry:
    id: str
    file: str  # absolute, or a URL; text, because a million Path objects take seconds to make
    row: int | None
    category: str
    part_names: tuple[str, ...]
    stamp: str  # the file's size and time when last seen
    version: str  # of its content: the stamp when first seen, or the digest after a change
    root: str | None = None  # the input folder, within which a mesh may have its textures

    @property
    def size(self) -> int:
        """Of its file when last seen, or 0."""
        size = self.stamp.partition(":")[0]
        return int(size) if size.isdecimal() else 0

    @property
    def path(self) -> Path:
        """Of a URL only the names hold, since a Path drops a slash. Show `file`, and read `source`."""
        return Path(self.file)

    @property
    def source(self) -> ShapeSource:
        return ShapeSource(self.id, self.file, self.row, self.category, self.root)


@dataclass(frozen=True)
class Recipe:
    """One step's settings, as JSON has them, and the revision of its model."""

    settings: dict[str, Any]
    revision: str | None = None  # None until the model is needed

    @classmethod
    def of(
        cls, settings: SegmentSettings | NamingSettings | ExampleSettings, revision: str | None = None
    ) -> "Recipe":
        return cls(json.loads(json.dumps(asdict(settings))), revision)

    @cached_property
    def fingerprint(self) -> str:
        """A model counts by its weights, not by where they are kept."""
        others = {name: value for name, value in self.settings.items() if name not in MODEL_FIELDS}
        return fingerprint(others, self.revision)


@dataclass(frozen=True)
class Teaching:
    """The keys of each category's examples. A key stands for an example's content, and names its file."""

    recipe: Recipe = field(default_factory=lambda: Recipe.of(ExampleSettings()))
    given: dict[str, tuple[str, ...]] = field(default_factory=dict)  # with --examples
    reviewed: dict[str, tuple[str, ...]] = field(default_factory=dict)  # in this run

    @cached_property
    def categories(self) -> dict[str, tuple[str, ...]]:
        return {
            category: tuple(sorted({*self.given.get(category, ()), *self.reviewed.get(category, ())}))
            for category in self.given | self.reviewed
        }

    @cached_property
    def fingerprints(self) -> dict[str, str]:
        return {name: fingerprint(self.recipe.fingerprint, keys) for name, keys in self.categories.items()}

    def examples(self, category: str) -> tuple[str, ...]:
        return self.categories.get(category, ())

    @property
    def all_examples(self) -> set[str]:
        return {key for keys in self.categories.values() for key in keys}


@dataclass(frozen=True)
class Manifest:
    segment: Recipe = field(default_factory=lambda: Recipe.of(SegmentSettings()))
    naming: Recipe = field(default_factory=lambda: Recipe.of(NamingSettings()))
    category: str | None = DEFAULT_CATEGORY  # of shapes added later; None: their first folder
    parts: dict[str, tuple[str, ...]] = field(default_factory=dict)  # by category
    shapes: tuple[ShapeEntry, ...] = ()
    teaching: Teaching = field(default_factory=Teaching)

    @property
    def settings(self) -> Settings:
        return Settings(
            from_stored(SegmentSettings, self.segment.settings),
            from_stored(NamingSettings, self.naming.settings),
            from_stored(ExampleSettings, self.teaching.recipe.settings),
        )


def write_manifest(storage: Storage, manifest: Manifest) -> None:
    storage.put(MANIFEST, encode_manifest(manifest))


def encode_manifest(manifest: Manifest) -> bytes:
    head = {
        "format": FORMAT,
        "segment": asdict(manifest.segment),
        "naming": asdict(manifest.naming),
        "category": manifest.category,
        "parts": manifest.parts,
        "examples": asdict(manifest.teaching),
    }
    rows = ",\n".join(
        "    "
        + json.dumps(
            [shape.id, shape.file, shape.row, shape.category, shape.stamp, shape.version, shape.root]
        )
        for shape in manifest.shapes
    )
    # One line a shape keeps a large manifest small, and easy to search.
    text = json.dumps(head, indent=2).removesuffix("\n}") + f',\n  "shapes": [\n{rows}\n  ]\n}}\n'
    return text.encode()


def stored_manifest(storage: Storage) -> bytes | None:
    try:
        return storage.get(MANIFEST)
    except (FileNotFoundError, NotADirectoryError):
        return None


def read_manifest(storage: Storage) -> tuple[Manifest, str]:
    """With the digest of its file."""
    if (content := stored_manifest(storage)) is None:
        raise UsageError(f"{storage.location()} is not a run folder: it has no {MANIFEST}.")
    try:
        stored = json.loads(content)
        if stored["format"] <= FORMAT:
            return _from_json(stored), digest_of(content)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UsageError(f"{storage.location(MANIFEST)} is damaged: {error!r}.") from error
    raise UsageError(
        f"{storage.location()} is a run of format {stored['format']}, and this version reads up to "
        f"format {FORMAT}. Upgrade zerops-label."
    )


def _from_json(stored: dict[str, Any]) -> Manifest:
    parts, teaching = _with_tuples(stored["parts"]), Teaching()
    if taught := stored.get("examples"):
        teaching = Teaching(
            Recipe(**taught["recipe"]), _with_tuples(taught["given"]), _with_tuples(taught["reviewed"])
        )
    shapes = tuple(
        ShapeEntry(id, file, row, category, parts.get(category, ()), stamp, version, root)
        for id, file, row, category, stamp, version, root in stored["shapes"]
    )
    return Manifest(
        Recipe(**stored["segment"]), Recipe(**stored["naming"]), stored["category"], parts, shapes, teaching
    )


def _with_tuples(table: dict[str, list[str]]) -> dict[str, tuple[str, ...]]:
    return {category: tuple(values) for category, values in table.items()}
