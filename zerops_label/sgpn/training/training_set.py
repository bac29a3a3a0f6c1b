"""The shapes to train and validate on, in our export or in PartNet's own files."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from zerops_label.datasets.export_files import index_name, read_index
from zerops_label.datasets.partnet_layout import LEAVES, SEMANTIC, label_ids_name
from zerops_label.datasets.partnet_shards import Shard, open_shards
from zerops_label.errors import ShapeError, UsageError
from zerops_label.inputs.parts import choose_categories
from zerops_label.runs.manifest import fingerprint
from zerops_label.runs.notes import listed
from zerops_label.sgpn.stored import MOST_CATEGORIES
from zerops_label.shapes.sampling import FEWEST_POINTS, GREY, finite_rows
from zerops_label.storage import Place, on_disk

REVIEWED_TRUST = 3.0  # a model-labelled shape has its confidence, which is at most 1
_LEAST_TRUST = 0.05
_DEPTHS = ("", "*/", "*/*/", "*/*/*/")


class LabelledCloud(NamedTuple):
    points: np.ndarray  # [N, 3] float
    colours: np.ndarray  # [N, 3] from 0 to 255
    part: np.ndarray  # [N] int64 from 0, named or not; -1 where none is known
    semantic: np.ndarray  # [N] int64, 0 for no name
    trust: np.ndarray  # [N] float32 in 0..1

    def take(self, index: np.ndarray) -> "LabelledCloud":
        return LabelledCloud(*(array.take(index, axis=0) for array in self))


@dataclass(frozen=True, slots=True)
class TrainingShape:
    shard: Shard
    row: int
    category: int
    classes: int  # with "no name"
    trust: float = 1
    part_trust: np.ndarray | None = None  # by the run's part number; None for full trust

    def read(self) -> LabelledCloud:
        """Raises ShapeError."""
        row = self.shard.read(self.row, *["rgb"] * self.shard.has_colours)
        part, semantic, count = row.instance, row.semantic + 1, len(row.points)
        colours = row.arrays.get("rgb", np.full((count, 3), GREY, np.uint8))
        where = f"{self.shard.path}, row {self.row},"
        if (row.points.shape, colours.shape, part.shape, semantic.shape) != ((count, 3),) * 2 + (
            (count,),
        ) * 2:
            raise ShapeError(f"{where} does not have one label for each of its points.")
        if semantic.max(initial=0) >= self.classes or semantic.min(initial=0) < 0:
            raise ShapeError(f"{where} has a class that its category's {self.classes - 1} names lack.")
        trust = np.ones(count, np.float32)
        if self.shard.kind == LEAVES:
            leaf = row.arrays["label"].astype(np.int64)
            part = np.where(part >= 0, part, part.max(initial=0) + 1 + leaf - leaf.min(initial=0))
            if self.part_trust is not None:
                trust = self.part_trust.take(leaf - 1, mode="clip")
        # The loss takes a part to have one class.
        part = np.unique(
            np.append(np.where(part >= 0, part * self.classes + semantic, -1), -1), return_inverse=True
        )[1]
        usable = np.flatnonzero(finite_rows(row.points))
        if len(usable) < FEWEST_POINTS:
            raise ShapeError(f"{where} has {len(usable)} finite points, and training needs {FEWEST_POINTS}.")
        return LabelledCloud(row.points, colours, part[:-1] - 1, semantic, trust).take(usable)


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
        files = dict.fromkeys(shape.shard.path for shape in shapes)
        sizes = [(path.name, path.stat().st_size) for path in files]
        return fingerprint(self.part_names, sizes, [shape.trust for shape in shapes])


def open_training_set(export: Place, categories: Iterable[str] = (), level: int | None = None) -> TrainingSet:
    """With no `level`, each category's coarsest."""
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

    data, trusts = TrainingSet({}, [], [], damaged=list(map(str, damaged))), _trusts(root)
    for category in choose_categories(categories, by_category):
        _add_category(data, category, by_category[category], trusts)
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


def _add_category(data: TrainingSet, category: str, shards: Sequence[Shard], trusts: Trusts) -> None:
    """`shards` has the coarsest level first, and within it the fullest kind."""
    usable = [shard for shard in shards if shard.kind != SEMANTIC and shard.rows and shard.class_names]
    train = [shard for shard in usable if shard.split == "train"]
    if not train:
        data.notes.append(f"{category} is left out: {_why_unusable(shards)}.")
        return
    level, names, number = train[0].level, train[0].class_names, len(data.part_names)
    if not train[0].classes:
        lacking = label_ids_name(train[0].category_folder, level)
        data.notes.append(f"There is no {lacking}, so the parts of {category} have numbers for names.")
    data.part_names[category] = names
    for split, shapes in (("train", data.train), ("val", data.val)):
        own = [shard for shard in usable if (shard.split, shard.level) == (split, level)]
        shapes += chain.from_iterable(
            (
                TrainingShape(shard, row, number, len(names) + 1, *trusts.get((shard.path, row), (1, None)))
                for row in range(shard.rows)
            )
            for shard in own
            if shard.path.parent == own[0].path.parent
        )


def _why_unusable(shards: Sequence[Shard]) -> str:
    if not (train := [shard for shard in shards if shard.split == "train" and shard.rows]):
        return "it has no training shapes"
    if all(shard.kind == SEMANTIC for shard in train):
        return f"{SEMANTIC} has no instances, which SGPN needs"
    return f"there is no {label_ids_name(train[0].category_folder, train[0].level)} to name its classes"


def _trusts(root: Path) -> Trusts:
    """From our export's index, here or above. Other people's labels are all trusted alike."""
    name, trusts = index_name("partnet"), Trusts()
    root = next((folder for folder in (root, *root.parents[:2]) if (folder / name).is_file()), root)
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
