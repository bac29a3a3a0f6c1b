"""Where PartNet keeps what, and how its label-id files name the classes."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from zerops_label.datasets.export_files import card_name, read_json
from zerops_label.errors import UsageError

LEAVES, MASKS, ONE_HOT, SEMANTIC = "ins_seg_h5", "ins_seg_h5_gt", "ins_seg_h5_for_sgpn", "sem_seg_h5"
SOURCES = "source_h5"  # ours alone: the way back to the inputs
LABEL_IDS = "stats/after_merging_label_ids"
LEAF_STRIDE = 100_000  # between the leaf ids of the pieces of one of a run's parts


def category_folder(kind: str, category: str, level: int) -> str:
    return f"{kind}/{category}" if kind in (LEAVES, SOURCES) else f"{kind}/{category}-{level}"


def part_of_leaf(leaf: np.ndarray) -> np.ndarray:
    """In our exports, the run's part number."""
    return leaf.astype(np.int64) % LEAF_STRIDE - 1


def label_ids_name(category: str, level: int) -> str:
    return f"{LABEL_IDS}/{category}-level-{level}.txt"


@dataclass(frozen=True)
class Classes:
    category: str  # as its owner spells it
    paths: tuple[str, ...]  # as the files have them, such as chair/chair_back
    names: tuple[str, ...]
    is_own: bool = False  # the level of our export that has the run's own parts


def read_classes(near: Path, category: str, level: int) -> Classes | None:
    """From the label-id file in a folder, or up to three above it, which is where PartNet's code has it."""
    name = label_ids_name(category, level)
    root = next((folder for folder in (near, *near.parents[:3]) if (folder / name).is_file()), None)
    if root is None:
        return None
    try:
        lines = [line.split() for line in (root / name).read_text(encoding="utf-8-sig").splitlines()]
        paths = tuple(words[1] for words in lines if words and words[0].isdecimal())
    except (ValueError, IndexError):
        paths = ()
    if not paths:
        raise UsageError(f"{root / name} must be UTF-8 lines of `<id> <path/of/name> <type>`.")

    ends = Counter(_end(path) for path in paths)
    names = {path: unquote(end if ends[end := _end(path)] == 1 else path.partition("/")[2]) for path in paths}
    if not (card := root / card_name("partnet", "json")).is_file():
        return Classes(category, paths, tuple(names[path] for path in paths))
    is_own = False
    try:
        for exact_category, about in read_json(card)["categories"].items():
            if about["folder"] == category:
                exact = dict(zip(map(_end, about["label_paths"]), about["part_names"], strict=True))
                names |= {path: exact[_end(path)] for path in paths if _end(path) in exact}
                category, is_own = exact_category, about.get("level") == level
                break
    except (KeyError, TypeError, AttributeError) as error:
        raise UsageError(f"{card} is damaged: {error!r}.") from error
    return Classes(category, paths, tuple(names[path] for path in paths), is_own)


def _end(path: str) -> str:
    return path.rpartition("/")[2]
