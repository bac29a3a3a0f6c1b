"""Labels alone, as plain NumPy arrays in the input's order."""

import io

import numpy as np

from zerops_label.runs import RunFolder, ShapeEntry


def npz_file(run: RunFolder, entry: ShapeEntry) -> bytes:
    shape = run.load(entry)
    content = io.BytesIO()
    np.savez_compressed(
        content,
        allow_pickle=False,
        semantic_seg=shape.semantic_seg,
        instance_seg=shape.instance_seg,
        instance_score=shape.instance_score,
        filled_in=shape.filled_in,
        part_names=np.array(shape.part_names, str),
    )
    return content.getvalue()
