"""Annotations as Label Studio exports them, made from a task's prediction."""

import copy
import json

import numpy as np

from tests.commands import call
from zerops_label.editing.editor import Editor
from zerops_label.review.pull import Pull
from zerops_label.runs import RunFolder

TEAPOT, CHAIR = "Teapot/teapot", "Chair/armchair"
REJECT = {"type": "choices", "from_name": "verdict", "to_name": "views", "value": {"choices": ["reject"]}}


def pushed(run, out, *options):
    """The tasks, by shape."""
    call("review", "push", run, "--to-file", out, *options)
    return {task["data"]["shape"]: task for task in json.loads((out / "tasks.json").read_bytes())}


def regions(task, **renamed):
    """The regions that were sent, with `part3="lid"` renamed and `part3=None` deleted."""
    result = []
    for region in copy.deepcopy(task["predictions"][0]["result"]):
        if label := renamed.get(region["id"].split("-")[0], region["value"]["polygonlabels"][0]):
            region["value"]["polygonlabels"] = [label]
            result.append(region)
    return result


def region_of(result, part):
    return next(region for region in result if region.get("id", "").startswith(f"part{part}-"))


def annotation(result, id=1, minute=0, **more):
    moments = {"created_at": f"2027-01-01T09:{id:02}:00Z", "updated_at": f"2027-01-01T10:{minute:02}:00Z"}
    return {"id": id, "completed_by": id, "result": result, **moments, **more}


def answered(task, *annotations, **more):
    return {"id": 1, "data": task["data"], "annotations": list(annotations), **more}


def pull(run, *tasks):
    """The outcomes that came up, by name."""
    folder = RunFolder.open(run)
    pulling = Pull(folder, Editor(folder.settings.segment.sam))
    pulling.keep(json.loads(json.dumps(tasks)))
    pulling.apply()
    return {outcome.name for outcome in pulling.shapes} | {cause for _, cause in pulling.failures}


def entry_of(run, id):
    folder = RunFolder.open(run)
    return folder, next(entry for entry in folder.shapes() if entry.id == id)


def load(run, id):
    folder, entry = entry_of(run, id)
    return folder.load(entry)


def same_labels(first, second):
    fields = ("semantic_seg", "instance_seg", "instance_score", "part_names", "filled_in")
    return all(np.array_equal(getattr(first, name), getattr(second, name)) for name in fields)
