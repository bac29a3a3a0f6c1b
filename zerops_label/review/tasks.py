"""One shape as a Label Studio task, with its parts as a prediction."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from zerops_label.editing.scene import Scene
from zerops_label.inputs import clean_part_names
from zerops_label.labels import LabelledShape
from zerops_label.models.hardware import choose_hardware
from zerops_label.report.palette import part_colours
from zerops_label.review.form import MODEL_VERSION, PICTURE, label_of, no_name_label, polygon_region
from zerops_label.review.sheet import Sheet, draw_sheet
from zerops_label.review.ticket import (
    TICKETS,
    Ticket,
    labels_stamp,
    pack_parts,
    surface_digest,
    write_tickets,
)
from zerops_label.review.turntable import turntable
from zerops_label.runs import RunFolder, ShapeEntry

_NO_NAME_COLOUR = "#6f7c99"  # a grey that shows on a black shape and on a grey one


def make_task(run: RunFolder, entry: ShapeEntry, earlier: Sequence[Ticket] = ()) -> dict[str, Any]:
    """`earlier` are the tickets of the task that this one replaces. Raises ShapeError."""
    shape = run.load(entry)
    # A review keeps the names of its day, and the run may have more by now.
    names = clean_part_names([*shape.part_names, *entry.part_names])
    shape = replace(shape, naming=replace(shape.naming, names=names))
    # Somebody may be drawing on the earlier picture, so its views stay where they are.
    views = next((each.views for each in earlier if each.surface == surface_digest(shape.segmentation)), None)
    sheet = draw_sheet(shape, Scene(shape.segmentation, choose_hardware("cpu")), views)
    ticket = _ticket(run, entry, shape, sheet)
    labels = [*map(label_of, shape.part_names), no_name_label(shape.part_names)]
    colours = [f"#{rgb.tobytes().hex()}" for rgb in part_colours(np.arange(len(shape.part_names)))]
    data = {
        "shape": entry.id,
        "category": entry.category,
        "confidence": round(shape.confidence, 4),
        PICTURE: sheet.picture,
        "names": [
            {"value": label, "background": colour}
            for label, colour in zip(labels, [*colours, _NO_NAME_COLOUR], strict=True)
        ],
        "turntable": turntable(shape),
        TICKETS: write_tickets([*earlier, ticket]),
    }
    # Later regions lie on top, so the small ones come last and can always be clicked.
    shown = [part for part, corners in enumerate(sheet.outlines) if corners]
    shown.sort(key=lambda part: -np.ptp(sheet.outlines[part], axis=0).prod())
    regions = [
        {
            "id": ticket.region_id(part),
            **polygon_region(sheet.outlines[part], labels[ticket.part_name[part]]),
            "original_width": sheet.size[0],
            "original_height": sheet.size[1],
            "image_rotation": 0,
        }
        for part in shown
    ]
    prediction = {"model_version": MODEL_VERSION, "score": data["confidence"], "result": regions}
    return {"data": data, "predictions": [prediction]}


def _ticket(run: RunFolder, entry: ShapeEntry, shape: LabelledShape, sheet: Sheet) -> Ticket:
    return Ticket(
        shape=entry.id,
        input_version=entry.version,
        surface=surface_digest(shape.segmentation),
        labels=labels_stamp(run, entry),
        round=len(run.reviews.history(entry)),
        views=list(sheet.layout.views),
        packed_parts=pack_parts(shape.segmentation.superpoint_part),
        names=list(shape.part_names),
        part_name=shape.naming.part_name.tolist(),
        part_score=shape.naming.part_score.tolist(),
        outlines=sheet.outlines,
    )
