"""A small file that claims to be huge is refused before its memory is asked for."""

import io
import json
import re
import struct
import subprocess
import sys
import zipfile

import h5py
import numpy as np
import pytest

from tests.inputs.test_damage import SAMPLES, saved

# The cap comes after a sound file of each kind, since libraries reserve much address space as they load.
READ_UNDER_A_CAP = """
import resource, sys
from pathlib import Path
import psutil
from zerops_label import ShapeError
from zerops_label.shapes.readers import read_shape

for path in Path("sound").iterdir():
    read_shape(path)
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 150_000_000,) * 2)
for path in Path("huge").iterdir():
    try:
        print(path, "was read", read_shape(path))
    except ShapeError as error:
        print(error)
"""


def patched(name, place, count):
    return SAMPLES[name][:place] + struct.pack("<I", count) + SAMPLES[name][place + 4 :]


def claiming(count):
    def replaced(name, *words):
        content = SAMPLES[name]
        for word in words:
            assert word in content
            content = content.replace(word, word.rstrip(b"0123456789") + b"%d" % count, 1)
        return content

    def save_npy(stream):
        np.lib.format.write_array_header_1_0(
            stream, {"descr": "<f8", "fortran_order": False, "shape": (count, 3)}
        )
        stream.write(bytes(96))

    def save_npz(stream):
        with zipfile.ZipFile(stream, "w") as archive:
            archive.writestr("points.npy", saved(save_npy))

    tree = json.loads(SAMPLES["a.gltf"])
    for accessor in tree["accessors"]:
        accessor["count"] = count
    return {
        **{name: replaced(name, b"vertex 8") for name in ("a.ply", "text.ply", "mixed.ply")},
        "faces.ply": replaced("a.ply", b"face 12"),
        **{name: replaced(name, b"WIDTH 8", b"POINTS 8") for name in ("a.pcd", "text.pcd", "packed.pcd")},
        "a.off": replaced("a.off", b"\n8"),
        "a.pts": replaced("a.pts", b"8"),
        "a.stl": patched("a.stl", 80, count),
        **{name: patched(name, 107, count) for name in ("a.las", "a.laz")},
        "a.npy": saved(save_npy),
        "a.npz": saved(save_npz),
        "a.gltf": json.dumps(tree).encode(),
    }


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_claims_under_and_over_the_limit_are_refused_in_little_memory(write, tmp_path):
    for name, content in SAMPLES.items():
        write(f"sound/{name}", content)
    for count in (24_000_000, 2_000_000_000):
        for name, content in claiming(count).items():
            write(f"huge/{count}-{name}", content)
    with h5py.File(stream := io.BytesIO(), "w") as file:
        file.create_dataset("pts", (1, 2_000_000_000, 3), "f4", chunks=True)
    write("huge/a.h5", stream.getvalue())

    command = [sys.executable, "-c", READ_UNDER_A_CAP]
    lines = subprocess.run(
        command, cwd=tmp_path, capture_output=True, text=True, check=True
    ).stdout.splitlines()
    assert len(lines) == len(list((tmp_path / "huge").iterdir()))
    assert [line for line in lines if not re.search("truncated|the limit|not that of the header", line)] == []
