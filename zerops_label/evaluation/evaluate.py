"""Scoring a run against a folder of true labels, one shape at a time."""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from zerops_label.errors import ShapeError, UsageError
from zerops_label.evaluation.metrics import Scorer
from zerops_label.evaluation.scores import LeftOut, Scores
from zerops_label.evaluation.truth import Truth, TruthFolder
from zerops_label.labels import LabelledShape
from zerops_label.runs import RunFolder
from zerops_label.runs.progress import OnProgress, reporting


def evaluate_run(run: RunFolder, truth: Path, on_progress: OnProgress | None = None) -> Scores:
    """Each shape of the run is either scored or listed in `left_out`."""
    folder = TruthFolder(truth)
    status = run.status()
    truth_keys = {entry.id: folder.find(entry) for entry in run.shapes()}
    scorer, left_out, notes = Scorer(), [], set[str]()
    for entry in reporting(status.done, on_progress):
        try:
            if (key := truth_keys[entry.id]) is None:
                raise ShapeError(f"no true labels in {truth}")
            true, shape = folder.load(key, entry.category), run.load(entry)
        except ShapeError as error:
            left_out.append(LeftOut(entry.id, str(error)))
            continue
        _check_lengths(true, folder.files[key], shape, entry.id)
        names = true.part_names if shape.part_names else ()
        # Semantic label -1 picks the appended -1.
        semantic = np.array([*_positions(shape.part_names, names), -1])[shape.semantic_seg]
        predicted = (semantic, shape.instance_seg, shape.instance_score)
        scorer.add(entry.id, true.category, names, true.semantic, true.instance, *predicted)
        notes.update(_name_notes(true, shape.part_names))

    left_out += [LeftOut(failure.id, f"failed: {failure.cause}") for failure in status.failures]
    left_out += [LeftOut(entry.id, "pending: not labelled yet") for entry in status.pending]
    scores = scorer.scores()
    if not scores.shapes:
        example = f" For example, {left_out[0].id}: {left_out[0].reason}" if left_out else ""
        raise UsageError(f"No shape of {run.path} can be scored against {truth}.{example}")
    if unused := folder.files.keys() - truth_keys.values():
        total = len(folder.files)
        notes.add(f"The run lacks {len(unused):,} of the truth's {total:,} shapes, such as {min(unused)}.")
    return replace(scores, left_out=left_out, notes=sorted(notes))


def _check_lengths(true: Truth, file: str, shape: LabelledShape, shape_id: str) -> None:
    count = len(shape.segmentation.input_superpoint)
    for labels in (true.instance, true.semantic):
        if len(labels) != count:
            unit = "triangles" if shape.segmentation.is_mesh else "points"
            raise UsageError(
                f"{file} has {len(labels):,} labels, but {shape_id} has {count:,} {unit}. "
                "True labels must match the run's input one for one."
            )


def _positions(names: Sequence[str], among: Sequence[str]) -> list[int]:
    """Where each name is in the other list, or -1. Case, spacing and underscores do not count."""

    def plain(name: str) -> str:
        return " ".join(unicodedata.normalize("NFC", name).casefold().replace("_", " ").split())

    exact = {name: position for position, name in enumerate(among)}
    loose = {plain(name): position for name, position in exact.items()}
    return [exact.get(name, loose.get(plain(name), -1)) for name in names]


def _name_notes(true: Truth, names: Sequence[str]) -> Iterator[str]:
    if not names:
        return
    if not true.part_names:
        yield f"{true.category}: the truth has no part names, so only Average IoU applies."
        return
    for these, those, remark in (
        (names, true.part_names, "not in the truth, so counted as unnamed"),
        (true.part_names, names, "in the truth but not asked for, so counted as missed"),
    ):
        if absent := [name for name, at in zip(these, _positions(these, those), strict=True) if at < 0]:
            yield f"{true.category}: {remark}: {', '.join(absent)}."
