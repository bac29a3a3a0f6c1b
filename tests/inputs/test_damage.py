"""Whatever the bytes, reading gives a sound shape or a ShapeError that names the file."""

import io
import random
import re
import struct

import h5py
import laspy
import lzf
import numpy as np
import pytest
import trimesh

from zerops_label.errors import ShapeError
from zerops_label.inputs import find_shapes, source_digest
from zerops_label.shapes.readers import READERS, read_shape
from zerops_label.shapes.shape import Mesh

ROUNDS = 150
ODD_WORDS = [
    b"-1",
    b"0",
    b"1e999",
    b"nan",
    b"4000000000",
    b"9" * 30,
    b"2.5",
    b"",
    b"\n",
    b'"',
    b"#",
    b"/",
    b"\xff",
]


def saved(save):
    stream = io.BytesIO()
    save(stream)
    return stream.getvalue()


def samples():
    box = trimesh.creation.box()
    box.visual.vertex_colors = np.arange(24, dtype=np.uint8).reshape(8, 3) * 10
    points = box.vertices.astype(np.float32)
    table = "".join(f"{x} {y} {z} 10 200 30\n" for x, y, z in points)
    pcd = "FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nCOUNT 1 1 1\nWIDTH 8\nPOINTS 8\nDATA "
    mixed = b"ply\nformat binary_little_endian 1.0\nelement vertex 8\n"
    mixed += b"property float x\nproperty float y\nproperty float z\n"
    mixed += b"element face 2\nproperty list uchar int vertex_indices\nend_header\n"
    packed = lzf.compress(points.T.tobytes())
    las = laspy.create(point_format=3)
    las.x, las.y, las.z = points.T

    def save_hdf5(stream):
        with h5py.File(stream, "w") as file:
            file["pts"] = points[None]

    return {
        **{f"a.{suffix}": box.export(file_type=suffix) for suffix in ("ply", "stl", "glb")},
        **{f"a.{suffix}": box.export(file_type=suffix).encode() for suffix in ("obj", "off")},
        "text.ply": box.export(file_type="ply", encoding="ascii"),
        "mixed.ply": mixed + points.tobytes() + struct.pack("<B4iB3i", 4, 0, 1, 2, 3, 3, 4, 5, 6),
        "draco.glb": trimesh.exchange.gltf.export_glb(trimesh.Scene(box), extension_draco=True),
        "text.stl": box.export(file_type="stl_ascii").encode(),
        "a.gltf": trimesh.exchange.gltf.export_gltf(trimesh.Scene(box), embed_buffers=True)["model.gltf"],
        "a.pts": f"8\n{table}".encode(),
        "a.csv": f"x y z r g b\n{table}".replace(" ", ",").encode(),
        "text.pcd": f"{pcd}ascii\n{table}".replace(" 10 200 30", "").encode(),
        "a.pcd": f"{pcd}binary\n".encode() + points.tobytes(),
        "packed.pcd": f"{pcd}binary_compressed\n".encode() + struct.pack("<II", len(packed), 96) + packed,
        "a.npy": saved(lambda stream: np.save(stream, points)),
        "a.npz": saved(lambda stream: np.savez(stream, points=points)),
        "a.las": saved(las.write),
        "a.laz": saved(lambda stream: las.write(stream, do_compress=True)),
        "a.h5": saved(save_hdf5),
    }


SAMPLES = samples()


def damaged(content, dice):
    for _ in range(dice.randint(1, 3)):
        start = dice.randrange(len(content) + 1)
        end = start + dice.choice([0, 1, 1, 4, 30])
        numbers = list(re.finditer(rb"[\d.]+", content))
        if numbers and dice.random() < 0.5:
            start, end = dice.choice(numbers).span()
        new = dice.choice([dice.choice(ODD_WORDS), dice.randbytes(end - start), content[start:end] * 2])
        content = content[:start] + new + content[end:]
    return content


@pytest.mark.filterwarnings("ignore:invalid escape sequence")  # NumPy's, on a damaged header
@pytest.mark.parametrize("name", SAMPLES)
def test_fuzzed_files(write, name):
    read_shape(write(name, SAMPLES[name]))
    dice = random.Random(name)
    for _ in range(ROUNDS):
        path = write(name, damaged(SAMPLES[name], dice))
        try:
            shape = read_shape(path)
        except ShapeError as error:
            assert str(error).startswith(f"{path}: ")
        else:
            points = shape.vertices[shape.faces] if isinstance(shape, Mesh) else shape.points
            assert len(points) > 0 and points.shape[-1] == 3
            if isinstance(shape, Mesh) and shape.colour_at:
                colours = shape.colour_at(np.arange(len(points)), np.full((len(points), 3), 1 / 3))
                assert (colours.shape, colours.dtype) == ((len(points), 3), np.uint8)
        if name != "a.csv":  # which may now be a list of shapes
            assert all(map(source_digest, find_shapes([path], category=None, by_folder=False)))


@pytest.mark.parametrize("name", [name for name in SAMPLES if name not in ("a.obj", "a.csv")])
@pytest.mark.parametrize("kept", [0.1, 0.5, 0.8])
def test_truncated_files_are_refused(read, name, kept):
    with pytest.raises(ShapeError, match=name):
        read(name, SAMPLES[name][: int(len(SAMPLES[name]) * kept)])


@pytest.mark.parametrize("suffix", READERS)
def test_empty_and_wrong_files_are_refused(read, png, suffix):
    with pytest.raises(ShapeError, match="is empty"):
        read(f"a{suffix}", b"")
    for content in (png * 3, "<html>Not found</html>\n" * 9):
        with pytest.raises(ShapeError, match=f"a{suffix}: "):
            read(f"a{suffix}", content)


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("a.ply", b"vertex 8"),
        ("text.ply", b"face 12"),
        ("a.pcd", b"POINTS 8"),
        ("a.off", b"\n8"),
        ("a.pts", b"8"),
    ],
)
def test_a_header_over_the_limit_is_refused(read, name, count):
    with pytest.raises(ShapeError, match="more than the limit"):
        read(name, SAMPLES[name].replace(count, count + b"00000000", 1))


def test_a_laz_file_with_a_wrong_count_of_chunks(read):
    content = bytearray(SAMPLES["a.laz"])
    (table,) = struct.unpack_from("<q", content, struct.unpack_from("<I", content, 96)[0])
    struct.pack_into("<I", content, table + 4, 4_000_000_000)
    with pytest.raises(ShapeError, match="truncated"):
        read("a.laz", bytes(content))


def test_a_missing_file_and_an_unknown_type(tmp_path, read):
    with pytest.raises(ShapeError, match="No such file"):
        read_shape(tmp_path / "gone.ply")
    with pytest.raises(ShapeError, match="not a type of file that can be read"):
        read("a.fbx", "x")
