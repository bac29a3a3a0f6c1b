"""Exporting a run: choose the shapes, write them in one format, describe them, and publish it all."""

import json
import os
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from zerops_label.cores import in_threads
from zerops_label.datasets.export_files import card_name, index_name
from zerops_label.errors import ShapeError, UsageError
from zerops_label.exporters.card import DataCard, describe
from zerops_label.exporters.disk_folder import exporting_to_disk
from zerops_label.exporters.folder import ExportFolder
from zerops_label.exporters.options import ExportOptions
from zerops_label.exporters.s3_folder import exporting_to_s3
from zerops_label.exporters.selection import ExportShape, Selection
from zerops_label.exporters.writer import Writer
from zerops_label.runs import RunFolder
from zerops_label.runs.progress import OnProgress, reporting
from zerops_label.storage import Place, S3Storage, inside, open_storage
from zerops_label.wording import counted, listed

# Imported when asked for: the libraries of the others would double a small export's time.
_WRITERS = {
    "partnet": ("partnet.writer", "PartNetWriter"),
    "partnete": ("partnete", "PartNetEWriter"),
    "npz": ("npz", "NpzWriter"),
    "ply": ("ply", "PlyWriter"),
    "glb": ("glb", "GlbWriter"),
}
FORMATS = tuple(_WRITERS)
_HUGE = 2_000_000  # labels; such shapes go one at a time, or memory would grow with the threads


@dataclass(frozen=True)
class ExportSummary:
    splits: dict[str, int]  # shapes written
    left_out: dict[str, int]  # by reason
    failures: list[tuple[str, str]]  # (id, cause) of the labelled shapes that could not be exported
    notes: list[str]
    card: Path | str  # a URL is text

    @property
    def written(self) -> int:
        return sum(self.splits.values())


def export_run(
    run: RunFolder,
    format: str,
    out: Place,
    options: ExportOptions | None = None,
    on_progress: OnProgress | None = None,
) -> ExportSummary:
    """Into a new or empty folder, or an earlier export. If this raises, a disk's folder is as it was."""
    options = options or ExportOptions()
    if format not in _WRITERS:
        raise UsageError(f"There is no format {format!r}. The formats are: {', '.join(FORMATS)}.")
    module, name = _WRITERS[format]
    kind: type[Writer] = getattr(import_module(f"{__package__}.{module}"), name)
    if options.points and not kind.is_training_set:
        raise UsageError(f"--points is for partnet and partnete. {format} keeps the whole of each input.")
    place = open_storage(out).location()
    inside_out = (f"{place}/", f"{os.path.realpath(place)}/")
    if any(entry.file.startswith(inside_out) for entry in run.shapes()):
        raise UsageError(f"{out} holds the run's own input files. Export to another folder.")

    selection = Selection(run, options, needs_classes=kind.is_training_set)
    try:
        with exporting_to(out, format) as folder, closing(kind(run, selection, options, folder)) as writer:
            card = DataCard(writer)
            failures = _write_shapes(writer, card, on_progress)
            if not any(card.splits.values()):
                raise UsageError(_why_nothing(selection, failures))
            writer.finish()
            notes = [*selection.notes, *selection.record_moves(), *card.notes()]
            card.write(notes, failures)
            folder.publish()
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        where = f" ({error.filename})" if error.filename else ""
        raise UsageError(f"Cannot write the export to {out}: {cause}{where}.") from error
    if folder.edited:
        notes.append(f"Kept {counted(len(folder.edited), 'file')} that you edited: {listed(folder.edited)}.")
    return ExportSummary(
        card.splits, dict(selection.left_out), failures, notes, inside(out, card_name(format, "md"))
    )


def exporting_to(out: Place, format: str) -> AbstractContextManager[ExportFolder]:
    if isinstance(storage := open_storage(out), S3Storage):
        return exporting_to_s3(storage, format)
    return exporting_to_disk(Path(out), format)


def _write_shapes(writer: Writer, card: DataCard, on_progress: OnProgress | None) -> list[tuple[str, str]]:
    selection, one_at_a_time = writer.selection, threading.Lock()

    def prepare(loaded: Callable[[], ExportShape]) -> tuple[ExportShape, Any]:
        shape = loaded()
        with one_at_a_time if len(shape.labelled.segmentation.input_superpoint) > _HUGE else nullcontext():
            return shape, writer.prepare(shape)

    failures, index_file = [], index_name(writer.folder.format)
    loading = writer.run.storage.ahead(selection.load, selection.entries)
    with (
        writer.folder.path(index_file).open("w") as index,
        closing(in_threads(prepare, loading)) as futures,
    ):
        for entry, future in zip(reporting(selection.entries, on_progress), futures, strict=True):
            try:
                shape, prepared = future.result()
                line = describe(shape) | writer.add(shape, prepared)
            except ShapeError as error:
                failures.append((entry.id, str(error)))
            else:
                card.add(line)
                print(json.dumps(line), file=index)
    writer.folder.take(index_file)
    return failures


def _why_nothing(selection: Selection, failures: list[tuple[str, str]]) -> str:
    reasons = [f"{count:,} {reason}" for reason, count in selection.left_out.items()]
    reasons += [f"{len(failures):,} failed, such as {shape_id}: {cause}" for shape_id, cause in failures[:1]]
    return f"No shape is left to export: {'; '.join(reasons).rstrip('.')}."
