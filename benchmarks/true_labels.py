"""A run whose labels are a folder's true ones, so that they can be exported and trained on."""

from pathlib import Path

import numpy as np

from tests.made_runs import Made, labelled, make_run
from zerops_label.evaluation.labelled_folder import LabelledCloud, find_labelled_clouds
from zerops_label.evaluation.metrics import class_of_instances
from zerops_label.runs import RunFolder


def true_run(truth: Path, out: Path) -> RunFolder:
    return make_run(out, [_with_truth(cloud) for cloud in find_labelled_clouds(truth)])


def _with_truth(cloud: LabelledCloud) -> Made:
    """Points outside every named part keep their leaf part, where the labels have `all_parts`."""
    known, entry = cloud.read(), cloud.entry
    with np.load(cloud.labels.keys[entry.id]) as arrays:
        leaves = arrays.get("all_parts", 0)
    part = np.where(known.instance >= 0, known.instance, known.instance.max() + 1 + np.int64(leaves))
    part = np.unique(part, return_inverse=True)[1]
    names = class_of_instances(part, known.semantic)
    points, colours = known.shape.points, known.shape.colours
    result = labelled(part, names, known.names, scores=np.ones(len(names)), points=points, colours=colours)
    return Made(entry.id, result, entry.category, entry.path)
