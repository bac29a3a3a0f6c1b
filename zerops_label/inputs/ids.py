"""Ids that are safe as relative paths and differ on any disk, even one that ignores case."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import PurePath

from zerops_label.inputs.parts import fold
from zerops_label.inputs.walk import Found

_UNSAFE = re.compile(r'[\x00-\x1f\x7f\\:*?"<>|\ud800-\udfff]')
_UNSAFE_EDGE = re.compile(r"(?<![^/])\.|[. ](?![^/])")
_LONGEST_PART = 200  # bytes; disks allow 255, and exports add a suffix


def give_ids(files: Sequence[Found], rows: Sequence[int | None]) -> list[str]:
    """One for each file. A file with rows also owns `<id>/<row>` for each of them."""
    ids = [safe_path(file.name) for file in files]
    keys = [fold(id) for id in ids]
    taken = Counter(keys)
    rivals = defaultdict(list)
    for index, key in enumerate(keys):
        if taken[key] > 1:
            rivals[key].append(index)
    split = (key.rpartition("/") for key in taken) if any(rows) else ()
    numbered = {folder for folder, _, last in split if last.isdecimal()}
    for index, key in enumerate(keys):
        if rows[index] and key in numbered and taken[key] == 1:
            rivals[key].append(index)

    for key in sorted(rivals):
        group = sorted(rivals[key], key=lambda index: files[index].path)
        for index, name in zip(group, _told_apart([files[index] for index in group]), strict=True):
            ids[index] = next(
                id for id in spellings(name) if fold(id) not in taken and fold(id) not in numbered
            )
            taken[fold(ids[index])] = 1
    return ids


def _told_apart(group: list[Found]) -> list[str]:
    """Names with as many of the folders above them as it takes, and then with their suffixes."""
    bases = {file.base: PurePath(file.base).parts[1:] for file in group}
    deepest = max(map(len, bases.values()))
    above = dict.fromkeys(bases, "")
    for depth in range(1, deepest + 1):
        if len(set(above.values())) == len(bases):
            break
        above = {base: "".join(f"{part}/" for part in parts[-depth:]) for base, parts in bases.items()}
    names = [above[file.base] + file.name for file in group]
    repeats = Counter(map(fold, names))
    return [
        safe_path(name + file.suffix if repeats[fold(name)] > 1 or len(group) == 1 else name)
        for name, file in zip(names, group, strict=True)
    ]


def spellings(name: str) -> Iterator[str]:
    yield name
    yield from (f"{name}~{number}" for number in count(2))


def safe_path(name: str) -> str:
    name = _UNSAFE.sub("_", name)
    if "." in name or " " in name:
        name = _UNSAFE_EDGE.sub("_", name)
    if len(name.encode()) <= _LONGEST_PART:
        return name
    return "/".join(part.encode()[:_LONGEST_PART].decode(errors="ignore") for part in name.split("/"))
