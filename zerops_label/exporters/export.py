"""Exporting a run, one file for each shape."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from zerops_label.errors import ShapeError, UsageError
from zerops_label.exporters.folder import ExportFolder
from zerops_label.exporters.npz import npz_file
from zerops_label.exporters.ply import ply_file
from zerops_label.runs import RunFolder, ShapeEntry
from zerops_label.runs.progress import OnProgress, reporting

_ENCODERS: dict[str, Callable[[RunFolder, ShapeEntry], bytes]] = {"npz": npz_file, "ply": ply_file}
FORMATS = tuple(_ENCODERS)


@dataclass(frozen=True)
class ExportSummary:
    written: int
    failures: list[tuple[str, str]]  # (id, cause) of the labelled shapes that could not be exported


def export_run(
    run: RunFolder, format: str, out: Path, on_progress: OnProgress | None = None
) -> ExportSummary:
    """Write `<id>.<format>` for each labelled shape, into a new or empty folder or an earlier export."""
    if format not in _ENCODERS:
        raise UsageError(f"There is no format {format!r}. The formats are: {', '.join(FORMATS)}.")
    entries = run.done()
    if not entries:
        raise UsageError(f"{run.path} has no labelled shape to export.")
    inside_out = tuple(f"{folder}{os.sep}" for folder in (out.absolute(), out.resolve()))
    if any(entry.file.startswith(inside_out) for entry in run.shapes()):
        raise UsageError(f"{out} holds the run's own input files. Export to another folder.")

    results = {f"{entry.id}.{format}": str(run.stored(entry).naming) for entry in entries}
    failures = []
    try:
        folder = ExportFolder(out)
        for entry, (name, result) in zip(reporting(entries, on_progress), results.items(), strict=True):
            try:
                folder.put(name, _ENCODERS[format](run, entry), result)
            except ShapeError as error:
                failures.append((entry.id, str(error)))
        folder.remove_stale(f".{format}", results)
    except OSError as error:
        raise UsageError(f"Cannot write the export to {out}: {error.strerror}.") from error
    return ExportSummary(len(entries) - len(failures), failures)
