"""A shape's labels as a task showed them, whatever the run has now."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from zerops_label.labels import LabelledShape, Naming, Segmentation
from zerops_label.review.ticket import Ticket
from zerops_label.runs import RunFolder, ShapeEntry
from zerops_label.shapes.transfer import with_cut


def as_shown(run: RunFolder, entry: ShapeEntry, machine: Segmentation, ticket: Ticket) -> LabelledShape:
    """Raises ShapeError."""
    part, part_name, score = ticket.checked_parts(machine)

    def stored() -> Iterator[Segmentation]:
        """A ticket lacks only the parts of a mesh's triangles."""
        yield from run.reviews.segmentation_after(entry, ticket.round)
        yield machine
        if run.labels_key(entry):
            yield run.load(entry).segmentation

    segmentation = next((each for each in stored() if np.array_equal(each.superpoint_part, part)), None)
    return LabelledShape(
        segmentation or replace(with_cut(machine, part), levels=machine.levels),
        Naming(tuple(ticket.names), part_name, score),
    )
