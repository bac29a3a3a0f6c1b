"""Labels alone, as plain NumPy arrays in the input's order."""

import io
import zipfile

import numpy as np

from zerops_label.runs import RunFolder, ShapeEntry


def npz_file(run: RunFolder, entry: ShapeEntry) -> bytes:
    shape = run.load(entry)
    arrays = {
        "semantic_seg": shape.semantic_seg,
        "instance_seg": shape.instance_seg,
        "instance_score": shape.instance_score,
        "filled_in": shape.filled_in,
        "part_names": np.array(shape.part_names, str),
    }
    content = io.BytesIO()
    # np.savez_compressed offers no level, and its default is several times slower on labels.
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w") as member:
                np.save(member, array, allow_pickle=False)
    return content.getvalue()
