"""The input file behind a result, for formats that carry geometry."""

from zerops_label.errors import ShapeError
from zerops_label.exporters.selection import ExportShape
from zerops_label.inputs import source_digest, source_stamp
from zerops_label.runs import RunFolder
from zerops_label.shapes.readers import read_shape
from zerops_label.shapes.shape import Shape, count_labels


def read_source(run: RunFolder, shape: ExportShape) -> Shape:
    """The shape as it was labelled. Raises ShapeError if its file is gone or has changed."""
    entry, source = shape.entry, shape.entry.source
    try:
        unchanged = source_stamp(source) == entry.stamp or source_digest(source) == run.input_digest(entry)
    except OSError as error:
        raise ShapeError(
            f"{entry.path} is missing or unreadable ({error.strerror}), and this format needs its geometry."
        ) from error
    if unchanged:
        geometry = read_shape(source.path, source.row, root=source.root)
        if count_labels(geometry) == len(shape.labelled.segmentation.input_superpoint):
            return geometry
    raise ShapeError(f"{entry.path} has changed since it was labelled. Run again to label it afresh.")
