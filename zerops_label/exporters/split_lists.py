"""Train, val and test from the user's own lists."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from zerops_label.errors import UsageError
from zerops_label.inputs.parts import fold, tidy
from zerops_label.runs import ShapeEntry
from zerops_label.storage import Place, inside, open_storage
from zerops_label.wording import counted, listed

_SPLIT_NAMES = {
    **dict.fromkeys(["train", "training", "few-shot", "few_shot"], "train"),
    **dict.fromkeys(["val", "valid", "validation"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
}
_ID_COLUMNS = ("id", "shape_id", "anno_id", "path", "filename")
# PartNet has a list for each category, such as Chair.train.json.
_LIST_FILE = re.compile(rf"(?:([^.].*)\.)?({'|'.join(_SPLIT_NAMES)})\.(txt|csv|tsv|lst|json)", re.IGNORECASE)


def split_by_lists(folder: Place, entries: Sequence[ShapeEntry]) -> tuple[dict[str, str], list[str]]:
    """The split of each id that is listed, and notes on the lines that name no shape."""
    storage = open_storage(folder)
    lists = [(name, match) for name in sorted(storage.sizes()) if (match := _LIST_FILE.fullmatch(name))]
    if not lists:
        raise UsageError(f"{folder} has no train.txt, val.txt or test.txt, with a shape's id on each line.")
    finder = _Finder(entries)
    splits: dict[str, str] = {}
    notes = []
    for name, match in lists:
        path, split, unknown = inside(folder, name), _SPLIT_NAMES[match[2].lower()], []
        for readings in _readings(str(path), storage.get(name)):
            line, found = readings[0], finder.find(readings, match[1] or "")
            if len(found) > 1:
                raise UsageError(f"{path} lists {line!r}, which could be {listed(found)}. Give its whole id.")
            if not found:
                unknown.append(line)
            elif splits.setdefault(found[0], split) != split:
                raise UsageError(f"{folder} lists {found[0]} for both {splits[found[0]]} and {split}.")
        if unknown:
            notes.append(f"{name} has {counted(len(unknown), 'line')} with no shape: {listed(unknown)}.")
    if not splits:
        raise UsageError(
            f"The lists in {folder} name no shape of the run, whose ids are like {entries[0].id}."
        )
    return splits, notes


class _Finder:
    """Knows a shape by its id, or else by the end of its id or of its input's path."""

    def __init__(self, entries: Sequence[ShapeEntry]) -> None:
        self._ids = {_plain(entry.id): entry.id for entry in entries}
        self._categories = {fold(entry.category) for entry in entries}
        self._by_ending = defaultdict(list)
        for entry in entries:
            spellings = [f"{entry.category}/{entry.id}"]
            if entry.row is None:
                spellings += [entry.file, entry.file.rpartition(".")[0]]
            for spelling in map(_plain, spellings):
                # By two names as well, since every file may be called pc.ply.
                for ending in {_ending(spelling, 1), _ending(spelling, 2)}:
                    self._by_ending[ending].append((f"/{spelling}", entry))

    def find(self, readings: Sequence[str], category: str) -> list[str]:
        """The ids that fit the first of a line's readings that fits any."""
        anywhere = fold(category) not in self._categories
        for text in map(_plain, readings):
            if text in self._ids:
                return [self._ids[text]]
            if found := {
                entry.id
                for whole, entry in self._by_ending.get(_ending(text, 2), ())
                if whole.endswith(f"/{text}") and (anywhere or fold(entry.category) == fold(category))
            }:
                return sorted(found)
        return []


def _ending(path: str, names: int) -> str:
    return "/".join(path.split("/")[-names:])


def _plain(text: str) -> str:
    return fold(tidy(text)).replace("\\", "/").removeprefix("./").strip("/")


def _readings(path: str, content: bytes) -> Iterator[list[str]]:
    """For each line, the texts that might name its shape, the likeliest first."""
    if path.lower().endswith(".json"):
        try:
            records = json.loads(content)
        except (ValueError, RecursionError) as error:
            raise UsageError(f"{path} cannot be read as JSON: {error}.") from error
        if not isinstance(records, list):
            raise UsageError(f'{path} must be a list of ids, or of {{"anno_id": id}}.')
        for each in records:
            ids = (
                [each[key] for key in ("anno_id", "model_id") if key in each]
                if isinstance(each, dict)
                else []
            )
            yield list(map(str, ids or [each]))
        return
    try:
        lines = content.decode("utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    header: list[str] = []
    for line in filter(lambda line: line.strip(" \t,;"), lines):
        cells = [cell.strip(" \"'") for cell in re.split("[,;\t]", line)]
        if header:
            row = dict(zip(header, cells, strict=False))
            shape = next((row[name] for name in _ID_COLUMNS if name in row), line)
            yield [line, f"{row.get('category', '')}/{shape}", shape]
        elif set(_ID_COLUMNS).isdisjoint(map(fold, cells)):
            yield [line.strip(), re.sub(r"[\s,;\"']+", "/", line), cells[0]]  # the second for `Chair 179`
        else:
            header = list(map(fold, cells))
