"""Labels alone, as plain NumPy arrays in the input's order."""

import io
import zipfile

import numpy as np

from zerops_label.exporters.selection import ExportShape
from zerops_label.exporters.writer import FileWriter


class NpzWriter(FileWriter):
    def encode(self, shape: ExportShape) -> bytes:
        labelled = shape.labelled
        return npz_file(
            semantic_seg=labelled.semantic_seg,
            instance_seg=labelled.instance_seg,
            instance_score=labelled.instance_score,
            filled_in=labelled.filled_in,
            part_names=np.array(labelled.part_names, str),
        )


def npz_file(**arrays: np.ndarray) -> bytes:
    content = io.BytesIO()
    # np.savez_compressed offers no level, and its default is several times slower on labels.
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w") as member:
                np.save(member, array, allow_pickle=False)
    return content.getvalue()
