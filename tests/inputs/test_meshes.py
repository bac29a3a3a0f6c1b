import struct

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st

from zerops_label.errors import ShapeError
from zerops_label.shapes.readers import ply_tables, read_shape, stl, text

RED, GREEN, BLUE, WHITE, GREY = [255, 0, 0], [0, 255, 0], [0, 0, 255], [255, 255, 255], [179, 179, 179]
VERTICES = [(float(n), float(n * n), float(n % 3)) for n in range(8)]
OBJ_VERTICES = "".join("v {} {} {}\n".format(*vertex) for vertex in VERTICES)
TEXTURED_OBJ = "mtllib a.mtl\n" + OBJ_VERTICES + "vt 0.2 0.8\nvt 0.8 0.8\nvt 1.2 -0.8\nusemtl m\n"
TEXTURED_OBJ += "f 1/1 2/1 3/1\nf 1/2/1 2/2/1 3/2/1\nf 1/-1 2/-1 3/-1\n"


def words(values):
    return " ".join(map(str, values))


def as_obj(polygons, colours):
    faces = [
        f"g g{n % 2}\nusemtl m{n}\nf {words(np.add(p, 1))}\n" for p, n in zip(polygons, colours, strict=True)
    ]
    return ("mtllib a.mtl\n" + OBJ_VERTICES + "".join(faces)).encode()


def rows(polygons, colours):
    faces = [[len(p), *p, *(RED, GREEN, BLUE)[n]] for p, n in zip(polygons, colours, strict=True)]
    return "".join(words(row) + "\n" for row in [*VERTICES, *faces]).encode()


def as_off(polygons, colours):
    return f"OFF\n# note\n8 {len(polygons)} 0\n".encode() + rows(polygons, colours)


def ply_header(encoding, count, more=""):
    header = f"ply\nformat {encoding} 1.0\nelement vertex 8\n" + "".join(
        f"property float {a}\n" for a in "xyz"
    )
    more = more or "".join(f"property uchar {channel}\n" for channel in ("red", "green", "blue"))
    return (
        f"{header}element face {count}\nproperty list uchar int vertex_indices\n{more}end_header\n".encode()
    )


def as_text_ply(polygons, colours):
    return ply_header("ascii", len(polygons)) + rows(polygons, colours)


def as_binary_ply(polygons, colours):
    pairs = zip(polygons, colours, strict=True)
    faces = [struct.pack(f">B{len(p)}i3B", len(p), *p, *(RED, GREEN, BLUE)[n]) for p, n in pairs]
    return (
        ply_header("binary_big_endian", len(polygons)) + np.array(VERTICES, ">f4").tobytes() + b"".join(faces)
    )


@pytest.mark.parametrize(
    ("name", "encode"),
    [("a.obj", as_obj), ("a.off", as_off), ("a.ply", as_text_ply), ("a.ply", as_binary_ply)],
)
@given(
    faces=st.lists(
        st.tuples(st.lists(st.integers(0, 7), min_size=3, max_size=6), st.integers(0, 2)), min_size=1
    ),
    block=st.integers(20, 300),
)
def test_polygons_are_fanned_in_the_files_order(tmp_path_factory, face_colours, name, encode, faces, block):
    folder = tmp_path_factory.mktemp("mesh")
    (folder / "a.mtl").write_text("newmtl m0\nKd 1 0 0\nnewmtl m1\nKd 0 1 0\nnewmtl m2\nKd 0 0 1\n")
    (folder / name).write_bytes(encode(*zip(*faces, strict=True)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "_BLOCK", block)
        patch.setattr(ply_tables, "_BLOCK", block // 20)
        mesh = read_shape(folder / name)
    assert np.array_equal(mesh.vertices, VERTICES)
    assert mesh.faces.tolist() == [[p[0], p[k], p[k + 1]] for p, _ in faces for k in range(1, len(p) - 1)]
    assert face_colours(mesh) == [(RED, GREEN, BLUE)[n] for p, n in faces for _ in p[2:]]


def test_obj_relative_indices_comments_and_continued_lines(read):
    mesh = read(
        "a.obj", "# C:\\\nv 0 0 0\nv 1 0 0\nv 0 1 0 # tip\nf -3 -2 -1\nv 0 0 1\nl 1 2\nf -1//1 \\\n 1//1 2//1"
    )
    assert mesh.faces.tolist() == [[0, 1, 2], [3, 0, 1]]
    assert mesh.colour_at is None


def test_obj_vertex_colours_are_blended(read):
    mesh = read("a.obj", "v 0 0 0 1 0 0\nv 1 0 0 0 1 0\nv 0 1 0 0 0 1\nf 1 2 3\n")
    assert mesh.colour_at(np.array([0, 0]), np.array([[1, 0, 0], [0, 0.2, 0.8]])).tolist() == [
        RED,
        [0, 51, 204],
    ]


def test_obj_without_faces_is_a_cloud(read):
    assert np.array_equal(read("a.obj", OBJ_VERTICES).points, VERTICES)


@pytest.mark.parametrize(
    "name",
    [
        "maps/木 wood.png",
        "MAPS\\木 Wood.PNG",
        "C:\\Users\\me\\maps\\木 wood.png",
        "-bm 1 -s 1 1 1 maps/木 wood.png",
    ],
)
def test_obj_texture_however_it_is_named(write, read, png, face_colours, name):
    write("maps/木 wood.png", png)
    write("a.mtl", f"\ufeffnewmtl m\r\nKd 0 0 0\r\nmap_Kd {name}\r\n")
    assert face_colours(read("a.obj", TEXTURED_OBJ)) == [RED, GREEN, BLUE]


def test_a_missing_mtl_or_texture_still_loads(write, read, face_colours, caplog):
    assert read("a.obj", TEXTURED_OBJ).colour_at is None
    write("a.mtl", "newmtl m\nKd 0 1 0\nmap_Kd wood.png\n")
    assert face_colours(read("a.obj", TEXTURED_OBJ + "usemtl other\nf 1 2 3\n")) == [GREEN] * 3 + [GREY]
    assert "wood.png" in caplog.text
    write("wood.png", "not an image")
    assert face_colours(read("a.obj", TEXTURED_OBJ)) == [GREEN] * 3


@pytest.mark.parametrize(
    "name", ["../../outside/t.png", "{top}/outside/t.png", "file://{top}/outside/t.png", "link.png"]
)
def test_files_outside_the_inputs_are_not_read(tmp_path, write, png, name):
    outside = write("outside/t.png", png)
    path = write("inputs/models/a.obj", TEXTURED_OBJ)
    write("inputs/models/a.mtl", f"newmtl m\nmap_Kd {name.format(top=tmp_path)}\n")
    (path.parent / "link.png").symlink_to(outside)
    assert read_shape(path, root=tmp_path / "inputs").colour_at is None


def test_a_texture_elsewhere_in_the_input_folder_is_read(tmp_path, write, png, face_colours):
    write("textures/t.png", png)
    write("models/a.mtl", "newmtl m\nmap_Kd ../textures/t.png\n")
    assert face_colours(read_shape(write("models/a.obj", TEXTURED_OBJ), root=tmp_path)) == [RED, GREEN, BLUE]


def test_ply_texture_coordinates_by_corner(write, read, png, face_colours):
    write("t.png", png)
    header = ply_header("ascii", 2, "property list uchar float texcoord\ncomment TextureFile t.png\n")
    faces = f"4 0 1 2 3 8 {'0.8 0.2 ' * 4}\n3 0 1 2 6 {'0.2 0.8 ' * 3}\n"
    assert face_colours(read("a.ply", header + rows([], []) + faces.encode())) == [WHITE, WHITE, RED]


def test_modelnet_off_and_vertex_colours(read, face_colours):
    assert read("a.off", "OFF3 1 0\n0 0 0\n1 0 0\n0 1 0\n3 2 1 0\n").faces.tolist() == [[2, 1, 0]]
    assert face_colours(read("a.off", "COFF\n3 1 0\n" + "0 0 0 255 0 0 255\n" * 3 + "3 0 1 2\n")) == [RED]
    assert read("a.off", "NOFF\n3 1 0\n" + "0 0 0 1 0 0\n" * 3 + "3 0 1 2\n").colour_at is None


@pytest.mark.parametrize(
    ("suffix", "options"),
    [("stl", {}), ("stl", {"file_type": "stl_ascii"}), ("off", {}), ("obj", {}), ("ply", {}), ("glb", {})],
)
def test_what_trimesh_writes(tmp_path, suffix, options):
    ball = trimesh.creation.icosphere(1)
    ball.export(tmp_path / f"a.{suffix}", **options)
    mesh = read_shape(tmp_path / f"a.{suffix}")
    np.testing.assert_allclose(mesh.vertices[mesh.faces], ball.triangles, atol=1e-6)
    assert mesh.colour_at is None


def test_binary_stl_that_begins_with_solid_and_is_padded(read):
    triangle = struct.pack("<12fH", *range(12), 0)
    mesh = read("a.stl", b"solid part".ljust(80) + struct.pack("<I", 2) + triangle * 2 + b"\r\n")
    assert mesh.vertices[mesh.faces].tolist() == [[[3, 4, 5], [6, 7, 8], [9, 10, 11]]] * 2


def text_stl(name, *heights):
    facet = "facet normal 0 0 1\nouter loop\n" + "vertex 1 2 {0}\n" * 3 + "endloop\nendfacet\n"
    return f"solid {name}\n{''.join(map(facet.format, heights))}endsolid {name}\n"


@pytest.mark.parametrize("block", [200, 333, 1 << 20])
def test_text_stl_gives_its_solids_in_turn_whatever_their_names(read, monkeypatch, block):
    monkeypatch.setattr(stl, "_BLOCK", block)
    mesh = read(
        "a.stl", text_stl("z solid", 0, 1) + text_stl("vertex normal", 2).upper() + text_stl("", 3, 4)
    )
    assert mesh.vertices[mesh.faces][:, 0].tolist() == [[1, 2, height] for height in range(5)]


def test_binary_ply_whose_polygons_average_to_its_first(read):
    mesh = read("a.ply", as_binary_ply([[0, 1, 2, 3], [4, 5, 6], [7, 6, 5, 4, 3]], [0, 1, 2]))
    assert mesh.faces.tolist() == [[0, 1, 2], [0, 2, 3], [4, 5, 6], [7, 6, 5], [7, 5, 4], [7, 4, 3]]


def test_a_ply_header_with_an_early_comment_and_a_blank_line(read):
    content = as_binary_ply([[0, 1, 2]], [0]).replace(b"ply\n", b"ply\ncomment caf\xe9 end_header\n\n", 1)
    assert read("a.ply", content + b"\n").faces.tolist() == [[0, 1, 2]]
    assert read("a.ply", content.replace(b"uchar red", b"uchar Return Number")).faces.tolist() == [[0, 1, 2]]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.obj", OBJ_VERTICES + "f 1 2 3\nf 1 2 9\n", "triangle 1 uses a vertex"),
        ("a.obj", OBJ_VERTICES + "f 0 1 2\n", "triangle 0 uses a vertex"),
        ("a.obj", OBJ_VERTICES + "f 1 2 x\n", "line 9 has 'x'"),
        ("a.obj", OBJ_VERTICES + "f 1 2 3\nf 1 2", "line 10 has too few"),
        ("a.obj", "v 1 2\n", "line 1 has too few"),
        ("a.off", as_off([[0, 1, 2]], [0]) + b"3 0 1 2\n", "'3 0 1 2' is beyond"),
        ("a.off", as_off([[0, 1, 2]], [0])[:-11], "face 0 lacks some"),
        ("a.ply", as_text_ply([[0, 1, 2]] * 2, [0, 0])[:-3], "not all face rows"),
        ("a.ply", as_text_ply([[0, 1, 2]] * 2, [0, 0])[:-16], "announces 2 face rows, and there are 1"),
        ("a.ply", as_binary_ply([[0, 1, 2, 3], [0, 1, 2]], [0, 0])[:-1], "truncated"),
        ("a.ply", as_binary_ply([[0, 1, 2]], [0]) + b"more", "4 bytes beyond"),
        ("a.ply", ply_header("ascii", "many"), "line 7 of the PLY header"),
        ("a.ply", ply_header("ascii", 1, "property uchar a\n" * 2), "twice"),
        ("a.stl", text_stl("a", 0) + text_stl("b", 1, 2)[:-40], "truncated"),
    ],
)
def test_a_broken_mesh_is_refused(read, name, content, cause):
    with pytest.raises(ShapeError, match=cause):
        read(name, content)
