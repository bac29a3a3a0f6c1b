import subprocess
import sys

import trimesh

READ_ALL_AT_ONCE = """
import sys
from concurrent.futures import ThreadPoolExecutor
from zerops_label.shapes.readers import read_shape

with ThreadPoolExecutor(8) as pool:
    print(*(len(mesh.faces) for mesh in pool.map(read_shape, sys.argv[1:])))
"""


def test_a_new_process_reads_several_formats_on_several_threads(tmp_path):
    paths = [tmp_path / f"box.{suffix}" for suffix in ("glb", "ply", "stl", "off", "obj")]
    for path in paths:
        trimesh.creation.box().export(path)
    paths[-1].write_text(f"mtllib box.mtl\nusemtl red\n{paths[-1].read_text()}")
    (tmp_path / "box.mtl").write_text("newmtl red\nKd 1 0 0\n")
    process = subprocess.run([sys.executable, "-c", READ_ALL_AT_ONCE, *paths], capture_output=True, text=True)
    assert (process.stdout.split(), process.stderr) == (["12"] * 5, "")
