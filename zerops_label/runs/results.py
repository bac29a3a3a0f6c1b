"""Where results are kept. Their names say so much that listings alone give the state of a run.

    segments/<xx>/<shape>.<checksum>.<size>.npz
    names/<xx>/<shape>.<checksum>.<naming>.<size>.npz
    failures/<xx>/<shape>.<naming>.json
    training/<id>

<shape> stands for the id, the input's version and the segment settings, and <naming> for the naming
settings, the category, its part names and its examples. The checksum ties a naming to the very
segmentation that it names, and the size shows up a file that was cut short. The same labels get the same
name, so a shape that is done twice has one result. <xx>, the end of <shape>, spreads the files over 256
folders, which object storage lists at the same time.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from zerops_label.inputs.parts import fold
from zerops_label.labels import Naming, Recut, Segmentation
from zerops_label.runs.manifest import Manifest, ShapeEntry, fingerprint
from zerops_label.runs.records import Provenance, checksum_of, encode
from zerops_label.storage import Storage

_NOT_PLAIN = re.compile(r"[^A-Za-z0-9_-]+")


@dataclass(frozen=True, slots=True)
class Keys:
    shape: str
    naming: str

    @classmethod
    def of(cls, entry: ShapeEntry, manifest: Manifest) -> "Keys":
        examples = manifest.teaching.fingerprints.get(entry.category)
        # With no names, no model runs, and only the granularity counts.
        recipe = (
            manifest.naming.fingerprint
            if entry.part_names
            else manifest.naming.settings.get("granularity", "")
        )
        naming = _naming_key(recipe, entry.category, entry.part_names, examples)
        # A trained model cuts each category in its own way.
        category = (
            [fold(entry.category), *entry.part_names] if manifest.segment.settings.get("trained") else []
        )
        return cls(shape_key(entry.id, entry.version, manifest.segment.fingerprint, *category), naming)

    @property
    def failure(self) -> str:
        return _file("failures", self.shape, f"{self.naming}.json")


def shape_key(shape_id: str, *more: str) -> str:
    return f"{_NOT_PLAIN.sub('_', shape_id)[-60:]}-{fingerprint(shape_id, *more)}"


@lru_cache(maxsize=4096)
def _naming_key(recipe: str, category: str, part_names: tuple[str, ...], examples: str | None) -> str:
    zero_shot = fingerprint(recipe, category, part_names) if part_names else recipe
    return fingerprint(zero_shot, examples) if examples else zero_shot


@dataclass(frozen=True, slots=True)
class Stored:
    """The whole files that a shape has."""

    segmentation: str | None = None
    naming: str | None = None  # under the present settings: the shape is done
    earlier_naming: str | None = None  # of the same segmentation, under other settings
    failure: str | None = None  # only while the shape is not done
    cut_short: bool = False  # it would be further along, but for a file of the wrong size


_NOTHING = Stored()


class Listing:
    """What the run folder held at one moment, and what was put through this since."""

    def __init__(self, storage: Storage, only: Keys | None = None) -> None:
        """With `only`, it knows of that one shape."""
        self._storage, self._only = storage, only
        self._cut_short: set[str] = set()
        self._segments = self._whole_files("segments")
        self._names = self._whole_files("names")
        self._failures = {name for sizes in self._list("failures") for name in sizes}
        self._training = set() if only else set(storage.sizes("training"))

    @property
    def has_segments(self) -> bool:
        return bool(self._segments)

    def put_kept_for_training(self, entry: ShapeEntry) -> None:
        self._storage.put(f"training/{shape_key(entry.id)}", b"")
        self._training.add(shape_key(entry.id))

    def is_kept_for_training(self, entry: ShapeEntry) -> bool:
        return bool(self._training) and shape_key(entry.id) in self._training

    def find(self, keys: Keys) -> Stored:
        shape = keys.shape
        segments, names = self._segments.get(shape, ()), self._names.get(shape, ())
        for segmentation in segments:
            tag = f"{segmentation[:8]}.{keys.naming}."
            for naming in names:
                if naming.startswith(tag):
                    return Stored(_file("segments", shape, segmentation), _file("names", shape, naming))
        failure = keys.failure if self._failures and f"{shape}.{keys.naming}.json" in self._failures else None
        cut_short = shape in self._cut_short
        if not segments:
            return Stored(failure=failure, cut_short=cut_short) if failure or cut_short else _NOTHING
        # The largest naming is the likeliest to hold features worth reusing.
        earlier = [(int(name.split(".")[-2]), name) for name in names if name.startswith(segments[0][:8])]
        earlier_naming = _file("names", shape, max(earlier)[1]) if earlier else None
        return Stored(_file("segments", shape, segments[0]), None, earlier_naming, failure, cut_short)

    def _whole_files(self, kind: str) -> dict[str, tuple[str, ...]]:
        """By shape, the rest of each name."""
        by_shape: dict[str, tuple[str, ...]] = {}
        for sizes in self._list(kind):
            for name in sorted(sizes):
                shape, _, rest = name.partition(".")
                if rest.endswith(f".{sizes[name]}.npz"):
                    by_shape[shape] = (*by_shape.get(shape, ()), rest)
                elif rest.endswith(".npz"):
                    self._cut_short.add(shape)
        return by_shape

    def _list(self, kind: str) -> Iterator[dict[str, int]]:
        folders = [self._only.shape[-2:]] if self._only else self._storage.sizes(kind)
        return self._storage.map(
            self._storage.sizes, [f"{kind}/{each}" for each in folders if len(each) == 2]
        )


def _file(kind: str, shape: str, rest: str) -> str:
    return f"{kind}/{shape[-2:]}/{shape}.{rest}"


def put_segmentation(storage: Storage, keys: Keys, segmentation: Segmentation, provenance: Provenance) -> str:
    """Returns the file's name."""
    content = encode(segmentation, provenance=provenance)
    name = _file("segments", keys.shape, f"{checksum_of(content)}.{len(content)}.npz")
    storage.put(name, content)
    return name


def put_naming(
    storage: Storage,
    keys: Keys,
    segmentation: str,
    naming: Naming,
    provenance: Provenance,
    recut: Recut | None = None,
) -> None:
    content = encode(naming, *([recut] if recut else []), provenance=provenance)
    checksum = segmentation.split(".")[1]
    storage.put(_file("names", keys.shape, f"{checksum}.{keys.naming}.{len(content)}.npz"), content)


def put_failure(storage: Storage, keys: Keys, cause: str) -> None:
    storage.put(keys.failure, json.dumps({"cause": cause}).encode())


def read_failure(storage: Storage, name: str) -> str:
    try:
        return json.loads(storage.get(name))["cause"]
    except (OSError, UnicodeError, json.JSONDecodeError, KeyError, TypeError):
        return f"The cause is lost: {storage.location(name)} is damaged."
