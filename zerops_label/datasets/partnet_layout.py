"""Where PartNet keeps what, and how its label-id files name the classes."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from zerops_label.datasets.export_files import card_name, read_json
from zerops_label.errors import UsageError

LEAVES, MASKS, ONE_HOT, SEMANTIC = "ins_seg_h5", "ins_seg_h5_gt", "ins_seg_h5_for_sgpn", "sem_seg_h5"
SOURCES = "source_h5"  # ours alone: the way back to the inputs
LABEL_IDS = "stats/after_merging_label_ids"


def category_folder(kind: str, category: str, level: int) -> str:
    return f"{kind}/{category}" if kind in (LEAVES, SOURCES) else f"{kind}/{category}-{level}"


def label_ids_name(category: str, level: int) -> str:
    return f"{LABEL_IDS}/{category}-level-{level}.txt"


@dataclass(frozen=True)
class Classes:
    category: str  # as its owner spells it
    paths: tuple[str, ...]  # as the files have them, such as chair/chair_back
    names: tuple[str, ...]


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

    ends = Counter(path.rpartition("/")[2] for path in paths)
    names = {
        path: unquote(end if ends[end := path.rpartition("/")[2]] == 1 else path.partition("/")[2])
        for path in paths
    }
    if (card := root / card_name("partnet", "json")).is_file():
        try:
            for exact_category, about in read_json(card)["categories"].items():
                if about["folder"] == category:
                    names |= zip(about["label_paths"], about["part_names"], strict=True)
                    category = exact_category
                    break
        except (KeyError, TypeError, AttributeError) as error:
            raise UsageError(f"{card} is damaged: {error!r}.") from error
    return Classes(category, paths, tuple(names[path] for path in paths))
