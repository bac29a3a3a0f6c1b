"""What a finished run shows: each half's scores, the loss in naming, and what its confidence is worth."""

from pathlib import Path

import numpy as np

from zerops_label.cuts import commonest
from zerops_label.evaluation.labelled_folder import find_labelled_clouds
from zerops_label.evaluation.metrics import Scorer, iou_table
from zerops_label.evaluation.scores import METRICS
from zerops_label.runs import RunFolder

_ERRORS = ("1 - Average IoU", "1 - mIoU", "the share of wrongly named points")


def report_run(data: Path, run: RunFolder) -> None:
    """The run is of `data`, with its part names."""
    entries, confidence, errors = {entry.id: entry for entry in run.done()}, [], []
    scorers = {"as named": Scorer(), "with the true name for each part": Scorer()}
    for cloud in find_labelled_clouds(data):
        entry = entries[cloud.entry.id]
        true, shape = cloud.read(), run.load(entry)
        part, semantic = shape.instance_seg, shape.semantic_seg
        informed = (commonest(part, true.semantic + 1, np.ones(len(part))) - 1)[part]
        for scorer, named in zip(scorers.values(), (semantic, informed), strict=True):
            labels = true.semantic, true.instance, named, part
            scorer.add(entry.id, entry.category, true.names, *labels, shape.instance_score)
        by_name, size = iou_table(true.semantic, semantic, len(true.names))
        ious = iou_table(true.instance, part)[0].max(axis=1), by_name.diagonal()[size > 0]
        errors.append([*(1 - each.mean() for each in ious), (semantic != true.semantic).mean()])
        confidence.append(shape.confidence)

    for title, scorer in scorers.items():
        table = np.array(
            [[getattr(each, key) for key in METRICS] for each in scorer.scores().categories.values()]
        )
        print(*(rows.mean(axis=0).round(1) for rows in (table, table[::2], table[1::2])), title)
    fifth = round(len(errors) / 5)
    for title, error in zip(_ERRORS, np.transpose(errors), strict=True):
        held, most = (error[np.argsort(by)[:fifth]].mean() / error.mean() for by in (confidence, -error))
        print(f"The least confident fifth has {held:.2f}x its share of {title}; the worst fifth, {most:.2f}x")
