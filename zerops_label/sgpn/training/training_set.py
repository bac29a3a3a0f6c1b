"""The shapes to train and validate on, in our export or in PartNet's own files."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np

from zerops_label.datasets.export_files import index_name, read_index
from zerops_label.datasets.partnet_layout import SEMANTIC, label_ids_name
from zerops_label.datasets.partnet_shards import Shard, open_shards
from zerops_label.errors import UsageError
from zerops_label.inputs.parts import choose_categories
from zerops_label.models.weights import hash_files
from zerops_label.runs.manifest import digest_of, fingerprint
from zerops_label.sgpn.stored import MOST_CATEGORIES
from zerops_label.sgpn.training.shapes import TrainingShape
from zerops_label.storage import Place, on_disk
from zerops_label.wording import listed

REVIEWED_TRUST = 3.0  # a model-labelled shape has its confidence, which is at most 1
_LEAST_TRUST = 0.05
_DEPTHS = ("", "*/", "*/*/", "*/*/*/")


@dataclass(frozen=True)
class TrainingSet:
    part_names: dict[str, tuple[str, ...]]  # by category, in the model's order
    train: list[TrainingShape]
    val: list[TrainingShape]
    notes: list[str] = field(default_factory=list)
    damaged: list[str] = field(default_factory=list)  # files that are left out, with the cause

    @property
    def fingerprint(self) -> str:
        """Holds wherever the files are moved."""
        shapes = [*self.train, *self.val]
        shards = dict.fromkeys(shape.shard.path for shape in shapes)
        files = (file for path in shards for file in (path, path.with_suffix(".json")) if file.is_file())
        part_trust = (shape.part_trust.tobytes() for shape in shapes if shape.part_trust is not None)
        trusts = [shape.trust for shape in shapes], digest_of(b"".join(part_trust))
        return fingerprint(self.part_names, hash_files(files), trusts)


def open_training_set(export: Place, categories: Iterable[str] = (), level: int | None = None) -> TrainingSet:
    """With no `level`, that of a run's own parts, or else each category's coarsest."""
    root = on_disk(export, "The export").resolve()
    if not root.is_dir():
        raise UsageError(f"{export} is not a folder.")
    patterns = (f"{depth}{split}-*.h5" for depth in _DEPTHS for split in ("train", "val"))
    found = {path for pattern in patterns for path in root.glob(pattern)}
    visible = (path for path in found if not any(name[0] == "." for name in path.relative_to(root).parts))
    shards, damaged = open_shards(sorted(visible), level)
    by_category: dict[str, list[Shard]] = defaultdict(list)
    for shard in shards:
        by_category[shard.classes.category if shard.classes else shard.category_folder].append(shard)
    if not by_category:
        at_level = f" of level {level}" if level else ""
        raise UsageError(
            str(damaged[0])
            if damaged
            else f"{export} has no train-NN.h5 files{at_level}. Make them with `export --format partnet`."
        )

    data, trusts_in = TrainingSet({}, [], [], damaged=list(map(str, damaged))), cache(_trusts)
    for category in choose_categories(categories, by_category):
        _add_category(data, category, by_category[category], trusts_in)
    if not data.train:
        raise UsageError(f"{export} has nothing to train on. {' '.join(data.notes + data.damaged)}")
    if len(data.part_names) > MOST_CATEGORIES:
        raise UsageError(f"A model has at most {MOST_CATEGORIES:,} categories. Choose some with --category.")
    validated = {shape.category for shape in data.val}
    if lacking := [name for number, name in enumerate(data.part_names) if number not in validated]:
        whose = f" of {listed(lacking)}" if validated else ""
        data.notes.append(
            f"There are no validation shapes{whose}, so the thresholds are fitted on training ones."
        )
    return data


Trusts = dict[tuple[Path, int], tuple[float, np.ndarray | None]]


def _add_category(
    data: TrainingSet, category: str, shards: Sequence[Shard], trusts_in: Callable[[Path], Trusts]
) -> None:
    """`shards` has the level to take first, and within it the fullest kind."""
    usable = [shard for shard in shards if shard.kind != SEMANTIC and shard.rows and shard.class_names]
    train = [shard for shard in usable if shard.split == "train"]
    if not train:
        data.notes.append(f"{category} is left out: {_why_unusable(shards)}.")
        return
    alike = (shard for shard in usable if (shard.kind, shard.level) == (train[0].kind, train[0].level))
    if len(folders := sorted({str(shard.path.parent) for shard in alike})) > 1:
        raise UsageError(f"{category} is in several folders: {listed(folders)}. Give one export.")
    level, names, number = train[0].level, train[0].class_names, len(data.part_names)
    if not train[0].classes:
        lacking = label_ids_name(train[0].category_folder, level)
        data.notes.append(f"There is no {lacking}, so the parts of {category} have numbers for names.")
    data.part_names[category] = names
    usable = [shard for shard in usable if (shard.level, shard.class_names) == (level, names)]
    for split, shapes in (("train", data.train), ("val", data.val)):
        own = [shard for shard in usable if shard.split == split]
        for shard in (shard for shard in own if shard.kind == own[0].kind):
            trusts = trusts_in(shard.path.parent.parent.parent)
            shapes += (
                TrainingShape(shard, row, number, len(names) + 1, *trusts.get((shard.path, row), (1, None)))
                for row in range(shard.rows)
            )


def _why_unusable(shards: Sequence[Shard]) -> str:
    if not (train := [shard for shard in shards if shard.split == "train" and shard.rows]):
        return "it has no training shapes"
    if all(shard.kind == SEMANTIC for shard in train):
        return f"{SEMANTIC} has no instances, which SGPN needs"
    return f"there is no {label_ids_name(train[0].category_folder, train[0].level)} to name its classes"


def _trusts(root: Path) -> Trusts:
    """From our export's index. Other people's labels have none, and are all trusted alike."""
    name, trusts = index_name("partnet"), Trusts()
    try:
        for line in read_index(root, "partnet"):
            confidences = np.array([line["confidence"], *line["part_confidences"]], np.float32)
            confidences = np.nan_to_num(confidences).clip(_LEAST_TRUST, 1)
            trusts[root / line["file"], line["row"]] = (
                (REVIEWED_TRUST, None)
                if line["labels"] == "reviewed"
                else (float(confidences[0]), confidences[1:])
            )
    except (KeyError, TypeError, ValueError) as error:
        raise UsageError(f"{root / name} is damaged: {error!r}.") from error
    return trusts
