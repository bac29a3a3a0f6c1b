"""A large run at little cost."""

from dataclasses import replace
from itertools import cycle
from pathlib import Path

from zerops_label.runs import RunFolder
from zerops_label.runs.manifest import write_manifest
from zerops_label.runs.results import Keys
from zerops_label.storage import DiskStorage


def repeat_run(run: RunFolder, count: int, folder: Path) -> None:
    """A run of `count` shapes, whose results are links to those of a real one."""
    copies = []
    for number, entry in zip(range(count), cycle(run.done()), strict=False):
        copies.append(copy := replace(entry, id=f"{entry.id}-{number}"))
        old, new = (Keys.of(each, run.manifest).shape for each in (entry, copy))
        stored = run.stored(entry)
        for name in (str(stored.segmentation), str(stored.naming)):
            link = folder / name.replace(f"{old[-2:]}/{old}", f"{new[-2:]}/{new}")
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(run.storage.root / name)
    write_manifest(DiskStorage(folder), replace(run.manifest, shapes=tuple(copies)))
