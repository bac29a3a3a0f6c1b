"""Train, val and test from the user's own lists."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from zerops_label.datasets.export_files import read_json
from zerops_label.errors import UsageError
from zerops_label.inputs.parts import fold, tidy
from zerops_label.runs import ShapeEntry
from zerops_label.runs.notes import counted, listed

_SPLIT_NAMES = {
    **dict.fromkeys(["train", "training", "few-shot", "few_shot"], "train"),
    **dict.fromkeys(["val", "valid", "validation"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
}
# PartNet has a list for each category, such as Chair.train.json.
_LIST_FILE = re.compile(rf"(?:([^.].*)\.)?({'|'.join(_SPLIT_NAMES)})\.(txt|csv|tsv|lst|json)", re.IGNORECASE)


def split_by_lists(folder: Path, entries: Sequence[ShapeEntry]) -> tuple[dict[str, str], list[str]]:
    """The split of each id that is listed, and notes on the lines that name no shape."""
    lists = [(path, match) for path in sorted(folder.iterdir()) if (match := _LIST_FILE.fullmatch(path.name))]
    if not lists:
        raise UsageError(f"{folder} has no train.txt, val.txt or test.txt, with a shape's id on each line.")
    finder = _Finder(entries)
    splits: dict[str, str] = {}
    notes = []
    for path, match in lists:
        split, unknown = _SPLIT_NAMES[match[2].lower()], []
        for line in _lines(path):
            found = finder.find(line, match[1])
            if len(found) > 1:
                raise UsageError(f"{path} lists {line!r}, which could be {listed(found)}. Give its whole id.")
            if not found:
                unknown.append(line)
            elif splits.setdefault(found[0], split) != split:
                raise UsageError(f"{folder} lists {found[0]} for both {splits[found[0]]} and {split}.")
        if unknown:
            notes.append(f"{path.name} has {counted(len(unknown), 'line')} with no shape: {listed(unknown)}.")
    if not splits:
        raise UsageError(
            f"The lists in {folder} name no shape of the run, whose ids are like {entries[0].id}."
        )
    return splits, notes


class _Finder:
    """Knows a shape by its id, or else by the end of its id or of its input's path."""

    def __init__(self, entries: Sequence[ShapeEntry]) -> None:
        self._ids = {_plain(entry.id): entry.id for entry in entries}
        self._by_last_name = defaultdict(list)
        for entry in entries:
            spellings = [entry.id, f"{entry.category}/{entry.id}"]
            if entry.row is None:
                spellings += [entry.file, entry.file.rpartition(".")[0]]
            for spelling in map(_plain, spellings):
                self._by_last_name[spelling.rpartition("/")[2]].append((f"/{spelling}", entry.id))

    def find(self, line: str, category: str | None) -> list[str]:
        first_cell = re.split("[,;\t]", line)[0].strip(" \"'")
        tried = (line, first_cell, re.sub(r"[\s,;\"']+", "/", line).strip("/"))  # the last for `Chair 179`
        for text in tried:
            for spelling in [_plain(f"{category}/{text}"), _plain(text)][not category :]:
                if spelling in self._ids:
                    return [self._ids[spelling]]
                ends = self._by_last_name.get(spelling.rpartition("/")[2], ())
                if found := {shape_id for whole, shape_id in ends if whole.endswith(f"/{spelling}")}:
                    return sorted(found)
        return []


def _plain(text: str) -> str:
    return fold(tidy(text)).replace("\\", "/").removeprefix("./").strip("/")


def _lines(path: Path) -> Iterator[str]:
    if path.suffix.lower() == ".json":
        records = read_json(path)
        if not isinstance(records, list):
            raise UsageError(f'{path} must be a list of ids, or of {{"anno_id": id}}.')
        return (str(each.get("anno_id", each) if isinstance(each, dict) else each) for each in records)
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    return (line.strip() for line in lines if line.strip(" \t,;"))
